"""The compiled loop that scores rows and learns from them. `spec.learner` is its plain twin.

It follows AdaGrad (Duchi, Hazan and Singer 2011); with an L1 penalty, FTRL-Proximal (McMahan et
al. 2013); and for factors, the field-aware machine of Juan et al. (2016).
"""

from typing import NamedTuple

import numpy as np

from hideleaf.analyst.learning.examples import Examples
from hideleaf.core.arrays import Array
from hideleaf.core.kernels import inlined, kernel, prefetch, prefetch_many, unsigned
from hideleaf.spec import learner as twin
from hideleaf.spec.learner import FACTORS, MAX_LOG, PAIR_MULTIPLIER, PAIRED_WORDS

DAMPING, FACTOR_DAMPING = np.float32(twin.DAMPING), np.float32(twin.FACTOR_DAMPING)
ZERO, ONE = np.float32(0), np.float32(1)
RING = 4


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


@kernel
def descend(
    slots: Array,
    bias: Array,
    factors: Array,
    examples: Examples,
    order: Array,
    crossing: Crossing,
    step: Step,
    widest: int,
    margins: Array,
) -> float:
    """Score the rows in `order` into `margins`, or learn from them and return their summed loss."""
    return _descend(slots, bias, factors, examples, order, crossing, step, widest, margins, False)


@kernel
def descend_plain(
    slots: Array,
    bias: Array,
    factors: Array,
    examples: Examples,
    order: Array,
    crossing: Crossing,
    step: Step,
    widest: int,
    margins: Array,
) -> float:
    """`descend`, compiled for one output with no pairs, factors or penalty."""
    return _descend(slots, bias, factors, examples, order, crossing, step, widest, margins, True)


@inlined
def _descend(
    slots: Array,
    bias: Array,
    factors: Array,
    examples: Examples,
    order: Array,
    crossing: Crossing,
    step: Step,
    widest: int,
    margins: Array,
    plain: bool,
) -> float:
    starts, features, lengths, targets, weights = examples
    outputs, l1 = (1, ZERO) if plain else (len(bias), step.l1)
    paired, factored = (
        not plain and len(crossing.left) > 0,
        not plain and len(crossing.factored) > 0,
    )
    mask = np.uint32(0xFFFFFFFF if plain else len(slots) - 1)
    shift = np.uint32(32 - round(np.log2(len(slots))))
    # A row's slots are gathered, updated side by side in vector registers, and put back.
    stride = (widest + 15) & -8
    gathered = np.zeros(outputs * stride, np.uint64)
    pairs = gathered.view(np.float32)
    # The slots of the next rows are worked out early, so that memory can deliver them in time.
    ring, counts = np.zeros(RING * stride, np.uint32), np.zeros(RING, np.int64)
    lead = 2 if plain or widest < 128 else 1
    rates = np.zeros(stride, np.float32)
    bounds = np.zeros(crossing.singles + lengths.shape[1] + 1, np.int64)
    margin, gradients = np.zeros(outputs, np.float32), np.zeros(outputs, np.float32)
    total_loss, rated = 0.0, -1
    for position in range(-lead, len(order)):
        further = order[min(position + lead + 2, len(order) - 1)]
        for index in range(starts[further], starts[further + 1], 16):
            prefetch(features, index)
        if position + lead < len(order):
            row, at = order[position + lead], ((position + lead) & (RING - 1)) * stride
            start, count = starts[row], starts[row + 1] - starts[row]
            for index in range(count):
                ring[unsigned(at + index)] = features[unsigned(start + index)] >> shift
            if paired:
                count += _cross(
                    features, start, lengths, row, crossing, bounds, shift, ring, at + count
                )
            counts[(position + lead) & (RING - 1)] = count
            for index in range(count):
                prefetch_many(slots, np.int64(ring[unsigned(at + index)]))
        if position < 0:
            continue
        row, at, count = (
            order[position],
            (position & (RING - 1)) * stride,
            counts[position & (RING - 1)],
        )
        singles, padded = starts[row + 1] - starts[row], (count + 7) & -8
        if singles != rated:
            rates[:singles], rates[singles:], rated = step.rate, step.pair_rate, singles
        for output in range(outputs):
            base = output * stride
            for index in range(count):
                slot = (ring[unsigned(at + index)] + np.uint32(output)) & mask
                gathered[unsigned(base + index)] = slots[slot]
            for index in range(8):
                gathered[unsigned(base + count + index)] = 0
            margin[output] = bias[output, 0] + _sum_weights(pairs, base, padded, rates, l1)
            if factored:
                margin[output] += _factor_sum(factors, features, starts[row], crossing, output)
        if not step.learns:
            for output in range(outputs):
                margins[position, output] = margin[output]
            continue
        weight = np.float32(weights[row] / step.usual_weight)
        total_loss += weights[row] * _loss_and_gradient(
            margin, outputs, targets[row], step, gradients
        )
        for output in range(outputs):
            base, gradient = output * stride, gradients[output] * weight
            _move_weights(pairs, base, padded, rates, l1, gradient)
            for index in range(count):
                slot = (ring[unsigned(at + index)] + np.uint32(output)) & mask
                slots[slot] = gathered[unsigned(base + index)]
            bias[output, 1] += gradient * gradient
            bias[output, 0] -= step.rate * gradient / np.sqrt(bias[output, 1] + DAMPING)
            if factored:
                _move_factors(
                    factors, features, starts[row], crossing, output, gradient, step.pair_rate
                )
    return total_loss


