// Turns each element with `data-hideleaf-max-epsilon` into the survey of the collector that served
// this file, or of the one that `data-hideleaf-server` names.

import { connect, fetchRules, recommend } from "./client.js";
import { alertOf, element, table } from "./dom.js";

/**
 * @typedef {import("./client.js").Question} Question
 * @typedef {Awaited<ReturnType<typeof connect>>} Survey
 * @typedef {Awaited<ReturnType<Survey["status"]>>} Status
 * @typedef {{node: HTMLElement, read: () => string[], spell: () => string[]}} Field
 */

const MAX_BUTTONS = 12;
const MAX_BOXES = 40;
const MAX_SPELLED = 40;

/** @param {Question} question */
const wording = ({ name, column }) => column.question || name;

/** @param {string[]} texts */
function listed(texts) {
  const more = texts.length > MAX_SPELLED ? `, and ${texts.length - MAX_SPELLED} more` : "";
  return texts.slice(0, MAX_SPELLED).join(", ") + more || "(nothing)";
}

/** @param {Question} question @returns {Field} */
function numberField(question) {
  const { range: [low, high] = [0, 0], missing } = question.column;
  const input = element("input", { type: "number", step: "any", required: !missing });
  const hint = `From ${low} to ${high}; beyond that counts as the nearer end.${missing ? " Optional." : ""}`;
  const title = element("span", { className: "question" }, wording(question));
  const read = () => (input.value ? [input.value] : []);
  return { node: element("label", { className: "field" }, title, input, element("small", {}, hint)), read, spell: read };
}

/** @param {Question} question @returns {Field} */
function textField(question) {
  const input = element("input", { type: "text", spellcheck: false });
  const hint = `Optional. Only about the first ${question.column.max_bytes} letters count. Someone who guesses your words may be able to check the guess.`;
  const title = element("span", { className: "question" }, wording(question));
  const read = () => (input.value ? [input.value] : []);
  return { node: element("label", { className: "field" }, title, input, element("small", {}, hint)), read, spell: read };
}

/** @param {Question} question @returns {Field} */
function choiceField(question) {
  const { values = [], other, missing } = question.column;
  const choices = values.map((value) => [value, value]);
  if (other) choices.push(["(other)", "Something else"]);
  if (missing) choices.push(["", "Prefer not to say"]);
  if (choices.length <= MAX_BUTTONS) return ticks(question, "radio", choices);
  const options = [["", "Choose…"], ...choices].map(([value, text]) => element("option", { value }, text));
  const select = element("select", { required: !missing }, ...options);
  const title = element("span", { className: "question" }, wording(question));
  return {
    node: element("label", { className: "field" }, title, select),
    read: () => [select.value],
    spell: () => (select.selectedIndex ? [select.selectedOptions[0].text] : []),
  };
}

/** @param {Question} question @param {string} type @param {string[][]} choices @returns {Field} */
function ticks(question, type, choices) {
  const required = type === "radio" && !question.column.missing;
  const inputs = choices.map(([value]) => element("input", { type, value, required }));
  // A prefix keeps a question's name from shadowing a property of the form.
  for (const input of inputs) input.name = `answer:${question.name}`;
  const labels = inputs.map((input, place) => element("label", {}, input, choices[place][1]));
  const list = element("div", { className: "choices" });
  for (const label of labels) list.append(label);
  const search = choices.length > MAX_BOXES && element("input", { type: "search", placeholder: "Search", ariaLabel: "Search" });
  if (search) {
    search.onkeydown = (event) => event.key !== "Enter";
    search.oninput = () => {
      const wanted = search.value.trim().toLowerCase();
      labels.forEach((label, place) => (label.hidden = !choices[place][1].toLowerCase().includes(wanted)));
    };
  }
  const legend = element("legend", { className: "question" }, wording(question));
  const chosen = () => choices.filter((_, place) => inputs[place].checked);
  return {
    node: element("fieldset", { className: "field" }, legend, search, list),
    read: () => chosen().map(([value]) => value),
    spell: () => chosen().map(([, text]) => text),
  };
}

/** @param {Question} question */
function fieldOf(question) {
  const { method, items, names, range } = question.column;
  if (method === "discover") return textField(question);
  if (items) return ticks(question, "checkbox", items.map((item, place) => [item, names?.[place] || item]));
  return range ? numberField(question) : choiceField(question);
}

