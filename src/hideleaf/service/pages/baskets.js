// The sampler of a basket.

import { finder } from "./answers.js";
import { malformed, texts, wholeWithin, within } from "./plan.js";
import { STEPS, fraction, integer, shuffle, sum, upTo } from "./randomness.js";

/**
 * @typedef {import("./plan.js").Answer} Answer
 * @typedef {import("./plan.js").Column} Column
 * @typedef {import("./plan.js").Randomizer} Randomizer
 */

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
export function ofBasket(column, claimed) {
  const items = texts(column.items, 65536);
  const m = wholeWithin(column.size, 1, 40);
  // This is exactly the chance that a fraction falls below it.
  const rho = Math.ceil(within(column.rho, 1e-5, 0.95) * STEPS) / STEPS;
  const [operator, find] = [operatorOf(column, m, rho, claimed), finder(items)];
  /** @param {Answer} answer */
  const placesOf = (answer) => [...new Set([answer].flat().map(find))].filter((place) => place >= 0).sort((a, b) => a - b);
  return {
    epsilon: Math.max(claimed, operator.epsilon),
    settings: [claimed, items, column.operator, m, rho, column.threshold, column.cutoff],
    stateOf: placesOf,
    sample(answer) {
      const slots = placesOf(answer);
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
