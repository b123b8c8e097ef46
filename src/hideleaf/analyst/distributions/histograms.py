"""A column's distribution, alone or for each group, with intervals."""

from dataclasses import dataclass

import numpy as np

from hideleaf.analyst.distributions.iteration import ONE_GROUP, reconstruct
from hideleaf.analyst.distributions.uncertainty import category_intervals, plausible_shares
from hideleaf.analyst.distributions.variables import Scale, Variable
from hideleaf.core.arrays import Array
from hideleaf.core.intervals import Interval
from hideleaf.core.parallel import one_blas_thread
from hideleaf.core.release import Release
from hideleaf.core.tables import Batch
from hideleaf.spec.notices import report_progress

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
BANDS, GROUP_BANDS = 16, 8


@dataclass(frozen=True)
class RangeShare:
    """The share of people in one range of a number, with its 95% interval."""

    low: float
    high: float
    share: float
    interval: Interval


@dataclass(frozen=True)
class ValueShare:
    """The share of people with one value, with its 95% interval."""

    value: str
    share: float
    interval: Interval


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
        members = variable.members(batch)
        cells = ((groups[:, None] * shape[1] + members).ravel() for groups in by.members(batch).T)
        counts = sum(np.bincount(each, minlength=shape[0] * shape[1]) for each in cells)
        return np.reshape(counts, shape), len(batch)

    tally, rows = np.zeros(shape, np.int64), 0
    for counts, more in release.map(count, [variable.name, by.name if by else variable.name]):
        tally, rows = tally + counts, rows + more
        report_progress(f"counted {rows:,} rows")
    return tally


@one_blas_thread()
def distribution_of(variable: Variable, tally: Array, rows: int) -> tuple[Distribution, float]:
    """Return the distribution behind a tally of one group, and the smoothing that it took."""
    shares, smoothing = _fit(tally, variable, None)
    if variable.scale is None:
        intervals = category_intervals(tally, rows, shares, variable.axis)[1]
        return _of_category(variable, shares[0], intervals[0]), smoothing
    draws = shares[None] if variable.exact else plausible_shares(tally, rows, shares, variable.axis)
    return _of_draws(variable, shares[0], draws[:, 0]), smoothing


@one_blas_thread()
def groups_of(variable: Variable, by: Variable, tally: Array, rows: int) -> list[GroupDistribution]:
    """Reconstruct the two columns jointly, and return the distribution within each group."""
    report_progress("reconstructing the groups")
    shares = _fit(tally, variable, by)[0]
    if variable.scale is None and by.scale is None:
        sizes, within = category_intervals(tally, rows, shares, variable.axis, by.axis)
        parts = list(map(_of_category, [variable] * len(shares), _within(shares), within))
        labels = _bins(by, None, shares.sum(axis=1), sizes)
    else:
        if variable.exact and by.exact:
            draws = shares[None]
        elif variable.scale:
            draws = plausible_shares(tally, rows, shares, variable.axis, by.axis)
        else:
            draws = plausible_shares(tally.T, rows, shares.T, by.axis, variable.axis).swapaxes(1, 2)
        scale, starts = _banded(by, GROUP_BANDS)
        shares, draws = np.add.reduceat(shares, starts), np.add.reduceat(draws, starts, axis=1)
        parts = [_of_draws(variable, own, draws[:, group]) for group, own in enumerate(shares)]
        labels = _bins(by, scale, shares.sum(axis=1), _intervals(draws.sum(axis=2)))
    return [
        GroupDistribution(part.bins, part.bands, part.mean, part.quantiles, label)
        for part, label in zip(parts, labels, strict=True)
        if not _is_unused(by, label)
    ]


def _fit(tally: Array, variable: Variable, by: Variable | None) -> tuple[Array, float]:
    if variable.exact and (by is None or by.exact):
        return tally / tally.sum(), 0.0
    shares, smoothing = reconstruct(tally, variable.axis, by.axis if by else ONE_GROUP)
    # What is seen exactly, and never occurs, gets nothing from smoothing or the iteration's floor.
    if variable.exact:
        shares[:, ~tally.any(axis=0)] = 0
    if by and by.exact:
        shares[~tally.any(axis=1)] = 0
    return shares / shares.sum(), smoothing


def _within(shares: Array) -> Array:
    within: Array = shares / shares.sum(axis=-1, keepdims=True).clip(min=1e-12)
    return within


def _of_category(variable: Variable, shares: Array, intervals: Array) -> Distribution:
    bins = _bins(variable, None, shares, intervals)
    return Distribution(bins, bins, None, None)


def _of_draws(variable: Variable, shares: Array, draws: Array) -> Distribution:
    shares, draws = _within(shares), _within(draws)
    bins = _bins(variable, variable.scale, shares, _intervals(draws))
    if (scale := variable.scale) is None:
        return Distribution(bins, bins, None, None)
    merged, starts = _banded(variable, BANDS)
    banded = _intervals(np.add.reduceat(draws, starts, axis=1))
    bands = _bins(variable, merged, np.add.reduceat(shares, starts), banded)
    numbers = _within(np.vstack([shares, draws])[:, : len(scale)])
    means = (numbers @ scale.centres).clip(scale.edges[0], scale.edges[-1])
    quantiles = {str(level): _estimate(_quantile(scale, numbers, level)) for level in QUANTILES}
    return Distribution(bins, bands, _estimate(means), quantiles)


def _banded(variable: Variable, max_bands: int) -> tuple[Scale | None, Array]:
    """Return a number's round bands, and the first state of each band and each named state."""
    named = np.arange(variable.ordered, variable.states)
    if variable.scale is None:
        return None, named
    starts = variable.scale.round_bands(max_bands)
    return variable.scale.merged(starts), np.append(starts, named)


def _quantile(scale: Scale, numbers: Array, level: float) -> Array:
    below = np.pad(np.maximum.accumulate(numbers.cumsum(axis=1), axis=1), ((0, 0), (1, 0)))
    found = np.array([np.interp(level, row, scale.edges) for row in below])
    return np.round(found) if scale.whole else found


def _estimate(values: Array) -> Estimate:
    """`values` is the estimate, and then its draws."""
    low, high = np.quantile(values[1:], [0.025, 0.975]).tolist()
    value = float(values[0])
    return Estimate(value, (min(low, value), max(high, value)))


def _intervals(draws: Array) -> Array:
    return np.quantile(draws, [0.025, 0.975], axis=0).T.clip(0, 1)


def _bins(variable: Variable, scale: Scale | None, shares: Array, intervals: Array) -> list[Bin]:
    figures = [
        (share, (min(low, share), max(high, share)))
        for share, (low, high) in zip(shares.tolist(), intervals.tolist(), strict=True)
    ]
    edges, count = (scale.edges.tolist(), len(scale)) if scale else ([], 0)
    ranges = [RangeShare(edges[place], edges[place + 1], *figures[place]) for place in range(count)]
    values = zip(variable.names, figures[count:], strict=True)
    return [*ranges, *(ValueShare(name, *figure) for name, figure in values)]


def _is_unused(variable: Variable, label: Bin) -> bool:
    return variable.exact and not label.share
