/** From an id to its record, as in `_directory.py` and `_size_classes.py`. */

import { bisect, compare, hex, isSorted, sha256, split, utf8, view } from "./bytes.js";
import { DIGEST_BYTES } from "./session.js";

/** @import { Bytes } from "./bytes.js" */

const TAG_BYTES = 16;
const [ENTRY_BYTES, LISTED_BYTES, GROWTH] = [TAG_BYTES + 16, TAG_BYTES + 4, 4];

/** @param {Bytes} seed @param {string} id */
export const tagOf = async (seed, id) => (await sha256(seed, utf8("name"), utf8(`i${id}`))).subarray(0, TAG_BYTES);

/** Both the index and the long list pair tags with numbers. @param {Bytes} content */
const readListed = (content) =>
  split(content, LISTED_BYTES).map((row) => ({ tag: row.subarray(0, TAG_BYTES), number: view(row).getUint32(TAG_BYTES, true) }));

/**
 * Return the block with a tag's page. Throw unless every possible tag leads to one that exists.
 * @param {Bytes} index @param {number} blocks @param {Bytes} tag
 */
export function pageOf(index, blocks, tag) {
  const listed = index.subarray(blocks * DIGEST_BYTES);
  const pages = readListed(listed);
  const whole = pages.length && listed.length % LISTED_BYTES === 0 && !pages[0].tag.some(Boolean);
  if (!whole || !isSorted(pages.map((page) => page.tag)) || pages.some((page) => page.number >= blocks)) {
    throw new Error("The publisher signed an index that is not valid.");
  }
  return pages[bisect(pages, (page) => compare(page.tag, tag) <= 0) - 1].number;
}

/** Return where a tag's record is. A hit and a miss both read the whole page. @param {Bytes} page @param {Bytes} tag */
export function entryIn(page, tag) {
  const [stored] = split(page, ENTRY_BYTES).filter((entry) => !compare(tag, entry));
  const location = view(stored ?? new Uint8Array(ENTRY_BYTES));
  const [offset, size] = [Number(location.getBigUint64(TAG_BYTES, true)), location.getUint32(TAG_BYTES + 8, true)];
  return { found: Boolean(stored), offset, size };
}

/** @param {Bytes} record */
export function readRecord(record) {
  const end = 2 + view(record).getUint16(0, true);
  const id = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(record.subarray(2, end));
  return { id, content: record.subarray(end) };
}

/**
 * Return the usual span, and the long names' spans by tag. Throw for a span between the classes,
 * which could mark one document.
 * @param {Bytes} content @param {number} span
 */
export function readLongList(content, span) {
  const usual = content.length % LISTED_BYTES === 4 ? view(content).getUint32(0, true) : 0;
  const spans = new Map(readListed(content.subarray(4)).map(({ tag, number }) => [hex(tag), number]));
  const classes = new Set([span]);
  for (let each = usual; each > 0 && each < span; each *= GROWTH) classes.add(each);
  if (![usual, ...spans.values()].every((each) => classes.has(each))) {
    throw new Error("The publisher signed invalid size classes.");
  }
  return { usual, spans };
}
