"""Means, variances and regression, all from one noisy histogram.

A row's value u, scaled to [0, 1], is shared among bins as the Bernstein polynomials 1 - u and u,
or (1 - u)², 2u(1 - u) and u². Two values share it among the products of theirs. The shares add up
to 1, so the whole histogram costs what one count does, and the count, the sums and the sums of
squares are linear in it. For a mean this is the estimator of Kulesza, Suresh and Wang (2024).
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.guard._answer import Answer
from hideleaf.guard._noise import STEPS, with_noise
from hideleaf.guard._ranges import ANY, Span

_DRAWS, _TAIL = 4000, 0.02


class Moments:
    """Those of the first value, y, and the second, x, in their own units, for many histograms."""

    def __init__(self, bins: Array, degrees: Sequence[int], spans: Sequence[Span]) -> None:
        to_powers = functools.reduce(np.kron, map(_to_powers, degrees))
        sums = (bins @ to_powers).reshape(len(bins), degrees[0] + 1, -1)
        self.rows = _positive(sums[:, 0, 0])
        self._means: Array = sums / self.rows[:, None, None]
        self._spans = spans

    def _power(self, which: int, power: int) -> Array:
        return self._means[:, 0, power] if which else self._means[:, power, 0]

    def mean(self, which: int) -> Array:
        return self._spans[which][0] + _width(self._spans[which]) * self._power(which, 1)

    def variance(self, which: int) -> Array:
        scaled = self._power(which, 2) - self._power(which, 1) ** 2
        return np.asarray(_width(self._spans[which]) ** 2 * scaled)

    def covariance(self) -> Array:
        scaled = self._means[:, 1, 1] - self._power(0, 1) * self._power(1, 1)
        return np.asarray(math.prod(map(_width, self._spans)) * scaled)

    def slope(self) -> Array:
        return np.asarray(self.covariance() / _positive(self.variance(1)))

    def of_sample(self, moment: Array) -> Array:
        return np.asarray(moment * self.rows / _positive(self.rows - 1))


def _positive(values: Array) -> Array:
    return np.where(values > 0, values, np.nan)


def _width(span: Span) -> float:
    return span[1] - span[0]


def _to_powers(degree: int) -> Array:
    """u to the power j is the sum over k of this matrix at [k, j] times polynomial k."""
    each = range(degree + 1)
    return np.array([[math.comb(k, j) / math.comb(degree, j) for j in each] for k in each])


@dataclass(frozen=True)
class Statistic:
    degrees: tuple[int, ...]
    """The highest power of each argument that it needs."""
    formula: Callable[[Moments], Array]
    possible: Callable[[Span], Span] = lambda _: ANY
    """Its limits, given the first argument's range."""


STATISTICS = {
    "avg": Statistic((1,), lambda m: m.mean(0), lambda span: span),
    "weighted_avg": Statistic(
        (1, 1), lambda m: m.mean(0) + m.covariance() / _positive(m.mean(1)), lambda span: span
    ),
    "var_pop": Statistic((2,), lambda m: m.variance(0), lambda span: (0, _width(span) ** 2 / 4)),
    "var_samp": Statistic(
        (2,), lambda m: m.of_sample(m.variance(0)), lambda span: (0, _width(span) ** 2 / 2)
    ),
    "stddev_pop": Statistic(
        (2,), lambda m: np.sqrt(m.variance(0).clip(0)), lambda span: (0, _width(span) / 2)
    ),
    "stddev_samp": Statistic(
        (2,),
        lambda m: np.sqrt(m.of_sample(m.variance(0)).clip(0)),
        lambda span: (0, _width(span) / math.sqrt(2)),
    ),
    "covar_pop": Statistic((1, 1), Moments.covariance),
    "covar_samp": Statistic((1, 1), lambda m: m.of_sample(m.covariance())),
    "regr_slope": Statistic((1, 2), Moments.slope),
    "regr_intercept": Statistic((1, 2), lambda m: m.mean(0) - m.slope() * m.mean(1)),
    "corr": Statistic(
        (2, 2),
        lambda m: m.covariance() / np.sqrt(_positive(m.variance(0)) * _positive(m.variance(1))),
        lambda _: (-1, 1),
    ),
}


def histogram(
    cells: Array,
    groups: int,
    values: Sequence[Array],
    spans: Sequence[Span],
    degrees: Sequence[int],
) -> Array:
    """A row adds at most STEPS in all: its shares are at least 0, sum to 1 and are rounded down."""
    factors = []
    for column, span, degree in zip(values, spans, degrees, strict=True):
        u = ((column.clip(*span) - span[0]) / (_width(span) or 1)).clip(0, 1)
        factors.append([1 - u, u] if degree == 1 else [(1 - u) * (1 - u), 2 * u * (1 - u), u * u])
    exact = np.zeros((math.prod(map(len, factors)), groups), np.int64)
    for totals, shares in zip(exact, itertools.product(*factors), strict=True):
        np.add.at(totals, cells, np.floor(STEPS * np.prod(shares, axis=0)).astype(np.int64))
    return exact.T


def statistics(
    statistic: Statistic, exact: Array, spans: Sequence[Span], rows_each: int, epsilon: Fraction
) -> list[Answer]:
    noisy, scale = with_noise(exact, rows_each * STEPS, epsilon)
    return estimates(statistic, np.reshape(noisy, exact.shape) / STEPS, spans, scale / STEPS)


def estimates(
    statistic: Statistic, bins: Array, spans: Sequence[Span], scale: float
) -> list[Answer]:
    """Work the statistic out again under pretended noise, to see how far noise moves it.

    That noise protects nobody: it reads only what is already private.
    """
    pretended = np.random.default_rng(0).laplace(0, scale, (_DRAWS, bins.shape[1]))
    pretended[0] = 0
    possible, tail, answers = statistic.possible(spans[0]), int(_DRAWS * _TAIL), []
    for each in bins:
        with np.errstate(all="ignore"):
            draws = statistic.formula(Moments(each + pretended, statistic.degrees, spans))
        known = np.sort(draws[np.isfinite(draws)]).clip(*possible)
        # A draw with no answer could lie on either side.
        spare = tail - (_DRAWS - len(known))
        if spare < 0 or not np.isfinite(draws[0]):
            answers.append(Answer(None, None if possible == ANY else possible, "too few"))
            continue
        value, ends = float(draws[0].clip(*possible)), (float(known[spare]), float(known[~spare]))
        swamped = ends == possible and ends[0] < ends[1]
        answers.append(Answer(value, ends, "too few" if swamped else None))
    return answers
