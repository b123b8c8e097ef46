// One value's estimate in each period, as a chart and as a table.

import { chooser, expandable } from "./controls.js";
import { element, table } from "./dom.js";
import { estimated, figuresFor, percentsFor } from "./figures.js";

/**
 * @typedef {import("./figures.js").Bin} Bin
 * @typedef {import("./figures.js").Speller} Speller
 * @typedef {import("./figures.js").Time} Time
 * @typedef {import("./figures.js").Trend} Trend
 * @typedef {{period: string, day: number, value: number, low: number, high: number}} Mark
 */

const [PLOT_HEIGHT, TICKS] = [150, 3];

/** @param {string} tag @param {Record<string, string | number>} attributes @param {(Node | string)[]} children */
function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/** Return a few round numbers that span a range. @param {number} low @param {number} high */
function ticksOver(low, high) {
  const rough = (high - low || Math.abs(high) || 1) / TICKS;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.max(2, Math.ceil(high / step) - first + 1) }, (_, place) => (first + place) * step);
}

/** Places across are percentages, so the chart takes any width and its text keeps its size. @param {Mark[]} marks @param {Speller} spellerFor @param {string} name */
function plot(marks, spellerFor, name) {
  const ticks = ticksOver(Math.min(...marks.map(({ low }) => low)), Math.max(...marks.map(({ high }) => high)));
  const [first, last, spell] = [marks[0], marks[marks.length - 1], spellerFor(ticks)];
  const x = (/** @type {Mark} */ { day }) => `${2 + 96 * (marks.length > 1 ? (day - first.day) / (last.day - first.day) : 0.5)}%`;
  const y = (/** @type {number} */ value) => PLOT_HEIGHT * (1 - (value - ticks[0]) / (ticks[ticks.length - 1] - ticks[0]));
  const about = `${name}, from ${spell(first.value)} in ${first.period} to ${spell(last.value)} in ${last.period}`;
  const drawn = shape(
    "svg",
    { role: "img", "aria-label": about, width: "100%", height: PLOT_HEIGHT },
    ...ticks.map((tick) => shape("line", { class: "grid", x1: 0, x2: "100%", y1: y(tick), y2: y(tick) })),
    ...marks.map((mark) => shape("line", { class: "interval", x1: x(mark), x2: x(mark), y1: y(mark.low), y2: y(mark.high) })),
    ...marks.slice(1).map((mark, place) => shape("line", { x1: x(marks[place]), x2: x(mark), y1: y(marks[place].value), y2: y(mark.value) })),
    ...marks.map((mark) => shape("circle", { cx: x(mark), cy: y(mark.value), r: 2 }, shape("title", {}, `${mark.period}: ${spell(mark.value)}`))),
  );
  const scale = element("div", { className: "scale", ariaHidden: "true" }, ...ticks.map((tick) => element("span", {}, spell(tick))));
  const ends = element("div", { className: "ends", ariaHidden: "true" }, ...[...new Set([first, last])].map(({ period }) => element("span", {}, period)));
  return element("div", { className: "plot" }, scale, drawn, ends);
}

/** @param {string} column @param {Time} time @param {Bin[]} bins @param {string[]} labels */
export function trendOf(column, time, bins, labels) {
  const trend = Object.hasOwn(time.trends, column) ? time.trends[column] : null;
  if (!trend || time.traced.length < 2 || !bins.length) return null;
  const days = new Map(time.periods.map(({ period, start }) => [period, Date.parse(start)]));
  const [names, series] = trend.mean ? [["Mean", ...labels], [trend.mean, ...trend.bins]] : [labels, trend.bins];
  const shares = bins.map(({ share }) => share);
  return chooser(`trend ${column}`, "Trend of", names, trend.mean ? 0 : shares.indexOf(Math.max(...shares)), (place) => {
    const spellerFor = series[place] === trend.mean ? figuresFor : percentsFor;
    const marks = series[place].flatMap((point, at) => {
      const period = time.traced[at];
      return point ? [{ period, day: days.get(period) ?? 0, value: point[0], low: point[1], high: point[2] }] : [];
    });
    const rows = () => marks.map(({ period, value, low, high }) => [period, estimated(value, [low, high], spellerFor)]);
    const figures = expandable(`periods ${column}`, "Show as a table", (all) => (all ? table(["Period", names[place]], rows()) : ""));
    return element("div", {}, plot(marks, spellerFor, names[place]), figures);
  });
}
