// Exact draws from the browser's cryptographic generator.

export const STEPS = 2 ** 53;

const pool = new Uint32Array(1024);
let unused = 0;

function word() {
  if (!unused) unused = crypto.getRandomValues(pool).length;
  return pool[--unused];
}

/** Exactly uniform from 0 to `bound` - 1. @param {number} bound */
export function integer(bound) {
  const even = 2 ** 32 - (2 ** 32 % bound);
  for (;;) {
    const drawn = word();
    if (drawn < even) return drawn % bound;
  }
}

/** A uniform multiple of 2^-53 in [0, 1). */
export const fraction = () => ((word() >>> 11) * 2 ** 32 + word()) / STEPS;

/** @template T @param {T[]} items */
export function shuffle(items) {
  for (let last = items.length - 1; last > 0; last--) {
    const other = integer(last + 1);
    [items[last], items[other]] = [items[other], items[last]];
  }
  return items;
}

/** @param {number} count */
export const upTo = (count) => Array.from({ length: count }, (_, index) => index);

/** @param {number[]} numbers */
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

export const randomId = () => upTo(4).map(() => word().toString(16).padStart(8, "0")).join("");
