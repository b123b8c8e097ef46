"""The online learner in plain Python, one row at a time.

Small devices run it, explanations read its terms, and the compiled loop is tested against it.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, MutableSequence, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

# A step is rate * gradient / sqrt(DAMPING + the slot's sum of squared gradients). Without the
# damping, a feature seen once would move by the whole rate, however small its gradient.
DAMPING = 1.0
FACTOR_DAMPING = 0.1
FACTORS = 4
PAIR_MULTIPLIER = 0x9E3779B1
PAIRED_WORDS = 64
# Under a log link, a margin counts as at most this, so that no gradient overflows.
MAX_LOG = 15.0

Row = Mapping[str, Sequence[int]]
"""Each field's features."""


@dataclass(frozen=True)
class Recipe:
    """What a model stores besides its tensors, its classes and its plan."""

    rate: float
    pair_rate: float = 0.0
    l1: float = 0.0
    pairs: Sequence[Sequence[str]] = ()
    factored: Sequence[str] = ()
    regress: bool = False
    baseline: bool = False
    """The class that was met first has no output, and a margin of zero."""
    center: float = 0.0
    scale: float = 1.0
    usual_weight: float = 1.0
    log_link: bool = False
    """The number is `center` times the exponential of the output, and learns by Poisson loss."""


class Term(NamedTuple):
    """One token's or one pair's share of a margin."""

    places: tuple[tuple[str, int], ...]
    """The fields, each with the token's position in it."""
    slot: int


@dataclass(repr=False)
class PlainLearner:
    recipe: Recipe
    table: MutableSequence[float]
    """Each slot's weight, then its sum of squared gradients. `bias` is laid out alike."""
    bias: MutableSequence[float]
    factors: Sequence[float] = field(default_factory=tuple)

    @property
    def outputs(self) -> range:
        return range(len(self.bias) // 2)

    def terms(self, row: Row) -> Iterator[Term]:
        shift = 33 - (len(self.table) // 2).bit_length()
        for name, features in row.items():
            for position, feature in enumerate(features):
                yield Term(((name, position),), feature >> shift)
        for left, right in self.recipe.pairs:
            sides = (enumerate(row[name][:PAIRED_WORDS]) for name in (left, right))
            for (i, first), (j, second) in itertools.product(*sides):
                slot = (first * PAIR_MULTIPLIER + second) % 2**32 >> shift
                yield Term(((left, i), (right, j)), slot)

    def weight(self, term: Term, output: int) -> float:
        return self.table[self._place(term, output)]

    def factor_terms(self, row: Row, output: int) -> Iterator[tuple[str, str, float]]:
        fields, size = self.recipe.factored, len(self.factors) // (FACTORS + 1)

        def vector(own: int, other: int) -> Sequence[float]:
            slot = ((row[fields[own]][0] * size >> 32) + output * len(fields) + other) % size
            return self.factors[slot * (FACTORS + 1) : slot * (FACTORS + 1) + FACTORS]

        for i, j in itertools.combinations(range(len(fields)), 2):
            yield (
                fields[i],
                fields[j],
                sum(a * b for a, b in zip(vector(i, j), vector(j, i), strict=True)),
            )

    def margins(self, row: Row) -> list[float]:
        terms = list(self.terms(row))
        return [
            self.bias[2 * output]
            + sum(self.weight(term, output) for term in terms)
            + sum(value for _, _, value in self.factor_terms(row, output))
            for output in self.outputs
        ]

    def predict(self, row: Row) -> list[float]:
        """Return the number, or each class's probability in the order in which they were met."""
        margins = self.margins(row)
        if self.recipe.log_link:
            return [self.recipe.center * math.exp(min(margins[0], MAX_LOG))]
        if self.recipe.regress:
            return [self.recipe.center + self.recipe.scale * margins[0]]
        margins = [0.0] * self.recipe.baseline + margins
        top = max(margins)
        odds = [math.exp(margin - top) for margin in margins]
        total = sum(odds)
        return [each / total for each in odds]

    def learn(self, row: Row, target: float, weight: float = 1.0) -> None:
        """Take one AdaGrad step. `target` is the number, or the class's place in `predict`."""
        recipe, predicted = self.recipe, self.predict(row)
        if recipe.regress:
            gradients = [(predicted[0] - target) / recipe.scale]
        else:
            gradients = [p - (place == target) for place, p in enumerate(predicted)][
                recipe.baseline :
            ]
        # Every slot is read before any is written, so tokens that collide move it once.
        moved, terms = {}, list(self.terms(row))
        for output, gradient in enumerate(gradients):
            gradient *= weight / recipe.usual_weight
            for term in terms:
                rate = recipe.rate if len(term.places) == 1 else recipe.pair_rate
                place = self._place(term, output)
                moved[place] = _stepped(self.table, place, rate, gradient)
            stepped = _stepped(self.bias, 2 * output, recipe.rate, gradient)
            self.bias[2 * output], self.bias[2 * output + 1] = stepped
        for place, stepped in moved.items():
            self.table[place], self.table[place + 1] = stepped

    def _place(self, term: Term, output: int) -> int:
        return 2 * (term.slot + output) % len(self.table)


def _stepped(
    table: Sequence[float], place: int, rate: float, gradient: float
) -> tuple[float, float]:
    squares = table[place + 1] + gradient * gradient
    return table[place] - rate * gradient / math.sqrt(DAMPING + squares), squares