@kernel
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
def _shrunk(unshrunk: np.float32, threshold: np.float32) -> np.float32:
    return unshrunk - min(max(unshrunk, -threshold), threshold)


@inlined
def _sum_weights(pairs: Array, base: int, count: int, rates: Array, l1: np.float32) -> np.float32:
    # Four running sums, in a fixed order, give the same result on every processor.
    first = second = third = fourth = ZERO
    if l1:
        for index in range(count):
            at = unsigned(2 * (base + index))
            threshold = l1 * rates[index] / np.sqrt(pairs[at + unsigned(1)] + DAMPING)
            first += _shrunk(pairs[at], threshold)
    else:
        for index in range(2 * base, 2 * (base + count), 8):
            first += pairs[unsigned(index)]
            second += pairs[unsigned(index + 2)]
            third += pairs[unsigned(index + 4)]
            fourth += pairs[unsigned(index + 6)]
    return (first + second) + (third + fourth)


@inlined
def _move_weights(
    pairs: Array, base: int, count: int, rates: Array, l1: np.float32, gradient: np.float32
) -> None:
    if l1:
        # A slot holds FTRL's z in the units of a weight, which is the weight before shrinking.
        for index in range(count):
            at, rate = 2 * (base + index), rates[index]
            unshrunk, squares = pairs[unsigned(at)], pairs[unsigned(at + 1)]
            old, new = np.sqrt(squares + DAMPING), np.sqrt(squares + gradient * gradient + DAMPING)
            weight = _shrunk(unshrunk, l1 * rate / old)
            pairs[unsigned(at)] = (unshrunk * old - rate * gradient + (new - old) * weight) / new
            pairs[unsigned(at + 1)] = squares + gradient * gradient
    else:
        for index in range(count):
            at = 2 * (base + index)
            squares = pairs[unsigned(at + 1)] + gradient * gradient
            pairs[unsigned(at)] -= rates[index] * gradient / np.sqrt(squares + DAMPING)
            pairs[unsigned(at + 1)] = squares


@inlined
def _loss_and_gradient(
    margin: Array, outputs: int, target: float, step: Step, gradients: Array
) -> float:
    if step.regress:
        error = margin[0] - (target - step.center) / step.scale
        if step.log_link:
            error = (step.center * np.exp(min(margin[0], MAX_LOG)) - target) / step.scale
        gradients[0] = error
        return float(error * step.scale) ** 2
    chosen = int(target) - step.baseline
    top = ZERO if step.baseline else margin[0]
    for output in range(outputs):
        top = max(top, margin[output])
    if outputs == 1 and step.baseline:
        odds = np.exp(-abs(margin[0]))
        gradients[0], total = odds if margin[0] < 0 else ONE, ONE + odds
    else:
        total = np.exp(-top) if step.baseline else ZERO
        for output in range(outputs):
            gradients[output] = np.exp(margin[output] - top)
            total += gradients[output]
    for output in range(outputs):
        gradients[output] = gradients[output] / total - np.float32(output == chosen)
    loss = float(np.log(total) + top - margin[max(chosen, 0)] * np.float32(chosen >= 0))
    if step.noise_rate:
        # This is the likelihood of the report, whose gradient is the usual one times the chance
        # that the report is no accident.
        truthful = (1 - step.noise_rate) * np.exp(-loss)
        reported = truthful + step.noise_rate / (outputs + step.baseline)
        for output in range(outputs):
            gradients[output] *= np.float32(truthful / reported)
        loss = -np.log(reported)
    return loss


@inlined
def _factor_place(factors: Array, feature: np.uint32, other_field: int) -> np.uint64:
    """A feature's vectors, one for each other field, lie side by side."""
    size = len(factors) // (FACTORS + 1)
    slot = ((np.int64(feature) * size >> 32) + other_field) & (size - 1)
    return unsigned(slot * (FACTORS + 1))


@kernel
def _factor_sum(
    factors: Array, features: Array, start: int, crossing: Crossing, output: int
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


@kernel
def _move_factors(
    factors: Array,
    features: Array,
    start: int,
    crossing: Crossing,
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
            move_a = rate * gradient / np.sqrt(factors[a + last] + FACTOR_DAMPING)
            move_b = rate * gradient / np.sqrt(factors[b + last] + FACTOR_DAMPING)
            for k in range(FACTORS):
                old_a, old_b = factors[a + unsigned(k)], factors[b + unsigned(k)]
                factors[a + unsigned(k)] = old_a - move_a * old_b
                factors[b + unsigned(k)] = old_b - move_b * old_a
