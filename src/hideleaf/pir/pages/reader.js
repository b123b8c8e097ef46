/** The reader's page: what each control does. No query or id ever goes into the address or the store. */

import { showLibrary, showTrust } from "./about.js";
import { byId, inUnits, say, typed } from "./dom.js";
import { get } from "./get.js";
import { showDocument, showHits } from "./results.js";
import { search } from "./search.js";
import { SecondServerError, connect } from "./session.js";
import { Store } from "./store.js";

/** @import { Library } from "./session.js" */

const field = (/** @type {string} */ id) => typed(id, HTMLInputElement);
const bar = typed("bar", HTMLProgressElement);
const { servers: named, publisher } = document.body.dataset;
const home = new URL(".", location.href).href;
const store = new Store();

/** @type {Library} */
const library = {
  servers: named ? named.split(" ") : [home],
  publisher,
  store,
  progress({ step, share, bytes = 0 }) {
    bar.value = share;
    const text = step === "ask" ? "Asking privately…" : `Downloading ${inUnits(bytes)}, which this browser will keep…`;
    if (byId("status").textContent !== text) byId("status").textContent = text;
  },
};

/** Do one job at a time, and show the sentence that it returns, or its error. @param {() => Promise<string>} job */
async function run(job) {
  if (!bar.hidden) return;
  bar.hidden = false;
  bar.removeAttribute("value");
  say("alert", "");
  byId("status").textContent = "Checking the library…";
  byId("activity").scrollIntoView({ block: "nearest" });
  byId("status").textContent = await job().catch((error) => {
    say("alert", error instanceof Error ? error.message : String(error));
    return "";
  });
  bar.hidden = true;
  byId("unkept").hidden = !store.refused;
}

/** @param {string} id @param {() => Promise<string>} job */
function onSubmit(id, job) {
  byId(id).onsubmit = (event) => {
    event.preventDefault();
    run(job);
  };
}

/** @param {{sent: number, received: number}} traffic */
const spent = ({ sent, received }) => `Sent ${inUnits(sent)} and received ${inUnits(received)}.`;

/** Check the library. One that serves this page may need the reader to name its second server. @param {string[]} servers */
async function start(servers) {
  showLibrary(await connect({ ...library, servers }), Boolean(publisher));
  library.servers = servers;
  byId("pairing").hidden = true;
  return "";
}

/** @param {string} id @param {string} title */
async function read(id, title) {
  byId("document").hidden = true;
  const { content, alike, traffic } = await get(library, id, field("hide-length").checked);
  if (!content) return `The library has no such document. ${spent(traffic)}`;
  showDocument(id, title, content);
  const seen = `The library could see that you read a long document, one of ${alike.toLocaleString("en")} in its size class. `;
  return `${alike ? seen : ""}${spent(traffic)}`;
}

onSubmit("searching", async () => {
  byId("results").hidden = byId("document").hidden = true;
  byId("hits").replaceChildren();
  const result = await search(library, field("query").value);
  showHits(result, (id, title) => run(() => read(id, title)));
  const count = result.hits.length;
  return `${count ? `${count} ${count > 1 ? "hits" : "hit"}` : "No document matches"}. ${spent(result.traffic)}`;
});
onSubmit("fetching", () => read(field("id").value, ""));
onSubmit("pairing", async () => {
  await start([home, field("second").value]);
  await store.write(`second/${home}`, library.servers[1]);
  return "";
});
byId("forget").onclick = () => store.clear().finally(() => location.reload());

showTrust(library.servers);
run(async () => {
  if (!isSecureContext) throw new Error("This page works only over HTTPS.");
  try {
    return await start(library.servers);
  } catch (error) {
    if (named || !(error instanceof SecondServerError)) throw error;
    // A link may suggest the second server, but only the reader's own press contacts it.
    const chosen = await store.read(`second/${home}`);
    field("second").value = chosen ?? new URLSearchParams(location.hash.slice(1)).get("server") ?? "";
    try {
      return chosen ? await start([home, chosen]) : "";
    } finally {
      byId("pairing").hidden = library.servers.length > 1;
    }
  }
});
