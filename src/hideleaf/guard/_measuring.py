"""Where clear rows become private answers. docs/guard-accounting.md gives the argument.

Each aggregate is a mechanism of its own, which costs `price` for adding or removing one person:
choose rows, keep at most `rows_each` of each person's, and add noise in step with that bound.
"""

import itertools
import math
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.guard import _moments, _quantiles, _totals
from hideleaf.guard._answer import Answer
from hideleaf.guard._bounding import TOTALS, at_most, public_bound, survey
from hideleaf.guard._policy import MAX_GROUPS, Policy
from hideleaf.guard._rows import ClearRows, GroupKeys
from hideleaf.guard._statement import ROWS, Aggregate, Statement


@dataclass(frozen=True)
class Measurement:
    """One aggregate in every group. All of it may be shown."""

    answers: list[Answer]
    rows_each: int | None = None
    cut: float = 0.0
    """About what share of people have more rows than that."""
    groups: list[GroupKeys] = field(default_factory=list)
    """Those that a search found, at this `threshold` and `delta`."""
    threshold: int | None = None
    delta: float = 0.0


def listed_groups(statement: Statement) -> list[GroupKeys]:
    return list(itertools.product(*(each.keys or () for each in statement.groups)))


def in_order(keys: GroupKeys) -> list[tuple[bool, str | float]]:
    return [(key is None, 0 if key is None else key) for key in keys]


class Measurer:
    def __init__(
        self, rows: ClearRows, policy: Policy, statement: Statement, price: Fraction
    ) -> None:
        self._rows, self._policy, self._statement, self._price = rows, policy, statement, price
        self._meeting = rows.meeting(statement.where)

    def _bounded(
        self, aggregate: Aggregate, chosen: Array, groups: float
    ) -> tuple[Array, int, Fraction, float]:
        bound = public_bound(self._policy, self._statement, aggregate, groups, self._price)
        rows_each, cut, person = bound.rows_each, 0.0, self._rows.person
        if bound.survey_epsilon:
            # A few rows fewer hardly move a mean, but would make a total too low.
            rows_each, cut = survey(person[chosen], bound, aggregate.function not in TOTALS)
        kept = at_most(rows_each, person, chosen) if self._policy.person else chosen
        return kept, rows_each, bound.epsilon, cut

    def find_groups(self, delta: float) -> Measurement:
        """Count the rows of each group that occurs, and keep those above a threshold."""
        groups = self._statement.groups
        chosen = self._meeting & self._rows.in_listed_groups(groups)
        kept, rows_each, epsilon, cut = self._bounded(ROWS, chosen, math.inf)
        codes, exact = self._rows.occurring(groups, kept)
        common, threshold = _totals.common_counts(exact, rows_each, epsilon, delta)
        found = dict(
            zip(self._rows.keys(groups, codes[list(common)]), common.values(), strict=True)
        )
        # Sorted by their values, because the order of the codes is not private.
        largest = sorted(found, key=lambda keys: (-(found[keys].value or 0), in_order(keys)))
        shown = sorted(largest[:MAX_GROUPS], key=in_order)
        answers = _marked([found[keys] for keys in shown], cut)
        return Measurement(answers, rows_each, cut, shown, threshold, delta)

    def measure(self, aggregate: Aggregate, groups: list[GroupKeys]) -> Measurement:
        """`groups` are public, or have been found and paid for."""
        cells = self._rows.cells(self._statement.groups, groups)
        values = [self._rows.values(each) for each in aggregate.arguments]
        chosen = self._meeting & (cells >= 0) & ~np.isnan(values).any(axis=0)
        if aggregate.function == "people":
            chosen = _firsts(chosen, self._rows.person, cells)
        elif aggregate.function == "distinct":
            chosen = _firsts(chosen, self._rows.person, cells, values[0])
        kept, rows_each, epsilon, cut = self._bounded(aggregate, chosen, len(groups))
        if aggregate.function == "distinct":
            kept = _firsts(kept, cells, values[0])
        values = [each[kept] for each in values]
        answers = _answers(aggregate, cells[kept], len(groups), values, rows_each, epsilon)
        return Measurement(_marked(answers, cut), rows_each, cut)


def _firsts(chosen: Array, *columns: Array) -> Array:
    """Keep one chosen row of each combination of these columns."""
    rows, kept = np.flatnonzero(chosen), np.zeros(len(chosen), bool)
    combinations = np.column_stack([each[rows] for each in columns]) + 0.0
    kept[rows[np.unique(combinations, axis=0, return_index=True)[1]]] = True
    return kept


def _answers(
    aggregate: Aggregate,
    cells: Array,
    groups: int,
    values: list[Array],
    rows_each: int,
    epsilon: Fraction,
) -> list[Answer]:
    spans = aggregate.spans
    if statistic := _moments.STATISTICS.get(aggregate.function):
        exact = _moments.histogram(cells, groups, values, spans, statistic.degrees)
        return _moments.statistics(statistic, exact, spans, rows_each, epsilon)
    if aggregate.share:
        return _quantiles.quantiles(
            cells, groups, values[0], spans[0], aggregate.share, rows_each, epsilon
        )
    if aggregate.function == "sum":
        return _totals.sums(cells, groups, values[0], spans[0], rows_each, epsilon)
    return _totals.counts(np.bincount(cells, minlength=groups), rows_each, epsilon)


def _marked(answers: list[Answer], cut: float) -> list[Answer]:
    return [replace(each, note=each.note or "capped") if cut else each for each in answers]
