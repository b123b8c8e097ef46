// Recommending on the device, from rules that everyone downloads whole.

import { fold } from "./answers.js";
import { download, rootOf } from "./delivery.js";

/**
 * @typedef {{if: string[], then: string[]}} Rule
 * @typedef {{rules: Rule[], names?: Record<string, string>}} Rules
 */

/** Download all the published rules. @param {string | URL} server @returns {Promise<Rules>} */
export const fetchRules = (server) => download(new URL("rules", rootOf(server)));

/**
 * Return the items that go with a basket, best first. Nothing leaves the device.
 * @param {Rules} rules @param {(string | number)[]} basket Items by code or by label.
 * @returns {string[]}
 */
export function recommend({ rules, names = {} }, basket, top = 10) {
  const known = new Set(rules.flatMap((rule) => [...rule.if, ...rule.then]).map(fold));
  const given = new Set(basket.map(fold));
  const held = new Set(given);
  for (const [item, label] of Object.entries(names)) {
    if (given.has(fold(label)) && !known.has(fold(label))) held.add(fold(item));
  }
  const holds = (/** @type {string} */ item) => held.has(fold(item));
  const offered = rules.filter((rule) => rule.if.every(holds)).flatMap((rule) => rule.then);
  return [...new Set(offered.filter((item) => !holds(item)))].slice(0, top);
}
