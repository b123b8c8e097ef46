"""`descend` for a label of many classes, with no factors or penalty.

A term's weights for all classes lie side by side, so this loops over the classes innermost.
"""

import numpy as np

from hideleaf.analyst.learning.descent import DAMPING, Crossing, Step, _cross, _loss_and_gradient
from hideleaf.analyst.learning.examples import Examples
from hideleaf.core.arrays import Array
from hideleaf.core.kernels import inlined, kernel, unsigned

MANY_CLASSES = 16


@kernel
def descend_by_term(
    table: Array,
    bias: Array,
    examples: Examples,
    order: Array,
    crossing: Crossing,
    step: Step,
    widest: int,
    margins: Array,
) -> float:
    """`table` and `bias` are flat, and the table has at least a slot for each class."""
    starts, features, lengths, targets, weights = examples
    width, outputs = len(bias), len(bias) // 2
    shift = np.uint32(33 - round(np.log2(len(table))))
    slots, held = np.zeros(widest, np.uint32), np.empty(widest * width, np.float32)
    bounds = np.zeros(crossing.singles + lengths.shape[1] + 1, np.int64)
    margin, gradients = np.zeros(outputs, np.float32), np.zeros(outputs, np.float32)
    total_loss = 0.0
    for position in range(len(order)):
        row = order[position]
        start, singles = starts[row], starts[row + 1] - starts[row]
        for term in range(singles):
            slots[term] = features[start + term] >> shift
        count = singles + _cross(
            features, start, lengths, row, crossing, bounds, shift, slots, singles
        )
        for output in range(outputs):
            margin[output] = bias[unsigned(2 * output)]
        for term in range(count):
            at, base = 2 * int(slots[term]), term * width
            before_end = min(width, len(table) - at)
            _copy(held, base, table, at, before_end)
            _copy(held, base + before_end, table, 0, width - before_end)
            for output in range(outputs):
                margin[output] += held[unsigned(base + 2 * output)]
        if not step.learns:
            for output in range(outputs):
                margins[position, output] = margin[output]
            continue
        loss = _loss_and_gradient(margin, outputs, targets[row], step, gradients)
        total_loss += weights[row] * loss
        weight = np.float32(weights[row] / step.usual_weight)
        _move(bias, 0, gradients, weight, step.rate)
        for term in range(count):
            rate = step.rate if term < singles else step.pair_rate
            _move(held, term * width, gradients, weight, rate)
        # Where terms overlap, `descend` keeps the step of the later class, and so does this.
        for term in np.argsort(~slots[:count], kind="mergesort"):
            at, base = 2 * int(slots[term]), term * width
            before_end = min(width, len(table) - at)
            _copy(table, at, held, base, before_end)
            _copy(table, 0, held, base + before_end, width - before_end)
    return total_loss


@inlined
def _copy(target: Array, to: int, source: Array, start: int, count: int) -> None:
    for index in range(count):
        target[unsigned(to + index)] = source[unsigned(start + index)]


@inlined
def _move(pairs: Array, base: int, gradients: Array, weight: np.float32, rate: np.float32) -> None:
    for output in range(len(gradients)):
        at, gradient = base + 2 * output, gradients[output] * weight
        squares = pairs[unsigned(at + 1)] + gradient * gradient
        pairs[unsigned(at)] -= rate * gradient / np.sqrt(squares + DAMPING)
        pairs[unsigned(at + 1)] = squares
