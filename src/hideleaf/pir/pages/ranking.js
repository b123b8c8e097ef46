/** Which blocks a search asks for, and BM25 over what they hold, as in `_ranking.py`. */

import { KEY_BYTES, WORD_BLOCKS, readVarints, valueIn } from "./postings.js";

/** @import { Bytes } from "./bytes.js" */
/** @import { SearchIndex } from "./postings.js" */

const [K1, B] = [1.2, 0.75];
const DUMMY = new Uint8Array(KEY_BYTES);

/**
 * Return WORD_BLOCKS keys, each with a block: the keys take turns, and dummies fill the rest.
 * Dummies are looked up too, so that the work does not follow the number of words.
 * @param {SearchIndex} index @param {Bytes[]} keys
 */
export function plan(index, keys) {
  const places = [...Array(WORD_BLOCKS).keys()];
  const lists = places.map((place) => index.blocksOf(keys[place] ?? DUMMY));
  const turns = places.flatMap((depth) =>
    lists
      .map(([first], place) => ({ key: keys[place], number: first + depth }))
      .filter(({ key, number }, place) => key && number <= lists[place][1]),
  );
  return places.map((place) => turns[place] ?? { key: DUMMY, number: 0 });
}

/**
 * Score the postings of each key in its block. Throw if they are malformed.
 * @param {SearchIndex} index @param {Bytes[]} keys @param {Bytes[]} blocks @param {number} k
 */
export function rank({ lengths, meanLength }, keys, blocks, k) {
  const total = lengths.length;
  const scores = new Float64Array(total);
  /** @type {Map<Bytes, number>} */
  const unread = new Map();
  for (const [place, key] of keys.entries()) {
    const value = valueIn(blocks[place], key);
    if (!value) continue;
    const numbers = readVarints(value);
    const count = numbers[0];
    if (!(count > 0 && count <= total && meanLength)) throw new Error("more documents have the word than there are");
    const rarity = Math.log(1 + (total - count + 0.5) / (count + 0.5));
    for (let at = 1, code = 0; at < numbers.length; at++) {
      code += numbers[at];
      const document = code % total, frequency = Math.floor(code / total) + 1;
      scores[document] += rarity * ((frequency * (K1 + 1)) / (frequency + K1 * (1 - B + (B * lengths[document]) / meanLength)));
    }
    unread.set(key, (unread.get(key) ?? count) - (numbers.length - 1));
  }
  return { best: highest(scores, k), matched: new Set(unread.keys()), exact: ![...unread.values()].some(Boolean) };
}

/** The k best above zero. Ties go to the lower number. @param {Float64Array} scores @param {number} k */
function highest(scores, k) {
  const best = /** @type {{number: number, score: number}[]} */ ([]);
  for (let number = 0, least = 0; number < scores.length; number++) {
    const score = scores[number];
    if (score <= least) continue;
    best.splice(best.filter((each) => each.score >= score).length, 0, { number, score });
    if (best.length > k) best.pop();
    if (best.length === k) least = best[k - 1].score;
  }
  return best;
}
