// What this site remembers, in IndexedDB.

import { Refusal } from "./plan.js";

/**
 * @typedef {import("./plan.js").Report} Report
 *
 * @typedef {object} History One field of a survey that has a period. It holds true answers.
 * @property {number[]} picks
 * @property {Map<string, Report>} reports By unit and answer.
 * @property {Map<number, Report>} latest By unit.
 * @property {Map<string, Report>} periods The whole field, in the last few periods.
 *
 * @typedef {object} Receipt
 * @property {string} id
 * @property {boolean} sent
 * @property {boolean} [scoped] Absent if its reports were kept by column and settings alone.
 *
 * @typedef {object} Memory Members are only ever added, so every client on a site keeps one total.
 * @property {number} format
 * @property {number} spent
 * @property {Map<string, Report>} reports Of surveys with no period. It holds no true answer.
 * @property {Map<string, Receipt>} receipts By collector, store and period.
 * @property {Map<string, History>} histories
 */

const MEMORY_FORMAT = 1;

/**
 * Run `change` on the site's memory, and save it before returning. IndexedDB lets one tab at a
 * time do so, which local storage does not.
 * @template T @param {(memory: Memory) => T} change @returns {Promise<T>}
 */
export function remember(change) {
  return new Promise((resolve, reject) => {
    const fail = () =>
      reject(new Refusal("This browser stores no site data, so it could not keep to the cap."));
    let opening;
    try {
      opening = indexedDB.open("hideleaf", MEMORY_FORMAT);
    } catch {
      return fail();
    }
    opening.onerror = fail;
    opening.onupgradeneeded = () => opening.result.createObjectStore("memory");
    opening.onsuccess = () => {
      const transaction = opening.result.transaction("memory", "readwrite", { durability: "strict" });
      const table = transaction.objectStore("memory");
      const reading = table.get("site");
      opening.result.close();
      transaction.onabort = fail;
      reading.onsuccess = () => {
        const blank = { format: MEMORY_FORMAT, spent: 0, reports: new Map(), receipts: new Map(), histories: new Map() };
        try {
          const memory = { ...blank, ...reading.result };
          const result = change(memory);
          table.put(memory, "site");
          transaction.oncomplete = () => resolve(result);
        } catch (error) {
          reject(error);
          transaction.abort();
        }
      };
    };
  });
}
