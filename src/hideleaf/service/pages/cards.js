// The dashboard's cards.

import { expandable } from "./controls.js";
import { alertOf, element, isolated, table } from "./dom.js";
import { count, estimated, figuresFor, labelsOf, percent, percentsFor, small } from "./figures.js";
import { trendOf } from "./trend.js";

/**
 * @typedef {import("./figures.js").Baskets} Baskets
 * @typedef {import("./figures.js").Bin} Bin
 * @typedef {import("./figures.js").Column} Column
 * @typedef {import("./figures.js").Figures} Figures
 * @typedef {import("./figures.js").Groups} Groups
 */

const [FIRST_BARS, FIRST_RULES] = [30, 10];

/** @param {string} title @param {(Node | string | null | undefined | false)[]} children */
const card = (title, ...children) => element("section", { className: "card" }, element("h2", { dir: "auto" }, title), ...children);

/** @param {string} title @param {string} value @param {string} note */
const headline = (title, value, note) => card(title, element("p", { className: "headline" }, value), small(note));

/** @param {string} text */
const caution = (text) => element("p", { className: "caution" }, text);

/** @param {(Bin & {label: string})[]} bins */
function bars(bins) {
  const widest = Math.max(...bins.map((bin) => bin.interval[1]), 1e-9);
  /** @param {string} className @param {number} from @param {number} to */
  function span(className, from, to) {
    const made = element("div", { className });
    Object.assign(made.style, { left: `${(100 * from) / widest}%`, width: `${(100 * (to - from)) / widest}%` });
    return made;
  }
  const cells = bins.flatMap((bin) => [
    element("bdi", {}, bin.label),
    element("div", { className: "track" }, span("bar", 0, bin.share), span("whisker", ...bin.interval)),
    estimated(bin.share, bin.interval, percentsFor),
  ]);
  return element("div", { className: "bars" }, ...cells);
}

/** A number's ranges all show, in order. Of many values, the commonest do at first. @param {string} name @param {Bin[]} bins @param {boolean} whole @param {Figures} figures */
function distribution(name, bins, whole, { time }) {
  const labels = labelsOf(bins, whole);
  const named = bins.map((bin, place) => ({ ...bin, label: labels[place] }));
  const trend = time && trendOf(name, time, bins, labels);
  if (bins.length <= FIRST_BARS || bins[0].value === undefined) return [bars(named), trend];
  named.sort((a, b) => b.share - a.share);
  return [expandable(`bars ${name}`, `Show all ${count(bins.length)}`, (all) => bars(all ? named : named.slice(0, FIRST_BARS))), trend];
}

/** @param {Column} column @param {Figures} figures */
function columnCard({ name, method, question, epsilon, estimate }, figures) {
  const shared = method === "sample" ? ", shared by the sampled questions" : "";
  const about = (/** @type {string} */ more) =>
    element("small", {}, ...isolated([name], ""), ` · ${epsilon ? `epsilon ${epsilon}` : "no epsilon"}${shared}${more}`);
  if (figures.baskets?.column === name) {
    const { items, item_count, reports, notes = [] } = figures.baskets;
    const rest = item_count > items.length && small(`These are the commonest of ${count(item_count)} items. For the rest, download the release and run hideleaf mine.`);
    return card(question || name, about(` · ${count(reports)} reports`), ...distribution(name, items, false, figures), rest, ...notes.map(caution));
  }
  if (!estimate) return card(question || name, about(""), element("p", {}, "Working it out…"));
  const [shares, trend] = distribution(name, estimate.bins, estimate.whole, figures);
  return card(
    question || name,
    about(` · ${count(estimate.reports)} reports`),
    !estimate.reliable && caution("Too few reports, at this noise, to mean much."),
    shares,
    estimate.smallest_share !== undefined && small(`What under ${percent(estimate.smallest_share)} of people wrote may be missed.`),
    estimate.mean && element("p", {}, estimated(estimate.mean.value, estimate.mean.interval, figuresFor, "Mean ")),
    trend,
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
      if (typeof center === "number") return estimated(center, [low, high], figuresFor);
      return element("span", { className: "estimate" }, element("bdi", {}, center), small(`${percent(low)} to ${percent(high)} of it`));
    }),
  ]);
  const sizes = ["Share", ...shares.map((share, group) => estimated(share, share_intervals[group], percentsFor))];
  const about = `The ${shares.length} that best fit ${count(rows)} reports, whether or not people really fall into groups.`;
  return card("Groups", small(about), table(["Column", ...shares.map((_, group) => `Group ${group + 1}`)], [sizes, ...columns]));
}

