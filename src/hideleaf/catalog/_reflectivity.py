"""Tell whether bare numbers will find the right rows of a table."""

import math
from dataclasses import dataclass
from typing import Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hideleaf.catalog._columns import Names, listed, numbers_in, optional_column
from hideleaf.catalog._matching import MAX_COST, ZERO_SCALE, assign
from hideleaf.catalog._search import MAX_P
from hideleaf.core.arrays import Array
from hideleaf.core.cells.text import fold_cells
from hideleaf.core.intervals import Z_95, Interval, around
from hideleaf.core.kernels import kernel
from hideleaf.core.tables import Batch, ReadOptions, Table, TableLike, even_sample
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import TableError
from hideleaf.spec.notices import log, report_progress
from hideleaf.spec.numbers import MISSING_SPELLINGS
from hideleaf.spec.options import require_range

MAX_ROWS, MAX_COLUMNS, MAX_SIZE, MAX_QUERIES = 20_000, 200, 32, 100_000
_MIN_NUMERIC_SHARE = 0.9
_GOOD, _FAIR = 0.8, 0.5
_ROUNDING = 1e-9


@dataclass(frozen=True)
class ReflectivityEstimate:
    """How well queries of one size find the right rows from bare numbers."""

    size: int
    """How many numbers a query has."""
    non_reflectivity: float
    non_reflectivity_interval: Interval
    precision: float
    precision_interval: Interval
    verdict: str
    """`good`, `fair` or `poor`."""


@dataclass(frozen=True)
class ReflectivityResult:
    """The estimates of `reflectivity`, one for each size of query."""

    rows: int
    sampled: int
    skipped: int
    columns: list[str]
    k: int
    sizes: list[ReflectivityEstimate]


def reflectivity(
    table: TableLike,
    *,
    columns: Names = None,
    exclude: Names = None,
    id: str | None = None,
    max_size: int = 5,
    k: int = 10,
    p: float = 1.0,
    queries: int = 400,
    **reading: Unpack[ReadOptions],
) -> ReflectivityResult:
    """Estimate how well queries of bare numbers, with no names or units, find the right rows.

    Each trial query is some values of one row, which is left out. The right rows are the nearest
    when each value's column is known. Non-reflectivity (Agrawal and Srikant, "Searching with
    Numbers", WWW 2002) is their share of all the rows that are as near when it is not.

    Args:
        table: The rows to measure.
        columns: The columns to use. By default all that hold numbers.
        exclude: Columns to leave out of that default.
        id: The column of ids, if not `id`, which is left out too.
        max_size: Queries have from 1 to this many numbers.
        k: How many hits a search returns.
        p: The norm of the distance, as in `search`.
        queries: How many trial queries to make of each size.
        **reading: How to read the table; see docs/tables.md.

    Example:
        >>> import hideleaf
        >>> result = hideleaf.catalog.reflectivity("people.csv", columns="age,fnlwgt", queries=20)
        >>> [(each.size, each.verdict) for each in result.sizes]
        [(1, 'good'), (2, 'good')]
    """
    require_range("p", p, 1, MAX_P)
    require_range("max_size", max_size, 1, MAX_SIZE)
    require_range("queries", queries, 2, MAX_QUERIES)
    require_range("k", k, 1)
    opened = Table(table, reading, listed(columns))
    left_out = {optional_column(opened, id, "id"), *map(opened.find, listed(exclude))}
    names = list(dict.fromkeys(map(opened.find, listed(columns))))
    names = names or [name for name in opened.names if name not in left_out]
    counts = [0, 0]

    def counted(batch: Batch) -> Batch:
        counts[0] += len(batch)
        counts[1] += int(batch.skipped.sum())
        return batch

    sample = even_sample(map(counted, opened.batches(names or None)), MAX_ROWS)
    found = {name: _numbers(sample, name, bool(columns)) for name in names if sample}
    numeric = {name: values for name, values in found.items() if values is not None}
    if not 1 <= len(numeric) <= MAX_COLUMNS:
        cause = f"this needs 1 to {MAX_COLUMNS} columns of numbers, and found {len(numeric)}"
        raise TableError(f"{cause}; name them with `columns=`", opened.source)
    # The trials must not depend on the order of the columns.
    points = np.column_stack([numeric[name] for name in sorted(numeric, key=fold)])
    sizes = [
        size
        for count in range(1, min(max_size, len(numeric)) + 1)
        if (size := _measure(points, count, k, float(p), queries))
    ]
    if not sizes:
        cause = f"too few rows have numbers to tell anything about the best {k}; lower `k=`"
        raise TableError(cause, opened.source)
    if len(points) < 5 * k:
        log.warning("with so few rows almost any %d are among the best, so this says little", k)
    rows, skipped = counts
    return ReflectivityResult(rows - skipped, len(points), skipped, list(numeric), k, sizes)


