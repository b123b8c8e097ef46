// What a plan holds, and the checks of its settings.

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
 * @typedef {(column: string) => Answer} Answers
 * @typedef {number | number[]} Report
 *
 * @typedef {object} Randomizer
 * @property {number} epsilon
 * @property {unknown[]} settings All that a report's meaning depends on.
 * @property {(answer: Answer) => unknown} stateOf All of an answer that `sample` looks at.
 * @property {(answer: Answer) => Report} sample A fresh report, which costs `epsilon` each time.
 * @property {(report: Report) => string[]} spell What a report says, as text.
 *
 * @typedef {object} Sampling The questions through which a plan's sampled columns are reported.
 * @property {number} epsilon
 * @property {number} [answers]
 * @property {{columns: string[], weight?: number, subset?: number, reach?: number}[]} questions
 *
 * @typedef {object} Unit A question that is randomized by itself.
 * @property {string[]} columns
 * @property {number} epsilon
 * @property {(answers: Answers) => unknown} stateOf
 * @property {(answers: Answers) => Report} sample
 *
 * @typedef {object} Part One field of a report, and the columns that it is made from.
 * @property {string} name
 * @property {string[]} columns
 * @property {number} epsilon
 * @property {unknown[]} settings
 * @property {Unit[]} units
 * @property {() => number[]} pick Draws the units to report on, and looks at no answer.
 * @property {(reports: Report[]) => Report} join Makes the field from those units' reports.
 * @property {(answers: Answers) => Report} sample
 * @property {(report: Report, column: string) => string[]} spell
 *
 * @typedef {{name: string, column: Column}} Question
 */

/** The client will not answer under this plan, or not within the cap. Nothing was sent. */
export class Refusal extends Error {}

export const malformed = () => new Refusal("The plan has a setting that is not valid.");

/** @param {unknown} value @param {number} min @param {number} max */
export function within(value, min, max) {
  if (typeof value !== "number" || !(value >= min && value <= max)) throw malformed();
  return value;
}

/** @param {unknown} value @param {number} min @param {number} max */
export function wholeWithin(value, min, max) {
  if (!Number.isInteger(value)) throw malformed();
  return within(value, min, max);
}

/** @param {unknown} value @param {number} max @returns {string[]} */
export function texts(value, max) {
  if (!Array.isArray(value) || value.some((each) => typeof each !== "string")) throw malformed();
  within(value.length, 1, max);
  return value;
}
