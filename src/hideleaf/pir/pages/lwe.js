/** One server, from learning with errors: the client of `_schemes/lwe.py`, with its symbols. */

import { asWords, randomBytes, view } from "./bytes.js";
import { noise } from "./noise.js";

/** @import { Bytes } from "./bytes.js" */
/** @import { Scheme, Shape } from "./schemes.js" */

const [N, P, DELTA] = [1152, 256, 2 ** 24];
const ROW_BYTES = 4 * N;
const ROWS_AT_ONCE = 256;

/** @type {Scheme} */
export const lwe = {
  servers: 1,
  parameters: { n: N, log2_q: 32, sigma: 6.4, p: P },
  maxBlocks: 2 ** 20,
  maxBlockBytes: 2 ** 17,
  queryBytes: (shape) => 4 * shape.blocks,
  answerBytes: (shape) => 4 * shape.block_bytes,
  hintBytes: (shape) => ROW_BYTES * shape.block_bytes,

  async ask(shape, numbers) {
    const m = shape.blocks;
    const s = asWords(randomBytes(numbers.length * ROW_BYTES));
    const u = noise(numbers.length * m);
    numbers.forEach((number, k) => (u[k * m + number] += DELTA));
    // Bytes are stored unsigned. Taking this off the answer centres them, and so the noise.
    const centring = numbers.map((_, k) => u.subarray(k * m, (k + 1) * m).reduce((a, b) => (a + b) | 0) * (P / 2));
    for (let first = 0; first < m; first += ROWS_AT_ONCE) {
      const rows = await rowsOfA(shape, first, Math.min(ROWS_AT_ONCE, m - first));
      for (let k = 0; k < numbers.length; k++) addProducts(u, k * m + first, rows, s.subarray(k * N, (k + 1) * N));
    }
    return {
      queries: [new Uint8Array(u.buffer)],
      decode([answer], hint) {
        const [noisy, length] = [asWords(answer), shape.block_bytes];
        centring.forEach((centre, k) => {
          const column = noisy.subarray(k * length, (k + 1) * length);
          subtractMask(column, asWords(hint), s.subarray(k * N, (k + 1) * N));
          for (let at = 0; at < length; at++) column[at] = ((column[at] - centre + DELTA / 2) >>> 24) + P / 2;
        });
        return new Uint8Array(noisy);
      },
    };
  },
};

/** Add to the hint what a block's change adds. @param {Shape} shape @param {Bytes} hint @param {number} number @param {Int32Array} change */
export async function addToHint(shape, hint, number, change) {
  const [words, row] = [asWords(hint), await rowsOfA(shape, number, 1)];
  for (let n = 0, at = 0; n < N; n++) {
    for (let place = 0; place < change.length; place++) words[at++] += Math.imul(row[n], change[place]);
  }
}

/** Expand rows of the public matrix. @param {Shape} shape @param {number} first @param {number} count */
async function rowsOfA(shape, first, count) {
  const key = await crypto.subtle.importKey("raw", shape.seed, "AES-CTR", false, ["encrypt"]);
  const counter = new Uint8Array(16);
  view(counter).setUint32(12, (first * ROW_BYTES) / 16);
  const zeros = new Uint8Array(count * ROW_BYTES);
  return new Int32Array(await crypto.subtle.encrypt({ name: "AES-CTR", counter, length: 64 }, key, zeros));
}

/**
 * Add rows·s to u, from `at` on. Blocks come in eights, so four rows can share each word of s.
 * @param {Int32Array} u @param {number} at @param {Int32Array} rows @param {Int32Array} s
 */
function addProducts(u, at, rows, s) {
  for (let row = 0; row < rows.length; row += 4 * N) {
    let a = 0, b = 0, c = 0, d = 0;
    for (let n = 0, place = row; n < N; n++, place++) {
      const weight = s[n];
      a = (a + Math.imul(rows[place], weight)) | 0;
      b = (b + Math.imul(rows[place + N], weight)) | 0;
      c = (c + Math.imul(rows[place + 2 * N], weight)) | 0;
      d = (d + Math.imul(rows[place + 3 * N], weight)) | 0;
    }
    for (const sum of [a, b, c, d]) u[at++] += sum;
  }
}

/** Subtract s·H from an answer, two rows at a time. @param {Int32Array} column @param {Int32Array} hint @param {Int32Array} s */
function subtractMask(column, hint, s) {
  const length = column.length;
  for (let n = 0; n < N; n += 2) {
    const a = s[n], b = s[n + 1];
    for (let at = 0, place = n * length; at < length; at++, place++) {
      column[at] = (column[at] - Math.imul(hint[place], a) - Math.imul(hint[place + length], b)) | 0;
    }
  }
}
