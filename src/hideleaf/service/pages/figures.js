// What /v1/dashboard holds, and how its figures are written.

import { element } from "./dom.js";

/**
 * @typedef {[number, number]} Interval
 * @typedef {{low?: number, high?: number, value?: string, share: number, interval: Interval}} Bin
 * @typedef {{reports: number, bins: Bin[], whole: boolean, reliable: boolean, smallest_share?: number,
 *   mean: {value: number, interval: Interval} | null}} Estimate
 * @typedef {{name: string, method: string, question: string | null, epsilon: number | null,
 *   estimate: Estimate | null, people_needed: number | null}} Column
 * @typedef {{if: string[], then: string[], confidence: number, confidence_interval: Interval,
 *   lift: number, lift_interval: Interval}} Rule
 * @typedef {{column: string, reports: number, min_support: number, notes?: string[], items: Bin[],
 *   item_count: number, rules: Rule[], rule_count: number}} Baskets
 * @typedef {{rows: number, centers: Record<string, number | string>[], shares: number[],
 *   center_intervals: Record<string, Interval>[], share_intervals: Interval[]}} Groups
 * @typedef {[number, number, number] | null} Point
 * @typedef {{bins: Point[][], mean: Point[] | null}} Trend
 * @typedef {{every: string, statement: string, period: string | null, traced: string[],
 *   periods: {period: string, start: string, reports: number}[], trends: Record<string, Trend>}} Time
 * @typedef {(values: number[]) => (value: number) => string} Speller
 * @typedef {{title: string | null, reports: number, min_batch: number, updating: boolean,
 *   failed: boolean, epsilon: number | null, statement: string, learns: boolean, columns: Column[],
 *   baskets: Baskets | null, groups: Groups | null, survey: boolean, time: Time | null,
 *   model: {classes: string[], log_loss?: number, rmse?: number} | null}} Figures
 */

/** @param {number} value */
export const count = (value) => value.toLocaleString("en");

/** @param {string} text */
export const small = (text) => element("small", {}, text);

/** Return a way to write numbers, with the digits that it takes to tell these apart. @param {number[]} values */
export function figuresFor(values, least = 3) {
  for (let digits = least; ; digits++) {
    const spell = (/** @type {number} */ value) => {
      const whole = Math.floor(Math.log10(Math.abs(value) || 1)) + 1;
      return (value || 0).toLocaleString("en", { maximumSignificantDigits: Math.min(21, Math.max(digits, whole)) });
    };
    if (digits >= 15 || new Set(values.map(spell)).size === new Set(values).size) return spell;
  }
}

/** The same for shares. @param {number[]} shares */
export function percentsFor(shares) {
  for (let places = 1; ; places++) {
    const spell = (/** @type {number} */ share) => `${(100 * share).toFixed(places)}%`;
    if (places >= 3 || new Set(shares.map(spell)).size === new Set(shares).size) return spell;
  }
}

/** @param {number} share */
export const percent = (share) => percentsFor([0, share])(share);

/** @param {number} value @param {Interval} interval @param {Speller} spellerFor */
export function estimated(value, [low, high], spellerFor, before = "") {
  // The thirds keep the estimate from rounding to an end that it is not near.
  const spell = spellerFor([low, (2 * low + high) / 3, (low + 2 * high) / 3, high]);
  return element("span", { className: "estimate" }, before + spell(value), " ", small(`${spell(low)} to ${spell(high)}`));
}

/** @param {Bin[]} bins @param {boolean} whole */
export function labelsOf(bins, whole) {
  const spell = figuresFor(bins.flatMap(({ low = 0, high = 0 }) => [low, high]), 4);
  return bins.map(({ value, low = 0, high = 0 }) => {
    if (value !== undefined) return value;
    if (!whole) return `${spell(low)} to ${spell(high)}`;
    return Math.ceil(low) === Math.floor(high) ? `${Math.ceil(low)}` : `${Math.ceil(low)} to ${Math.floor(high)}`;
  });
}
