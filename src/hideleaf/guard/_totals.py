"""Counts, sums, and the search for groups that no policy lists."""

import math
from fractions import Fraction

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.guard._answer import Answer
from hideleaf.guard._noise import STEPS, margin, reach, with_noise
from hideleaf.guard._ranges import Span


def counts(exact: Array, rows_each: int, epsilon: Fraction) -> list[Answer]:
    """A row adds at most 1 to one count."""
    noisy, scale = with_noise(exact, rows_each, epsilon)
    return [_count(count, margin(scale)) for count in noisy]


def threshold(rows_each: int, scale: float, delta: float) -> int:
    """One person makes at most `rows_each` groups of their own, each with at most that many rows.
    The chance that any of them reaches this count is at most `delta`."""
    return rows_each + reach(scale, delta / rows_each)


def common_counts(
    exact: Array, rows_each: int, epsilon: Fraction, delta: float
) -> tuple[dict[int, Answer], int]:
    """Return the counts that reach the threshold, by their place, and the threshold."""
    noisy, scale = with_noise(exact, rows_each, epsilon)
    least = threshold(rows_each, scale, delta)
    return {at: _count(n, margin(scale)) for at, n in enumerate(noisy) if n >= least}, least


def _count(count: int, within: int) -> Answer:
    interval = max(0, count - within), max(0, count + within)
    return Answer(max(0, count), interval, "too few" if 0 < within >= count else None)


def step_of(span: Span) -> float:
    return max(abs(span[0]), abs(span[1]), 1e-200) / STEPS


def sums(
    cells: Array, groups: int, values: Array, span: Span, rows_each: int, epsilon: Fraction
) -> list[Answer]:
    """A row adds at most STEPS to one sum. The last clamp ensures it, however floats round."""
    step, exact = step_of(span), np.zeros(groups, np.int64)
    np.add.at(exact, cells, np.rint(values.clip(*span) / step).astype(np.int64).clip(-STEPS, STEPS))
    noisy, scale = with_noise(exact, rows_each * STEPS, epsilon)
    return [_sum(total * step, margin(scale) * step, *span) for total in noisy]


def _sum(total: float, within: float, low: float, high: float) -> Answer:
    possible = -math.inf if low < 0 else 0, math.inf if high > 0 else 0
    value, lower, upper = np.clip([total, total - within, total + within], *possible).tolist()
    return Answer(value, (lower, upper), "too few" if abs(total) <= within else None)
