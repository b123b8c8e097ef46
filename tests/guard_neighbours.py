"""Estimate a mechanism's epsilon from its answers on neighbouring tables.

Every group of a table holds the same few people, and in the other table one extreme person more.
Groups get independent noise, so one query makes as many trials as there are groups.
"""

import contextlib
from fractions import Fraction
from unittest import mock

import numpy as np
import pyarrow as pa
from scipy.stats import beta

from hideleaf.guard import _measuring, _noise, _quantiles
from hideleaf.guard._measuring import Measurer, listed_groups
from hideleaf.guard._policy import Policy
from hideleaf.guard._rows import ClearRows
from hideleaf.guard._snapshot import take_snapshot
from hideleaf.guard._sql import parse

EPSILON, DELTA, CAP = 1, 1e-3, 2
OPEN_TEXT, LONE_TEXT = "GROUP BY open text", "GROUP BY open text, of one person"
AGGREGATES = [
    "sum(x * y)",
    "avg(x)",
    "weighted_avg(x, y)",
    "var_samp(x)",
    "stddev(x)",
    "covar_pop(x, y)",
    "regr_slope(y, x)",
    "regr_intercept(y, x)",
    "corr(x, y)",
    "median(x)",
    "quantile(x, 0.9)",
    "count(DISTINCT id)",
    "count(DISTINCT x)",
    OPEN_TEXT,
    LONE_TEXT,
]


def answers(aggregate, groups, with_target):
    x = np.repeat([0.0, 0.1, 0.2, 0.3, 0.4, 0.5], 4)[: 0 if aggregate == LONE_TEXT else None]
    if aggregate.startswith(("regr", "corr")):
        x = np.tile([0.0, 0.0, 0.0, 0.5], 12)
    y, person = 0.5 - x, np.arange(len(x)) // CAP
    if with_target:
        x, y, person = np.r_[x, 7:19], np.r_[y, [9] * 12], np.r_[person, [99] * 12]
    group = np.repeat(np.arange(groups), len(x))
    table = {"id": group * 100 + np.tile(person, groups), "g": group}
    table |= {"x": np.tile(x, groups), "y": np.tile(y, groups)}
    searching = aggregate in (OPEN_TEXT, LONE_TEXT)
    columns = {"x": {"range": [0, 1]}, "y": {"range": [0, 1]}}
    columns["g"] = {} if searching else {"values": list(range(groups))}
    settings = {"unit": "person", "person": "id", "rows_per_person": CAP, "budget": 1}
    policy = Policy.model_validate({"format": 1, **settings, "columns": columns})
    sql = f"SELECT {'count(*)' if searching else aggregate} FROM t GROUP BY g"
    statement, rows = (
        parse(sql, policy, {}, []),
        ClearRows(take_snapshot(pa.table(table), policy, {})),
    )
    measurer = Measurer(rows, policy, statement, Fraction(EPSILON))
    if searching:
        found = measurer.find_groups(DELTA).answers
    else:
        found = measurer.measure(*statement.aggregates, listed_groups(statement)).answers
    figures = [(each.value, *(each.interval or (None, None))) for each in found]
    figures = np.array(figures + [(None,) * 3] * (groups - len(found)), float)
    return np.nan_to_num(figures, nan=-1e9)


def proven_epsilon(aggregate, groups):
    """Return a lower bound, which is too high with a chance of under 10^-6.

    The events are that a value, or an end of its interval, is at most some cut, or above it.
    """
    without, present = (answers(aggregate, groups, each) for each in (False, True))
    cuts = np.quantile(np.r_[without, present], np.linspace(0.02, 0.98, 25), axis=0)
    below = np.array([(each[:, None] <= cuts).sum(axis=0).ravel() for each in (without, present)])
    hits = np.c_[below, groups - below]
    alpha = 1e-6 / (2 * hits.size)
    low = np.nan_to_num(beta.ppf(alpha, hits, groups - hits + 1))
    high = np.nan_to_num(beta.isf(alpha, hits + 1, groups - hits), nan=1)
    delta = DELTA if aggregate in (OPEN_TEXT, LONE_TEXT) else 0
    return float(np.log(max(1, ((low - delta) / high[::-1]).max())))


@contextlib.contextmanager
def a_tenth_of_the_noise():
    laplace, exponential = _noise.laplace, _noise.exponential
    with (
        mock.patch.object(_noise, "laplace", lambda d, e: laplace(d, 10 * e)),
        mock.patch.object(_quantiles, "exponential", lambda d, e: exponential(d, 10 * e)),
    ):
        yield


def no_bound_on_rows():
    return mock.patch.object(_measuring, "at_most", lambda _, person, chosen: chosen)


def no_threshold():
    return mock.patch.object(_measuring._totals, "threshold", lambda *_: 1)


def fault_for(aggregate):
    return no_threshold() if aggregate == LONE_TEXT else a_tenth_of_the_noise()
