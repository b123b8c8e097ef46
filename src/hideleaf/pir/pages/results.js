/** Show a search's hits, and a document. */

import { byId, inUnits, say, typed } from "./dom.js";

/** @import { Bytes } from "./bytes.js" */
/** @import { search } from "./search.js" */

const MAX_SHOWN_CHARACTERS = 200_000;

/** @param {Awaited<ReturnType<typeof search>>} result @param {(id: string, title: string) => void} read */
export function showHits({ hits, unmatched, ignored, exact }, read) {
  const items = hits.map(({ id, title, score }) => {
    const item = document.importNode(typed("hit", HTMLTemplateElement).content, true);
    const [button, name, figure] = /** @type {NodeListOf<HTMLElement>} */ (item.querySelectorAll("button, bdi, span"));
    [button.textContent, name.textContent, figure.textContent] = [title.trim() || id, id, score.toFixed(1)];
    button.onclick = () => {
      read(id, title);
      byId("back").onclick = () => backTo(button);
    };
    return item;
  });
  byId("hits").replaceChildren(...items);
  const notes = [
    unmatched.length && `No document has: ${unmatched.join(", ")}.`,
    ignored.length && `Ignored, because the query is too long: ${ignored.join(", ")}.`,
    !exact && "The commonest words counted only in the documents where they weigh most.",
  ];
  say("search-notes", notes.filter(Boolean).join(" "));
  byId("results").hidden = false;
  byId("back").onclick = () => backTo(byId("results"));
}

/** @param {HTMLElement} place */
function backTo(place) {
  [byId("document").hidden, byId("results").hidden] = [true, false];
  place.focus();
}

/** @param {string} id @param {string} title @param {Bytes} content */
export function showDocument(id, title, content) {
  const text = asText(content);
  say("title", title.trim() || id);
  say("name", id);
  say("size", inUnits(content.length));
  say("text", text?.slice(0, MAX_SHOWN_CHARACTERS) ?? "");
  const cut = text && text.length > MAX_SHOWN_CHARACTERS ? "Only its start is shown. Save it to read it all." : "";
  say("document-notes", text === null ? "This is not plain text. Save it to open it." : cut);

  const save = typed("save", HTMLAnchorElement);
  URL.revokeObjectURL(save.href);
  // With this type, a document is never run as a page of this site.
  save.href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  const name = id.split("/").pop() || "document";
  save.download = text === null || /\.[a-z]\w{0,4}$/i.test(name) ? name : `${name}.txt`;
  byId("results").hidden = true;
  byId("back").hidden = !byId("hits").childElementCount;
  byId("document").hidden = false;
  byId("title").focus();
}

/** @param {Bytes} content */
function asText(content) {
  const start = content[0] * 256 + content[1];
  const encoding = start === 0xfffe ? "utf-16le" : start === 0xfeff ? "utf-16be" : "utf-8";
  try {
    // Enough bytes for more characters than are shown. The last of them may be cut in two.
    const some = content.subarray(0, 4 * MAX_SHOWN_CHARACTERS);
    const text = new TextDecoder(encoding, { fatal: true }).decode(some, { stream: some.length < content.length });
    return text.includes("\0") || text.startsWith("%PDF-") ? null : text;
  } catch {
    return null;
  }
}
