/** A library's public parts: from the store if they are current, or else patched or downloaded. */

import { hex, sha256, split, view } from "./bytes.js";
import { addToHint } from "./lwe.js";

/** @import { Bytes } from "./bytes.js" */
/** @import { Part, Shelf } from "./manifest.js" */
/** @import { Session } from "./session.js" */

const MAX_UNPACKED_BYTES = 2 ** 27;

/** @param {Bytes | undefined} content @param {Part} part @returns {Promise<Bytes | undefined>} */
const ifMatching = async (content, part) =>
  content?.length === part.size && hex(await sha256(content)) === part.sha256 ? content : undefined;

/**
 * @param {Session} session @param {string} role @param {Part} part
 * @param {(held: Bytes) => Promise<Bytes | undefined>} [renew] Tries to make the part from an earlier one.
 */
export async function kept(session, role, part, renew) {
  const name = `${session.manifest.name}/${role}`;
  const held = await session.store.get(name);
  const current = await ifMatching(held, part);
  if (current) return current;
  const content = (await ifMatching(held && (await renew?.(held)), part)) ?? (await download(session, part));
  await session.store.put(name, content);
  return content;
}

/** @param {Session} session @param {Shelf} shelf */
export async function hintOf(session, shelf) {
  if (!shelf.hint) return new Uint8Array();
  const { name, version } = session.manifest;
  const mark = `${name}/${shelf.route}-hint-version`;
  const behind = version - (await session.store.read(mark));
  const hint = await kept(session, `${shelf.route}-hint`, shelf.hint, async (held) => {
    if (!(behind > 0 && behind <= shelf.patches.length && held.length === shelf.hint?.size)) return undefined;
    for (const part of shelf.patches.slice(-behind)) await applyPatch(shelf, held, await download(session, part));
    return held;
  });
  if (behind !== 0) await session.store.write(mark, version);
  return hint;
}

/** @param {Session} session @param {Part} part */
async function download({ links: [link], progress }, part) {
  const report = (/** @type {number} */ share) => progress({ step: "download", share, bytes: part.size });
  report(0);
  const content = await ifMatching(await link.request(`parts/${part.sha256}`, null, part.size, report), part);
  if (!content) throw new Error(`${link.name} sent a stale or altered hint or index. Nothing was asked.`);
  return content;
}

/** A malformed patch leaves a hint with the wrong digest. @param {Shelf} shelf @param {Bytes} hint @param {Bytes} patch */
async function applyPatch(shelf, hint, patch) {
  const content = await inflated(patch).catch(() => new Uint8Array());
  const count = Math.floor(content.length / (4 + 2 * shelf.block_bytes));
  const planes = split(content.subarray(4 * count), shelf.block_bytes);
  for (let k = 0; k < count; k++) {
    const change = Int32Array.from(planes[k], (rise, at) => rise - planes[count + k][at]);
    await addToHint(shelf, hint, view(content).getUint32(4 * k, true), change);
  }
}

/** @param {Bytes} packed */
async function inflated(packed) {
  let size = 0;
  const bounded = new TransformStream({
    transform: (chunk, out) => ((size += chunk.length) > MAX_UNPACKED_BYTES ? out.error() : out.enqueue(chunk)),
  });
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate")).pipeThrough(bounded);
  return new Uint8Array(await new Response(stream).arrayBuffer());
}
