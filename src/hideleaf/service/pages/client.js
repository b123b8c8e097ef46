// hideleaf's browser client. It randomizes answers on this device and sends only the result.
// It takes nothing on trust from a collector: every chance is derived here, from settings that it
// has checked, and so is the epsilon that they cost.

import { fold } from "./answers.js";
import { WIRE_FORMAT, deliver, download, rootOf } from "./delivery.js";
import { FirstReports, RepeatedReports } from "./history.js";
import { remember } from "./memory.js";
import { partsOf, unguardedRandomizer } from "./parts.js";
import { currentPeriod } from "./periods.js";
import { Refusal, malformed } from "./plan.js";
import { unguardedQuestions } from "./questions.js";
import { randomId, sum } from "./randomness.js";
import { fetchRules, recommend } from "./recommending.js";

export { Refusal, fetchRules, recommend, unguardedQuestions, unguardedRandomizer };

/**
 * @typedef {import("./plan.js").Answer} Answer
 * @typedef {import("./plan.js").Column} Column
 * @typedef {import("./plan.js").Question} Question
 * @typedef {import("./plan.js").Sampling} Sampling
 * @typedef {import("./memory.js").Memory} Memory
 * @typedef {FirstReports | RepeatedReports} Round One occasion of answering.
 */

/** Sums of decimals are shown as they were written. @param {number} epsilon */
const tidy = (epsilon) => Number(epsilon.toPrecision(12));

class Survey {
  #identity;
  #parts;
  /** What `send` delivers if it is given no answers, even after the period has turned. @type {Round | undefined} */
  #lastRound;

