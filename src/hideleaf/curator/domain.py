"""Learn the domain from noisy measurements: the table's size, and each column's kind and bins."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.core.kinds import named_as_code
from hideleaf.curator.accounting import Accountant
from hideleaf.curator.column import CLEAR, ColumnDomain
from hideleaf.curator.measurements import ROWS_OF_A_PERSON, SAMPLE_CELLS, PrivateTable
from hideleaf.curator.scales import find_spans
from hideleaf.curator.spellings import MAX_PLACES, SPELLINGS
from hideleaf.spec.binning import Binning
from hideleaf.spec.canonical import MISSING_LABELS, fold, fold_label
from hideleaf.spec.dates import AMBIGUOUS_ORDER
from hideleaf.spec.errors import TableError
from hideleaf.spec.notices import report_progress
from hideleaf.spec.numbers import AMBIGUOUS_MARK

# Shares of the budget. A step that serves only some of the columns takes that part of its share.
PEOPLE, COUNT, KINDS, REPEATS, FIRST_VALUES, MORE_VALUES, SPANS = (
    0.02,
    0.004,
    0.02,
    0.01,
    0.06,
    0.08,
    0.12,
)
MAX_VALUES, MAX_POINTS, MAX_CLASSES, MAX_NUMBERED_CLASSES = 250, 40, 64, 20
# Below this many sigmas of the whole budget's noise, not even a column of two values is found.
MIN_ROWS_IN_SIGMAS, MIN_ROWS = 70, 20


@dataclass(frozen=True)
class Known:
    """What is public, and so need not be measured."""

    ranges: Mapping[str, Sequence[float]] = field(default_factory=dict)
    values: Mapping[str, Sequence[str]] = field(default_factory=dict)
    decimal: str | None = None
    day_first: bool | None = None


@dataclass(frozen=True, repr=False)
class Domain:
    columns: list[ColumnDomain]
    """All but the label."""
    label: ColumnDomain | None
    rows: float
    rate: float
    """The share of the rows that the sample holds."""


def learn_domain(table: PrivateTable, known: Known, label: str | None, task: str | None) -> Domain:
    rows = _count(table)
    rate = min(1.0, SAMPLE_CELLS / len(table.names) / rows)
    table.draw_sample(rate)
    report_progress("finding the columns' kinds and common values")
    columns = [
        ColumnDomain(name, Binning(values=known.values.get(name, ()))) for name in table.names
    ]
    unlisted = [column for column in columns if column.name not in known.values]
    if unlisted:
        noisy = table.spellings(
            [each.name for each in unlisted], KINDS * len(unlisted) / len(columns)
        )
        for column, counts in zip(unlisted, noisy.totals, strict=True):
            _judge_kind(column, counts, noisy.sigma, known)
        # Where one column proves a decimal comma, 47.081 in another is in the thousands.
        if {column.binning.decimal for column in unlisted} - {None} == {","}:
            known = replace(known, decimal=",")
            for column, counts in zip(unlisted, noisy.totals, strict=True):
                _judge_kind(column, counts, noisy.sigma, known)
    target = next((column for column in columns if column.name == label), None)
    if target:
        _learn_label(table, target, task, rows * rate, target.name in known.values)
    searched = [column for column in unlisted if column is not target]
    for share in (FIRST_VALUES, MORE_VALUES):
        _add_values(table, searched, rows * rate, share * len(searched) / len(columns))
        # Quantities with no common value would only dilute the second search.
        searched = [c for c in searched if c.binning.kind == "text" or c.learned]
    if ordered := [column for column in columns if column.binning.kind != "text"]:
        report_progress("finding where the numbers lie")
        find_spans(table, ordered, known.ranges, SPANS * len(ordered) / len(columns))
    _find_ids(table, [column for column in ordered if column is not target], len(columns))
    if target and not target.learned:
        raise TableError(f"too few of its numbers stand out from the noise; {_MORE}", column=label)
    return Domain([column for column in columns if column is not target], target, rows, rate)


_MORE = "give more rows, or a larger `epsilon=`"


def rows_needed(accountant: Accountant) -> float:
    return max(MIN_ROWS, MIN_ROWS_IN_SIGMAS * accountant.sigma(1))


def _count(table: PrivateTable) -> float:
    if table.accountant.guarantee.unit == "person":
        (people,), sigma = table.people_by_rows(PEOPLE)
        table.bound_people(_rows_each(np.where(people > (CLEAR - 1) * sigma, people, 0)))
    rows = float(table.count(COUNT).totals[0][0])
    needed = rows_needed(table.accountant)
    if rows < needed * table.rows_each:
        units = "people" if table.accountant.guarantee.unit == "person" else "rows"
        raise TableError(
            f"the table is too small to learn from at this epsilon: it needs about "
            f"{float(f'{needed:.2g}'):,.0f} {units}, and ten times that to be useful; {_MORE}"
        )
    return rows


def _rows_each(people: Array) -> int:
    """Noise grows with the bound, so take the largest that the average person nearly fills."""
    filled = np.minimum(ROWS_OF_A_PERSON / ROWS_OF_A_PERSON[:, None], 1) @ people
    return int(ROWS_OF_A_PERSON[(people > 0) & (filled >= 0.75 * people.sum())].max(initial=1))


def _judge_kind(column: ColumnDomain, noisy: Array, sigma: float, known: Known) -> None:
    least = min(CLEAR * sigma + 0.005 * noisy.max(), noisy.max())
    found = {each: count for each, count in zip(SPELLINGS, noisy, strict=True) if count >= least}
    kinds: Counter[str] = Counter()
    for spelling, count in found.items():
        kinds[spelling.kind] += count
    kind = "number" if kinds["number"] >= kinds["date"] or column.name in known.ranges else "date"
    is_code = kind == "number" and (
        kinds["code"] > 0.01 * kinds[kind] or named_as_code(column.name)
    )
    if column.name not in known.ranges and (is_code or kinds[kind] <= kinds["text"] / 2):
        return
    own = {each: count for each, count in found.items() if each.kind == kind}
    column.precision = max((each.precision for each in own), default=MAX_PLACES)
    readings = [
        each.reading for each in sorted(own, key=own.__getitem__, reverse=True) if each.reading
    ]
    proved = next((each for each in readings if each != "ambiguous"), None)
    if kind == "number":
        column.rebin(kind=kind, decimal=known.decimal or proved)
        # Under a decimal comma an ambiguous 1,234 has three places, and 1.234 has none.
        if column.binning.decimal == ",":
            proven = (
                3 if each.reading == "ambiguous" else each.precision for each in own if each.reading
            )
            column.precision = max(proven, default=0)
    else:
        day_first = known.day_first if proved is None else proved == "day"
        column.rebin(kind=kind, day_first=day_first)
    if readings and column.binning.decimal is None and column.binning.day_first is None:
        raise TableError(
            AMBIGUOUS_MARK if kind == "number" else AMBIGUOUS_ORDER, column=column.name
        )


def _add_values(
    table: PrivateTable, columns: Sequence[ColumnDomain], rows: float, share: float
) -> None:
    if not columns:
        return
    # The floor is small beside the threshold, and leaves only some thousands of counts a column.
    floor = max(0.1 * table.accountant.sigma(share), rows / 5000 / math.sqrt(len(columns)))
    found = table.common_values({each.name: each.binning for each in columns}, floor, share)
    for column in columns:
        binning, counts = column.binning, found[column.name]
        values, points = {fold_label(each): each for each in binning.values}, list(binning.points)
        for spelling in sorted(counts, key=counts.__getitem__, reverse=True):
            if not math.isnan(quantity := binning.quantity(fold(spelling))):
                points += [quantity] * (quantity not in points)
            elif fold(spelling) != "(other)":
                values.setdefault(fold_label(spelling), spelling)
        listed = sorted(list(values.values())[:MAX_VALUES], key=fold_label)
        column.rebin(values=listed, points=sorted(points[:MAX_POINTS]))


def _learn_label(
    table: PrivateTable, label: ColumnDomain, task: str | None, rows: float, public: bool
) -> None:
    """Leave a label of classes as text with the classes for its values, and a number as it is."""
    numeric = label.binning
    if task == "regress":
        if numeric.kind != "number":
            raise TableError("the label is not numbers; use `task='classify'`", column=label.name)
        _add_values(table, [label], rows, 0.01)
        return
    label.binning = Binning(values=numeric.values)
    # Pay to find classes of 1% of the rows. Only if that leaves one class is much more spent.
    sigmas = table.accountant.sigma(1) * table.rows_each
    for share in () if public else (min(0.15, max(0.005, (600 * sigmas / rows) ** 2)), 0.3):
        _add_values(table, [label], rows, share)
        label.rebin(values=[v for v in label.binning.values if fold_label(v) not in MISSING_LABELS])
        if task is None and numeric.kind == "number" and _is_quantity(table, label, rows):
            found = {numeric.quantity(fold(value)) for value in label.binning.values}
            label.binning = numeric
            label.rebin(points=sorted(each for each in found if not math.isnan(each))[:MAX_POINTS])
            return
        if len(label.binning.values) > 1:
            break
    if len(label.binning.values) < 2:
        cause = "fewer than two classes stand out from the noise; list the `values` in a plan, or "
        raise TableError(cause + _MORE, column=label.name)
    if len(label.binning.values) > MAX_CLASSES:
        raise TableError(f"the label has over {MAX_CLASSES} classes", column=label.name)


def _is_quantity(table: PrivateTable, label: ColumnDomain, rows: float) -> bool:
    """Numbers are classes if they are two, or a few whole ones, and leave few rows over."""
    ((_, others, *listed),), sigma = table.histograms({label.name: label.binning}, 0.005)
    few = len(listed) <= (2 if label.precision else MAX_NUMBERED_CLASSES)
    return bool(not few or others > max(0.1 * rows, min(CLEAR * sigma, rows / 2)))


def _find_ids(table: PrivateTable, ordered: Sequence[ColumnDomain], width: int) -> None:
    """Whole numbers that never repeat are ids if amounts would, or if long and unlike times."""
    suspects = []
    for column in ordered:
        whole = column.binning.kind == "number" and not (column.precision or column.binning.points)
        if whole and column.learned:
            starts, stops, counts = column.spans.T
            chance = (counts + (stops - starts) * np.expm1(-counts / (stops - starts))).sum()
            # The repeats to expect, were it not an id.
            expected = counts.sum() if 1e8 <= starts[0] < stops[-1] / 2 else chance
            suspects += [(column, expected)] * bool(expected > counts.sum() / 20)
    if suspects:
        names = [column.name for column, _ in suspects]
        totals, sigma = table.repeats(names, REPEATS * len(suspects) / width)
        for (column, expected), (repeats,) in zip(suspects, totals, strict=True):
            column.is_id = bool(repeats < min((CLEAR - 1) * sigma + 1, expected - CLEAR * sigma))