def _numbers(sample: list[Batch], column: str, required: bool) -> Array | None:
    values = [numbers_in(batch, column) for batch in sample]
    missing = pa.array(sorted(MISSING_SPELLINGS))
    words = [
        np.isnan(own) & ~np.asarray(pc.is_in(fold_cells(batch[column]), missing))
        for batch, own in zip(sample, values, strict=True)
    ]
    joined = np.concatenate(values)
    numbers, non_numbers = int((~np.isnan(joined)).sum()), sum(int(each.sum()) for each in words)
    if not required and numbers <= _MIN_NUMERIC_SHARE * (numbers + non_numbers):
        return None
    for batch, bad in zip(sample, words, strict=True):
        batch.reject(bad, column, "this cell is not a number")
    return joined


def _measure(
    points: Array, size: int, k: int, p: float, queries: int
) -> ReflectivityEstimate | None:
    report_progress(f"trying queries of {size} number(s)")
    generator, known = np.random.default_rng(size), ~np.isnan(points)
    able = np.flatnonzero(known.sum(axis=1) >= size)
    trials = []
    for row in generator.choice(able, queries) if len(able) else ():
        attributes = generator.choice(np.flatnonzero(known[row]), size, replace=False)
        if trial := _trial(points, row, attributes, k, p):
            trials.append(trial)
    if len(trials) < 2:
        return None
    means = np.mean(trials, axis=0).tolist()
    margins = (Z_95 * np.std(trials, axis=0, ddof=1) / math.sqrt(len(trials))).tolist()
    intervals = [around(mean, margin, 0, 1) for mean, margin in zip(means, margins, strict=True)]
    verdict = "good" if means[1] >= _GOOD else "fair" if means[1] >= _FAIR else "poor"
    return ReflectivityEstimate(size, means[0], intervals[0], means[1], intervals[1], verdict)


def _trial(
    points: Array, row: int, attributes: Array, k: int, p: float
) -> tuple[float, float] | None:
    """Return one query's non-reflectivity and precision, if enough rows have its attributes."""
    query = points[row, attributes]
    scales = np.where(query == 0, ZERO_SCALE, np.abs(query))
    named = (np.minimum(np.abs(points[:, attributes] - query) / scales, MAX_COST) ** p).sum(axis=1)
    named[np.isnan(named)] = named[row] = np.inf
    if k >= len(points) or (radius := np.partition(named, k - 1)[k - 1]) == np.inf:
        return None
    radius *= 1 + _ROUNDING
    bare, side = np.empty(len(points)), points.shape[1]
    scratch = np.empty((len(query), side)), np.empty(len(query), np.int64)
    scratch_for_matching = np.empty((3, side)), np.empty((3, side), np.int64)
    _bare_distances(points, query, scales, p, radius, bare, *scratch, *scratch_for_matching)
    bare[row] = np.inf
    right, last = named <= radius, np.partition(bare, k - 1)[k - 1]
    # Rows that tie for the last places are equally likely to be returned.
    sure = bare < last * (1 - _ROUNDING)
    tied = ~sure & (bare <= last * (1 + _ROUNDING))
    hits = right[sure].sum() + (k - sure.sum()) * right[tied].mean()
    return right.sum() / (right | (bare <= radius)).sum(), hits / k


@kernel
def _bare_distances(
    points: Array, query: Array, scales: Array, p: float, radius: float, sums: Array,
    costs: Array, chosen: Array, work: Array, links: Array,
) -> None:  # fmt: skip
    """Give each row its least sum of cost ** p, or infinity if that must exceed `radius`."""
    for row in range(len(points)):
        sums[row], bound = np.inf, 0.0
        for term in range(len(query)):
            least = np.inf
            for column in range(points.shape[1]):
                cost = abs(points[row, column] - query[term]) / scales[term]
                cost = np.inf if np.isnan(cost) else min(cost, MAX_COST)
                costs[term, column] = cost = cost if p == 1 else cost**p
                least = min(least, cost)
            bound += least
            if bound > radius:
                break
        if bound <= radius:
            assign(costs, points.shape[1], 0, chosen, work, links)
            sums[row] = 0.0
            for term in range(len(query)):
                sums[row] += costs[term, chosen[term]] if chosen[term] >= 0 else np.inf
