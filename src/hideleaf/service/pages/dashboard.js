// Draws /v1/dashboard, and asks again every few seconds.

import { alertOf, element, table } from "./dom.js";

/**
 * @typedef {[number, number]} Interval
 * @typedef {{low?: number, high?: number, value?: string, share: number, interval: Interval}} Bin
 * @typedef {{reports: number, bins: Bin[], whole: boolean, reliable: boolean, smallest_share?: number,
 *   mean: {value: number, interval: Interval} | null}} Estimate
 * @typedef {{name: string, method: string, question: string | null, epsilon: number | null,
 *   estimate: Estimate | null}} Column
 * @typedef {{if: string[], then: string[], confidence: number, confidence_interval: Interval,
 *   lift: number, lift_interval: Interval}} Rule
 * @typedef {{column: string, reports: number, min_support: number, notes?: string[], items: Bin[], rules: Rule[]}} Baskets
 * @typedef {{rows: number, centers: Record<string, number | string>[], shares: number[],
 *   center_intervals: Record<string, Interval>[], share_intervals: Interval[]}} Groups
 * @typedef {{title: string | null, reports: number, min_batch: number, updating: boolean,
 *   failed: boolean, epsilon: number | null, statement: string, learns: boolean, columns: Column[],
 *   baskets: Baskets | null, groups: Groups | null,
 *   model: {classes: string[], log_loss?: number, rmse?: number} | null}} Figures
 */

const MAX_BARS = 30;
const TOKEN = "hideleaf analyst";
const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const notice = element("div");
let drawn = "";
let timer = 0;

/** @param {number} value */
const count = (value) => value.toLocaleString("en");
/** @param {number} value */
const figure = (value, digits = 3) =>
  value.toLocaleString("en", Math.abs(value) >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits });
/** @param {number} share */
const percent = (share) => `${(100 * share).toFixed(1)}%`;
/** @param {string} text */
const small = (text) => element("small", {}, text);

/** @param {number} value @param {Interval} interval @param {(value: number) => string} spell */
const estimated = (value, [low, high], spell, before = "") =>
  element("span", { className: "estimate" }, before + spell(value), " ", small(`${spell(low)} to ${spell(high)}`));

/** @param {string} title @param {(Node | string | null | false)[]} children */
const card = (title, ...children) => element("section", { className: "card" }, element("h2", {}, title), ...children);

/** @param {Bin} bin @param {boolean} whole */
function labelOf({ value, low = 0, high = 0 }, whole) {
  if (value !== undefined) return value;
  if (!whole) return `${figure(low, 4)} to ${figure(high, 4)}`;
  return Math.ceil(low) === Math.floor(high) ? `${Math.ceil(low)}` : `${Math.ceil(low)} to ${Math.floor(high)}`;
}

/** @param {Bin[]} bins @param {boolean} whole */
function bars(bins, whole = false) {
  const shown = bins.length > MAX_BARS ? [...bins].sort((a, b) => b.share - a.share).slice(0, MAX_BARS) : bins;
  const widest = Math.max(...shown.map((bin) => bin.interval[1]), 1e-9);
  /** @param {string} className @param {number} from @param {number} to */
  function span(className, from, to) {
    const made = element("div", { className });
    Object.assign(made.style, { left: `${(100 * from) / widest}%`, width: `${(100 * (to - from)) / widest}%` });
    return made;
  }
  const cells = shown.flatMap((bin) => [
    element("span", {}, labelOf(bin, whole)),
    element("div", { className: "track" }, span("bar", 0, bin.share), span("whisker", ...bin.interval)),
    estimated(bin.share, bin.interval, percent),
  ]);
  const rest = shown.length < bins.length && small(`The ${MAX_BARS} commonest of ${count(bins.length)} values.`);
  return element("div", {}, element("div", { className: "bars" }, ...cells), rest);
}

/** @param {Column} column @param {Figures} figures */
function columnCard({ name, method, question, epsilon, estimate }, { baskets, reports }) {
  const about = `${name} · ${epsilon ? `epsilon ${epsilon}` : "no epsilon"}${method === "sample" ? ", shared by the sampled questions" : ""}`;
  if (baskets?.column === name) {
    const cautions = (baskets.notes ?? []).map((note) => element("p", { className: "caution" }, note));
    return card(question || name, small(`${about} · commonest items in ${count(baskets.reports)} reports`), bars(baskets.items), ...cautions);
  }
  if (!estimate) return card(question || name, small(about), element("p", {}, reports ? "Working it out…" : "No whole batch yet."));
  return card(
    question || name,
    small(`${about} · ${count(estimate.reports)} reports`),
    !estimate.reliable && element("p", { className: "caution" }, "Too few reports, at this noise, to mean much."),
    bars(estimate.bins, estimate.whole),
    estimate.smallest_share !== undefined && small(`What under ${percent(estimate.smallest_share)} of people wrote may be missed.`),
    estimate.mean && element("p", {}, estimated(estimate.mean.value, estimate.mean.interval, figure, "Mean ")),
  );
}