  /** @param {URL} root @param {any} offer @param {number} maxEpsilon */
  constructor(root, offer, maxEpsilon) {
    /** @type {{fingerprint: string, period?: string, columns: Record<string, Column>, sampling: Sampling}} */
    const { fingerprint, period, columns, sampling } = offer.plan.public;
    if (period !== undefined && !["day", "week", "month"].includes(period)) throw malformed();
    /** @type {string | null} */
    this.title = offer.title;
    this.every = period ?? null;
    const names = [...new Set([...offer.order, ...Object.keys(columns)])];
    /** @type {Question[]} */
    this.questions = names.filter((name) => !(period && name === "period")).map((name) => ({ name, column: columns[name] }));
    this.#parts = partsOf(this.questions, sampling, columns);
    this.epsilon = tidy(sum(this.#parts.map((part) => part.epsilon)));
    this.maxEpsilon = maxEpsilon;
    this.hasRules = offer.has_rules === true;
    if (!(this.epsilon <= maxEpsilon)) {
      throw new Refusal(`The plan costs epsilon ${this.epsilon}, over this page's cap of ${maxEpsilon}.`);
    }
    if (offer.needs_token) throw new Refusal("This collector takes no reports from browsers.");
    const columnOf = (/** @type {string} */ name) => columns[name];
    this.#identity = { root, collection: offer.collection, fingerprint, title: this.title, columnOf };
  }

  /** What was spent on this site, each remembered report as text, and whether it was sent. */
  status() {
    const round = this.#currentRound();
    return remember((memory) => this.#status(memory, round));
  }

  /**
   * Settle a report for each question that has none yet, and remember it. A question that is left
   * out counts as missing. Beside the status, `unused` names the questions that had their report
   * already, and `heldBack` those whose changed answer would have passed the cap.
   * @param {Record<string, Answer>} answers
   */
  prepare(answers) {
    return this.#prepare(answers, this.#currentRound());
  }

  /**
   * Prepare the report, if that is still to do, and deliver it. Calling this again is harmless.
   * @param {Record<string, Answer>} [answers] May be left out after `prepare`.
   * @param {{tries?: number, onRetry?: (tried: number) => void}} [options]
   * @returns {Promise<boolean>} False if it had been delivered before, and nothing was sent.
   */
  async send(answers, { tries = 5, onRetry } = {}) {
    const round = (!answers && this.#lastRound) || this.#currentRound();
    if (!answers && !(await remember((memory) => this.#status(memory, round))).ready) {
      throw new Refusal("There are no answers to send.");
    }
    const { sent, period } = await this.#prepare(answers ?? {}, round);
    if (sent) return false;
    const report = await remember((memory) => ({
      id: String(memory.receipts.get(round.receiptKey())?.id),
      values: {
        ...Object.fromEntries(this.#parts.map((part) => [part.name, round.reportOf(memory, part)])),
        ...(period && { period }),
      },
    }));
    const body = JSON.stringify({ format: WIRE_FORMAT, plan: this.#identity.fingerprint, reports: [report] });
    await deliver(new URL("reports", this.#identity.root), body, tries, onRetry);
    await remember(({ receipts }) => receipts.set(round.receiptKey(), { id: report.id, sent: true, scoped: true }));
    return true;
  }

  #currentRound() {
    const { every } = this;
    this.#lastRound = every ? new RepeatedReports(this.#identity, currentPeriod(every)) : new FirstReports(this.#identity);
    return this.#lastRound;
  }

  /** @param {Record<string, Answer>} answers @param {Round} round */
  async #prepare(answers, round) {
    const given = new Map(Object.entries(answers).map(([name, answer]) => [fold(name), answer]));
    const asked = new Set(this.questions.map(({ name }) => fold(name)));
    for (const name of given.keys()) {
      if (!asked.has(name)) throw new Refusal(`The plan has no question "${name}".`);
    }
    return remember((memory) => {
      const { spent, cost, overCap, sent } = this.#status(memory, round);
      if (overCap) {
        throw new Refusal(`This browser has spent epsilon ${spent} here, and ${cost} more would pass the cap of ${this.maxEpsilon}.`);
      }
      // First reports are paid for before any change, since a report needs every field.
      memory.spent = tidy(spent + cost);
      const pay = (/** @type {number} */ epsilon) => {
        const allowed = tidy(memory.spent + epsilon) <= this.maxEpsilon;
        if (allowed) memory.spent = tidy(memory.spent + epsilon);
        return allowed;
      };
      const open = this.#parts.filter((part) => !sent && round.reportOf(memory, part) === undefined);
      const heldBack = open.flatMap((part) => round.settle(memory, part, (name) => given.get(fold(name)), pay));
      const unused = this.#parts.filter((part) => !open.includes(part)).flatMap((part) => part.columns);
      if (!memory.receipts.has(round.receiptKey())) {
        memory.receipts.set(round.receiptKey(), { id: randomId(), sent: false, scoped: true });
      }
      return { ...this.#status(memory, round), unused, heldBack };
    });
  }

  /** @param {Memory} memory @param {Round} round */
  #status(memory, round) {
    round.adopt(memory, this.#parts);
    const sent = memory.receipts.get(round.receiptKey())?.sent ?? false;
    const unpaid = this.#parts.filter((part) => !sent && !round.isPaidFor(memory, part));
    const [spent, cost] = [memory.spent, tidy(sum(unpaid.map((part) => part.epsilon)))];
    /** @type {Map<string, string[]>} */
    const prepared = new Map();
    for (const part of this.#parts) {
      const report = round.reportOf(memory, part);
      if (report !== undefined) for (const name of part.columns) prepared.set(name, part.spell(report, name));
    }
    const overCap = cost > 0 && !(tidy(spent + cost) <= this.maxEpsilon);
    const ready = sent || prepared.size === this.questions.length;
    return { spent, cost, overCap, prepared, ready, sent, period: round instanceof RepeatedReports ? round.period : null };
  }
}

/**
 * Fetch a collector's plan, and refuse it unless all of it is randomized within `maxEpsilon`.
 * @param {string | URL} server
 * @param {{maxEpsilon: number}} options The most that this site may ever spend in one browser.
 */
export async function connect(server, options) {
  if (!(Number.isFinite(options?.maxEpsilon) && options.maxEpsilon > 0)) {
    throw new TypeError("connect needs this page's own cap, such as {maxEpsilon: 4}.");
  }
  const root = rootOf(server);
  return new Survey(root, await download(new URL("plan", root)), options.maxEpsilon);
}
