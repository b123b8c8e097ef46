// Turns each element with `data-hideleaf-max-epsilon` into the survey of the collector that served
// this file, or of the one that `data-hideleaf-server` names.

import { connect, fetchRules, recommend } from "./client.js";
import { alertOf, element, isolated, table, workButton } from "./dom.js";
import { fieldOf, wording } from "./fields.js";

/**
 * @typedef {Awaited<ReturnType<typeof connect>>} Survey
 * @typedef {Awaited<ReturnType<Survey["status"]>>} Status
 * @typedef {Awaited<ReturnType<Survey["prepare"]>>} Prepared
 */

const MAX_SPELLED = 40;
const TRIES = 3;

/** @param {string[]} texts */
function listed(texts) {
  const more = texts.length > MAX_SPELLED && `, and ${texts.length - MAX_SPELLED} more`;
  return element("span", {}, ...isolated(texts.slice(0, MAX_SPELLED), ", "), more, !texts.length && "(nothing)");
}

/** @param {string} text */
const caution = (text) => element("p", { className: "caution" }, text);

class SurveyView {
  /** @param {HTMLElement} host @param {string} server @param {Survey} survey */
  constructor(host, server, survey) {
    this.server = server;
    this.survey = survey;
    /** The answers that were given on this page. @type {Map<string, import("./fields.js").Field>} */
    this.fields = new Map();
    this.stage = element("div");
    const promise =
      "Your answers are randomized on this device, and only the result is sent. " +
      "Chance can change any answer, and thousands of reports together show the pattern.";
    host.replaceChildren(element("h1", { dir: "auto" }, survey.title || "Survey"), element("p", {}, promise), this.stage);
  }

  /** @param {Status} status */
  open(status) {
    if (status.ready) return void this.review(status);
    if (!status.overCap) return this.ask(status);
    const cap = `This browser has spent epsilon ${status.spent} of this site's cap of ${this.survey.maxEpsilon}`;
    this.stage.replaceChildren(alertOf(`To protect your privacy, this survey cannot be taken here. ${cap}, and it would cost ${status.cost} more.`));
  }

  /** @param {Status} status */
  terms({ cost, spent }) {
    const { every, maxEpsilon } = this.survey;
    const price = cost
      ? `cost epsilon ${cost} of this site's cap of ${maxEpsilon}; the lower, the more private.`
      : `cost nothing if they are unchanged. This browser has spent epsilon ${spent} of this site's cap of ${maxEpsilon}.`;
    if (!every) return [element("small", {}, `Nothing is sent yet. Your first answers are final, and ${price}`)];
    const repeats =
      `You can answer once a ${every}. This browser keeps your answers, and an unchanged one sends the same report again. ` +
      "The collector may therefore recognize your reports, and see when an answer changes. " +
      "A new answer costs epsilon again; past the cap, the earlier report is repeated in its place.";
    return [element("small", {}, `Nothing is sent yet. Your answers are final for this ${every}, and ${price}`), caution(repeats)];
  }

  /** @param {Status} status */
  ask(status) {
    const { survey, fields } = this;
    const asked = survey.questions.filter(({ name }) => !status.prepared.has(name));
    for (const question of asked) fields.set(question.name, fieldOf(question));
    const notice = element("div");
    const button = workButton("Randomize my answers", async () => {
      const [faulty] = [...fields.values()].filter((field) => !field.check());
      if (faulty) return faulty.focus();
      const answers = asked.map(({ name, column }) => {
        const given = fields.get(name)?.read();
        return [name, column.items ? given : given?.[0]];
      });
      try {
        const prepared = await survey.prepare(Object.fromEntries(answers));
        this.review(prepared, this.cautions(prepared)).focus();
      } catch (error) {
        notice.replaceChildren(alertOf(error));
      }
    });
    const nodes = [...fields.values()].map((field) => field.node);
    const form = element("form", { autocomplete: "off", noValidate: true }, ...nodes, ...this.terms(status), button, notice);
    // Answers are final, so Enter in a field gives none.
    form.onsubmit = (event) => event.preventDefault();
    this.stage.replaceChildren(form);
  }

