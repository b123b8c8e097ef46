// Match an answer to a number, or to one of a column's values.

import { readingsOf } from "./numerals.js";
import { texts } from "./plan.js";

/**
 * @typedef {import("./plan.js").Answer} Answer
 * @typedef {import("./plan.js").Column} Column
 */

export const MISSING = "(missing)";
const OTHER = "(other)";
const BLANKS = ["", "-", "--", "–", "—", ".", "?", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"];

/** Case, width and spacing make no difference to a value. @param {unknown} value */
export function fold(value) {
  // JavaScript has no case folding. This is it, from ẞ to ss, but for the dotless i, which stays.
  const lower = String(value ?? "").normalize("NFKC").toLowerCase();
  const text = lower.replace(/[^ı]+/g, (run) => run.toUpperCase().toLowerCase());
  return text.trim().replace(/\s+/g, " ").replace(/^([+-]?\d+)\.0$/, "$1");
}

/** Return a look-up of positions, with -1 for none. @param {string[]} listed */
export function finder(listed) {
  const exact = new Map(listed.map((value, place) => [value, place]));
  const folded = new Map(listed.map((value, place) => [fold(value), place]));
  return (/** @type {unknown} */ value) => exact.get(String(value)) ?? folded.get(fold(value)) ?? -1;
}

/** Return NaN for what is no number. @param {Answer} answer */
export function numberIn(answer) {
  const plain = typeof answer === "number" ? answer : Number(fold(answer) || NaN);
  const typed = Number.isNaN(plain) && typeof answer === "string" ? readingsOf(answer) : [];
  return typed.length === 1 ? typed[0] : plain;
}

/** A category's states. `stateOf` gives -1 for an answer that has none. @param {Column} column */
export function statesOf(column) {
  const values = texts(column.values, 1024);
  const names = [...values, ...(column.other ? [OTHER] : []), ...(column.missing ? [MISSING] : [])];
  const find = finder(values);

  /** @param {Answer} answer */
  function stateOf(answer) {
    const listed = find(answer);
    if (listed >= 0) return listed;
    if (column.other && !BLANKS.includes(fold(answer))) return values.length;
    return column.missing ? names.length - 1 : -1;
  }

  return { names, stateOf };
}
