"""The classical controls. None gives a formal guarantee."""

import contextlib
import dataclasses
import math
from collections.abc import Iterable

import numpy as np

from hideleaf.core.intervals import Z_95
from hideleaf.guard._answer import WITHHELD, Answer
from hideleaf.guard._engine import Engine, Selection, Totals
from hideleaf.guard._policy import Policy
from hideleaf.guard._rows import ClearRows
from hideleaf.guard._statement import Aggregate, Statement, refuse
from hideleaf.guard._suppression import Mask, complete

MAX_SUPPRESSED_GROUPS = 1000
_MIN_SAMPLED_PEOPLE = 10


def check_size(policy: Policy, statement: Statement) -> None:
    cells = math.prod(len(each.keys or []) for each in statement.groups)
    if policy.suppress_below and (len(statement.groups) > 2 or cells > MAX_SUPPRESSED_GROUPS):
        refuse(
            "under `suppress_below`, GROUP BY takes at most two columns "
            f"and {MAX_SUPPRESSED_GROUPS:,} groups"
        )


def controlled(
    rows: ClearRows,
    policy: Policy,
    statement: Statement,
    aggregates: Iterable[Aggregate],
    answered: Iterable[Statement],
    secret: str,
) -> dict[Aggregate, list[Answer]]:
    engine, whole = Engine(rows, policy), _selection(statement)
    with contextlib.closing(engine.database):
        if _overlaps(engine, policy, whole, set(map(_selection, answered))):
            return {each: [WITHHELD] * engine.cells(whole.groups) for each in aggregates}
        return {
            each: _answers(engine, policy, each.function, _selection(statement, each), secret)
            for each in aggregates
        }


def _selection(statement: Statement, aggregate: Aggregate | None = None) -> Selection:
    column = aggregate.arguments[0].value if aggregate and aggregate.arguments else None
    return Selection(statement.where, tuple(g.expression.value for g in statement.groups), column)


def _overlaps(
    engine: Engine, policy: Policy, new: Selection, answered: Iterable[Selection]
) -> bool:
    def is_limited(selection: Selection) -> bool:
        # `min_set` already supposes that the whole table's totals are known.
        return bool(selection.where or selection.groups or not policy.min_set)

    if policy.max_overlap is None or not is_limited(new):
        return False
    earlier = filter(is_limited, answered)
    return any(engine.largest_overlap(new, old) > policy.max_overlap for old in earlier)


def _answers(
    engine: Engine, policy: Policy, function: str, selection: Selection, secret: str
) -> list[Answer]:
    hidden = _hidden(engine, policy, selection)
    totals = engine.totals(selection, (secret, policy.sample) if policy.sample else None)
    return [
        WITHHELD if is_hidden else _answer(function, totals, cell, policy.sample)
        for cell, is_hidden in enumerate(hidden)
    ]


def _hidden(engine: Engine, policy: Policy, selection: Selection) -> Mask:
    totals = engine.totals(selection)
    hidden: Mask = totals.people < max(policy.min_set or 0, policy.suppress_below or 0)
    if policy.min_set and (selection.where or selection.groups):
        # Subtracting a nearly full set from the whole table exposes the few people outside it.
        others = engine.people_outside(selection)
        hidden |= (others > 0) & (others < policy.min_set)
    if policy.suppress_below and selection.groups and selection.column:
        # A column's count is a bound on the rows, so it must not show where `count(*)` is hidden.
        hidden |= _hidden(engine, policy, dataclasses.replace(selection, column=None))
    if not (policy.suppress_below and selection.groups and hidden.any()):
        return hidden
    coarser = [(), *([(name,) for name in selection.groups] if len(selection.groups) == 2 else [])]
    margins = [_hidden(engine, policy, dataclasses.replace(selection, groups=g)) for g in coarser]
    shape = engine.shape(selection.groups)
    below = max(policy.min_set or 0, policy.suppress_below)
    return complete(totals.rows.reshape(shape), below, hidden.reshape(shape), margins).ravel()


def _answer(function: str, totals: Totals, cell: int, share: float | None) -> Answer:
    rows, total = float(totals.rows[cell]), float(totals.total[cell])
    if function == "avg" and not rows:
        return Answer(None, note="too few" if share else "empty")
    value = {"count": round(rows / (share or 1)), "sum": total / (share or 1)}.get(function)
    value = total / rows if value is None else value
    # A cell too large to add up, or to square, spoils only the answers that need that.
    moments = totals.moments[:, cell] if share and function != "count" else ()
    if not np.isfinite([value, *moments]).all():
        return WITHHELD
    if not share:
        return Answer(value)
    if totals.people[cell] < _MIN_SAMPLED_PEOPLE:
        return Answer(value, note="too few")
    # Horvitz and Thompson's variance, where each person is sampled independently.
    nn, ny, yy = totals.moments[:, cell].tolist()
    if function == "avg":
        spread = math.sqrt(max(0, yy - 2 * value * ny + value * value * nn)) / rows
    else:
        spread = math.sqrt(nn if function == "count" else yy) / share
    margin = Z_95 * math.sqrt(1 - share) * spread
    return Answer(value, (value - margin, value + margin))
