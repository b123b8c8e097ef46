"""Apply a plain Python reading once to each distinct cell."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hideleaf.core.arrays import Array
from hideleaf.core.kernels import bare_kernel, load_word, text_buffers, unsigned
from hideleaf.core.tables import Batch
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import AmbiguousError

Value = TypeVar("Value")

_OR_MISSING = "name it in `missing=` if it stands for no value, "
_OR_HEADING = "count its row in `header_rows=` if it is a heading, "
_FEW = 4
_WORTH_COMPILING = 8_000


def distinct(cells: pa.Array) -> tuple[list[str], NDArray[Any]]:
    """Return the distinct cells in order of appearance, and each cell's place among them."""
    if cells.type == pa.string() and len(cells) >= _WORTH_COMPILING and not cells.null_count:
        firsts, places = np.empty(_FEW, np.int64), np.empty(len(cells), np.int32)
        keys = np.full(_FEW, 2**63 - 1, np.uint64)
        if found := _number_few_short(*text_buffers(cells), keys, firsts, places):
            return [cells[first].as_py() for first in firsts[:found].tolist()], places
    encoded = cells.dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


@bare_kernel
def _number_few_short(
    offsets: Array, data: Array, keys: Array, firsts: Array, places: Array
) -> int:
    """Number a few values of up to seven bytes, as labels are, with no hashing. Return how many
    there are, or 0 if the column is not of that kind."""
    found = 0
    for row in range(len(places)):
        start = np.int64(offsets[unsigned(row)])
        length = offsets[unsigned(row + 1)] - start
        if length > 7:
            return 0
        word = np.uint64(0)
        if start + 8 <= len(data):
            word = load_word(data, start) & ((unsigned(1) << unsigned(8 * length)) - unsigned(1))
        else:
            for step in range(length):
                word |= np.uint64(data[start + step]) << unsigned(8 * step)
        key, place = word | unsigned(length << 56), 0
        for known in range(_FEW):
            place += (known + 1) * (keys[known] == key)
        if not place:
            if found == _FEW:
                return 0
            keys[found], firsts[found] = key, row
            place = found = found + 1
        places[unsigned(row)] = place - 1
    return found


def read_distinct(
    batch: Batch,
    column: str,
    read: Callable[[str], Value],
    missing: Value,
    positions: NDArray[Any] | None = None,
) -> tuple[list[Value], NDArray[Any]]:
    """Read the cells at `positions` (by default all), and reject rows where `read` raises.

    Returns the distinct cells' values, and each cell's place among them.
    """
    positions = np.arange(len(batch)) if positions is None else positions
    cells, places = distinct(batch[column].take(positions))
    values, causes = [], {}
    for place, cell in enumerate(cells):
        try:
            values.append(read(fold(cell)))
        except AmbiguousError as error:
            raise batch.error(positions[(places == place).argmax()], column, str(error)) from None
        except ValueError as error:
            values.append(missing)
            causes[place] = str(error)
    if causes:
        bad = np.zeros(len(batch), bool)
        bad[positions] = np.isin(places, list(causes))
        on_top = bad[0] and batch.rows[0] <= 30
        batch.reject(bad, column, causes[min(causes)], _OR_MISSING + _OR_HEADING * bool(on_top))
    return values, places
