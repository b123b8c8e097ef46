// The samplers of a number, a category and a string.

import { MISSING, numberIn, statesOf } from "./answers.js";
import { malformed, wholeWithin, within } from "./plan.js";
import { fraction, integer, shuffle, sum, upTo } from "./randomness.js";

/**
 * @typedef {import("./plan.js").Answer} Answer
 * @typedef {import("./plan.js").Column} Column
 * @typedef {import("./plan.js").Randomizer} Randomizer
 * @typedef {import("./plan.js").Report} Report
 */

const [PRIME, CUT, END, ONE_CHECKER_IN] = [251, 249, 250, 4];

/**
 * How often to ignore the truth, so that `near` of `total` outcomes are at most e^epsilon times as
 * likely as the others. It is rounded up.
 * @param {number} epsilon @param {number} near @param {number} total
 */
const noiseRateFor = (epsilon, near, total) =>
  (total / (total + near * Math.expm1(epsilon))) * (1 + 2 ** -40);

/** Square Wave (Li et al., SIGMOD 2020). @param {Column} column @param {number} epsilon @returns {Randomizer & {outputs: number}} */
export function ofNumber(column, epsilon) {
  const [low, high] = [0, 1].map((end) => within(column.range?.[end], -1e110, 1e110));
  const bins = wholeWithin(column.bins, 2, 1024);
  const reach = wholeWithin(column.reach, 0, 1024);
  // A step that rounds to zero would give some answers a report that no other can have.
  if (!(high - low > 1e-9 * Math.max(Math.abs(low), Math.abs(high), 1e-90))) throw malformed();
  const missing = column.missing === true;
  const whole = Number.isInteger(low) && bins === high - low + 1;
  const [start, step] = whole ? [low - 0.5, 1] : [low, (high - low) / bins];
  const [width, numbers] = [2 * reach + 1, bins + 2 * reach];
  const slots = numbers + (missing ? width : 0);
  const noiseRate = noiseRateFor(epsilon, width, slots);

  /** The first slot of the answer's window, or -1 if it has none. @param {Answer} answer */
  function windowOf(answer) {
    const number = numberIn(answer);
    if (Number.isNaN(number)) return missing ? numbers : -1;
    const inside = Math.min(high, Math.max(low, number));
    return Math.min(bins - 1, Math.floor((inside - start) / step + 1e-9));
  }

  return {
    epsilon,
    outputs: numbers + (missing ? 1 : 0),
    settings: [epsilon, low, high, bins, reach, missing],
    stateOf: windowOf,
    sample(answer) {
      const near = orRandom(windowOf(answer), bins) + integer(width);
      return Math.min(numbers, fraction() < noiseRate ? integer(slots) : near);
    },
    spell(report) {
      const centre = start + step * (Number(report) - reach + 0.5);
      const decimals = whole ? 0 : Math.min(100, Math.max(0, Math.ceil(-Math.log10(step / 2))));
      return [report === numbers ? MISSING : centre.toFixed(decimals)];
    },
  };
}

/**
 * Subset selection, which at size 1 is randomized response.
 * @param {number} states @param {number} size @param {number} epsilon
 * @returns {(truth: number) => Report}
 */
export function subsetSelection(states, size, epsilon) {
  const noiseRate = noiseRateFor(epsilon, size, states);
  return (truth) => {
    const first = fraction() < noiseRate ? integer(states) : truth;
    const others = shuffle(upTo(states).filter((state) => state !== first));
    // Sorting hides which member was drawn first.
    return size === 1 ? first : [first, ...others.slice(0, size - 1)].sort((a, b) => a - b);
  };
}

/** An answer with no state of its own is given a random one. @param {number} state @param {number} states */
export const orRandom = (state, states) => (state < 0 ? integer(states) : state);

/** @param {Column} column @param {number} epsilon @returns {Randomizer & {outputs: number}} */
export function ofCategory(column, epsilon) {
  const { names, stateOf } = statesOf(column);
  const size = wholeWithin(column.subset, 1, names.length - 1);
  const select = subsetSelection(names.length, size, epsilon);
  return {
    epsilon,
    outputs: names.length,
    settings: [epsilon, names, size],
    stateOf,
    sample: (answer) => select(orRandom(stateOf(answer), names.length)),
    spell: (report) => [report].flat().map((state) => names[state]),
  };
}

/** Prefix extension with local hashing (Wang, Li and Jha 2019). @param {Column} column @param {number} epsilon @returns {Randomizer} */
export function ofString(column, epsilon) {
  const maxBytes = wholeWithin(column.max_bytes, 1, 128);
  const width = wholeWithin(column.window, 1, PRIME - 1);
  const noiseRate = noiseRateFor(epsilon, width, PRIME);

  /** The text's bytes, and CUT if it had more. @param {Answer} answer */
  function symbolsOf(answer) {
    const [text, room] = [String(answer ?? "").normalize("NFC").trim(), new Uint8Array(maxBytes)];
    const { read, written } = new TextEncoder().encodeInto(text, room);
    return [...room.subarray(0, written), ...(read < text.length ? [CUT] : [])];
  }

  return {
    epsilon,
    settings: [epsilon, "discover", maxBytes, width],
    stateOf: symbolsOf,
    sample(answer) {
      const length = integer(ONE_CHECKER_IN) ? 1 + integer(maxBytes) : maxBytes + 1;
      const coefficients = upTo(maxBytes + 1).map((place) => (place < length ? integer(PRIME) : 0));
      const symbols = symbolsOf(answer);
      const near = (sum(coefficients.map((each, place) => each * (symbols[place] ?? END))) + integer(width)) % PRIME;
      return [length, fraction() < noiseRate ? integer(PRIME) : near, ...coefficients];
    },
    spell: (report) => [`the number ${[report].flat()[1]}, and random numbers that it was mixed with`],
  };
}
