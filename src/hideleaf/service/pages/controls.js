// Controls that keep their state when the dashboard is drawn again. Each is known by its id.

import { element } from "./dom.js";

/** @type {Set<string>} */
const expanded = new Set();
/** @type {Map<string, string>} */
const selected = new Map();

/** @param {string} id @param {string} offer @param {(all: boolean) => Node | string} draw */
export function expandable(id, offer, draw) {
  const [content, button] = [element("div"), element("button", { id, className: "plain" })];
  function show() {
    content.replaceChildren(draw(expanded.has(id)));
    button.textContent = expanded.has(id) ? "Show less" : offer;
    button.setAttribute("aria-expanded", String(expanded.has(id)));
  }
  button.onclick = () => {
    if (!expanded.delete(id)) expanded.add(id);
    show();
    button.scrollIntoView({ block: "nearest" });
  };
  show();
  return element("div", {}, content, button);
}

/** @param {string} id @param {string} label @param {string[]} choices @param {number} usual @param {(place: number) => Node} draw */
export function chooser(id, label, choices, usual, draw) {
  const select = element("select", { id }, ...choices.map((text) => element("option", { value: text }, text)));
  const earlier = choices.findIndex((text) => text === selected.get(id));
  select.selectedIndex = earlier < 0 ? usual : earlier;
  const content = element("div", {}, draw(select.selectedIndex));
  select.onchange = () => {
    selected.set(id, select.value);
    content.replaceChildren(draw(select.selectedIndex));
  };
  return element("div", {}, element("div", { className: "choice" }, element("label", { htmlFor: id }, label), select), content);
}
