"""A learner's state: a hashed table of weights, a bias for each output, and perhaps factors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hideleaf.analyst.learning.descent import DAMPING, Crossing, Step, Workspace, descend
from hideleaf.analyst.learning.examples import Examples
from hideleaf.analyst.learning.many_classes import MANY_CLASSES, descend_by_term
from hideleaf.core.arrays import Array
from hideleaf.core.kernels import given
from hideleaf.spec.learner import FACTORS, MAX_LOG, PAIRED_WORDS, Recipe

FIRST_FACTOR_SIZE = 0.05


@dataclass(frozen=True, repr=False)
class Layout:
    """The order of a row's fields."""

    singles: Sequence[str]
    lists: Sequence[str]

    def crossing(self, recipe: Recipe) -> Crossing:
        place = {name: number for number, name in enumerate([*self.singles, *self.lists])}
        pairs = np.array([[place[name] for name in pair] for pair in recipe.pairs], np.int32)
        pairs = pairs.reshape(-1, 2)
        has_list = (pairs >= len(self.singles)).any(axis=1)
        left, right = pairs[np.argsort(has_list, kind="stable")].T.copy()
        factored = np.array([place[name] for name in recipe.factored], np.int32)
        return Crossing(left, right, int((~has_list).sum()), len(self.singles), factored)


