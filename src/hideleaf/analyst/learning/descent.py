"""The compiled loop that scores rows and learns from them. `spec.learner` is its plain twin.

It follows AdaGrad (Duchi, Hazan and Singer 2011); with an L1 penalty, FTRL-Proximal (McMahan et
al. 2013); and for factors, the field-aware machine of Juan et al. (2016).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hideleaf.analyst.learning.examples import Examples
from hideleaf.core.arrays import Array
from hideleaf.core.kernels import (
    LANES,
    bare_kernel,
    clipped,
    gather_pairs,
    inlined,
    load_lanes,
    prefetch,
    prefetch_many,
    scatter_pairs,
    spread,
    square_roots,
    store_lanes,
    sum_lanes,
    unsigned,
)
from hideleaf.spec import learner as twin
from hideleaf.spec.learner import FACTORS, MAX_LOG, PAIR_MULTIPLIER, PAIRED_WORDS

DAMPING, FACTOR_DAMPING = np.float32(twin.DAMPING), np.float32(twin.FACTOR_DAMPING)
ZERO, ONE = np.float32(0), np.float32(1)
RING = 4
# Slots are fetched at most this far ahead: the processor soon forgets where their pages are.
REACH = 64


class Crossing(NamedTuple):
    """Which fields are paired, by their place in a row."""

    left: Array
    right: Array
    simple: int
    """How many pairs come first and involve no list."""
    singles: int
    factored: Array
    """The fields that have factors."""


class Step(NamedTuple):
    rate: np.float32
    pair_rate: np.float32
    l1: np.float32
    regress: bool
    baseline: int
    """1 if the first class has no output, and a margin of zero."""
    center: float
    scale: float
    usual_weight: float
    noise_rate: float
    """The chance that a reported class is a random one."""
    learns: bool
    log_link: bool


class Workspace(NamedTuple):
    """A row's slots are gathered, updated side by side in vector registers, and put back."""

    ring: Array
    """The slots of the next rows, which are worked out early so that memory can deliver them in
    time; then the slots of a further output."""
    counts: Array
    weights: Array
    squares: Array
    rates: Array
    used: Array
    """0 for the repeats of a row's last slot that fill its last lanes, and otherwise 1."""
    bounds: Array
    margin: Array
    gradients: Array

    @classmethod
    def of(cls, widest: int, outputs: int, fields: int) -> "Workspace":
        stride = (widest + 2 * LANES) & -LANES
        floats = [outputs * stride, outputs * stride, stride, stride, outputs, outputs]
        weights, squares, rates, used, margin, gradients = (np.zeros(n, np.float32) for n in floats)
        ring, counts = np.zeros((RING + 1) * stride, np.uint32), np.zeros(RING, np.int64)
        bounds = np.zeros(fields + 1, np.int64)
        return cls(ring, counts, weights, squares, rates, used, bounds, margin, gradients)


