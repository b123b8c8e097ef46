// The form's field for each kind of question.

import { element } from "./dom.js";
import { readingsOf } from "./numerals.js";

/**
 * @typedef {import("./plan.js").Question} Question
 *
 * @typedef {object} Field
 * @property {HTMLElement} node
 * @property {() => boolean} check Shows what is wrong beside the field, and says whether all is well.
 * @property {() => void} focus
 * @property {() => (string | number)[]} read
 * @property {() => string[]} spell
 */

const MAX_BUTTONS = 12;
const MAX_BOXES = 40;
const UNANSWERED = "Please answer this question.";
let fieldsMade = 0;

/** @param {Question} question */
export const wording = ({ name, column }) => column.question || name;

/**
 * Give a field a place for its fault.
 * @param {HTMLElement} node @param {HTMLElement[]} controls @param {() => string} faultOf
 */
function checked(node, controls, faultOf) {
  const message = element("p", { className: "fault", id: `hideleaf-fault-${++fieldsMade}`, ariaLive: "polite" });
  /** @param {string} fault */
  function show(fault) {
    message.textContent = fault;
    for (const control of controls) control.setAttribute("aria-invalid", String(Boolean(fault)));
    return !fault;
  }
  for (const control of controls) {
    control.setAttribute("aria-describedby", `${control.getAttribute("aria-describedby") ?? ""} ${message.id}`.trim());
  }
  node.append(message);
  node.addEventListener("input", () => message.textContent && show(""));
  return { node, check: () => show(faultOf()), focus: () => controls[0].focus() };
}

/** @param {Question} question @param {HTMLElement} control @param {string} [hint] */
function labelled(question, control, hint) {
  control.id = `hideleaf-field-${++fieldsMade}`;
  const label = element("label", { className: "question", htmlFor: control.id, dir: "auto" }, wording(question));
  const note = hint && element("small", { id: `${control.id}-hint` }, hint);
  if (note) control.setAttribute("aria-describedby", note.id);
  return element("div", { className: "field" }, label, control, note);
}

/** @param {Question} question @returns {Field} */
function numberField(question) {
  const { range: [low, high] = [0, 0], missing } = question.column;
  // A browser's own number field drops what it does not expect, and so turns 41,5 into 415.
  const input = element("input", { type: "text", inputMode: low < 0 ? "text" : "decimal", required: !missing });
  const read = () => readingsOf(input.value);

  function faultOf() {
    const [number, other] = read().sort((a, b) => b - a);
    if (!input.value.trim()) return missing ? "" : UNANSWERED;
    if (number === undefined) return "This is not a number. Please use digits only.";
    if (other !== undefined) return `This can be read in two ways. Please write ${number} or ${other.toFixed(4)}.`;
    if (number < low || number > high) return `Please give a number from ${low} to ${high}. If yours is beyond, give ${number < low ? low : high}.`;
    return "";
  }

  const field = checked(labelled(question, input, `From ${low} to ${high}.${missing ? " Optional." : ""}`), [input], faultOf);
  input.onkeydown = (event) => void (event.key === "Enter" && field.check());
  return { ...field, read, spell: () => read().map(String) };
}

/** @param {Question} question @returns {Field} */
function textField(question) {
  const input = element("input", { type: "text", spellcheck: false, dir: "auto" });
  const hint = `Optional. Only about the first ${question.column.max_bytes} letters count. Someone who guesses your words may be able to check the guess.`;
  const read = () => (input.value ? [input.value] : []);
  return { ...checked(labelled(question, input, hint), [input], () => ""), read, spell: read };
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
  return {
    ...checked(labelled(question, select), [select], () => (missing || select.value ? "" : UNANSWERED)),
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
  const labels = inputs.map((input, place) => element("label", {}, input, element("bdi", {}, choices[place][1])));
  const list = element("div", { className: "choices" });
  for (const label of labels) list.append(label);
  const search = choices.length > MAX_BOXES && element("input", { type: "search", placeholder: "Search", ariaLabel: "Search" });
  if (search) {
    search.oninput = () => {
      const wanted = search.value.trim().toLowerCase();
      labels.forEach((label, place) => (label.hidden = !choices[place][1].toLowerCase().includes(wanted)));
    };
  }
  const legend = element("legend", { className: "question", dir: "auto" }, wording(question));
  const chosen = () => choices.filter((_, place) => inputs[place].checked);
  const node = element("fieldset", { className: "field" }, legend, search, list);
  return {
    ...checked(node, required ? inputs : inputs.slice(0, 1), () => (required && !chosen().length ? UNANSWERED : "")),
    read: () => chosen().map(([value]) => value),
    spell: () => chosen().map(([, text]) => text),
  };
}

/** @param {Question} question */
export function fieldOf(question) {
  const { method, items, names, range } = question.column;
  if (method === "discover") return textField(question);
  if (items) return ticks(question, "checkbox", items.map((item, place) => [item, names?.[place] || item]));
  return range ? numberField(question) : choiceField(question);
}