/** @param {Groups | null} found */
function groupsCard(found) {
  if (!found) return card("Groups", element("p", {}, "Groups appear from 1,000 reports."));
  const { rows, centers, shares, center_intervals, share_intervals } = found;
  const columns = Object.keys(centers[0]).map((column) => [
    column,
    ...centers.map(({ [column]: center }, group) => {
      const [low, high] = center_intervals[group][column];
      if (typeof center === "number") return estimated(center, [low, high], figure);
      return element("span", { className: "estimate" }, center, small(`${percent(low)} to ${percent(high)} of it`));
    }),
  ]);
  const sizes = ["Share", ...shares.map((share, group) => estimated(share, share_intervals[group], percent))];
  const about = `The ${shares.length} that best fit ${count(rows)} reports, whether or not people really fall into groups.`;
  return card("Groups", small(about), table(["", ...shares.map((_, group) => `Group ${group + 1}`)], [sizes, ...columns]));
}

/** @param {Baskets} baskets */
function rulesCard({ rules, reports, min_support }) {
  const rows = rules.map((rule) => [
    `${rule.if.join(" + ")} → ${rule.then.join(" + ")}`,
    estimated(rule.confidence, rule.confidence_interval, percent),
    estimated(rule.lift, rule.lift_interval, figure),
  ]);
  return card(
    "Top rules",
    small(`${count(reports)} reports can show what at least ${percent(min_support)} of people take together.`),
    rows.length ? table(["Rule", "Confidence", "Lift"], rows) : element("p", {}, "None stands out from the noise yet."),
  );
}

/** @param {string} title @param {string} value @param {string} note */
const headline = (title, value, note) => card(title, element("p", { className: "headline" }, value), small(note));

/** @param {Figures} figures */
function draw(figures) {
  const { title, reports, min_batch, epsilon, statement, learns, model, baskets } = figures;
  const randomized = figures.columns.filter(({ method }) => method !== "keep" && method !== "hash");

  const loss = model?.log_loss ?? model?.rmse;
  const save = element("button", { disabled: !reports }, learns ? "Download the model" : "Download the release");
  save.onclick = () =>
    download(learns ? "model" : "export", learns ? "model.safetensors" : "release.parquet").catch((error) =>
      notice.replaceChildren(alertOf(error)),
    );
  const cards = [
    headline("Reports so far", count(reports), `It moves in steps of at least ${count(min_batch)}.${figures.updating ? " Estimates are catching up." : ""}`),
    headline("Privacy spent for each report", epsilon ? `ε = ${epsilon}` : "No guarantee", statement),
    loss !== undefined && headline(model?.classes.length ? "Log loss" : "RMSE", figure(loss), "Each row is scored before it is learned."),
  ];
  const findings = [
    ...randomized.map((column) => columnCard(column, figures)),
    baskets && rulesCard(baskets),
    randomized.filter(({ method }) => method !== "basket" && method !== "discover").length > 1 && groupsCard(figures.groups),
  ];
  document.title = `${title || "Collector"}: dashboard`;
  main.replaceChildren(
    element("header", {}, element("h1", {}, title || "Collector"), save),
    notice,
    element("div", { className: "cards" }, figures.failed && alertOf("The estimates failed; see the collector's log."), ...cards),
    element("div", { className: "cards" }, ...findings),
    randomized.length ? small("Bars are estimates of the true answers. Lines and grey figures are 95% intervals.") : "",
  );
}

/** @param {string} route */
const authorized = (route) =>
  fetch(new URL(route, import.meta.url), {
    headers: { Authorization: `Bearer ${encodeURIComponent(sessionStorage.getItem(TOKEN) ?? "")}` },
  });

/** @param {string} route @param {string} name */
async function download(route, name) {
  const response = await authorized(route);
  if (!response.ok) throw new Error((await response.json()).detail);
  const href = URL.createObjectURL(await response.blob());
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {string} [fault] */
function askForToken(fault) {
  const input = element("input", { type: "password", required: true, autocomplete: "off" });
  const label = element("label", { className: "field" }, element("span", { className: "question" }, "The analyst's token"), input);
  const hint = small("The collector made it at its first start. In a store's folder, it is analyst.token.");
  const form = element("form", {}, label, element("button", {}, "Open"), hint, fault && alertOf(fault));
  form.onsubmit = (event) => {
    event.preventDefault();
    sessionStorage.setItem(TOKEN, input.value.trim());
    refresh();
  };
  drawn = "";
  main.replaceChildren(element("h1", {}, "Dashboard"), form);
}

async function refresh() {
  let seconds = 5;
  try {
    const response = await authorized("dashboard");
    if (response.status === 401) {
      sessionStorage.removeItem(TOKEN);
      return askForToken("That is not the analyst's token.");
    }
    if (!response.ok) throw new Error(`status ${response.status}`);
    const text = await response.text();
    const figures = JSON.parse(text);
    if (text !== drawn) draw(figures);
    drawn = text;
    notice.replaceChildren();
    if (figures.updating) seconds = 1;
  } catch {
    notice.replaceChildren(alertOf("The collector does not answer; trying again."));
    if (!notice.isConnected) main.append(notice);
  }
  clearTimeout(timer);
  timer = setTimeout(refresh, 1000 * seconds);
}

function start() {
  const linked = new URLSearchParams(location.hash.slice(1)).get("token");
  if (linked) {
    sessionStorage.setItem(TOKEN, linked);
    history.replaceState(null, "", location.pathname);
  }
  if (sessionStorage.getItem(TOKEN)) refresh();
  else askForToken();
}

addEventListener("hashchange", start);
start();