class Weights:
    noise_rate = 0.0
    """The probability that a class to be learned from is a random one."""

    def __init__(
        self, recipe: Recipe, layout: Layout, table: Array, bias: Array, factors: Array
    ) -> None:
        """`table` has each slot's weight beside its sum of squared gradients, in one cache line."""
        self.recipe, self.layout = recipe, layout
        self.table, self.bias, self.factors = table, bias, factors
        self._crossing = layout.crossing(recipe)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # joblib may map the arrays from a file, and the kernels take only ones they can write.
        self.__dict__.update(state)
        self.table, self.bias, self.factors = (
            part if type(part) is np.ndarray and part.flags.writeable else np.array(part)
            for part in self.parts
        )
        self._crossing = self.layout.crossing(self.recipe)

    @classmethod
    def untrained(
        cls, recipe: Recipe, layout: Layout, bits: int, biases: Sequence[float]
    ) -> "Weights":
        bias = np.array([[first, 0] for first in biases], np.float32)
        return cls(
            recipe, layout, np.zeros((1 << bits, 2), np.float32), bias, _first_factors(recipe, bits)
        )

    @property
    def bits(self) -> int:
        return len(self.table).bit_length() - 1

    @property
    def parts(self) -> list[Array]:
        """Each row of these ends in its sum of squared gradients."""
        return [self.table, self.bias, self.factors]

    def add_outputs(self, classes: int) -> None:
        """Make room for classes that turn up late."""
        if (missing := classes - self.recipe.baseline - len(self.bias)) > 0:
            self.bias = np.pad(self.bias, ((0, missing), (0, 0)))

    def learn(self, examples: Examples, order: Array | None = None) -> float:
        """Learn from the rows in `order`. Return their summed loss, each before its update."""
        return self.learner(examples)(np.arange(examples.rows) if order is None else order)

    def margins(self, examples: Examples, order: Array | None = None) -> Array:
        """Return a column for each class in the order met, or one for a standardized number."""
        return self.scorer(examples)(np.arange(examples.rows) if order is None else order)

    def learner(self, examples: Examples) -> Callable[[Array], float]:
        """Return `learn` for these rows. On a few rows, setting out costs more than the work."""
        run, no_margins = self._descent(examples, learns=True), np.zeros((0, 0))
        return lambda order: run(order, no_margins) if len(order) else 0.0

    def scorer(self, examples: Examples) -> Callable[[Array], Array]:
        """Return `margins` for these rows."""
        run = self._descent(examples, learns=False)

        def score(order: Array) -> Array:
            margins = np.empty((len(order), len(self.bias)))
            if len(order):
                run(order, margins)
            first = np.zeros((len(order), int(self.recipe.baseline)))
            return np.concatenate([first, margins], axis=1) if first.shape[1] else margins

        return score

    def in_label_units(self, margins: Array) -> Array:
        """Turn a standardized number into the label's own. Log odds stay as they are."""
        recipe = self.recipe
        if recipe.log_link:
            return np.asarray(recipe.center * np.exp(margins.clip(max=MAX_LOG)))
        return recipe.center + recipe.scale * margins if recipe.regress else margins

    def terms_per_row(self, examples: Examples) -> Array:
        """Count each row's tokens and pairs, which is what a row costs."""
        crossing = self._crossing
        counts: Array = np.diff(examples.starts) + crossing.simple
        if crossing.simple < len(crossing.left):
            sizes = np.minimum(examples.lengths, PAIRED_WORDS)
            sizes = np.pad(sizes, ((0, 0), (crossing.singles, 0)), constant_values=1)
            for pair in range(crossing.simple, len(crossing.left)):
                counts += sizes[:, crossing.left[pair]] * sizes[:, crossing.right[pair]]
        return counts

    def load(self) -> float:
        """Return the share of the table's slots that training has touched."""
        return np.count_nonzero(self.table[:, 1] != 0) / len(self.table)

    def shrunk(self) -> "Weights":
        """Return the weights that an L1 penalty leaves, as a model that scores without one."""
        table = self.table.copy()
        table[:, 0] -= table[:, 0].clip(-self._thresholds(), self._thresholds())
        table[table[:, 0] == 0] = 0
        return Weights(replace(self.recipe, l1=0.0), self.layout, table, self.bias, self.factors)

    def unshrunk(self, l1: float) -> "Weights":
        """Undo `shrunk` in place, to go on learning. Slots that were dropped start afresh."""
        self.recipe = replace(self.recipe, l1=l1)
        self.table[:, 0] += np.sign(self.table[:, 0]) * self._thresholds()
        return self

    def _thresholds(self) -> Array:
        penalty = np.float32(self.recipe.l1) * np.float32(self.recipe.rate)
        thresholds: Array = penalty / np.sqrt(self.table[:, 1] + DAMPING)
        return thresholds

    def _descent(self, examples: Examples, learns: bool) -> Callable[[Array, Array], float]:
        """Return the kernel, lacking only the rows' order and room for their margins."""
        recipe = self.recipe
        step = Step(
            np.float32(recipe.rate),
            np.float32(recipe.pair_rate),
            np.float32(recipe.l1),
            bool(recipe.regress),
            int(recipe.baseline),
            float(recipe.center),
            float(recipe.scale),
            float(recipe.usual_weight),
            float(self.noise_rate),
            learns,
            recipe.log_link,
        )
        slots = self.table.reshape(-1).view(np.uint64)
        widest = int(self.terms_per_row(examples).max(initial=0))
        if MANY_CLASSES <= len(self.bias) <= len(slots) and not (recipe.factored or recipe.l1):
            flat = self.table.reshape(-1), self.bias.reshape(-1)
            return lambda order, margins: descend_by_term(
                *flat, examples, order, self._crossing, step, widest, margins
            )
        two_classes = recipe.baseline and len(self.bias) == 1
        fields = len(self.layout.singles) + len(self.layout.lists)
        return given(
            descend,
            slots,
            self.bits,
            self.bias,
            examples,
            step,
            None if two_classes and not self.noise_rate else True,
            self._crossing if recipe.pairs or recipe.factored else None,
            self.factors.reshape(-1) if recipe.factored else None,
            step.l1 if recipe.l1 else None,
            Workspace.of(widest, len(self.bias), fields),
        )


def _first_factors(recipe: Recipe, bits: int) -> Array:
    """Factors start small and random, since at zero they would have no gradient."""
    shape = ((1 << bits) * bool(recipe.factored), FACTORS + 1)
    factors = np.random.default_rng(0).random(shape, np.float32)
    factors -= 0.5
    factors *= 2 * FIRST_FACTOR_SIZE
    factors[:, FACTORS] = 0
    return factors