class SurveyView {
  /** @param {HTMLElement} host @param {string} server @param {Survey} survey */
  constructor(host, server, survey) {
    this.server = server;
    this.survey = survey;
    /** The true answers, which last only as long as this page. @type {Map<string, Field>} */
    this.fields = new Map();
    this.stage = element("div", { tabIndex: -1 });
    const promise =
      "Your answers are randomized on this device, and only the result is sent. " +
      "Chance can change any answer, and thousands of reports together show the pattern.";
    host.replaceChildren(element("h1", {}, survey.title || "Survey"), element("p", {}, promise), this.stage);
  }

  /** @param {Status} status */
  ask(status) {
    const { survey, fields } = this;
    for (const question of survey.questions) {
      if (!status.prepared.has(question.name)) fields.set(question.name, fieldOf(question));
    }
    const terms =
      `Nothing is sent yet. Your first answers are final, and cost epsilon ${status.cost} of ` +
      `this site's cap of ${survey.maxEpsilon}; the lower, the more private.`;
    const notice = element("div");
    const nodes = [...fields.values()].map((field) => field.node);
    const button = element("button", {}, "Randomize my answers");
    const form = element("form", { autocomplete: "off" }, ...nodes, button, element("small", {}, terms), notice);
    form.onsubmit = (event) => {
      event.preventDefault();
      const asked = survey.questions.filter(({ name }) => fields.has(name));
      const answers = asked.map(({ name, column }) => {
        const given = fields.get(name)?.read();
        return [name, column.items ? given : given?.[0]];
      });
      survey.prepare(Object.fromEntries(answers)).then(
        (prepared) => this.review(prepared),
        (error) => notice.replaceChildren(alertOf(error)),
      );
    };
    this.stage.replaceChildren(form);
  }

  /** @param {Status} status */
  review(status) {
    const rows = this.survey.questions.map((question) => {
      const truth = this.fields.get(question.name)?.spell();
      const report = status.prepared.get(question.name) ?? [];
      return [wording(question), truth ? listed(truth) : "(not kept)", element("strong", {}, listed(report))];
    });
    const headings = ["Question", "Your true answer", status.sent ? "What was sent" : "What will be sent"];
    const spent = `This browser has spent epsilon ${status.spent} of this site's cap of ${this.survey.maxEpsilon}.`;
    const notice = element("div", { ariaLive: "polite" });
    const button = element("button", {}, "Send");
    button.onclick = async () => {
      button.disabled = true;
      try {
        await this.survey.send();
        this.review(await this.survey.status());
      } catch (error) {
        notice.replaceChildren(alertOf(error));
        button.disabled = false;
      }
    };
    const action = status.sent
      ? element("p", { className: "done", role: "status" }, "Thank you. Your report has been received.")
      : element("div", {}, element("p", {}, "It is meant to look wrong at times. Please send it either way."), button);
    this.stage.replaceChildren(table(headings, rows), action, notice, element("small", {}, spent));
    if (this.fields.size) this.stage.focus();
    // Rules are fetched whatever the basket holds, so that fetching says nothing of it.
    if (status.sent && this.survey.hasRules) this.suggest(notice).catch(() => {});
  }

  /** @param {HTMLElement} place */
  async suggest(place) {
    const rules = await fetchRules(this.server);
    const name = this.survey.questions.find(({ column }) => column.items)?.name ?? "";
    const labels = new Map(Object.entries(rules.names ?? {}));
    const items = recommend(rules, this.fields.get(name)?.read() ?? [], 5).map((item) => labels.get(item) ?? item);
    if (items.length) place.append(element("p", {}, `You may also like: ${listed(items)}. This was worked out on your device.`));
  }
}

for (const host of document.querySelectorAll("[data-hideleaf-max-epsilon]")) {
  if (!(host instanceof HTMLElement)) continue;
  const server = host.dataset.hideleafServer ?? new URL("..", import.meta.url).href;
  host.classList.add("hideleaf");
  try {
    const survey = await connect(server, { maxEpsilon: Number(host.dataset.hideleafMaxEpsilon) });
    const [view, status] = [new SurveyView(host, server, survey), await survey.status()];
    if (host.matches("body.hideleaf-page > main") && survey.title) document.title = survey.title;
    if (status.cost) view.ask(status);
    else view.review(status);
  } catch (error) {
    host.replaceChildren(element("p", {}, "This survey cannot be taken, and nothing was sent."), alertOf(error));
  }
}
