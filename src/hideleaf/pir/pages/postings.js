/** The search blocks and their index, as in `_postings.py`. */

import { bisect, compare, isSorted, joined, sha256, split, utf8, view } from "./bytes.js";
import { DIGEST_BYTES } from "./session.js";

/** @import { Bytes } from "./bytes.js" */

/** How many blocks every search asks for before it ranks, whatever its words. */
export const WORD_BLOCKS = 24;
export const KEY_BYTES = 8;
const [HEAD_BYTES, VARINT_BYTES, MAX_DOCUMENTS] = [KEY_BYTES + 2, 6, 2 ** 24];

/** @param {string} word */
export const wordKey = async (word) => joined([utf8("w"), (await sha256(utf8(word))).subarray(0, KEY_BYTES - 1)]);

/** @param {number} number */
export const titleKey = (number) => Uint8Array.of(...utf8("t"), 0, 0, 0, 0, number >> 16, number >> 8, number);

/** @param {Bytes} block @param {Bytes} key */
export function valueIn(block, key) {
  const numbers = view(block);
  for (let at = 0; at + HEAD_BYTES <= block.length && block[at]; ) {
    const end = at + HEAD_BYTES + numbers.getUint16(at + KEY_BYTES, true);
    if (!compare(key, block.subarray(at))) return block.subarray(at + HEAD_BYTES, end);
    at = end;
  }
  return undefined;
}

/** Seven bits a byte, lowest first. The top bit is set where another byte follows. @param {Bytes} content */
export function readVarints(content) {
  const numbers = new Float64Array(content.length);
  let count = 0, scale = 1;
  for (let at = 0; at < content.length; at++) {
    if (scale === 128 ** VARINT_BYTES) throw new Error("a number is too long");
    numbers[count] += (content[at] & 127) * scale;
    scale = content[at] > 127 ? scale * 128 : 1;
    if (scale === 1) count++;
  }
  if (!count || scale > 1) throw new Error("a number is cut off");
  return numbers.subarray(0, count);
}

export class SearchIndex {
  /** @param {Bytes} content @param {number} blocks */
  constructor(content, blocks) {
    const runsAt = blocks * (DIGEST_BYTES + KEY_BYTES);
    this.firstKeys = split(content.subarray(blocks * DIGEST_BYTES, runsAt), KEY_BYTES);
    const runs = split(content.subarray(runsAt), 8).map((run) => [0, 4].map((at) => view(run).getUint32(at, true)));
    const total = runs.reduce((sum, [, count]) => sum + count, 0);
    if (content.length !== runsAt + 8 * runs.length || !isSorted(this.firstKeys) || total > MAX_DOCUMENTS) {
      throw new Error("The publisher signed an index that is not valid.");
    }
    /** How many words each document has. */
    this.lengths = new Uint32Array(total);
    runs.reduce((at, [length, count]) => (this.lengths.fill(length, at, at + count), at + count), 0);
    this.meanLength = runs.reduce((sum, [length, count]) => sum + length * count, 0) / Math.max(total, 1);
  }

  /** Return the first and last of the blocks that hold this key, if any does. @param {Bytes} key */
  blocksOf(key) {
    const last = Math.max(bisect(this.firstKeys, (first) => compare(first, key) <= 0) - 1, 0);
    return [Math.min(bisect(this.firstKeys, (first) => compare(first, key) < 0), last), last];
  }
}
