/**
 * A checked connection to a library, and the private fetching of numbered blocks.
 *
 * Once a query has left, nothing that it returns may change the number or the size of the requests
 * that follow: a fault is noted, and raised at the very end.
 */

import { compare, hex, joined, sha256, split, uint32, utf8 } from "./bytes.js";
import { linksTo, sameServer } from "./link.js";
import { MAX_MANIFEST_BYTES, readManifest } from "./manifest.js";
import { hintOf, kept } from "./parts.js";
import { queriesPerRequest } from "./schemes.js";

/** @import { Bytes } from "./bytes.js" */
/** @import { Link } from "./link.js" */
/** @import { Manifest, Shelf } from "./manifest.js" */
/** @import { Store } from "./store.js" */

/** @typedef {(progress: {step: "download" | "ask", share: number, bytes?: number}) => void} Progress */
/**
 * @typedef {object} Library
 * @property {string[]} servers
 * @property {string} [publisher] Who must have signed. By default the first seen at these addresses.
 * @property {Store} store
 * @property {Progress} [progress]
 */

export const DIGEST_BYTES = 16;

export class SecondServerError extends Error {}

/** @param {Library} library */
export async function connect({ servers, publisher, store, progress = () => {} }) {
  const links = linksTo(servers);
  const [signed, ...others] = await Promise.all(links.map((link) => link.request("manifest", null, MAX_MANIFEST_BYTES)));
  const manifest = await readManifest(signed);
  if (links.length < manifest.scheme.servers) throw new SecondServerError("This library needs two independent servers.");
  if (links.length > manifest.scheme.servers) throw new Error("This library has one server, but two are named.");
  for (const other of others) {
    if (links[0].instance && links[0].instance === links[1].instance) throw sameServer();
    if (compare(await sha256(other), manifest.digest)) throw new Error("The two servers hold different libraries or versions.");
  }
  await checkPublisher(store, links, manifest.publisher, publisher);
  await checkVersion(store, manifest);
  return new Session(links, manifest, store, progress);
}

/** @param {Store} store @param {Link[]} links @param {string} signer @param {string} [expected] */
async function checkPublisher(store, links, signer, expected) {
  const pins = await Promise.all(links.map((link) => store.read(`pin/${link.name}`)));
  if (expected ? expected !== signer : pins.some((pin) => pin && pin !== signer)) {
    const other = expected ? "the publisher that this page names" : "the publisher first seen at this address";
    throw new Error(`The library is signed by ${signer}, not by ${other}.`);
  }
  for (const [place, link] of links.entries()) if (pins[place] !== signer) await store.write(`pin/${link.name}`, signer);
}

/** @param {Store} store @param {Manifest} manifest */
async function checkVersion(store, { name, version, digest }) {
  const last = await store.read(`${name}/version`);
  if (!last || version > last.version) await store.write(`${name}/version`, { version, digest: hex(digest) });
  else if (last.digest !== hex(digest)) {
    throw new Error(`The server offers a version ${version}, but a later or different version ${last.version} has been seen.`);
  }
}

export class Session {
  valid = true;

  /** @param {Link[]} links @param {Manifest} manifest @param {Store} store @param {Progress} progress */
  constructor(links, manifest, store, progress) {
    this.links = links;
    this.manifest = manifest;
    this.store = store;
    this.progress = progress;
  }

  /**
   * Return a shelf's index, and the function that fetches its blocks end to end. A block that fails
   * its check is noted, and comes as zeros.
   * @param {Shelf} shelf
   */
  async open(shelf) {
    const index = await kept(this, `${shelf.route}-index`, shelf.index);
    const hint = await hintOf(this, shelf);
    const [scheme, length] = [this.manifest.scheme, shelf.block_bytes];
    const step = queriesPerRequest(scheme, shelf);
    let fetched = 0;
    /** @param {number[]} numbers @param {number} planned How many blocks the whole job takes. */
    const blocks = async (numbers, planned) => {
      const content = new Uint8Array(numbers.length * length);
      for (let done = 0; done < numbers.length; done += step) {
        this.progress({ step: "ask", share: fetched / planned });
        const some = numbers.slice(done, done + step);
        const { queries, decode } = await scheme.ask(shelf, some);
        const size = some.length * scheme.answerBytes(shelf);
        const answers = await Promise.all(this.links.map((link, k) => this.#post(link, shelf.route, queries[k], size)));
        for (const [place, block] of split(decode(answers, hint), length).entries()) {
          const digest = await sha256(shelf.seed, utf8("block"), uint32(some[place]), block);
          const signed = !compare(digest.subarray(0, DIGEST_BYTES), index.subarray(some[place] * DIGEST_BYTES));
          this.valid &&= signed;
          content.set(block.fill(0, signed ? length : 0), (done + place) * length);
        }
        fetched += some.length;
      }
      return content;
    };
    return { index, blocks };
  }

  /**
   * Failing here leaks nothing: length and prefix are the same for every document.
   * @param {Link} link @param {string} route @param {Bytes} body @param {number} size
   */
  async #post(link, route, body, size) {
    const { digest } = this.manifest;
    const reply = await link.request(route, joined([digest, body]), digest.length + size);
    if (reply.length !== digest.length + size || compare(digest, reply)) {
      throw new Error(`${link.name} sent an answer that is cut off, altered or stale.`);
    }
    return reply.subarray(digest.length);
  }

  /** @template T @param {() => T} work @returns {T | undefined} */
  notingFaults(work) {
    try {
      return work();
    } catch {
      this.valid = false;
      return undefined;
    }
  }

  /** Raise any fault that was noted, or else return the traffic. */
  finish() {
    if (!this.valid) {
      throw new Error(
        "An answer is not what the publisher signed, so nothing is shown. " +
          "The server may be watching who asks again, so do not retry there.",
      );
    }
    const total = (/** @type {"sent" | "received"} */ way) => this.links.reduce((sum, link) => sum + link[way], 0);
    return { sent: total("sent"), received: total("received") };
  }
}
