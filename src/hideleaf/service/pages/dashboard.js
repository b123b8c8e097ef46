// Draws /v1/dashboard, and asks again every few seconds.

import { cardsOf } from "./cards.js";
import { alertOf, element, workButton } from "./dom.js";
import { small } from "./figures.js";

/**
 * @typedef {import("./figures.js").Figures} Figures
 * @typedef {import("./figures.js").Time} Time
 */

const TOKEN = "hideleaf analyst";
const PATIENCE = 15_000;
const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const [notice, saving] = [element("div"), element("div", { ariaLive: "polite" })];
const save = Object.assign(workButton("", download), { id: "save" });
/** @type {Figures | undefined} */
let shown;
let drawn = "";
/** Empty for the latest. */
let wantedPeriod = "";
let timer = 0;

/** @param {Time} time */
function periodPicker({ periods, every }) {
  const options = periods.map(({ period }) => element("option", { value: period }, period)).reverse();
  const select = element("select", { id: "period" }, element("option", { value: "" }, `Latest ${every}`), ...options);
  select.value = periods.some(({ period }) => period === wantedPeriod) ? wantedPeriod : "";
  select.onchange = () => {
    wantedPeriod = select.value;
    refresh();
  };
  return element("div", { className: "choice" }, element("label", { htmlFor: "period" }, "Period"), select);
}

/** @param {Figures} figures */
function draw(figures) {
  const { title, reports, learns, time } = (shown = figures);
  const focused = document.activeElement?.id;
  save.textContent = learns ? "Download the model" : "Download the release";
  save.disabled = !reports;
  document.title = `${title || "Collector"}: dashboard`;
  const heading = element("h1", { id: "title", dir: "auto", tabIndex: -1 }, title || "Collector");
  const header = element("header", {}, heading, time?.period && periodPicker(time), save);
  main.replaceChildren(header, notice, saving, ...cardsOf(figures, new URL("..", import.meta.url).href));
  if (focused) (document.getElementById(focused) ?? heading).focus({ preventScroll: true });
}

/** @param {string} route @param {AbortSignal} [signal] */
const authorized = (route, signal) =>
  fetch(new URL(route, import.meta.url), {
    headers: { Authorization: `Bearer ${encodeURIComponent(sessionStorage.getItem(TOKEN) ?? "")}` },
    signal,
  });

/** @param {number | undefined} status */
function downloadFault(status) {
  if (status === 401) return "The token is no longer valid. Reload the page, and give the new one.";
  if (status === 409) return `There is nothing to download until a whole batch${shown?.learns ? ", of two classes," : ""} is in.`;
  if (status === undefined || status === 200) return "The download was cut off. Check the connection, and try again.";
  return `The collector could not make the file (status ${status}). Try again, or see its log.`;
}

async function download() {
  const [route, name] = shown?.learns ? ["model", "model.safetensors"] : ["export", "release.parquet"];
  saving.replaceChildren(element("p", {}, "Preparing the file. A large one takes a while…"));
  const response = await authorized(route).catch(() => null);
  const file = response?.ok && (await response.blob().catch(() => null));
  if (!file) return saving.replaceChildren(alertOf(downloadFault(response?.status)));
  const href = URL.createObjectURL(file);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  saving.replaceChildren();
}

/** @param {string} [fault] */
function askForToken(fault) {
  const input = element("input", { id: "token", type: "password", required: true, autocomplete: "off" });
  const label = element("label", { className: "field" }, element("span", { className: "question" }, "The analyst's token"), input);
  const hint = small("The collector made it at its first start. In a store's folder, it is analyst.token.");
  const form = element("form", {}, label, element("button", { id: "open" }, "Open"), hint, fault && alertOf(fault));
  form.onsubmit = (event) => {
    event.preventDefault();
    sessionStorage.setItem(TOKEN, input.value.trim());
    refresh();
  };
  drawn = "";
  main.replaceChildren(element("h1", {}, "Dashboard"), form);
  input.focus();
}

async function refresh() {
  let seconds = 5;
  try {
    const period = wantedPeriod;
    const response = await authorized(`dashboard${period && `?period=${period}`}`, AbortSignal.timeout(PATIENCE));
    if (response.status === 401) {
      sessionStorage.removeItem(TOKEN);
      return askForToken("That is not the analyst's token.");
    }
    if (!response.ok) throw new Error(`status ${response.status}`);
    const text = await response.text();
    if (period !== wantedPeriod) return;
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
  if (!sessionStorage.getItem(TOKEN)) return askForToken();
  if (!drawn) main.replaceChildren(element("h1", {}, "Dashboard"), element("p", {}, "Loading…"));
  refresh();
}

addEventListener("hashchange", start);
start();
