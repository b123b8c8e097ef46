"""A column's distribution, alone or for each group, with intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hideleaf.analyst.distributions.marginals import ColumnFit
from hideleaf.analyst.distributions.uncertainty import Draws, category_intervals, plausible_shares
from hideleaf.analyst.distributions.variables import Scale, Variable
from hideleaf.core.arrays import Array
from hideleaf.core.intervals import Interval
from hideleaf.core.parallel import one_blas_thread
from hideleaf.core.release import Release
from hideleaf.core.tables import Batch
from hideleaf.spec.notices import report_progress

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_LEAST_WIDTH, _UNBIASED_WEIGHT = 0.4, 0.7
BANDS, MAX_EXACT_BANDS = 16, 64


@dataclass(frozen=True)
class RangeShare:
    """The share of people in one range of a number, with its 95% interval."""

    low: float
    high: float
    share: float
    interval: Interval
    whole: bool = False
    """True if the range holds only the whole numbers between its ends."""

    @property
    def name(self) -> str:
        low, high = (
            (math.ceil(self.low), math.floor(self.high)) if self.whole else (self.low, self.high)
        )
        return f"{low:,.10g}" if low == high else f"{low:,.7g} to {high:,.7g}"


@dataclass(frozen=True)
class ValueShare:
    """The share of people with one value, with its 95% interval."""

    value: str
    share: float
    interval: Interval

    @property
    def name(self) -> str:
        return self.value


Bin = RangeShare | ValueShare


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% interval."""

    value: float
    interval: Interval


@dataclass(frozen=True)
class Distribution:
    bins: list[Bin]
    bands: list[Bin]
    """A number's bins, gathered into a few round ranges. For a category, the same as `bins`."""
    mean: Estimate | None
    quantiles: dict[str, Estimate] | None


@dataclass(frozen=True)
class GroupDistribution(Distribution):
    """A column's distribution within one group of another column."""

    group: Bin


def tally_of(release: Release, variable: Variable, by: Variable | None = None) -> Array:
    """Count the reports (or the pairs of them, `by` first) in one pass and fixed memory."""
    shape = len(by.axis.matrix) if by else 1, len(variable.axis.matrix)

    def count(batch: Batch) -> tuple[Array, int]:
        if by is None:
            return variable.tally(batch)[None], len(batch)
        from scipy import sparse

        left, right = (
            sparse.csr_array((np.ones(len(places[0]), np.int64), places), (len(batch), outputs))
            for places, outputs in zip(
                (by.entries(batch), variable.entries(batch)), shape, strict=True
            )
        )
        return (left.T @ right).toarray(), len(batch)

    tally, rows = np.zeros(shape, np.int64), 0
    for counts, more in release.map(count, [variable.field, (by or variable).field]):
        tally, rows = tally + counts, rows + more
        report_progress(f"counted {rows:,} rows")
    return tally


@one_blas_thread()
def distribution_of(column: ColumnFit, tally: Array, rows: int) -> Distribution:
    """Give a reconstruction its intervals. `tally` is the one that it was made from."""
    shares, axis = column.shares[None], column.axis
    if column.scale is None and axis.is_invertible:
        return of_category(
            column, shares[0], category_intervals(tally[None], rows, shares, axis)[1][0]
        )
    draws = Draws.exactly(shares) if column.exact else plausible_shares(tally[None], shares, axis)
    return of_draws(column, shares[0], Draws(*(each[:, 0] for each in draws)))


def within(shares: Array) -> Array:
    inside: Array = shares / shares.sum(axis=-1, keepdims=True).clip(min=1e-12)
    return inside


def of_category(column: ColumnFit, shares: Array, intervals: Array) -> Distribution:
    bins = bins_of(column.names, None, shares, intervals)
    return Distribution(bins, bins, None, None)


