"""A column's distribution within each group of another, from a tally of their pairs of reports."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hideleaf.analyst.distributions.histograms import (
    GroupDistribution,
    banded,
    bins_of,
    intervals_of,
    of_category,
    of_draws,
    within,
)
from hideleaf.analyst.distributions.iteration import reconstruct
from hideleaf.analyst.distributions.marginals import ColumnFit
from hideleaf.analyst.distributions.uncertainty import Draws, category_intervals, plausible_shares
from hideleaf.analyst.distributions.variables import Scale
from hideleaf.core.arrays import Array
from hideleaf.core.parallel import one_blas_thread
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.notices import report_progress

GROUP_BANDS, MAX_BINS, MAX_OUTPUTS = 8, 100, 100
# Two columns whose channels cannot be undone are solved at once, in cubic time.
MAX_BINS_OF_BOTH, MAX_CELLS_OF_BOTH = 36, 3000
MAX_CELLS, MAX_CATEGORY_CELLS = 8000, 70_000


@one_blas_thread()
def groups_of(column: ColumnFit, by: ColumnFit, tally: Array, rows: int) -> list[GroupDistribution]:
    """`tally` counts the pairs of outputs, those of `by` first."""
    report_progress("reconstructing the groups")
    both = not (column.axis.is_invertible or by.axis.is_invertible)
    max_bins = MAX_BINS_OF_BOTH if both else MAX_BINS
    scale, starts = banded(by, GROUP_BANDS)
    # A band that is seen through noise is kept in parts, since people differ within it.
    parts = _parts(by, starts, 1 if by.exact else max_bins)
    by, outputs = by.merged(parts, MAX_OUTPUTS)
    starts = _renumbered(starts, parts, len(by.names))
    column, own = column.merged(_parts(column, banded(column)[1], max_bins), MAX_OUTPUTS)
    tally = np.add.reduceat(np.add.reduceat(tally, outputs), own, axis=1)
    categories = not (column.scale or by.scale) and all(
        each.axis.is_invertible for each in (column, by)
    )
    limit = MAX_CATEGORY_CELLS if categories else MAX_CELLS_OF_BOTH if both else MAX_CELLS
    if (cells := len(column.shares) * len(by.shares)) > limit:
        raise HideleafError(
            f"these two columns make {cells:,} cells, over the limit of {limit:,}; choose a column "
            "with fewer values"
        )
    shares = _fit(tally, column, by)
    if categories:
        sizes, inside = category_intervals(tally, rows, shares, column.axis, by.axis)
        found = list(map(of_category, [column] * len(shares), within(shares), inside))
        labels = bins_of(by.names, None, shares.sum(axis=1), sizes)
        groups = [
            GroupDistribution(**vars(one), group=label)
            for one, label in zip(found, labels, strict=True)
        ]
    else:
        exact = column.exact and by.exact
        draws = (
            Draws.exactly(shares)
            if exact
            else plausible_shares(tally, shares, column.axis, by.axis)
        )
        draws = Draws(*(np.add.reduceat(each, starts, axis=1) for each in draws))
        groups = groups_of_draws(column, by.names, scale, np.add.reduceat(shares, starts), draws)
    return [each for each in groups if each.group.share or not by.exact]


def groups_of_draws(
    column: ColumnFit, names: Sequence[str], scale: Scale | None, shares: Array, draws: Draws
) -> list[GroupDistribution]:
    """The groups are the bins of `scale`, and then `names`."""
    labels = bins_of(names, scale, shares.sum(axis=1), intervals_of(draws.plausible.sum(axis=2)))
    return [
        GroupDistribution(
            **vars(of_draws(column, own, Draws(*(each[:, group] for each in draws)))), group=label
        )
        for group, (own, label) in enumerate(zip(shares, labels, strict=True))
    ]


def _parts(column: ColumnFit, bands: Array, max_count: int) -> Array:
    """Return the first bin of about so many parts. None straddles a band or hides a point mass."""
    count, spikes = column.axis.ordered, np.array(column.axis.spikes, int)
    bands, step = bands[bands < count], max(1, math.ceil(count / max_count))
    ends = np.append(bands, count)
    even = [np.arange(start, stop, step) for start, stop in itertools.pairwise(ends)]
    starts = np.unique(np.concatenate([*even, spikes, spikes + 1]))
    return starts[starts < count]


def _renumbered(starts: Array, parts: Array, names: int) -> Array:
    """Return each group's first state, once the bins are merged into `parts`."""
    ranges = starts[: len(starts) - names]
    return np.append(parts.searchsorted(ranges), len(parts) + np.arange(names))


def _fit(tally: Array, column: ColumnFit, by: ColumnFit) -> Array:
    if column.exact and by.exact:
        return np.asarray(tally / tally.sum())
    # Groups that are seen exactly need not borrow from their neighbours, which would blur them.
    groups = replace(by.axis, ordered=0) if by.exact else by.axis
    shares = reconstruct(tally, column.axis, groups)[0]
    # What is seen exactly, and never occurs, gets nothing from smoothing or the iteration's floor.
    if column.exact:
        shares[:, ~tally.any(axis=0)] = 0
    if by.exact:
        shares[~tally.any(axis=1)] = 0
    return np.asarray(shares / shares.sum())