@bare_kernel
def descend(
    slots: Array,
    bits: int,
    bias: Array,
    examples: Examples,
    step: Step,
    general: bool | None,
    crossing: Crossing | None,
    factors: Array | None,
    l1: np.float32 | None,
    space: Workspace,
    order: Array,
    margins: Array,
) -> float:
    """Score the rows in `order` into `margins`, or learn from them and return their summed loss.

    What a model lacks is None, and is then left out of the compiled code. So is `general` in the
    commonest case: two classes, with no noise.
    """
    starts, features, lengths, targets, row_weights = examples
    ring, counts, weights, squares, rates, used, bounds, margin, gradients = space
    rows, stride, shift = len(order), len(rates), np.uint32(32 - bits)
    outputs = 1 if general is None else len(bias)
    lead, damping = 2 if stride < 128 else 1, spread(DAMPING)
    total_loss, rated_singles, rated_count = 0.0, -1, -1
    for position in range(-lead, rows):
        if position + lead + 2 < rows:
            further = order[position + lead + 2]
            for index in range(starts[further], starts[further + 1], 16):
                prefetch(features, index)
        ahead = ((position + lead) & (RING - 1)) * stride
        if position + lead < rows:
            row = order[position + lead]
            start, count = starts[row], starts[row + 1] - starts[row]
            for index in range(count):
                ring[unsigned(ahead + index)] = features[unsigned(start + index)] >> shift
            if crossing is not None:
                count += _cross(
                    features, start, lengths, row, crossing, bounds, shift, ring, ahead + count
                )
            counts[(position + lead) & (RING - 1)] = count
            last = ring[unsigned(ahead + count - (count > 0))]
            for index in range(LANES):
                ring[unsigned(ahead + count + index)] = last
        if position < 0:
            continue
        row, own = order[position], (position & (RING - 1)) * stride
        singles, count = starts[row + 1] - starts[row], counts[position & (RING - 1)]
        if (singles != rated_singles) | (count != rated_count):
            rated_singles, rated_count = singles, count
            for index in range(count + LANES):
                single = (index < singles) | (count == singles)
                rates[unsigned(index)] = step.rate if single else step.pair_rate
                used[unsigned(index)] = index < count
        reach = count if count < REACH else REACH
        for output in range(outputs):
            at, base = own, output * stride
            if general is not None:
                at = _slots_of(output, ring, own, count, stride, len(slots))
            sums = spread(ZERO)
            for index in range(0, count, LANES):
                wanted = (
                    own + index + reach if index + reach < count else ahead + index + reach - count
                )
                for lane in range(LANES):
                    prefetch_many(slots, ring[unsigned(wanted + lane)] + output)
                weight, square = gather_pairs(slots, ring, at + index)
                store_lanes(weights, base + index, weight)
                store_lanes(squares, base + index, square)
                if l1 is not None:
                    root = square_roots(square + damping)
                    weight = weight - clipped(weight, spread(l1) * load_lanes(rates, index) / root)
                sums = sums + weight * load_lanes(used, index)
            margin[output] = bias[output, 0] + sum_lanes(sums)
            if factors is not None:
                margin[output] += _factor_sum(factors, features, starts[row], crossing, output)
        if not step.learns:
            for output in range(outputs):
                margins[position, output] = margin[output]
            continue
        importance = np.float32(row_weights[row] / step.usual_weight)
        if general is None:
            loss = _logistic_loss_and_gradient(margin[0], targets[row] > 0, gradients)
        else:
            loss = _loss_and_gradient(margin, outputs, targets[row], step, gradients)
        total_loss += row_weights[row] * loss
        for output in range(outputs):
            at, base = own, output * stride
            if general is not None:
                at = _slots_of(output, ring, own, count, stride, len(slots))
            gradient = gradients[output] * importance
            for index in range(0, count, LANES):
                weight, before = (
                    load_lanes(weights, base + index),
                    load_lanes(squares, base + index),
                )
                rate, square = load_lanes(rates, index), before + spread(gradient * gradient)
                root = square_roots(square + damping)
                if l1 is None:
                    weight = weight - rate * spread(gradient) / root
                else:
                    # A slot holds FTRL's z in the units of a weight: the weight before shrinking.
                    old = square_roots(before + damping)
                    shrunk = weight - clipped(weight, spread(l1) * rate / old)
                    weight = (weight * old - rate * spread(gradient) + (root - old) * shrunk) / root
                scatter_pairs(slots, ring, at + index, weight, square)
            bias[output, 1] += gradient * gradient
            bias[output, 0] -= step.rate * gradient / math.sqrt(bias[output, 1] + DAMPING)
            if factors is not None:
                _move_factors(
                    factors, features, starts[row], crossing, output, gradient, step.pair_rate
                )
    return total_loss


@bare_kernel
def _slots_of(output: int, ring: Array, own: int, count: int, stride: int, size: int) -> int:
    """Return where the ring has a row's slots for this output, which follow those of the first."""
    if not output:
        return own
    for index in range(count + LANES):
        ring[unsigned(RING * stride + index)] = (ring[unsigned(own + index)] + output) & (size - 1)
    return RING * stride


@bare_kernel
def _cross(
    features: Array,
    start: int,
    lengths: Array,
    row: int,
    crossing: Crossing,
    bounds: Array,
    shift: np.uint32,
    ring: Array,
    at: int,
) -> int:
    """Write the slots of a row's pairs, and return how many there are."""
    left, right, multiplier = crossing.left, crossing.right, np.uint32(PAIR_MULTIPLIER)
    for pair in range(crossing.simple):
        first, second = (
            features[unsigned(start + left[pair])],
            features[unsigned(start + right[pair])],
        )
        ring[unsigned(at + pair)] = np.uint32(first * multiplier + second) >> shift
    count = crossing.simple
    if count < len(left):
        bounds[0] = start
        for field in range(len(bounds) - 1):
            listed = field - crossing.singles
            bounds[field + 1] = bounds[field] + (lengths[row, listed] if listed >= 0 else 1)
        for pair in range(crossing.simple, len(left)):
            a, b = left[pair], right[pair]
            for i in range(bounds[a], min(bounds[a + 1], bounds[a] + PAIRED_WORDS)):
                for j in range(bounds[b], min(bounds[b + 1], bounds[b] + PAIRED_WORDS)):
                    ring[at + count] = np.uint32(features[i] * multiplier + features[j]) >> shift
                    count += 1
    return count


