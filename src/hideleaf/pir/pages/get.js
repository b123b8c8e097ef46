/**
 * Fetch a document. It costs one directory page and then a number of blocks that is settled before
 * any query leaves, found or not.
 */

import { hex } from "./bytes.js";
import { entryIn, pageOf, readLongList, readRecord, tagOf } from "./directory.js";
import { kept } from "./parts.js";
import { connect } from "./session.js";

/** @import { Bytes } from "./bytes.js" */
/** @import { Library, Session } from "./session.js" */

/** @param {Library} library @param {string} id @param {boolean} hideLength Pay for the longest document. */
export async function get(library, id, hideLength) {
  const session = await connect(library);
  const shelf = session.manifest.documents;
  const { index, blocks } = await session.open(shelf);
  const tag = await tagOf(shelf.seed, id);
  const { span, alike } = await sizeClass(session, tag, hideLength);

  const entry = entryIn(await blocks([pageOf(index, shelf.blocks, tag)], 1 + span), tag);
  const first = Math.min(Math.floor(entry.offset / shelf.block_bytes), shelf.blocks - span);
  const run = await blocks(Array.from({ length: span }, (_, k) => first + k), 1 + span);

  const content = session.notingFaults(() => {
    if (!entry.found) return undefined;
    const start = entry.offset - first * shelf.block_bytes;
    const record = readRecord(run.subarray(start, start + entry.size));
    if (start + entry.size > run.length || record.id !== id) throw new Error("the directory is wrong");
    return record.content;
  });
  return { traffic: session.finish(), content, alike };
}

/**
 * Return how many blocks to fetch and, for a long document, how many the server cannot tell it from.
 * @param {Session} session @param {Bytes} tag @param {boolean} hideLength
 */
async function sizeClass(session, tag, hideLength) {
  const { documents, longList } = session.manifest;
  if (!longList || hideLength) return { span: documents.span, alike: 0 };
  const { usual, spans } = readLongList(await kept(session, "long-list", longList), documents.span);
  const span = spans.get(hex(tag)) ?? usual;
  const alike = [...spans.values()].filter((each) => each === span).length;
  return { span, alike: span === usual ? 0 : alike };
}
