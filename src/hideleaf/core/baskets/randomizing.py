"""Randomize baskets into reports: a bit for each item of the catalogue.

Every report starts as pure noise, each bit set with probability rho. The basket, padded with
dummies or cut to `size` slots, is shuffled; some of the first slots are then set and, for
select-a-size and MASK, the others cleared. Dummies have no bit, which is post-processing.

For select-a-size, a report is left as noise with probability at least 1/Z, and is given exactly
j >= threshold true slots with probability at most (e^epsilon - 1) Bin(j; size, rho) / Z. So each
report is between 1 and e^epsilon times as likely as under one fixed scaling of the noise, whatever
the basket. Rounding those chances down can only narrow that range.
"""

import math
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from hideleaf.core.arrays import Array
from hideleaf.core.baskets.operators import binomial
from hideleaf.core.baskets.sets import Baskets
from hideleaf.core.kernels import kernel
from hideleaf.core.mechanisms import randomness

if TYPE_CHECKING:
    from hideleaf.core.methods.basket import Basket

_BITS_AT_ONCE = 1 << 21
# Covers the error of floating point, and of drawing rho in steps of 2 ** -61.
_MARGIN = 1 - 2.0**-30


def randomize(baskets: Baskets, column: "Basket") -> Array:
    """Return a row of `column.report_bytes` bytes for each basket of positions in `items`."""
    reports = np.zeros((len(baskets), column.report_bytes), np.uint8)
    if not column.reveals_size:
        return _hiding_size(baskets, column, reports)
    sizes = baskets.sizes.clip(max=column.size)
    for m, (cutoff, rho) in enumerate(zip(column.cutoffs or (), column.rhos or (), strict=True), 1):
        rows = np.flatnonzero(sizes == m)
        kept = randomness.integers(cutoff + 1, len(rows)).clip(max=m)
        part = _noise(reports[rows], len(column.items), rho)
        reports[rows] = _paste(baskets.take(rows), m, kept, kept, part)
    reports[:, -1] = sizes
    return reports


def _hiding_size(baskets: Baskets, column: "Basket", reports: Array) -> Array:
    assert column.rho
    count, m = len(baskets), column.size
    if column.operator == "cut-and-paste":
        kept = touched = randomness.integers((column.cutoff or 0) + 1, count).clip(max=m)
    elif column.operator == "mask":
        kept = m - _bits(count * m, column.rho).reshape(count, m).sum(axis=1)
        touched = np.full(count, m)
    else:
        kept = np.searchsorted(signal_bounds(column), randomness.fractions(count), "right")
        kept, touched = np.where(kept > m, 0, kept), np.where(kept > m, 0, m)
    return _paste(baskets, m, kept, touched, _noise(reports, len(column.items), column.rho))


def signal_bounds(column: "Basket") -> Array:
    """Return the chance that select-a-size sets j slots or fewer. The rest stay pure noise."""
    assert column.rho and column.epsilon
    chances = math.expm1(column.epsilon) * binomial(column.size, column.rho)
    chances[: column.threshold] = 0
    steps = np.floor(chances / (1 + chances.sum()) * _MARGIN * 2.0**53)
    return np.asarray(steps.cumsum() * 2.0**-53)


def _bits(count: int, rho: float) -> Array:
    """Return True with probability `rho`. One byte settles all but 1 draw in 256."""
    whole, part = divmod(rho * 256, 1)
    drawn = randomness.random_bytes(count)
    bits, ties = drawn < int(whole), np.flatnonzero(drawn == int(whole))
    bits[ties] = randomness.chances(part, len(ties))
    return bits


def _noise(reports: Array, items: int, rho: float) -> Array:
    step = max(1, _BITS_AT_ONCE // items)
    for start in range(0, len(reports), step):
        part = reports[start : start + step]
        bits = _bits(len(part) * items, rho).reshape(len(part), items)
        part[:, : (items + 7) // 8] = np.packbits(bits, axis=1, bitorder="little")
    return reports


def _paste(baskets: Baskets, m: int, kept: Array, touched: Array, reports: Array) -> Array:
    """Shuffle each basket's slots, set the first `kept`, and clear the rest of `touched`."""
    slots = baskets.sizes.clip(min=m)
    steps = np.arange(touched.sum()) - np.repeat(touched.cumsum() - touched, touched)
    swaps = steps + randomness.integers(np.repeat(slots, touched) - steps, len(steps))
    order = np.empty(slots.max(initial=0), np.int32)
    _write_slots(baskets.offsets, baskets.codes, slots, kept, touched, swaps, order, reports)
    return reports


@kernel
def _write_slots(
    offsets: Array,
    codes: Array,
    slots: Array,
    kept: Array,
    touched: Array,
    swaps: Array,
    order: Array,
    reports: Array,
) -> None:
    drawn = 0
    for row in range(len(slots)):
        for slot in range(slots[row]):
            place = offsets[row] + slot
            order[slot] = codes[place] if place < offsets[row + 1] else -1
        for slot in range(touched[row]):
            code = order[swaps[drawn]]
            order[swaps[drawn]] = order[slot]
            drawn += 1
            if code >= 0 and slot < kept[row]:
                reports[row, code >> 3] |= 1 << (code & 7)
            elif code >= 0:
                reports[row, code >> 3] &= 255 - (1 << (code & 7))


def to_cells(reports: Array) -> pa.Array:
    buffers = [None, pa.py_buffer(reports)]
    return pa.Array.from_buffers(pa.binary(reports.shape[1]), len(reports), buffers)


def from_cells(cells: pa.Array) -> Array:
    width = cells.type.byte_width
    data = np.frombuffer(cells.buffers()[1], np.uint8, len(cells) * width, cells.offset * width)
    return data.reshape(len(cells), width)
