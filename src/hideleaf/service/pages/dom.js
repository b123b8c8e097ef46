/**
 * Make an element. Strings become text nodes, so no name or value is ever read as markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string | null | undefined | false)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties);
  for (const child of children) if (child) made.append(child);
  return made;
}

/** @param {string[]} headings @param {(Node | string)[][]} rows The first cell heads its row. */
export function table(headings, rows) {
  const top = element("tr", {}, ...headings.map((text) => element("th", { scope: "col" }, text)));
  const body = rows.map(([first, ...cells]) =>
    element("tr", {}, element("th", { scope: "row" }, first), ...cells.map((cell) => element("td", {}, cell))),
  );
  return element("table", {}, element("thead", {}, top), element("tbody", {}, ...body));
}

/** @param {unknown} error */
export const alertOf = (error) =>
  element("p", { className: "alert", role: "alert" }, error instanceof Error ? error.message : String(error));

/**
 * Join names, each set apart, so that a right-to-left one cannot reorder what is around it.
 * @param {string[]} names @param {string} between
 */
export const isolated = (names, between) =>
  names.flatMap((name, place) => [...(place ? [between] : []), element("bdi", {}, name)]);

/**
 * A button that ignores presses while its work goes on. Disabling it would lose the keyboard's focus.
 * @param {string} text @param {() => Promise<void>} work
 */
export function workButton(text, work) {
  const button = element("button", { type: "button" }, text);
  button.onclick = () => {
    if (button.getAttribute("aria-disabled")) return;
    button.setAttribute("aria-disabled", "true");
    work().finally(() => button.removeAttribute("aria-disabled"));
  };
  return button;
}
