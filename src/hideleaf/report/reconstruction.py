"""Lay a reconstruction out for its chart."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hideleaf.analyst.distributions.histograms import Bin, Distribution, RangeShare
from hideleaf.analyst.distributions.reconstruction import ReconstructResult
from hideleaf.analyst.distributions.variables import Reported, Variable
from hideleaf.core.arrays import Array
from hideleaf.core.mechanisms.channel import NumberChannel
from hideleaf.report.distributions import Series, draw_distribution, draw_recovery
from hideleaf.report.trends import draw_trend
from hideleaf.spec.output import PathName


def draw(
    output: PathName, result: ReconstructResult, variable: Variable | None, tally: Array
) -> None:
    if result.over_time and result.groups:
        loss = f"\nat {result.privacy}" if result.privacy else ""
        draw_trend(output, f"{result.column} over time{loss}", result.groups)
        return
    # A sampled number is known well only by its bands, which may differ widely in width.
    series = _by_band if variable and variable.axis.bands else _by_bin
    estimate = series("reconstructed, 95% interval", result)
    reports = _reports(variable, tally, estimate) if isinstance(variable, Reported) else None
    groups = [series(group.group.name, group) for group in result.groups or ()]
    loss = f"\nat {result.privacy}" if result.privacy else ""
    title = f"{result.column}, from {result.rows:,} {'reports' if reports else 'rows'}{loss}"
    draw_distribution(output, title, result.column, estimate, reports, result.by, groups)


def draw_with_original(
    output: PathName, result: ReconstructResult, variable: Reported, tally: Array, shares: Array
) -> None:
    """`shares` are the true ones of a number's bins, which only an owner has."""
    estimate = _by_bin("What the analyst recovers", result)
    reports = replace(_reports(variable, tally, estimate), name="What they report")
    original = Series("What people would not tell", estimate.places, shares)
    title = f"{result.rows:,} people each randomize their {result.column}"
    loss = f", at epsilon {result.epsilon:g}" if result.epsilon else ""
    draw_recovery(output, title + loss, result.column, original, reports, estimate)


def _reports(variable: Reported, tally: Array, estimate: Series) -> Series:
    shares = tally / tally.sum()
    if not isinstance(channel := variable.channel, NumberChannel):
        return Series("reports", estimate.places, shares)
    grid = channel.grid[~np.isnan(channel.grid)]
    starts = variable.output_starts[variable.output_starts < len(grid)]
    step = grid[1] - grid[0]
    edges = np.append(grid[starts], grid[-1] + step) - step / 2
    return Series("reports", edges, shares[: len(starts)])


def _by_bin(name: str, found: Distribution) -> Series:
    if not (ranges := [each for each in found.bins if isinstance(each, RangeShare)]):
        return _by_band(name, found)
    return Series(
        name, np.array([ranges[0].low, *(each.high for each in ranges)]), *_figures(ranges)
    )


def _by_band(name: str, found: Distribution) -> Series:
    return Series(name, [each.name for each in found.bands], *_figures(found.bands))


def _figures(bins: Sequence[Bin]) -> tuple[Array, Array]:
    intervals = np.reshape([each.interval for each in bins], (-1, 2))
    return np.array([each.share for each in bins]), intervals
