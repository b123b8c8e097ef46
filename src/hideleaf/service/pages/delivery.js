// Talking to a collector. No request waits for long.

import { Refusal } from "./plan.js";
import { fraction } from "./randomness.js";

export const WIRE_FORMAT = 1;
const PATIENCE = 10_000;
// A plan or rules can be large, so once their answer has begun it may take longer.
const DOWNLOAD_PATIENCE = 120_000;
const UNREACHABLE = "The collector cannot be reached. Try again later.";

/** Send no cookie and no address of this page. @param {URL} url @param {RequestInit} [options] */
const request = (url, options) =>
  fetch(url, { credentials: "omit", referrerPolicy: "no-referrer", cache: "no-store", ...options });

/** @param {string | URL} server */
export function rootOf(server) {
  const url = new URL(server, location.href);
  return new URL(url.pathname.replace(/\/*$/, "/v1/"), url.origin);
}

/** @param {URL} url */
export async function download(url) {
  const waiting = new AbortController();
  const giveUpAfter = (/** @type {number} */ delay) => setTimeout(() => waiting.abort(), delay);
  let timer = giveUpAfter(PATIENCE);
  try {
    const response = await request(url, { signal: waiting.signal }).catch(async () => {
      throw await faultOf(url, waiting.signal);
    });
    if (!response.ok) throw new Error(`The collector answered with status ${response.status}.`);
    clearTimeout(timer);
    timer = giveUpAfter(DOWNLOAD_PATIENCE);
    const body = await response.json().catch(() => null);
    if (!body) throw new Error(UNREACHABLE);
    if (body.format !== WIRE_FORMAT) throw new Refusal("The collector needs a newer client.");
    return body;
  } finally {
    clearTimeout(timer);
  }
}

/** A browser hides why a request failed. One whose answer may not be read shows if anyone is there. @param {URL} url @param {AbortSignal} signal */
async function faultOf(url, signal) {
  const answers = url.origin !== location.origin && (await request(url, { mode: "no-cors", signal }).catch(() => null));
  if (!answers) return new Error(UNREACHABLE);
  return new Error(`The collector does not let this site use it. Start it with --allow-origin ${location.origin}`);
}

/** @param {URL} url @param {string} body @param {number} tries @param {(tried: number) => void} [onRetry] */
export async function deliver(url, body, tries, onRetry) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body };
  for (let tried = 1; ; tried++) {
    const signal = AbortSignal.timeout(PATIENCE);
    const response = await request(url, { ...options, signal }).catch(() => null);
    // A proxy or a captive portal may answer with a page of its own, which acknowledges nothing.
    const receipt = response?.ok && (await response.json().catch(() => null));
    if (receipt && receipt.accepted + receipt.duplicates === 1) return;
    if (response?.status === 410) {
      throw new Error("The collector takes no report for this period. Check this device's date, and answer again.");
    }
    if (response && response.status < 500 && ![200, 408, 429].includes(response.status)) {
      throw new Error(`The collector refused the report, with status ${response.status}.`);
    }
    if (tried >= tries) throw new Error(UNREACHABLE);
    onRetry?.(tried);
    const asked = Math.min(60, Number(response?.headers.get("Retry-After")) || 0);
    const seconds = Math.max(asked, 2 ** tried * 0.125 * (1 + fraction()));
    await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
  }
}
