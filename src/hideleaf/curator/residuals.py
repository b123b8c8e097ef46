"""The compiled pass that sums an additive model's bounded residuals for each bin."""

from typing import NamedTuple

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.core.kernels import kernel, unsigned

UNIT = 4096
"""A row's residual is a vector of whole numbers, no longer than this."""
MAX_LOSS = 3.0


class Iterate(NamedTuple):
    """A model as the pass needs it. All of it follows from earlier noisy measurements."""

    weights: Array
    """For every column's bins in turn, what each adds to each output."""
    bias: Array
    basis: Array
    """Turns outputs into each class's margin. It has no rows for a model of a number."""
    baseline: Array
    """Each class's log loss under a constant model."""
    center: float
    scale: float
    clip: float
    """The error, in units of `scale`, at which a number's residual stops growing."""


@kernel
def sum_residuals(
    bins: Array,
    starts: Array,
    targets: Array,
    model: Iterate,
    bound: float,
    sums: Array,
    totals: Array,
) -> None:
    """Add each row's residual to the `sums` of its bins. Add to `totals` its squared length, the
    square of its outputs, and its gain over a constant. `bound` limits each, in units of UNIT.

    A row with no target adds nothing.
    """
    classes, outputs = model.basis.shape
    added, residual, odds = np.zeros(outputs), np.zeros(outputs), np.zeros(classes)
    for row in range(len(bins)):
        if np.isnan(targets[row]):
            continue
        for output in range(outputs):
            total = 0.0
            for column in range(len(starts)):
                total += model.weights[unsigned(starts[column] + bins[row, column]), output]
            added[output] = total
        if classes:
            gain = _of_class(int(targets[row]), added, model, odds, residual)
        else:
            # This only keeps the arithmetic finite. `bound` is what protects the row.
            target = min(1e9, max(-1e9, (targets[row] - model.center) / model.scale))
            error = target - model.bias[0] - added[0]
            residual[0] = error / model.clip
            gain = min(target**2, MAX_LOSS**2) - min(error**2, MAX_LOSS**2)
            gain /= MAX_LOSS
        length = spread = 0.0
        for output in range(outputs):
            length, spread = length + residual[output] ** 2, spread + added[output] ** 2
        if not np.isfinite(length + spread + gain):
            continue
        # Rounding is towards zero, so it never lengthens a vector.
        shrink = UNIT * (1 - 1e-9) * min(1.0, bound / np.sqrt(length + 1e-300))
        for output in range(outputs):
            step = np.int64(residual[output] * shrink)
            for column in range(len(starts)):
                sums[unsigned(starts[column] + bins[row, column]), output] += step
        for place, value in enumerate((length, spread, gain / MAX_LOSS)):
            totals[place] += np.int64(UNIT * min(bound, max(-bound, value)))


@kernel
def _of_class(label: int, added: Array, model: Iterate, odds: Array, residual: Array) -> float:
    """Divide the gradient by the largest that any label could give. That keeps it unbiased, where
    clipping would not. Return the gain in log loss."""
    classes, outputs = model.basis.shape
    top = -np.inf
    for each in range(classes):
        odds[each] = 0.0
        for output in range(outputs):
            odds[each] += model.basis[each, output] * (model.bias[output] + added[output])
        top = max(top, odds[each])
    own, total, squares, least = odds[label] - top, 0.0, 0.0, 1.0
    for each in range(classes):
        odds[each] = np.exp(odds[each] - top)
        total += odds[each]
    for each in range(classes):
        odds[each] /= total
        squares, least = squares + odds[each] ** 2, min(least, odds[each])
    longest = np.sqrt(1 - 2 * least + squares)
    for output in range(outputs):
        residual[output] = model.basis[label, output] / longest
        for each in range(classes):
            residual[output] -= model.basis[each, output] * odds[each] / longest
    return float(model.baseline[label] + own - np.log(total))