@inlined
def _logistic_loss_and_gradient(margin: np.float32, second: bool, gradients: Array) -> float:
    odds = np.float32(math.exp(-abs(margin)))
    gradients[0] = (odds if margin < 0 else ONE) / (ONE + odds) - np.float32(second)
    return float(math.log(ONE + odds) + abs(margin) * np.float32(second == (margin < 0)))


@bare_kernel
def _loss_and_gradient(
    margin: Array, outputs: int, target: float, step: Step, gradients: Array
) -> float:
    if step.regress:
        error = margin[0] - (target - step.center) / step.scale
        if step.log_link:
            error = (
                step.center * math.exp(MAX_LOG if margin[0] > MAX_LOG else margin[0]) - target
            ) / step.scale
        gradients[0] = error
        return float(error * step.scale * (error * step.scale))
    chosen = np.int64(target) - step.baseline
    top = ZERO if step.baseline else margin[0]
    for output in range(outputs):
        top = margin[output] if margin[output] > top else top
    total = math.exp(-top) if step.baseline else ZERO
    for output in range(outputs):
        gradients[output] = math.exp(margin[output] - top)
        total += gradients[output]
    for output in range(outputs):
        gradients[output] = gradients[output] / total - np.float32(output == chosen)
    loss = float(math.log(total) + top - margin[chosen * (chosen > 0)] * np.float32(chosen >= 0))
    if step.noise_rate:
        # This is the likelihood of the report, whose gradient is the usual one times the chance
        # that the report is no accident.
        truthful = (1 - step.noise_rate) * math.exp(-loss)
        reported = truthful + step.noise_rate / (outputs + step.baseline)
        for output in range(outputs):
            gradients[output] *= np.float32(truthful / reported)
        loss = -math.log(reported)
    return loss


@inlined
def _factor_place(factors: Array, feature: np.uint32, other_field: int) -> np.uint64:
    """A feature's vectors, one for each other field, lie side by side."""
    size = len(factors) // (FACTORS + 1)
    slot = ((np.int64(feature) * size >> 32) + other_field) & (size - 1)
    return unsigned(slot * (FACTORS + 1))


@bare_kernel
def _factor_sum(
    factors: Array, features: Array, start: int, crossing: Any, output: int
) -> np.float32:
    fields, total = crossing.factored, ZERO
    offset = output * len(fields)
    for i in range(len(fields)):
        for j in range(0, len(fields), 3):
            prefetch(factors, _factor_place(factors, features[start + fields[i]], offset + j))
    for i in range(len(fields)):
        for j in range(i + 1, len(fields)):
            a = _factor_place(factors, features[unsigned(start + fields[i])], offset + j)
            b = _factor_place(factors, features[unsigned(start + fields[j])], offset + i)
            product = ZERO
            for k in range(FACTORS):
                product += factors[a + unsigned(k)] * factors[b + unsigned(k)]
            total += product
    return total


@bare_kernel
def _move_factors(
    factors: Array,
    features: Array,
    start: int,
    crossing: Any,
    output: int,
    gradient: np.float32,
    rate: np.float32,
) -> None:
    """Each vector has one sum of squared gradients, stored after it."""
    fields, last = crossing.factored, unsigned(FACTORS)
    offset = output * len(fields)
    for i in range(len(fields)):
        for j in range(i + 1, len(fields)):
            a = _factor_place(factors, features[unsigned(start + fields[i])], offset + j)
            b = _factor_place(factors, features[unsigned(start + fields[j])], offset + i)
            size_a = size_b = ZERO
            for k in range(FACTORS):
                size_a += factors[a + unsigned(k)] * factors[a + unsigned(k)]
                size_b += factors[b + unsigned(k)] * factors[b + unsigned(k)]
            factors[a + last] += gradient * gradient * size_b
            factors[b + last] += gradient * gradient * size_a
            move_a = rate * gradient / math.sqrt(factors[a + last] + FACTOR_DAMPING)
            move_b = rate * gradient / math.sqrt(factors[b + last] + FACTOR_DAMPING)
            for k in range(FACTORS):
                old_a, old_b = factors[a + unsigned(k)], factors[b + unsigned(k)]
                factors[a + unsigned(k)] = old_a - move_a * old_b
                factors[b + unsigned(k)] = old_b - move_b * old_a
