/** The discrete Gaussian of `lwe`, with a standard deviation of 6.4, by its cumulative table. */

import { bisect, randomBytes } from "./bytes.js";

const TAIL = 57;
const ONE = 1n << 256n;

/** A double has too few digits for the tails, so this counts in parts of ONE. */
function cumulativeTable() {
  let ratio = 0n; // exp(-1 / 2σ²), where 2σ² = 2048 / 25.
  for (let [term, k] = [ONE, 1n]; term; term = (-25n * term) / (2048n * k++)) ratio += term;
  const weights = [ONE];
  for (let [x, step] = [1, ratio]; x <= TAIL; x++, step = (step * ratio * ratio) / ONE / ONE) {
    weights.push((weights[x - 1] * step) / ONE);
  }
  let total = 0n;
  const sums = [...weights.slice(1).reverse(), ...weights].map((weight) => (total += weight));
  return BigUint64Array.from(sums.slice(0, -1), (sum) => (sum << 64n) / total);
}

export const THRESHOLDS = cumulativeTable();

/** @param {number} count */
export function noise(count) {
  const uniform = new BigUint64Array(randomBytes(8 * count).buffer);
  return new Int32Array(count).map((_, k) => bisect(THRESHOLDS, (threshold) => threshold <= uniform[k]) - TAIL);
}
