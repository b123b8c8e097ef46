// Sampled questions: a device reports on a few of many, picked at random.

import { MISSING, numberIn, statesOf } from "./answers.js";
import { malformed, texts, wholeWithin, within } from "./plan.js";
import { integer, sum, upTo } from "./randomness.js";
import { ofCategory, ofNumber, orRandom, subsetSelection } from "./samplers.js";

/**
 * @typedef {import("./plan.js").Answer} Answer
 * @typedef {import("./plan.js").Column} Column
 * @typedef {import("./plan.js").Part} Part
 * @typedef {import("./plan.js").Report} Report
 * @typedef {import("./plan.js").Sampling} Sampling
 * @typedef {import("./plan.js").Unit} Unit
 */

const REST = "(the rest)";
const ANSWERS = "(answers)";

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
    stateOf: (answers) => bands.map(({ stateOf }, at) => stateOf(answers[at])),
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
        stateOf: (/** @type {Answer[]} */ [answer]) => alone.stateOf(answer),
        sample: (/** @type {Answer[]} */ [answer]) => alone.sample(answer),
        spell: (/** @type {number[]} */ members) => members.flatMap(alone.spell),
      };
    }
    outputs += asked.outputs;
    return { ...asked, names, start, weight: wholeWithin(weight, 1, 100_000) };
  });

  /** @type {Unit[]} */
  const units = questions.map(({ names, start, stateOf, sample }) => ({
    columns: names,
    epsilon: each,
    stateOf: (answerTo) => stateOf(names.map(answerTo)),
    sample: (answerTo) => [sample(names.map(answerTo))].flat().map((member) => start + member),
  }));
  const join = (/** @type {Report[]} */ reports) => reports.flat().sort((a, b) => a - b);

  function pick() {
    const left = upTo(questions.length);
    return upTo(answers).flatMap(() => {
      let ticket = integer(sum(left.map((number) => questions[number].weight)));
      return left.splice(left.findIndex((number) => (ticket -= questions[number].weight) < 0), 1);
    });
  }

  const meaning = (/** @type {Column} */ { range, bins, edges, values, other, common, missing }) => [range, bins, edges, values, other, common, missing];
  return {
    name: ANSWERS,
    columns: sampled,
    epsilon: sampling.epsilon,
    settings: [sampling, sampled.map((name) => [name, meaning(columns[name])])],
    units,
    pick,
    join,
    sample: (answerTo) => join(pick().map((number) => units[number].sample(answerTo))),
    spell(report, column) {
      const said = questions.flatMap(({ names, start, outputs, spell }) => {
        const members = [report].flat().map((member) => member - start).filter((member) => member >= 0 && member < outputs);
        return members.length && names.includes(column) ? spell(members) : [];
      });
      return said.length ? said : ["(not sent)"];
    },
  };
}
