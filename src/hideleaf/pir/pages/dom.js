/** Filling in the page. Whatever comes from a library is set as text, never as markup. */

/** @template {HTMLElement} Kind @param {string} id @param {new () => Kind} kind @returns {Kind} */
export function typed(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`The page lacks #${id}.`);
  return found;
}

/** @param {string} id */
export const byId = (id) => typed(id, HTMLElement);

/** Set an element's text, and hide it while it has none. @param {string} id @param {string} text */
export function say(id, text) {
  Object.assign(byId(id), { textContent: text, hidden: !text });
}

/** @param {number} size */
export function inUnits(size) {
  const power = [1, 2, 3].filter((each) => size >= 1000 * 1024 ** (each - 1)).length;
  return `${Number((size / 1024 ** power).toPrecision(3))} ${["bytes", "KiB", "MiB", "GiB"][power]}`;
}