def of_draws(column: ColumnFit, shares: Array, draws: Draws) -> Distribution:
    shares, plausible = within(shares), within(draws.plausible)
    bins = bins_of(column.names, column.scale, shares, intervals_of(plausible))
    if (scale := column.scale) is None:
        return Distribution(bins, bins, None, None)
    merged, starts = banded(column)
    intervals = intervals_of(np.add.reduceat(plausible, starts, axis=1))
    bands = bins_of(column.names, merged, np.add.reduceat(shares, starts), intervals)
    numbers, free = (within(np.vstack([shares, each])[:, : len(scale)]) for each in draws)
    # No report shows where in its bin a value lies.
    unseen = np.zeros(len(scale)) if column.exact else _widths(scale)
    peaks = numbers[0] - np.minimum(np.append(0, numbers[0, :-1]), np.append(numbers[0, 1:], 0))
    low, unbiased, high = np.quantile(free[1:] @ scale.centres, [0.025, 0.5, 0.975])
    value = numbers[0] @ scale.centres
    if {0, len(scale) - 1} & set(column.axis.spikes) and not column.axis.bands:
        # No share is below zero, so noise in a nearly empty tail can only pull the mean outward.
        value += _UNBIASED_WEIGHT * (unbiased - value)
    above = (scale.centres - scale.edges[:-1]).clip(0, unseen)
    ends = low - peaks.clip(min=0) @ above, high + peaks.clip(min=0) @ (unseen - above)
    mean = _estimate(value, ends, scale)
    quantiles = {str(level): _quantile(column, scale, numbers, level) for level in QUANTILES}
    return Distribution(bins, bands, mean, quantiles)


def _widths(scale: Scale) -> Array:
    """Return how far apart two values in each bin can be."""
    low, high = scale.edges[:-1], scale.edges[1:]
    return np.asarray(np.floor(high) - np.ceil(low) if scale.whole else high - low)


def banded(column: ColumnFit, max_bands: int = BANDS) -> tuple[Scale | None, Array]:
    """Return a number's bands, and the first state of each band and each named state."""
    scale, named = column.scale, np.arange(column.axis.ordered, len(column.shares))
    if scale is None:
        return None, named
    starts = np.array([start for start in column.axis.bands if start < len(scale)], int)
    if scale.whole and len(scale) <= MAX_EXACT_BANDS and column.exact and max_bands < BANDS:
        starts = np.arange(len(scale))
    merged, starts = (scale.merged(starts), starts) if len(starts) else scale.round_bands(max_bands)
    return merged, np.append(starts, named)


def _quantile(column: ColumnFit, scale: Scale, numbers: Array, level: float) -> Estimate:
    """`numbers` is the estimate, and then its draws."""
    below = numbers.cumsum(axis=1)
    value = np.interp(level, np.append(0, below[0]), scale.edges)
    if (own := int(scale.edges[1:-1].searchsorted(value))) in column.axis.spikes:
        value = scale.centres[own]
    low = high = value
    if not column.exact:
        # The quantile may lie in any bin by whose end the share so far may have reached the level.
        first, last = (np.quantile(below[1:], [0.975, 0.025], axis=0) >= level).argmax(axis=1)
        low, high = scale.edges[[first, last + 1]] + np.array([0.25, -0.25]) * scale.whole
    if scale.whole:
        value, low, high = np.round([value, low, high]) + 0.0
    return _estimate(value, (low, high), scale)


def _estimate(value: float, ends: Interval, scale: Scale) -> Estimate:
    figures = np.clip([value, min(ends[0], value), max(ends[1], value)], *scale.edges[[0, -1]])
    value, low, high = figures.tolist()
    return Estimate(value, (low, high))


def intervals_of(draws: Array) -> Array:
    low, high = np.quantile(draws, [0.025, 0.975], axis=0)
    # Draws that fall mostly below zero show that a share is small, not that it is none.
    least = _LEAST_WIDTH * (high - low)
    return np.column_stack([np.minimum(low, 1 - least), np.maximum(high, least)]).clip(0, 1)


def bins_of(
    names: Sequence[str], scale: Scale | None, shares: Array, intervals: Array
) -> list[Bin]:
    figures = [
        (share, (min(low, share), max(high, share)))
        for share, (low, high) in zip(shares.tolist(), intervals.tolist(), strict=True)
    ]
    edges, count, whole = (
        (scale.edges.tolist(), len(scale), scale.whole) if scale else ([], 0, False)
    )
    ranges = [RangeShare(edges[at], edges[at + 1], *figures[at], whole) for at in range(count)]
    values = zip(names, figures[count:], strict=True)
    return [*ranges, *(ValueShare(name, *figure) for name, figure in values)]
