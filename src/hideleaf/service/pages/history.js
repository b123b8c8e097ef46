// Which report a device gives, and when it draws a new one. Only a draw costs epsilon.
// client/accounting.py does the same for a sender, and gives the argument.

/**
 * @typedef {import("./plan.js").Answers} Answers
 * @typedef {import("./plan.js").Part} Part
 * @typedef {import("./memory.js").Memory} Memory
 * @typedef {{root: URL, collection: string, fingerprint: string, title: string | null,
 *   columnOf: (name: string) => import("./plan.js").Column}} Identity
 */

const PERIODS_KEPT = 4;

/** With no period, a question's first report is final. */
export class FirstReports {
  /** @param {Identity} identity */
  constructor(identity) {
    this.identity = identity;
  }

  receiptKey() {
    const { root, collection, fingerprint } = this.identity;
    return JSON.stringify([root, collection, fingerprint]);
  }

  /** An edited plan needs a new store, and is the same survey if it has the same title. @param {Part} part */
  #key({ name, settings, columns }) {
    const { root, collection, title, columnOf } = this.identity;
    return JSON.stringify([root, name, settings, title || [collection], columns.map(columnOf)]);
  }

  /** A report that was kept with no wording is known to be this survey's by its receipt. @param {Memory} memory @param {Part[]} parts */
  adopt({ reports, receipts }, parts) {
    const receipt = receipts.get(this.receiptKey());
    if (!receipt || receipt.scoped) return;
    for (const part of parts) {
      const report = reports.get(JSON.stringify([this.identity.root, part.name, part.settings]));
      if (report !== undefined && !reports.has(this.#key(part))) reports.set(this.#key(part), report);
    }
    receipt.scoped = true;
  }

  /** @param {Memory} memory @param {Part} part */
  isPaidFor = (memory, part) => memory.reports.has(this.#key(part));

  /** @param {Memory} memory @param {Part} part */
  reportOf = (memory, part) => memory.reports.get(this.#key(part));

  /** @param {Memory} memory @param {Part} part @param {Answers} answers @returns {string[]} */
  settle(memory, part, answers) {
    memory.reports.set(this.#key(part), part.sample(answers));
    return [];
  }
}

/** In each period, an answer that the device has given before repeats its report. */
export class RepeatedReports {
  /** @param {Identity} identity @param {string} period */
  constructor(identity, period) {
    this.identity = identity;
    this.period = period;
  }

  receiptKey() {
    const { root, collection, fingerprint } = this.identity;
    return JSON.stringify([root, collection, fingerprint, this.period]);
  }

  /**
   * All of a column counts, its wording too. If a changed question shared the old one's reports, they
   * would show whether the two answers are equal, and a collector can choose one whose answer it knows.
   * @param {Part} part
   */
  #key({ name, settings, columns }) {
    const { root, collection, title, columnOf } = this.identity;
    return JSON.stringify([root, collection, name, settings, title, columns.map(columnOf)]);
  }

  /** Such reports have always been kept by survey. */
  adopt() {}

  /** @param {Memory} memory @param {Part} part */
  isPaidFor = (memory, part) => memory.histories.has(this.#key(part));

  /** @param {Memory} memory @param {Part} part */
  reportOf = (memory, part) => memory.histories.get(this.#key(part))?.periods.get(this.period);

  /**
   * Fix this period's report. Return the columns whose change the cap held back.
   * @param {Memory} memory @param {Part} part @param {Answers} answers
   * @param {(epsilon: number) => boolean} pay For a changed answer. First reports are paid for.
   */
  settle({ histories }, part, answers, pay) {
    const key = this.#key(part);
    const history = histories.get(key) ?? { picks: part.pick(), reports: new Map(), latest: new Map(), periods: new Map() };
    const { picks, reports, latest, periods } = history;
    const heldBack = [];
    for (const number of picks) {
      const unit = part.units[number];
      const answer = JSON.stringify([number, unit.stateOf(answers)]);
      if (!reports.has(answer)) {
        if (latest.has(number) && !pay(unit.epsilon)) {
          // Falling silent would show the change, so the last report stands.
          heldBack.push(...unit.columns);
          continue;
        }
        reports.set(answer, unit.sample(answers));
      }
      latest.set(number, reports.get(answer));
    }
    periods.set(this.period, part.join(picks.map((number) => latest.get(number))));
    for (const period of [...periods.keys()].slice(0, -PERIODS_KEPT)) periods.delete(period);
    histories.set(key, history);
    return heldBack;
  }
}
