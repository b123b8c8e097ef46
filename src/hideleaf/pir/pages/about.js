/** What the page says of the library: whom the reader is trusting, and what things cost. */

import { byId, inUnits, say } from "./dom.js";
import { machineOf } from "./link.js";
import { WORD_BLOCKS } from "./postings.js";
import { trafficFor } from "./schemes.js";
import { HITS } from "./search.js";

/** @import { Shelf } from "./manifest.js" */
/** @import { Session } from "./session.js" */

/** @param {string[]} servers */
export function showTrust(servers) {
  const own = servers.some((server) => machineOf(new URL(server)) === machineOf(location));
  say(
    "trust",
    own
      ? "This page comes from the library, so you are trusting the library: it could send you a page that " +
          "reports what you type. To avoid that, use a copy of this page from someone you trust."
      : `You are trusting ${location.host}, where this page comes from: it could send you a page that ` +
          "reports what you type. The library cannot change this page, unless it also runs that site.",
  );
}

/** @param {Session} session @param {boolean} named Whether the page names the publisher. */
export function showLibrary({ links, manifest }, named) {
  const { scheme, documents, search, longList } = manifest;
  const [first, second] = links.map((link) => link.name);
  say("pooling", second ? `Nothing is hidden if ${first} and ${second} share what they receive.` : "");
  say("servers", links.map((link) => link.name).join(" and "));
  say("publisher", manifest.publisher);
  say("pin", named ? "This page accepts no other." : "This browser trusts the first that it saw here. Compare it with the publisher’s own.");
  say("version", String(manifest.version));

  const once = (/** @type {Shelf} */ shelf) => `downloads ${inUnits(shelf.index.size + (shelf.hint?.size ?? 0))}`;
  const longest = inUnits(trafficFor(scheme, documents, 1 + documents.span));
  const reading = `The first document ${once(documents)}, and each takes ${longList ? "up to " : ""}${longest}.`;
  const searching = search && `The first search ${once(search)}, and each takes ${inUnits(trafficFor(scheme, search, WORD_BLOCKS + HITS))}.`;
  say("traffic", `${searching ?? ""} ${reading}`.trim());
  say("longest", longest);

  byId("searching").hidden = !search;
  byId("by-id").toggleAttribute("open", !search);
  byId("lengths").hidden = byId("exception").hidden = !longList;
  byId("library").hidden = byId("facts").hidden = false;
}
