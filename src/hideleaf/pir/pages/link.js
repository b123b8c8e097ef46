/** The connection to one server. No request is retried, redirected, cached or sent in the clear. */

/** @import { Bytes } from "./bytes.js" */

const PATIENCE_MS = 120_000;
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;
const REFUSALS = new Map([
  [404, "has no hideleaf library, or has just been updated."],
  [409, "has just been updated. Ask again."],
  [429, "limits how often you may ask. Try again later."],
  [503, "is busy. Try again later."],
]);

export const sameServer = () =>
  new Error("Both addresses lead to the same server, which would learn what you ask. Two independent ones are needed.");

/** An operator is known by its host; on loopback, by its port, to allow tunnels. @param {URL | Location} url */
export const machineOf = (url) => (LOOPBACK.test(url.hostname) ? `:${url.port}` : url.hostname.replace(/\.$/, ""));

/** Check every address, before any connection is made. @param {string[]} addresses */
export function linksTo(addresses) {
  const urls = addresses.map(serverUrl);
  if (new Set(urls.map(machineOf)).size < urls.length) throw sameServer();
  return urls.map((url) => new Link(url));
}

/** @param {string} address */
function serverUrl(address) {
  const url = URL.parse(address.trim());
  const secure = url?.protocol === "https:" || (url?.protocol === "http:" && LOOPBACK.test(url.hostname));
  if (!url || !secure || url.search || url.hash || url.username || url.password) {
    throw new Error("A server’s address looks like https://library.example, with no password or query.");
  }
  return url;
}

export class Link {
  /** What the server's process calls itself, once it has replied. */
  instance = "";
  sent = 0;
  received = 0;

  /** @param {URL} url */
  constructor(url) {
    this.origin = url.origin;
    this.name = url.origin + url.pathname.replace(/\/+$/, "");
  }

  /**
   * Make exactly one request, and return a reply of at most `limit` bytes.
   * @param {string} route @param {Bytes | null} body @param {number} limit @param {(share: number) => void} [progress]
   */
  async request(route, body, limit, progress) {
    const abort = new AbortController();
    /** @template T @param {Promise<T>} step */
    const inTime = (step) => {
      const timer = setTimeout(() => abort.abort(), PATIENCE_MS);
      return step.catch(() => Promise.reject(this.#failure(abort.signal.aborted))).finally(() => clearTimeout(timer));
    };
    const response = await inTime(
      fetch(`${this.name}/v1/pir/${route}`, {
        method: body ? "POST" : "GET",
        body,
        cache: "no-store",
        redirect: "error",
        referrerPolicy: "no-referrer",
        signal: abort.signal,
      }),
    );
    if (response.status !== 200 || !response.body) {
      throw new Error(`${this.name} ${REFUSALS.get(response.status) ?? `refused, with status ${response.status}.`}`);
    }
    const [content, reader] = [new Uint8Array(limit), response.body.getReader()];
    let size = 0;
    for (let chunk; (chunk = (await inTime(reader.read())).value); size += chunk.length) {
      if (size + chunk.length > limit) {
        abort.abort();
        throw new Error(`${this.name} sent more than was asked for.`);
      }
      content.set(chunk, size);
      progress?.((size + chunk.length) / limit);
    }
    this.instance = response.headers.get("Hideleaf-Instance") ?? this.instance;
    this.sent += body?.length ?? 0;
    this.received += size;
    return content.subarray(0, size);
  }

  /** A browser does not tell a page why a request failed. @param {boolean} late */
  #failure(late) {
    if (late) return new Error(`${this.name} did not reply in time. Try again later.`);
    const allow = `, or it does not allow this page: its operator must serve with --allow-origin ${location.origin}`;
    return new Error(`${this.name} cannot be reached${this.origin === location.origin ? "" : allow}.`);
  }
}
