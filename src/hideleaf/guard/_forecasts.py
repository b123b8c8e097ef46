"""How far noise will move an answer, from the policy and the price alone."""

import math
from fractions import Fraction

import numpy as np

from hideleaf.guard import _moments, _quantiles, _totals
from hideleaf.guard._answer import ExpectedError
from hideleaf.guard._bounding import public_bound
from hideleaf.guard._noise import STEPS, margin
from hideleaf.guard._policy import Policy
from hideleaf.guard._statement import Aggregate, Statement

_EVEN = np.linspace(0, 1, 10)
_SIZES = [10**power for power in range(3, 13)]


def expected_error(
    policy: Policy, statement: Statement, aggregate: Aggregate, price: Fraction
) -> ExpectedError:
    groups = math.prod(len(each.keys) if each.keys else math.inf for each in statement.groups)
    bound = public_bound(policy, statement, aggregate, groups, price)
    scale, spans = float(bound.rows_each / bound.epsilon), aggregate.spans
    if aggregate.function == "sum":
        return ExpectedError(margin(scale * STEPS) * _totals.step_of(spans[0]), None)
    if aggregate.share:
        of_an_end = 8 * _quantiles.sensitivity(aggregate.share) * scale
        rows = _quantiles.rows_aside(of_an_end, _quantiles.MOST_POINTS) / _quantiles.ROW
        size = next(size for size in _SIZES if size >= 5 * rows)
        return ExpectedError((spans[0][1] - spans[0][0]) * rows / size, size)
    if not (statistic := _moments.STATISTICS.get(aggregate.function)):
        return ExpectedError(margin(scale), None)
    values = [each.ravel() for each in np.meshgrid(*(a + (b - a) * _EVEN for a, b in spans))]
    bins = _moments.histogram(np.zeros(len(values[0]), int), 1, values, spans, statistic.degrees)
    answers = _moments.estimates(statistic, bins / bins.sum() * np.c_[_SIZES], spans, scale)
    for size, answer in zip(_SIZES, answers, strict=True):
        if answer.interval and not answer.note:
            return ExpectedError((answer.interval[1] - answer.interval[0]) / 2, size)
    return ExpectedError(None, None)
