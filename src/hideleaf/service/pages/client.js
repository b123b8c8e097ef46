// hideleaf's browser client. It randomizes answers on this device and sends only the result.
// It takes nothing on trust from a collector: every chance is derived here, from settings that it
// has checked, and so is the epsilon that they cost.

/**
 * @typedef {object} Column A column of a public plan.
 * @property {string} method
 * @property {string} [question]
 * @property {number} [epsilon]
 * @property {boolean} [missing]
 * @property {[number, number]} [range]
 * @property {number} [bins]
 * @property {number} [reach]
 * @property {string[]} [values]
 * @property {boolean} [other]
 * @property {number} [subset]
 * @property {number[]} [edges]
 * @property {string[]} [common]
 * @property {number} [max_bytes]
 * @property {number} [window]
 * @property {string[]} [items]
 * @property {string[]} [names]
 * @property {string} [operator]
 * @property {number} [size]
 * @property {number} [threshold]
 * @property {number} [cutoff]
 * @property {number} [rho]
 *
 * @typedef {number | string | boolean | null | undefined | (string | number)[]} Answer
 * @typedef {number | number[]} Report
 *
 * @typedef {object} Randomizer
 * @property {number} epsilon
 * @property {unknown[]} settings All that a report's meaning depends on.
 * @property {(answer: Answer) => Report} sample A fresh report, which costs `epsilon` each time.
 * @property {(report: Report) => string[]} spell What a report says, as text.
 *
 * @typedef {object} Sampling The questions through which a plan's sampled columns are reported.
 * @property {number} epsilon
 * @property {number} [answers]
 * @property {{columns: string[], weight?: number, subset?: number, reach?: number}[]} questions
 *
 * @typedef {object} Part One field of a report, and the columns that it is made from.
 * @property {string} name
 * @property {string[]} columns
 * @property {number} epsilon
 * @property {unknown[]} settings
 * @property {(answerTo: (column: string) => Answer) => Report} sample
 * @property {(report: Report, column: string) => string[]} spell
 *
 * @typedef {{name: string, column: Column}} Question
 * @typedef {{if: string[], then: string[]}} Rule
 * @typedef {{rules: Rule[], names?: Record<string, string>}} Rules
 *
 * @typedef {object} Memory What this site remembers. It never holds a true answer.
 * @property {number} format
 * @property {number} spent
 * @property {Map<string, Report>} reports By collector, question and settings.
 * @property {Map<string, {id: string, sent: boolean}>} receipts By collector and store.
 */

