"""What each kind of file or object hands to the reader."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hideleaf.core.tables._spelling import spell_values

BATCH_ROWS = 16_384


@dataclass(repr=False)
class Block:
    """Rows as they were found: text or typed columns, blank rows included."""

    columns: Sequence[pa.Array]
    rows: NDArray[np.int64]
    faults: dict[int, str] = field(default_factory=dict)
    """The cause for each row number that could not be split into these columns."""
    spelled_numbers: dict[int, NDArray[np.int64]] = field(default_factory=dict)
    """For a text column's position, the rows that were spelled from floats, but for short whole
    ones."""
    formatted: frozenset[int] = frozenset()
    """The positions of the text columns that a spreadsheet stored as numbers, dates or times."""
    ragged: dict[int, list[str]] = field(default_factory=dict)
    """The cells of each row of text among the `faults`."""
    blank_rows: NDArray[np.int64] = field(default_factory=lambda: row_numbers(0, 0))
    """The numbers of the rows of empty cells, once they have been taken out."""
    empty_lines: NDArray[np.int64] = field(default_factory=lambda: row_numbers(0, 0))

    @classmethod
    def of_values(
        cls, columns: Sequence[Sequence[object]], rows: NDArray[np.int64], faults: dict[int, str]
    ) -> "Block":
        spelled = {
            position: rows[np.fromiter(map(_is_inexact, values), bool)]
            for position, values in enumerate(columns)
        }
        return cls([spell_values(values) for values in columns], rows, faults, spelled)

    def typed_rows(self, position: int) -> NDArray[np.int64]:
        kind = self.columns[position].type
        if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            return self.rows
        return self.spelled_numbers.get(position, self.rows[:0])

    def is_formatted(self, position: int) -> bool:
        kind = self.columns[position].type
        typed = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_time(kind)
        return typed or position in self.formatted

    def followed_by(self, later: "Block") -> "Block":
        positions = range(len(self.columns))
        return Block(
            [pa.concat_arrays([self.columns[at], later.columns[at]]) for at in positions],
            np.append(self.rows, later.rows),
            self.faults | later.faults,
            {at: np.append(self.typed_rows(at), later.typed_rows(at)) for at in positions},
            self.formatted | later.formatted,
            self.ragged | later.ragged,
            np.append(self.blank_rows, later.blank_rows),
            np.append(self.empty_lines, later.empty_lines),
        )

    def take(self, indexes: NDArray[np.int64]) -> "Block":
        columns = [cells.take(indexes) for cells in self.columns]
        return replace(self, columns=columns, rows=self.rows[indexes])


@dataclass(repr=False)
class Part:
    """One open file or object."""

    source: str
    names: list[str]
    blocks: Iterator[Block]
    written_by_hand: bool = False
    """True of text and spreadsheets, where blank lines or totals may stand among the data."""
    spare: frozenset[int] = frozenset()
    """The positions of the unnamed columns that are read only if asked for."""
    delimiter: str = ""
    opens: bool = True
    closes: bool = True
    """False of a span that has rows of its file before it, or after it."""


def row_numbers(first: int, count: int) -> NDArray[np.int64]:
    return np.arange(first, first + count, dtype=np.int64)


def _is_inexact(value: object) -> bool:
    return isinstance(value, float) and (value % 1 > 0 or value >= 1e15)
