// From a plan's columns to the samplers of a report's fields.

import { ofBasket } from "./baskets.js";
import { Refusal, within } from "./plan.js";
import { unguardedQuestions } from "./questions.js";
import { ofCategory, ofNumber, ofString } from "./samplers.js";

/**
 * @typedef {import("./plan.js").Column} Column
 * @typedef {import("./plan.js").Part} Part
 * @typedef {import("./plan.js").Question} Question
 * @typedef {import("./plan.js").Randomizer} Randomizer
 * @typedef {import("./plan.js").Sampling} Sampling
 * @typedef {import("./plan.js").Unit} Unit
 */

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

/** @param {Question} question @returns {Part} */
function partOf({ name, column }) {
  const { epsilon, settings, stateOf, sample, spell } = unguardedRandomizer(column);
  /** @type {Unit} */
  const unit = {
    columns: [name],
    epsilon,
    stateOf: (answerTo) => stateOf(answerTo(name)),
    sample: (answerTo) => sample(answerTo(name)),
  };
  return { ...unit, name, settings, spell, units: [unit], pick: () => [0], join: ([report]) => report };
}

/** @param {Question[]} questions @param {Sampling} sampling @param {Record<string, Column>} columns */
export function partsOf(questions, sampling, columns) {
  const parts = questions.filter(({ column }) => column.method !== "sample").map(partOf);
  return parts.length < questions.length ? [...parts, unguardedQuestions(sampling, columns)] : parts;
}
