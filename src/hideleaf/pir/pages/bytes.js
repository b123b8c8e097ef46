/** Byte strings, their digests, and the system's random ones. */

/** @typedef {Uint8Array<ArrayBuffer>} Bytes */

/** @param {string} text @returns {Bytes} */
export const utf8 = (text) => new TextEncoder().encode(text);

/** @param {Bytes} bytes */
export const hex = (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");

/** @param {string} digits */
export const fromHex = (digits) => Uint8Array.from(digits.match(/../g) ?? [], (pair) => parseInt(pair, 16));

/** @param {Bytes} bytes */
export const view = (bytes) => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

/** The same memory as 32-bit words. Every machine with a browser is little-endian. @param {Bytes} bytes */
export const asWords = (bytes) => new Int32Array(bytes.buffer, bytes.byteOffset, bytes.length / 4);

/** @param {number} number */
export const uint32 = (number) => new Uint8Array(Uint32Array.of(number).buffer);

/** @param {Bytes[]} pieces */
export function joined(pieces) {
  const whole = new Uint8Array(pieces.reduce((size, piece) => size + piece.length, 0));
  pieces.reduce((at, piece) => (whole.set(piece, at), at + piece.length), 0);
  return whole;
}

/** @param {Bytes} bytes @param {number} size */
export const split = (bytes, size) =>
  Array.from({ length: Math.floor(bytes.length / size) }, (_, k) => bytes.subarray(k * size, (k + 1) * size));

/** @param {Bytes} a @param {Bytes} b */
export const xor = (a, b) => a.map((byte, at) => byte ^ b[at]);

/** Negative, zero or positive, for two strings of one length. @param {Bytes} a @param {Bytes} b */
export function compare(a, b) {
  let order = 0;
  for (let at = a.length - 1; at >= 0; at--) order = a[at] - b[at] || order;
  return order;
}

/** @param {Bytes[]} keys */
export const isSorted = (keys) => keys.every((key, place) => !place || compare(keys[place - 1], key) <= 0);

/** How many items lead a sorted list. @template T @param {ArrayLike<T>} items @param {(item: T) => boolean} leads */
export function bisect(items, leads) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (leads(items[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** @param {Bytes[]} pieces */
export const sha256 = async (...pieces) => new Uint8Array(await crypto.subtle.digest("SHA-256", joined(pieces)));

/** @param {number} size */
export function randomBytes(size) {
  const [bytes, mostAtOnce] = [new Uint8Array(size), 65536];
  for (let at = 0; at < size; at += mostAtOnce) crypto.getRandomValues(bytes.subarray(at, at + mostAtOnce));
  return bytes;
}
