"""One column reconstructed by itself, with what that shows of its shape."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hideleaf.analyst.distributions.iteration import Axis, iterate, reconstruct
from hideleaf.analyst.distributions.spikes import with_spikes
from hideleaf.analyst.distributions.uncertainty import report_variances
from hideleaf.analyst.distributions.variables import Scale, Variable
from hideleaf.core.arrays import Array

# A plan's default bins suit fractions where its range spans less than this.
_SHORT_SPAN = 20
# Whole numbers must explain the reports by so many nats more than fractions do.
_WHOLE_NATS = 3.0


@dataclass(frozen=True, repr=False)
class ColumnFit:
    scale: Scale | None
    names: Sequence[str]
    axis: Axis
    exact: bool
    shares: Array
    smoothing: float = 0.0

    def merged(self, starts: Array, max_outputs: int) -> tuple["ColumnFit", Array]:
        """Merge a number's bins, and its outputs. Return the first of each merged output too.

        A merged bin keeps the shape that was found within it, so a point mass stays one.
        """
        axis, scale, outputs = self.axis, self.scale, np.arange(len(self.axis.matrix))
        if scale is None:
            return self, outputs
        firsts = np.append(starts, np.arange(len(scale), len(self.shares)))
        weights = self.shares + 1e-3 / len(self.shares)
        sizes = np.add.reduceat(weights, firsts)
        matrix = np.add.reduceat(axis.matrix * weights, firsts, axis=1) / sizes
        if self.exact:
            outputs = firsts
        elif not axis.bands:
            numbers = len(outputs) - len(self.names)
            outputs = np.append(
                outputs[: numbers : math.ceil(numbers / max_outputs)], outputs[numbers:]
            )
        totals = np.add.reduceat(scale.centres * weights[: len(scale)], starts)

        def moved(bins: Sequence[int]) -> tuple[int, ...]:
            return tuple(np.unique(firsts.searchsorted(bins, "right") - 1).tolist())

        merged = Axis(
            np.add.reduceat(matrix, outputs), len(starts), 1, moved(axis.spikes), moved(axis.bands)
        )
        scale = replace(scale.merged(starts), centres=totals / sizes[: len(starts)])
        shares = np.add.reduceat(self.shares, firsts)
        return replace(self, scale=scale, axis=merged, shares=shares), outputs


def marginal_of(variable: Variable, tally: Array, quick: bool = False) -> ColumnFit:
    """With `quick`, the smoothing is not tuned."""
    scale, axis = variable.scale, variable.axis
    if variable.exact:
        return ColumnFit(scale, variable.names, axis, True, tally / tally.sum())
    shares, smoothing = None, 0.0
    if scale:
        scale, axis = _as_whole(scale, axis, tally) or (scale, axis)
        zero = int(scale.edges[1:-1].searchsorted(0, "right"))
        axis, shares = with_spikes(tally, axis, zero)
        centres = scale.centres.copy()
        for spike in axis.spikes:
            centres[spike] = _roundest(scale, spike)
        scale = replace(scale, centres=centres)
    if shares is None or not quick:
        fitted, smoothing = reconstruct(tally[None], axis)
        shares = fitted[0]
        smoothing *= round(max(0.0, 1 - float(shares[list(axis.spikes)].sum())), 1)
    return ColumnFit(scale, variable.names, axis, False, shares, smoothing)


def _roundest(scale: Scale, spike: int) -> float:
    """A point mass is likeliest at zero, at an end of the range, or at a round number."""
    low, high = scale.edges[spike : spike + 2].tolist()
    if scale.whole and high - low <= 1:
        return float(math.ceil(low))
    if low <= 0 < high:
        return 0.0
    if spike in (0, len(scale) - 1):
        return float(high if spike else low)
    steps = (10.0**power for power in range(math.ceil(math.log10(max(-low, high))), -400, -1))
    return float(next(near for step in steps if (near := math.ceil(low / step) * step) < high))


def _as_whole(scale: Scale, axis: Axis, tally: Array) -> tuple[Scale, Axis] | None:
    """Return one bin for each whole number of a short range, if the reports show only those."""
    low, high = scale.edges[[0, -1]]
    short = high - low < min(_SHORT_SPAN, len(scale) / 3)
    if scale.whole or axis.bands or low % 1 or high % 1 or not short:
        return None
    numbers, named = np.arange(low, high + 1), axis.matrix[:, len(scale) :]
    bins = scale.edges[1:-1].searchsorted(numbers + 1e-9)
    # The rival has as many parameters: a tent around each whole number.
    tents = (1 - abs(scale.centres[:, None] - numbers)).clip(min=0)
    rivals = axis.matrix[:, bins], axis.matrix[:, : len(scale)] @ (tents / tents.sum(axis=0))
    whole, fractions = (Axis(np.hstack([each, named])) for each in rivals)
    fits = [
        each.matrix @ iterate(tally[None, None], np.zeros(1), each)[0, 0]
        for each in (whole, fractions)
    ]
    if tally @ np.log((fits[0] + 1e-300) / (fits[1] + 1e-300)) < _WHOLE_NATS:
        return None
    misfit = ((tally / tally.sum() - fits[0]) ** 2 / report_variances(tally, fits[0])).sum()
    if misfit > len(tally) + 3 * math.sqrt(2 * len(tally)):
        return None
    edges = np.concatenate([[low], numbers[1:] - 0.5, [high]])
    return Scale(edges, numbers, True), replace(whole, ordered=len(numbers))
