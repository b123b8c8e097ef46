"""Numbers for a whole column: compiled for plain spellings, and by `spec.numbers` for the rest."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hideleaf.core.arrays import Array
from hideleaf.core.cells.distinct import read_distinct
from hideleaf.core.kernels import bare_kernel, inlined, load_word, signed, text_buffers, unsigned
from hideleaf.core.tables import Batch
from hideleaf.spec.numbers import AMBIGUOUS_MARK, read_amount

# How a cell is spelled. GROUP_LIKE is 1.234, which is a thousand and more in much of Europe.
EMPTY, WHOLE, FRACTION, GROUP_LIKE, OTHER = range(5)
EXACT_DIGITS = 15


def read_numbers(
    batch: Batch, column: str, usual_size: float = 0, percent: bool = False, unit: str | None = None
) -> Array:
    """Return a column as floats, NaN where missing, and reject the rows that hold no number.

    `usual_size`, where a plan suggests one, helps to notice thousands written with points.
    """
    read = functools.partial(read_amount, percent=percent, unit=unit)
    if column not in batch.typed:
        return _read(batch, column, read, batch.options.get("decimal"), usual_size)
    # Each cell is read by its own kind, so that no row changes what another means.
    typed, cells = np.isin(batch.rows, batch.typed[column]), batch[column]
    if typed.all():
        return _read(batch, column, read, ".")
    numbers, texts = (
        replace(batch, columns={column: pc.if_else(part, cells, "")}) for part in (typed, ~typed)
    )
    written = _read(texts, column, read, batch.options.get("decimal"), usual_size)
    return np.where(typed, _read(numbers, column, read, "."), written)


def _read(
    batch: Batch,
    column: str,
    read: Callable[[str, str | None], tuple[float, str | None]],
    decimal: str | None,
    usual_size: float = 0,
) -> Array:
    values, spellings = plain_numbers(batch[column], decimal)
    if spellings.max(initial=EMPTY) < GROUP_LIKE:
        return values
    others = np.flatnonzero(spellings == OTHER)
    unread: tuple[float, str | None] = math.nan, None
    readings, places = read_distinct(
        batch, column, lambda cell: read(cell, decimal), unread, others
    )
    values[others] = np.array([number for number, _ in readings], float)[places]
    group_like = spellings == GROUP_LIKE
    if decimal is None and group_like.any():
        marks = {mark for _, mark in readings}
        if "," in marks or _points_may_group(values, spellings, usual_size):
            raise batch.error(int(group_like.argmax()), column, AMBIGUOUS_MARK)
    return values


def plain_numbers(cells: pa.Array, decimal: str | None) -> tuple[Array, Array]:
    """Return the values of plainly spelled cells, and how each cell is spelled."""
    values, spellings = np.empty(len(cells)), np.empty(len(cells), np.uint8)
    _parse_plain(*text_buffers(cells), ord(decimal or "."), values, spellings)
    return values, spellings


def _points_may_group(values: Array, spellings: Array, usual_size: float) -> bool:
    sizes = np.abs(values[spellings == GROUP_LIKE])
    whole = np.abs(values[spellings == WHOLE])
    if (spellings == FRACTION).any() or (whole >= 1000).any():
        return False
    # Real decimals are written either all to three places, or without their trailing zeros.
    padded = (np.round(sizes * 1000) % 10 == 0).any() or len(np.unique(sizes)) >= 50
    return bool(usual_size >= 1000 or (padded and len(whole)))


@bare_kernel
def _parse_plain(offsets: Array, data: Array, mark: int, values: Array, spellings: Array) -> None:
    for row in range(len(values)):
        start = np.int64(offsets[row])
        length = offsets[row + 1] - start
        whole = short_whole(data, start, length) if start + 8 <= len(data) else -1
        if whole >= 0:
            values[row], spellings[row] = whole + _NAN_IF_EMPTY[np.int64(length > 0)], length > 0
        else:
            values[row], spellings[row] = parse_plain(data, start, start + length, mark)


_NAN_IF_EMPTY = np.array([np.nan, 0.0])
_POWERS_OF_TEN = np.array([10**power for power in range(EXACT_DIGITS + 1)], float)


@inlined
def short_whole(data: Array, start: Any, length: Any) -> Any:
    """Check and sum up to seven digits at once, as the bytes of one word. Otherwise return -1."""
    word = (load_word(data, start) ^ np.uint64(0x3030303030303030)) << np.uint64(8)
    word <<= np.uint64((56 - 8 * length) & 63)
    others = (word | (word + np.uint64(0x0606060606060606))) & np.uint64(0xF0F0F0F0F0F0F0F0)
    word = (word * np.uint64(2561) >> np.uint64(8)) & np.uint64(0x00FF00FF00FF00FF)
    word = (word * np.uint64(6553601) >> np.uint64(16)) & np.uint64(0x0000FFFF0000FFFF)
    whole = np.int64(word * np.uint64(42949672960001) >> np.uint64(32))
    return -1 if others | np.uint64(length >> 3) else whole


@inlined
def parse_plain(data: Array, first: Any, stop: Any, mark: int) -> tuple[float, int]:
    """Return the value of the cell between two positions, and how it is spelled."""
    while first < stop and data[first] == 32:
        first += 1
    while first < stop and data[stop - 1] == 32:
        stop -= 1
    if first == stop:
        return np.nan, EMPTY
    sign = -1.0 if data[first] == 45 else 1.0
    first += sign < 0
    digits, count, point = 0, 0, -1
    for position in range(first, stop):
        digit = signed(data[unsigned(position)]) - 48
        if unsigned(digit) < unsigned(10) and count < EXACT_DIGITS:
            digits, count = digits * 10 + digit, count + 1
        elif digit + 48 == mark and point < 0 and count:
            point = count
        else:
            return np.nan, OTHER
    if not count:
        return np.nan, OTHER
    if point < 0:
        return sign * digits + 0.0, WHOLE
    group_like = (count - point == 3) & (point <= 3) & (data[first] != 48)
    # Both numbers are exact as floats, so their quotient is correctly rounded.
    return sign * digits / _POWERS_OF_TEN[count - point] + 0.0, FRACTION + group_like
