"""Columns that a release shows exactly, as one 64-bit code for each cell."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from hideleaf.core.arrays import Array
from hideleaf.core.cells.cmac import BatchCmac
from hideleaf.core.cells.text import fold_cells
from hideleaf.spec.tokens import FEATURE_MULTIPLIER

_OPEN_CMAC = BatchCmac(bytes(16))


def combined(codes: Array, more: Array) -> Array:
    mixed: Array = (codes ^ more) * np.uint64(FEATURE_MULTIPLIER)
    mixed ^= mixed >> np.uint64(29)
    return mixed


def field_codes(cells: pa.Array) -> Array:
    """Equal cells get equal codes: tokens, lists of tokens, link tokens, or kept text."""
    if pa.types.is_fixed_size_binary(cells.type):
        words = np.frombuffer(cells.buffers()[1], np.uint64, (cells.offset + len(cells)) * 2)
        return words[2 * cells.offset :: 2].copy()
    if cells.type == pa.string():
        return _OPEN_CMAC.tokens(fold_cells(cells), 64)
    if not pa.types.is_list(cells.type):
        return np.asarray(cells.to_numpy(), np.uint64)
    words = combined(
        combined(field_codes(cells.flatten()), np.ones(1, np.uint64)), np.ones(1, np.uint64)
    )
    totals = np.concatenate([np.zeros(1, np.uint64), words.cumsum()])
    offsets = cells.offsets.to_numpy()
    sums: Array = np.diff(totals.take(offsets - offsets[0]))
    return sums


def blank_code() -> int:
    return int(field_codes(pa.array([""]))[0])


def column_codes(fields: Sequence[pa.Array]) -> Array:
    codes = np.ones(len(fields[0]), np.uint64)
    for cells in fields:
        codes = combined(codes, field_codes(cells))
    return codes


def commonest_states(codes: Array, max_states: int) -> Array:
    """Number the commonest codes from 0, and give all others the last of `max_states` states."""
    _, places, counts = np.unique(codes, return_inverse=True, return_counts=True)
    states: Array = np.argsort(-counts, kind="stable").argsort().clip(max=max_states - 1)[places]
    return states


def alternate_halves(rows: int) -> Array:
    """Split rows in two by a fixed scramble, which no period in the table can follow."""
    numbers = np.arange(rows, dtype=np.uint64)
    return (
        combined(combined(numbers, np.ones(1, np.uint64)), numbers >> np.uint64(3)) >> np.uint64(63)
        > 0
    )