/** @param {Baskets} baskets */
function rulesCard({ rules, rule_count, reports, min_support }) {
  /** @param {number} most */
  const first = (most) =>
    table(
      ["Rule", "Confidence", "Lift"],
      rules.slice(0, most).map((rule) => [
        element("span", { dir: "ltr" }, ...isolated(rule.if, " + "), " → ", ...isolated(rule.then, " + ")),
        estimated(rule.confidence, rule.confidence_interval, percentsFor),
        estimated(rule.lift, rule.lift_interval, figuresFor),
      ]),
    );
  const listed =
    rules.length > FIRST_RULES ? expandable("rules", `Show ${rules.length} rules`, (all) => first(all ? Infinity : FIRST_RULES)) : first(FIRST_RULES);
  return card(
    "Top rules",
    small(`${count(reports)} reports can show what at least ${percent(min_support)} of people take together.`),
    rules.length ? listed : element("p", {}, "None stands out from the noise yet."),
    rule_count > rules.length && small(`There are ${count(rule_count)} in all. For the rest, download the release and run hideleaf mine.`),
  );
}

/** @param {Figures} figures @param {string} address */
function startCard({ survey, min_batch, time }, address) {
  const remembering = time ? " --memory FILE --person COLUMN" : "";
  return card(
    "Next: ask people",
    survey && element("p", {}, "Share the survey: ", element("a", { href: address }, address)),
    element("p", {}, survey ? "Or send a table: " : "Send a table: ", element("code", {}, `hideleaf send TABLE --server ${address}${remembering}`)),
    element("p", {}, `The first figures appear once ${count(min_batch)} report(s) are in${time ? ` for one ${time.every}` : ""}.`),
  );
}

/** @param {Column[]} columns @param {Figures} figures */
function needsCard(columns, { time }) {
  /** @type {Record<string, string>} */
  const aims = { basket: "An item that 5% take", discover: "A text that 5% write" };
  const rows = columns.map(({ name, method, question, people_needed }) => [
    element("bdi", {}, question || name),
    aims[method] ?? "A share within 5 points",
    people_needed ? `About ${count(people_needed)}` : "Working it out…",
  ]);
  return card(
    `People needed${time ? ` in each ${time.every}` : ""}`,
    table(["Question", "To show", "People"], rows),
    small("Halving an error takes at least four times the people. hideleaf forecast gives other targets."),
  );
}

/** @param {Figures} figures @param {string} address The collector's. */
export function cardsOf(figures, address) {
  const { reports, min_batch, epsilon, statement, model, baskets, time } = figures;
  const randomized = figures.columns.filter(({ method }) => method !== "keep" && method !== "hash");
  const loss = model?.log_loss ?? model?.rmse;
  const steps = `It moves in steps of at least ${count(min_batch)}.${figures.updating && reports ? " Estimates are catching up." : ""}`;
  const headlines = [
    headline(time?.period ? `Reports in ${time.period}` : "Reports so far", count(reports), steps),
    headline("Privacy spent for each report", epsilon ? `ε = ${epsilon}` : "No guarantee", time && epsilon ? `${statement} ${time.statement}` : statement),
    loss !== undefined && headline(model?.classes.length ? "Log loss" : "RMSE", figuresFor([loss])(loss), "Each row is scored before it is learned."),
  ];
  const grouped = randomized.filter(({ method }) => method !== "basket" && method !== "discover").length > 1;
  const findings = reports
    ? [...randomized.map((column) => columnCard(column, figures)), baskets && rulesCard(baskets), grouped && groupsCard(figures.groups)]
    : [startCard(figures, address), randomized.length > 0 && needsCard(randomized, figures)];
  const repeats = time ? " Devices repeat their reports, so errors recur in each period and do not average out." : "";
  return [
    element("div", { className: "cards" }, figures.failed && alertOf("The estimates failed; see the collector's log."), ...headlines),
    element("div", { className: "cards" }, ...findings),
    reports && randomized.length ? small(`Bars are estimates of the true answers. Lines and grey figures are 95% intervals.${repeats}`) : "",
  ];
}
