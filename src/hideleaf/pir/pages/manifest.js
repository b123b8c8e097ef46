/** Check what the publisher signed. Whose key signed it, the caller must check. */

import { fromHex, hex, sha256, utf8 } from "./bytes.js";
import { SCHEMES } from "./schemes.js";

/** @import { Bytes } from "./bytes.js" */
/** @import { Scheme, Shape } from "./schemes.js" */

/** @typedef {{sha256: string, size: number}} Part Bytes that any client may download. */
/**
 * @typedef {Shape & {route: string, span: number, index: Part, hint: Part | null, patches: Part[]}} Shelf
 *   A set of blocks: the documents', or the search's.
 */
/**
 * @typedef {object} Manifest
 * @property {string} publisher The fingerprint.
 * @property {string} name The same through updates.
 * @property {Bytes} digest What every query and answer begins with.
 * @property {number} version
 * @property {Scheme} scheme
 * @property {Shelf} documents
 * @property {Shelf | null} search
 * @property {Part | null} longList
 */

export const MAX_MANIFEST_BYTES = 2 ** 16;
const [KIND, FORMAT] = ["library manifest", 1];

/** @param {Bytes} signed @returns {Promise<Manifest>} */
export async function readManifest(signed) {
  const { library, extras } = await verified(signed);
  const scheme = SCHEMES.get(library.scheme);
  if (!scheme || library.oprf_key !== null) {
    throw new Error("A browser cannot read this kind of library. Use the command “hideleaf pir get”.");
  }
  if (canonical(library.parameters) !== canonical(scheme.parameters)) {
    throw new Error("The library states other security parameters than the fixed, safe ones.");
  }
  if (library.expires !== null && !(library.expires >= Date.now() / 1000)) {
    throw new Error("The library has expired. Its publisher must update it.");
  }
  const seed = fromHex(String(library.seed));
  const documents = { ...library, seed, route: "query" };
  const search = extras?.search ? { ...extras.search, seed, route: "search", span: 1, patches: [] } : null;
  const longList = extras?.long_list ?? null;
  const sound = seed.length === 32 && isCount(library.version) && (!longList || isPart(longList));
  if (!sound || !fits(documents, scheme) || (search && (!fits(search, scheme) || search.block_bytes > 2 ** 16))) {
    throw new Error("The library states a shape that is outside its scheme’s limits.");
  }
  const publisher = hex(await sha256(fromHex(library.publisher)));
  const [name, digest] = [`${publisher}-${hex(seed)}`, await sha256(signed)];
  return { publisher, name, digest, version: library.version, scheme, documents, search, longList };
}

/** @param {Bytes} signed */
async function verified(signed) {
  const header = await new Response(signed).json().catch(() => null);
  if (header?.kind !== KIND || !header.library) throw new Error("There is no hideleaf library at this address.");
  if (header.format !== FORMAT) throw new Error("The library needs a newer page than this one.");
  const { library, extras } = header;
  const forged = new Error("The library does not bear its publisher’s signature.");
  const key = await crypto.subtle
    .importKey("raw", fromHex(String(library.publisher)), "Ed25519", false, ["verify"])
    .catch((error) => {
      throw error.name === "NotSupportedError" ? new Error("This browser is too old to check signatures.") : forged;
    });
  /** @param {unknown} signature @param {object} members */
  const signs = (signature, members) =>
    crypto.subtle.verify("Ed25519", key, fromHex(String(signature)), utf8(canonical({ kind: KIND, format: FORMAT, ...members })));
  if (!(await signs(header.signature, { library }))) throw forged;
  if (extras && !(await signs(header.extras_signature, { library, extras }))) throw forged;
  return { library, extras };
}

/** Compact JSON with sorted keys. @param {unknown} value */
const canonical = (value) =>
  JSON.stringify(value, (_, each) =>
    each && typeof each === "object" && !Array.isArray(each)
      ? Object.fromEntries(Object.entries(each).sort(([a], [b]) => (a < b ? -1 : 1)))
      : each,
  );

/** @param {number} value */
const isCount = (value, most = 2 ** 53, multiple = 1) =>
  Number.isInteger(value) && value >= 1 && value <= most && value % multiple === 0;

/** @param {Part} part */
const isPart = (part) => /^[0-9a-f]{64}$/.test(part?.sha256) && isCount(part.size, 2 ** 30);

/** @param {Shelf} shelf @param {Scheme} scheme */
const fits = (shelf, scheme) =>
  isCount(shelf.blocks, scheme.maxBlocks, 8) &&
  isCount(shelf.block_bytes, scheme.maxBlockBytes, 64) &&
  isCount(shelf.span, Math.min(shelf.blocks, 2 ** 31 / shelf.block_bytes)) &&
  (shelf.hint?.size ?? 0) === scheme.hintBytes(shelf) &&
  Array.isArray(shelf.patches) &&
  [shelf.index, shelf.hint ?? shelf.index, ...shelf.patches].every(isPart);
