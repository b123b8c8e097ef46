/**
 * What the browser keeps between visits: publishers, versions, indexes and hints.
 * Nothing here depends on which documents or words were asked for.
 */

/** @import { Bytes } from "./bytes.js" */

const CACHE = "hideleaf-pir-1";

/** @param {string} name */
const keyOf = (name) => `${location.origin}/${CACHE}/${encodeURIComponent(name)}`;

export class Store {
  /** Whether the browser refused to keep something, which then lasts only while the page is open. */
  refused = false;
  /** @type {Map<string, Bytes>} */
  #unkept = new Map();

  /** @param {string} name @returns {Promise<Bytes | undefined>} */
  async get(name) {
    const stored = async () => {
      const found = await (await caches.open(CACHE)).match(keyOf(name));
      return found && new Uint8Array(await found.arrayBuffer());
    };
    return this.#unkept.get(name) ?? stored().catch(() => undefined);
  }

  /** @param {string} name @param {Bytes} content */
  async put(name, content) {
    try {
      await (await caches.open(CACHE)).put(keyOf(name), new Response(content));
      this.#unkept.delete(name);
    } catch {
      this.refused = true;
      this.#unkept.set(name, content);
    }
  }

  /** @param {string} name @returns {Promise<any>} */
  async read(name) {
    const content = await this.get(name);
    return content && JSON.parse(new TextDecoder().decode(content));
  }

  /** @param {string} name @param {unknown} value */
  write(name, value) {
    return this.put(name, new TextEncoder().encode(JSON.stringify(value)));
  }

  async clear() {
    this.#unkept.clear();
    await caches.delete(CACHE);
  }
}
