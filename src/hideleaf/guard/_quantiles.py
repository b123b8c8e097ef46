"""Quantiles by the exponential mechanism (Smith 2011), over round numbers in the public range.

Three draws give the quantile and the two ends of its interval, which aim some rows below and
above it, as in Drechsler and others (2022).
"""

import math
from fractions import Fraction

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.guard._answer import Answer
from hideleaf.guard._noise import exponential
from hideleaf.guard._ranges import Span

ROW = 1_000_000
"""Scores are whole numbers, with this many to a row."""
MOST_POINTS, _FEWEST_POINTS, _POINTS_IN_ALL = 10_000, 100, 200_000


def grid(span: Span, groups: int) -> Array:
    low, high = span
    points = np.clip(_POINTS_IN_ALL // max(1, groups), _FEWEST_POINTS, MOST_POINTS)
    least = max((high - low) / points, max(map(abs, span)) * 1e-14, 1e-200)
    power = math.floor(math.log10(least))
    times = next(n for n in (1, 2, 5, 10) if n * 10.0**power >= least * (1 - 1e-9))
    step = times * 10.0**power
    multiples = np.arange(math.floor(low / step), math.ceil(high / step) + 1) * float(times)
    # Dividing by 100 gives 0.07 exactly as it is typed, where multiplying by 0.01 does not.
    round_numbers = multiples * 10.0**power if power >= 0 else multiples / 10.0**-power
    return np.unique(round_numbers.clip(low, high))


def sensitivity(share: float) -> int:
    return max(round(share * ROW), ROW - round(share * ROW))


def scores(counts: Array, share: float, shift: int) -> Array:
    """Score each point by how many rows it is from the aim: the quantile's rank plus `shift`.

    A row adds `share` to the aim, and 0 or 1 to the rows below a point. So it moves each score by
    at most the larger of `share` and 1 - `share`. Some point always scores 0 or more.
    """
    up_to = counts.cumsum() * ROW
    aim = round(share * ROW) * int(counts.sum()) + shift
    too_high, too_low = up_to - counts * ROW - aim, aim - up_to
    too_high[0], too_low[-1] = too_low[0], too_high[-1]
    return np.asarray(-np.maximum(too_high, too_low))


def rows_aside(scale: float, points: int) -> int:
    """A draw that aims this far to one side falls on the other at most 2.5% of the time."""
    return math.ceil(scale * math.log(points / 0.025)) + ROW


def quantiles(
    cells: Array,
    groups: int,
    values: Array,
    span: Span,
    share: float,
    rows_each: int,
    epsilon: Fraction,
) -> list[Answer]:
    """Each of a person's rows is in one group, and costs `epsilon / rows_each` there."""
    points = grid(span, groups)
    edges = np.r_[points[0], (points[:-1] + points[1:]) / 2, points[-1]]
    nearest = edges[1:-1].searchsorted(values)
    counts = np.bincount(cells * len(points) + nearest, minlength=groups * len(points))
    draw_middle, _ = exponential(sensitivity(share) * rows_each, epsilon / 2)
    draw_end, scale = exponential(sensitivity(share) * rows_each, epsilon / 4)
    aside, answers = rows_aside(scale, len(points)), []
    for each in counts.reshape(groups, len(points)):
        middle = draw_middle(scores(each, share, 0).tolist())
        ends = [draw_end(scores(each, share, shift).tolist()) for shift in (-aside, aside)]
        lower, upper = min(middle, *ends), max(middle, *ends)
        interval = float(edges[lower]), float(edges[upper + 1])
        if interval == span and len(points) > 1:
            answers.append(Answer(None, interval, "too few"))
        else:
            answers.append(Answer(float(points[middle]), interval))
    return answers
