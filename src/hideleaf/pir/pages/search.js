/** Search a library: WORD_BLOCKS blocks of postings, a fixed pause, and then k blocks of titles. */

import { split } from "./bytes.js";
import { readRecord } from "./directory.js";
import { SearchIndex, WORD_BLOCKS, titleKey, valueIn, wordKey } from "./postings.js";
import { plan, rank } from "./ranking.js";
import { connect } from "./session.js";
import { wordsOf } from "./words.js";

/** @import { Library } from "./session.js" */

export const HITS = 10;

/** @param {Library} library @param {string} query */
export async function search(library, query) {
  // This takes a time that follows the query, so it comes before the first request.
  const words = [...new Set(wordsOf(query))];
  const keys = await Promise.all(words.slice(0, WORD_BLOCKS).map(wordKey));
  const session = await connect(library);
  const shelf = session.manifest.search;
  if (!shelf) throw new Error("This library cannot be searched.");
  const { index: stored, blocks } = await session.open(shelf);
  const index = new SearchIndex(stored, shelf.blocks);
  const fetchBlocks = async (/** @type {number[]} */ numbers) =>
    split(await blocks(numbers, WORD_BLOCKS + HITS), shelf.block_bytes);

  const turns = plan(index, keys);
  const postings = await fetchBlocks(turns.map((turn) => turn.number));
  const pause = 50 + (WORD_BLOCKS * shelf.block_bytes + index.lengths.length / 4) / 1000;
  const { ranking, titled } = await inWholePauses(pause, () => {
    const ranking = session.notingFaults(() => rank(index, turns.map((turn) => turn.key), postings, HITS));
    const numbers = ranking?.best.map(({ number }) => index.blocksOf(titleKey(number))[0]) ?? [];
    return { ranking, titled: Array.from({ length: HITS }, (_, place) => numbers[place] ?? 0) };
  });
  const titles = await fetchBlocks(titled);

  const hits = session.notingFaults(() =>
    ranking?.best.map(({ number, score }, place) => {
      const record = valueIn(titles[place], titleKey(number));
      if (!record) throw new Error("a title is missing");
      const { id, content } = readRecord(record);
      return { id, title: new TextDecoder().decode(content), score };
    }),
  );
  return {
    traffic: session.finish(),
    hits: hits ?? [],
    unmatched: words.filter((_, place) => place < WORD_BLOCKS && !ranking?.matched.has(keys[place])),
    ignored: words.slice(WORD_BLOCKS),
    exact: Boolean(ranking?.exact),
  };
}

/**
 * Ranking takes longer for common words, and the server sees when the next request comes. The timer
 * is set before the work, so that not even its rounding follows the work.
 * @template T @param {number} pause In milliseconds. @param {() => T} work
 */
export async function inWholePauses(pause, work) {
  const sleep = (/** @type {number} */ time) => new Promise((wake) => setTimeout(wake, time));
  const [started, first] = [performance.now(), sleep(pause)];
  const result = work();
  const spent = performance.now() - started;
  await (spent < pause ? first : sleep(pause - (spent % pause)));
  return result;
}