const FORMAT = 1;
const STEPS = 2 ** 53;
const MISSING = "(missing)";
const OTHER = "(other)";
const REST = "(the rest)";
const ANSWERS = "(answers)";
const [PRIME, CUT, END, ONE_CHECKER_IN] = [251, 249, 250, 4];
const BLANKS = ["", "-", "--", "–", "—", ".", "?", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"];

/** The client will not answer under this plan, or not within the cap. Nothing was sent. */
export class Refusal extends Error {}

const pool = new Uint32Array(1024);
let unused = 0;

function word() {
  if (!unused) unused = crypto.getRandomValues(pool).length;
  return pool[--unused];
}

/** Exactly uniform from 0 to `bound` - 1. @param {number} bound */
function integer(bound) {
  const even = 2 ** 32 - (2 ** 32 % bound);
  for (;;) {
    const drawn = word();
    if (drawn < even) return drawn % bound;
  }
}

/** A uniform multiple of 2^-53 in [0, 1). */
const fraction = () => ((word() >>> 11) * 2 ** 32 + word()) / STEPS;

/** @template T @param {T[]} items */
function shuffle(items) {
  for (let last = items.length - 1; last > 0; last--) {
    const other = integer(last + 1);
    [items[last], items[other]] = [items[other], items[last]];
  }
  return items;
}

/** @param {number} count */
const upTo = (count) => Array.from({ length: count }, (_, index) => index);

/** @param {number[]} numbers */
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** Case, width and spacing make no difference to a value. @param {unknown} value */
function fold(value) {
  // JavaScript has no case folding. This is it, from ẞ to ss, but for the dotless i, which stays.
  const lower = String(value ?? "").normalize("NFKC").toLowerCase();
  const text = lower.replace(/[^ı]+/g, (run) => run.toUpperCase().toLowerCase());
  return text.trim().replace(/\s+/g, " ").replace(/^([+-]?\d+)\.0$/, "$1");
}

/** Return a look-up of positions, with -1 for none. @param {string[]} listed */
function finder(listed) {
  const exact = new Map(listed.map((value, place) => [value, place]));
  const folded = new Map(listed.map((value, place) => [fold(value), place]));
  return (/** @type {unknown} */ value) => exact.get(String(value)) ?? folded.get(fold(value)) ?? -1;
}

const malformed = () => new Refusal("The plan has a setting that is not valid.");

/** @param {unknown} value @param {number} min @param {number} max */
function within(value, min, max) {
  if (typeof value !== "number" || !(value >= min && value <= max)) throw malformed();
  return value;
}

/** @param {unknown} value @param {number} min @param {number} max */
function wholeWithin(value, min, max) {
  if (!Number.isInteger(value)) throw malformed();
  return within(value, min, max);
}

/** @param {unknown} value @param {number} max @returns {string[]} */
function texts(value, max) {
  if (!Array.isArray(value) || value.some((each) => typeof each !== "string")) throw malformed();
  within(value.length, 1, max);
  return value;
}

/**
 * How often to ignore the truth, so that `near` of `total` outcomes are at most e^epsilon times as
 * likely as the others. It is rounded up.
 * @param {number} epsilon @param {number} near @param {number} total
 */
const noiseRateFor = (epsilon, near, total) =>
  (total / (total + near * Math.expm1(epsilon))) * (1 + 2 ** -40);

/** @param {Answer} answer */
const numberIn = (answer) => (typeof answer === "number" ? answer : Number(fold(answer) || NaN));

/** Square Wave (Li et al., SIGMOD 2020). @param {Column} column @param {number} epsilon @returns {Randomizer & {outputs: number}} */
function ofNumber(column, epsilon) {
  const [low, high] = [0, 1].map((end) => within(column.range?.[end], -1e110, 1e110));
  const bins = wholeWithin(column.bins, 2, 1024);
  const reach = wholeWithin(column.reach, 0, 1024);
  // A step that rounds to zero would give some answers a report that no other can have.
  if (!(high - low > 1e-9 * Math.max(Math.abs(low), Math.abs(high), 1e-90))) throw malformed();
  const missing = column.missing === true;
  const whole = Number.isInteger(low) && bins === high - low + 1;
  const [start, step] = whole ? [low - 0.5, 1] : [low, (high - low) / bins];
  const [width, numbers] = [2 * reach + 1, bins + 2 * reach];
  const slots = numbers + (missing ? width : 0);
  const noiseRate = noiseRateFor(epsilon, width, slots);

  /** The first slot of the answer's window. @param {Answer} answer */
  function windowOf(answer) {
    const number = numberIn(answer);
    if (Number.isNaN(number)) return missing ? numbers : integer(bins);
    const inside = Math.min(high, Math.max(low, number));
    return Math.min(bins - 1, Math.floor((inside - start) / step + 1e-9));
  }

  return {
    epsilon,
    outputs: numbers + (missing ? 1 : 0),
    settings: [epsilon, low, high, bins, reach, missing],
    sample(answer) {
      const near = windowOf(answer) + integer(width);
      return Math.min(numbers, fraction() < noiseRate ? integer(slots) : near);
    },
    spell(report) {
      const centre = start + step * (Number(report) - reach + 0.5);
      const decimals = whole ? 0 : Math.min(100, Math.max(0, Math.ceil(-Math.log10(step / 2))));
      return [report === numbers ? MISSING : centre.toFixed(decimals)];
    },
  };
}

/**
 * Subset selection, which at size 1 is randomized response.
 * @param {number} states @param {number} size @param {number} epsilon
 * @returns {(truth: number) => Report}
 */
function subsetSelection(states, size, epsilon) {
  const noiseRate = noiseRateFor(epsilon, size, states);
  return (truth) => {
    const first = fraction() < noiseRate ? integer(states) : truth;
    const others = shuffle(upTo(states).filter((state) => state !== first));
    // Sorting hides which member was drawn first.
    return size === 1 ? first : [first, ...others.slice(0, size - 1)].sort((a, b) => a - b);
  };
}

/** A category's states. `stateOf` gives -1 for an answer that has none. @param {Column} column */
function statesOf(column) {
  const values = texts(column.values, 1024);
  const names = [...values, ...(column.other ? [OTHER] : []), ...(column.missing ? [MISSING] : [])];
  const find = finder(values);

  /** @param {Answer} answer */
  function stateOf(answer) {
    const listed = find(answer);
    if (listed >= 0) return listed;
    if (BLANKS.includes(fold(answer))) return column.missing ? names.length - 1 : -1;
    return column.other ? values.length : -1;
  }

  return { names, stateOf };
}

/** An answer with no state of its own is given a random one. @param {number} state @param {number} states */
const orRandom = (state, states) => (state < 0 ? integer(states) : state);

/** @param {Column} column @param {number} epsilon @returns {Randomizer & {outputs: number}} */
function ofCategory(column, epsilon) {
  const { names, stateOf } = statesOf(column);
  const size = wholeWithin(column.subset, 1, names.length - 1);
  const select = subsetSelection(names.length, size, epsilon);
  return {
    epsilon,
    outputs: names.length,
    settings: [epsilon, names, size],
    sample: (answer) => select(orRandom(stateOf(answer), names.length)),
    spell: (report) => [report].flat().map((state) => names[state]),
  };
}

/**
 * The few states that a sampled column has in a question with other columns.
 * @param {Column} column @returns {{names: string[], stateOf: (answer: Answer) => number}}
 */
function bandsOf(column) {
  if (!column.range) {
    const { names, stateOf } = statesOf(column);
    const common = column.common ? texts(column.common, 1026) : names;
    const bands = names.map((name) => (common.includes(name) ? common.indexOf(name) : common.length));
    const rest = bands.includes(common.length) ? [REST] : [];
    return { names: [...common, ...rest], stateOf: (answer) => bands[stateOf(answer)] ?? -1 };
  }
  if (!Array.isArray(column.edges)) throw malformed();
  const edges = column.edges.map((edge) => within(edge, -1e110, 1e110));
  const ranges = [`under ${edges[0]}`, ...edges.map((edge, at) => `${edge} ${at + 1 < edges.length ? `to under ${edges[at + 1]}` : "or more"}`)];
  const missing = column.missing === true;
  return {
    names: missing ? [...ranges, MISSING] : ranges,
    stateOf(answer) {
      const number = numberIn(answer);
      if (Number.isNaN(number)) return missing ? ranges.length : -1;
      return edges.filter((edge) => number >= edge).length;
    },
  };
}

/** Several columns' bands as one category. @param {Column[]} columns @param {unknown} subset @param {number} epsilon */
function ofBands(columns, subset, epsilon) {
  const bands = columns.map(bandsOf);
  const outputs = within(bands.reduce((cells, { names }) => cells * names.length, 1), 2, 1024);
  const select = subsetSelection(outputs, wholeWithin(subset, 1, outputs - 1), epsilon);
  const cells = () => bands.reduce((before, { names }) => before.flatMap((each) => names.map((name) => [...each, name])), [/** @type {string[]} */ ([])]);
  return {
    outputs,
    /** @param {Answer[]} answers */
    sample: (answers) =>
      select(bands.reduce((cell, { names, stateOf }, at) => cell * names.length + orRandom(stateOf(answers[at]), names.length), 0)),
    /** @param {number[]} members */
    spell: (members) => cells().filter((_, cell) => members.includes(cell)).map((names) => names.join(" & ")),
  };
}

/**
 * The sampler of all the sampled columns, which has no memory and no cap. Pages should use `connect`.
 * It picks its questions without looking at any answer, and gives each an equal part of the epsilon.
 * @param {Sampling} sampling @param {Record<string, Column>} columns @returns {Part}
 */
export function unguardedQuestions(sampling, columns) {
  if (!Array.isArray(sampling?.questions)) throw malformed();
  const answers = wholeWithin(sampling.answers ?? 1, 1, Math.min(64, within(sampling.questions.length, 1, 5000)));
  const each = within(within(sampling.epsilon, 0.001, 3200) / answers, 0.001, 50);
  const sampled = Object.keys(columns).filter((name) => columns[name].method === "sample");
  let outputs = 0;
  const questions = sampling.questions.map(({ columns: names, weight = 1, subset, reach }) => {
    if (!texts(names, 3).every((name) => sampled.includes(name))) throw malformed();
    const [first, start] = [columns[names[0]], outputs];
    let asked;
    if (names.length > 1) {
      asked = ofBands(names.map((name) => columns[name]), subset, each);
    } else {
      const alone = first.range ? ofNumber({ ...first, reach }, each) : ofCategory({ ...first, subset }, each);
      asked = {
        outputs: alone.outputs,
        sample: (/** @type {Answer[]} */ [answer]) => alone.sample(answer),
        spell: (/** @type {number[]} */ members) => members.flatMap(alone.spell),
      };
    }
    outputs += asked.outputs;
    return { ...asked, names, start, weight: wholeWithin(weight, 1, 100_000) };
  });

  function pick() {
    const left = [...questions];
    return upTo(answers).flatMap(() => {
      let ticket = integer(sum(left.map(({ weight }) => weight)));
      return left.splice(left.findIndex(({ weight }) => (ticket -= weight) < 0), 1);
    });
  }

  const meaning = (/** @type {Column} */ { range, bins, edges, values, other, common, missing }) => [range, bins, edges, values, other, common, missing];
  return {
    name: ANSWERS,
    columns: sampled,
    epsilon: sampling.epsilon,
    settings: [sampling, sampled.map((name) => [name, meaning(columns[name])])],
    sample: (answerTo) =>
      pick()
        .flatMap(({ names, start, sample }) => [sample(names.map(answerTo))].flat().map((member) => start + member))
        .sort((a, b) => a - b),
    spell(report, column) {
      const said = questions.flatMap(({ names, start, outputs, spell }) => {
        const members = [report].flat().map((member) => member - start).filter((member) => member >= 0 && member < outputs);
        return members.length && names.includes(column) ? spell(members) : [];
      });
      return said.length ? said : ["(not sent)"];
    },
  };
}

/** Prefix extension with local hashing (Wang, Li and Jha 2019). @param {Column} column @param {number} epsilon @returns {Randomizer} */
function ofString(column, epsilon) {
  const maxBytes = wholeWithin(column.max_bytes, 1, 128);
  const width = wholeWithin(column.window, 1, PRIME - 1);
  const noiseRate = noiseRateFor(epsilon, width, PRIME);

  /** The text's bytes, and CUT if it had more. @param {Answer} answer */
  function symbolsOf(answer) {
    const [text, room] = [String(answer ?? "").normalize("NFC").trim(), new Uint8Array(maxBytes)];
    const { read, written } = new TextEncoder().encodeInto(text, room);
    return [...room.subarray(0, written), ...(read < text.length ? [CUT] : [])];
  }

  return {
    epsilon,
    settings: [epsilon, "discover", maxBytes, width],
    sample(answer) {
      const length = integer(ONE_CHECKER_IN) ? 1 + integer(maxBytes) : maxBytes + 1;
      const coefficients = upTo(maxBytes + 1).map((place) => (place < length ? integer(PRIME) : 0));
      const symbols = symbolsOf(answer);
      const near = (sum(coefficients.map((each, place) => each * (symbols[place] ?? END))) + integer(width)) % PRIME;
      return [length, fraction() < noiseRate ? integer(PRIME) : near, ...coefficients];
    },
    spell: (report) => [`the number ${[report].flat()[1]}, and random numbers that it was mixed with`],
  };
}

/** The chances of 0 to `m` successes. @param {number} m @param {number} rho */
function binomial(m, rho) {
  const chances = [(1 - rho) ** m];
  for (let j = 1; j <= m; j++) chances.push((chances[j - 1] * (m - j + 1) * rho) / (j * (1 - rho)));
  return chances;
}

/**
 * An operator of Evfimievski et al. (KDD 2002) or Rizvi and Haritsa (VLDB 2002), on `m` shuffled
 * slots. `draw` gives how many of them to set, and how many to set or clear.
 * @param {Column} column @param {number} m @param {number} rho @param {number} claimed
 * @returns {{epsilon: number, draw: () => [number, number]}}
 */
function operatorOf(column, m, rho, claimed) {
  const noise = binomial(m, rho);
  if (column.operator === "mask") {
    const draw = () => upTo(m).filter(() => fraction() >= rho).length;
    return { epsilon: 2 * m * Math.abs(Math.log((1 - rho) / rho)), draw: () => [draw(), m] };
  }
  if (column.operator === "cut-and-paste") {
    const cutoff = wholeWithin(column.cutoff, 1, 12);
    const pasted = upTo(cutoff + 1).map((drawn) => Math.min(drawn, m));
    const ratios = noise.map(
      (chance, j) => sum(pasted.map((kept) => binomial(m - kept, rho)[j - kept] ?? 0)) / chance,
    );
    return {
      epsilon: Math.log(Math.max(...ratios) / Math.min(...ratios)),
      draw() {
        const kept = pasted[integer(cutoff + 1)];
        return [kept, kept];
      },
    };
  }
  if ((column.operator ?? "select-a-size") !== "select-a-size") throw malformed();
  const threshold = wholeWithin(column.threshold, 1, m);
  const bonus = noise.map((chance, j) => (j < threshold ? 0 : Math.expm1(claimed) * chance));
  // Rounding these down leaves more reports as pure noise, which can only lower epsilon.
  const scale = ((1 - 2 ** -30) * STEPS) / (1 + sum(bonus));
  const chances = bonus.map((each) => Math.floor(each * scale) / STEPS);
  return {
    epsilon: claimed,
    draw() {
      let left = fraction();
      const kept = chances.findIndex((chance) => (left -= chance) < 0);
      return kept < 0 ? [0, 0] : [kept, m];
    },
  };
}

/** @param {Column} column @param {number} claimed @returns {Randomizer} */
function ofBasket(column, claimed) {
  const items = texts(column.items, 65536);
  const m = wholeWithin(column.size, 1, 40);
  // This is exactly the chance that a fraction falls below it.
  const rho = Math.ceil(within(column.rho, 1e-5, 0.95) * STEPS) / STEPS;
  const [operator, find] = [operatorOf(column, m, rho, claimed), finder(items)];
  return {
    epsilon: Math.max(claimed, operator.epsilon),
    settings: [claimed, items, column.operator, m, rho, column.threshold, column.cutoff],
    sample(answer) {
      const slots = [...new Set([answer].flat().map(find))].filter((place) => place >= 0);
      while (slots.length < m) slots.push(-1);
      const bits = items.map(() => fraction() < rho);
      const [kept, touched] = operator.draw();
      for (const [slot, place] of shuffle(slots).slice(0, touched).entries()) {
        if (place >= 0) bits[place] = slot < kept;
      }
      return upTo(items.length).filter((place) => bits[place]);
    },
    spell: (report) => [report].flat().map((place) => column.names?.[place] || items[place]),
  };
}

/**
 * A column's sampler, which has no memory and no cap: reports on one answer add up to reveal it.
 * Pages should use `connect`.
 * @param {Column} column @returns {Randomizer}
 */
export function unguardedRandomizer(column) {
  if (column.method === "keep" || column.method === "hash") {
    throw new Refusal(`The plan has a "${column.method}" column, which is not randomized.`);
  }
  if (!["randomize", "basket", "discover"].includes(column.method) || column.epsilon === undefined) {
    throw new Refusal("The plan has a column whose privacy loss has no bound.");
  }
  const epsilon = within(column.epsilon, 0.001, 50);
  if (column.method === "basket") return ofBasket(column, epsilon);
  if (column.method === "discover") return ofString(column, epsilon);
  return column.range ? ofNumber(column, epsilon) : ofCategory(column, epsilon);
}

/**
 * Run `change` on the site's memory, and save it before returning. IndexedDB lets one tab at a
 * time do so, which local storage does not.
 * @template T @param {(memory: Memory) => T} change @returns {Promise<T>}
 */
function remember(change) {
  return new Promise((resolve, reject) => {
    const fail = () =>
      reject(new Refusal("This browser stores no site data, so it could not keep to the cap."));
    let opening;
    try {
      opening = indexedDB.open("hideleaf", FORMAT);
    } catch {
      return fail();
    }
    opening.onerror = fail;
    opening.onupgradeneeded = () => opening.result.createObjectStore("memory");
    opening.onsuccess = () => {
      const transaction = opening.result.transaction("memory", "readwrite", { durability: "strict" });
      const table = transaction.objectStore("memory");
      const reading = table.get("site");
      opening.result.close();
      transaction.onabort = fail;
      reading.onsuccess = () => {
        const blank = { format: FORMAT, spent: 0, reports: new Map(), receipts: new Map() };
        try {
          const memory = reading.result ?? blank;
          const result = change(memory);
          table.put(memory, "site");
          transaction.oncomplete = () => resolve(result);
        } catch (error) {
          reject(error);
          transaction.abort();
        }
      };
    };
  });
}

/** Send no cookie and no address of this page. @param {URL} url @param {RequestInit} [options] */
const request = (url, options) =>
  fetch(url, { credentials: "omit", referrerPolicy: "no-referrer", cache: "no-store", ...options });

/** @param {URL} url */
async function download(url) {
  const response = await request(url);
  if (!response.ok) throw new Error(`The collector answered with status ${response.status}.`);
  const body = await response.json();
  if (body.format !== FORMAT) throw new Refusal("The collector needs a newer client.");
  return body;
}

/** @param {string | URL} server */
function rootOf(server) {
  const url = new URL(server, location.href);
  return new URL(url.pathname.replace(/\/*$/, "/v1/"), url.origin);
}

/** Sums of decimals are shown as they were written. @param {number} epsilon */
const tidy = (epsilon) => Number(epsilon.toPrecision(12));

class Survey {
  /** @type {URL} */
  #root;
  /** @type {string} */
  #fingerprint;
  #receipt;
  #parts;

  /** @param {URL} root @param {any} offer @param {number} maxEpsilon */
  constructor(root, offer, maxEpsilon) {
    /** @type {{fingerprint: string, columns: Record<string, Column>, sampling: Sampling}} */
    const { fingerprint, columns, sampling } = offer.plan.public;
    /** @type {string | null} */
    this.title = offer.title;
    /** @type {Question[]} */
    this.questions = [...new Set([...offer.order, ...Object.keys(columns)])].map((name) => ({
      name,
      column: columns[name],
    }));
    const apart = this.questions.filter(({ column }) => column.method !== "sample");
    /** @type {Part[]} */
    const parts = apart.map(({ name, column }) => {
      const randomizer = unguardedRandomizer(column);
      return { ...randomizer, name, columns: [name], sample: (answerTo) => randomizer.sample(answerTo(name)) };
    });
    if (apart.length < this.questions.length) parts.push(unguardedQuestions(sampling, columns));
    this.#parts = parts.map((part) => ({ ...part, key: JSON.stringify([root, part.name, part.settings]) }));
    this.epsilon = tidy(sum(parts.map((part) => part.epsilon)));
    this.maxEpsilon = maxEpsilon;
    this.hasRules = offer.has_rules === true;
    if (!(this.epsilon <= maxEpsilon)) {
      throw new Refusal(`The plan costs epsilon ${this.epsilon}, over this page's cap of ${maxEpsilon}.`);
    }
    if (offer.needs_token) throw new Refusal("This collector takes no reports from browsers.");
    [this.#root, this.#fingerprint] = [root, fingerprint];
    this.#receipt = JSON.stringify([root, offer.collection, fingerprint]);
  }

  /** What was spent on this site, each remembered report as text, and whether it was sent. */
  status() {
    return remember((memory) => this.#status(memory));
  }

  /**
   * Randomize the answers to the questions that have no report yet, and remember the reports.
   * A question that is left out counts as missing.
   * @param {Record<string, Answer>} answers
   */
  async prepare(answers) {
    const given = new Map(Object.entries(answers).map(([name, answer]) => [fold(name), answer]));
    const asked = new Set(this.questions.map(({ name }) => fold(name)));
    for (const name of given.keys()) {
      if (!asked.has(name)) throw new Refusal(`The plan has no question "${name}".`);
    }
    return remember((memory) => {
      const { spent, cost } = this.#status(memory);
      if (!(tidy(spent + cost) <= this.maxEpsilon)) {
        throw new Refusal(
          `This browser has spent epsilon ${spent} here, and ${cost} more would pass the cap of ${this.maxEpsilon}.`,
        );
      }
      for (const { sample, key } of this.#parts) {
        if (!memory.reports.has(key)) memory.reports.set(key, sample((name) => given.get(fold(name))));
      }
      memory.spent = tidy(spent + cost);
      if (!memory.receipts.has(this.#receipt)) {
        const id = upTo(4).map(() => word().toString(16).padStart(8, "0")).join("");
        memory.receipts.set(this.#receipt, { id, sent: false });
      }
      return this.#status(memory);
    });
  }

  /**
   * Prepare the report, if that is still to do, and deliver it. Calling this again is harmless.
   * @param {Record<string, Answer>} [answers] May be left out after `prepare`.
   * @param {{tries?: number}} [options]
   * @returns {Promise<boolean>} False if it had been delivered before, and nothing was sent.
   */
  async send(answers, { tries = 5 } = {}) {
    if (!answers && (await this.status()).cost) throw new Refusal("There are no answers to send.");
    if ((await this.prepare(answers ?? {})).sent) return false;
    const report = await remember(({ reports, receipts }) => ({
      id: String(receipts.get(this.#receipt)?.id),
      values: Object.fromEntries(this.#parts.map(({ name, key }) => [name, reports.get(key)])),
    }));
    const body = JSON.stringify({ format: FORMAT, plan: this.#fingerprint, reports: [report] });
    await deliver(new URL("reports", this.#root), body, tries);
    await remember(({ receipts }) => receipts.set(this.#receipt, { id: report.id, sent: true }));
    return true;
  }

  /** @param {Memory} memory */
  #status({ spent, reports, receipts }) {
    /** @type {Map<string, string[]>} */
    const prepared = new Map();
    let cost = 0;
    for (const { columns, epsilon, spell, key } of this.#parts) {
      const report = reports.get(key);
      if (report === undefined) cost += epsilon;
      else for (const name of columns) prepared.set(name, spell(report, name));
    }
    return { spent, cost: tidy(cost), prepared, sent: receipts.get(this.#receipt)?.sent ?? false };
  }
}

/** @param {URL} url @param {string} body @param {number} tries */
async function deliver(url, body, tries) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body };
  for (let tried = 1; ; tried++) {
    const signal = AbortSignal.timeout(30_000);
    const response = await request(url, { ...options, signal }).catch(() => null);
    // A proxy or a captive portal may answer with a page of its own, which acknowledges nothing.
    const receipt = response?.ok && (await response.json().catch(() => null));
    if (receipt && receipt.accepted + receipt.duplicates === 1) return;
    if (response && response.status < 500 && ![200, 408, 429].includes(response.status)) {
      throw new Error(`The collector refused the report, with status ${response.status}.`);
    }
    if (tried >= tries) throw new Error("The collector cannot be reached. Try again later.");
    const asked = Math.min(60, Number(response?.headers.get("Retry-After")) || 0);
    const seconds = Math.max(asked, 2 ** tried * 0.125 * (1 + fraction()));
    await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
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

/** Download all the published rules. @param {string | URL} server @returns {Promise<Rules>} */
export const fetchRules = (server) => download(new URL("rules", rootOf(server)));

/**
 * Return the items that go with a basket, best first. Nothing leaves the device.
 * @param {Rules} rules @param {(string | number)[]} basket Items by code or by label.
 * @returns {string[]}
 */
export function recommend({ rules, names = {} }, basket, top = 10) {
  const known = new Set(rules.flatMap((rule) => [...rule.if, ...rule.then]).map(fold));
  const given = new Set(basket.map(fold));
  const held = new Set(given);
  for (const [item, label] of Object.entries(names)) {
    if (given.has(fold(label)) && !known.has(fold(label))) held.add(fold(item));
  }
  const holds = (/** @type {string} */ item) => held.has(fold(item));
  const offered = rules.filter((rule) => rule.if.every(holds)).flatMap((rule) => rule.then);
  return [...new Set(offered.filter((item) => !holds(item)))].slice(0, top);
}