  /** Say which answers their reports were not made from, and forget those. @param {Prepared} prepared */
  cautions({ unused, heldBack }) {
    const late = unused.filter((name) => this.fields.delete(name));
    const held = this.survey.questions.filter(({ name }) => heldBack.includes(name) && this.fields.delete(name));
    const said = [];
    if (late.length) said.push(caution("This browser had answered already, perhaps in another tab. The first answers are final, so those that you just gave were not used."));
    if (held.length) {
      said.push(caution("A changed answer would have passed the cap, so its earlier report is repeated: "));
      said.at(-1)?.append(listed(held.map(wording)));
    }
    return said;
  }

  /** Return what the reader should hear first. @param {Status} status @param {HTMLElement[]} cautions */
  review(status, cautions = []) {
    const { survey } = this;
    const rows = survey.questions.filter(({ name }) => status.prepared.has(name)).map((question) => {
      const truth = this.fields.get(question.name)?.spell();
      const report = element("strong", {}, listed(status.prepared.get(question.name) ?? []));
      return [element("bdi", {}, wording(question)), truth ? listed(truth) : "(not shown)", report];
    });
    const headings = ["Question", "Your true answer", status.sent ? "What was sent" : "What will be sent"];
    const spent = `This browser has spent epsilon ${status.spent} of this site's cap of ${survey.maxEpsilon}.`;
    const again = survey.every ? ` You can answer again in the next ${survey.every}.` : "";
    const first = status.sent
      ? element("p", { className: "done", role: "status", tabIndex: -1 }, `Thank you. Your report has been received.${again}`)
      : element("h2", { tabIndex: -1 }, "Your report is ready to send");
    const after = status.sent ? element("div") : this.sendingPanel(status);
    this.stage.replaceChildren(first, ...cautions, rows.length ? table(headings, rows) : "", after, element("small", {}, spent));
    // Rules are fetched whatever the basket holds, so that fetching says nothing of it.
    if (status.sent && survey.hasRules) this.suggest(after).catch(() => {});
    return first;
  }

  /** @param {Status} status */
  sendingPanel(status) {
    const notice = element("div", { ariaLive: "polite" });
    const say = (/** @type {string} */ text) => notice.replaceChildren(element("p", {}, text));
    const button = workButton("Send", async () => {
      say("Sending…");
      try {
        await this.survey.send(undefined, { tries: TRIES, onRetry: (tried) => say(`No answer yet. Try ${tried + 1} of ${TRIES}…`) });
        this.review({ ...status, sent: true }).focus();
      } catch (error) {
        notice.replaceChildren(alertOf(error), element("p", {}, "Your report is kept in this browser, and sending it again is safe."));
      }
    });
    return element("div", {}, element("p", {}, "It is meant to look wrong at times. Please send it either way."), button, notice);
  }

  /** @param {HTMLElement} place */
  async suggest(place) {
    const rules = await fetchRules(this.server);
    const name = this.survey.questions.find(({ column }) => column.items)?.name ?? "";
    const labels = new Map(Object.entries(rules.names ?? {}));
    const items = recommend(rules, this.fields.get(name)?.read() ?? [], 5).map((item) => labels.get(item) ?? item);
    if (items.length) place.append(element("p", {}, "You may also like: ", listed(items), ". This was worked out on your device."));
  }
}

/** @param {HTMLElement} host */
async function start(host) {
  const server = host.dataset.hideleafServer ?? new URL("..", import.meta.url).href;
  host.classList.add("hideleaf");
  host.replaceChildren(element("p", { ariaLive: "polite" }, "Loading the survey…"));
  try {
    const survey = await connect(server, { maxEpsilon: Number(host.dataset.hideleafMaxEpsilon) });
    const status = await survey.status();
    if (host.matches("body.hideleaf-page > main") && survey.title) document.title = survey.title;
    new SurveyView(host, server, survey).open(status);
  } catch (error) {
    console.error("hideleaf:", error);
    host.replaceChildren(element("h1", {}, "Survey"), element("p", {}, "This survey cannot be taken, and nothing was sent."), alertOf(error));
  }
}

const hosts = [...document.querySelectorAll("[data-hideleaf-max-epsilon]")];
await Promise.all(hosts.filter((host) => host instanceof HTMLElement).map(start));
