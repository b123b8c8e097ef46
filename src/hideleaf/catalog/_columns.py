"""Which columns of a table to read, and the numbers in a column."""

import re
from collections.abc import Sequence

from hideleaf.catalog._hints import MAX_HINTS
from hideleaf.catalog._units import NO_UNIT, NONE, unit_named
from hideleaf.core.arrays import Array
from hideleaf.core.cells.numbers import read_numbers
from hideleaf.core.tables import Batch, Table
from hideleaf.spec.canonical import fold

Names = Sequence[str] | str | None
"""Column names, in a list or with commas between them."""


def optional_column(table: Table, asked: str | None, usual: str) -> str | None:
    """Return the column that was asked for, or else the usual one if the table has it."""
    if asked is not None or usual in map(fold, table.names):
        return table.find(usual if asked is None else asked)
    return None


def listed(names: Names) -> list[str]:
    return [name.strip() for name in (names.split(",") if isinstance(names, str) else names or ())]


def numbers_in(batch: Batch, column: str) -> Array:
    """Return a column as floats, NaN where a cell holds anything else."""
    return read_numbers(batch.lenient(), column)


class ColumnName:
    """The words in a name such as `screenSize_in` or `Weight (kg)`, and the unit at its end."""

    def __init__(self, name: str) -> None:
        spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name)
        words = re.findall(r"[^\s_()\[\],:./-]+", spaced)
        self.name, self.unit, self.all_words = name, NO_UNIT, tuple(map(fold, words))
        last = words[-1] if words else ""
        # `Weight (g)` and `Horsepower` end in a unit, but `Vitamin C` and `Mg` do not.
        is_spelled_out = len(last) > 2
        is_word = len(words) < 2 or re.search(r" [^\W\d]$", name)
        unit = unit_named(last) if is_spelled_out or not is_word else None
        if unit and unit.dimension != NONE:
            self.unit, words = unit, words[:-1] or words
        self.words = tuple(map(fold, words))[-MAX_HINTS:]
        self.hints = self.all_words[-MAX_HINTS:] if is_spelled_out else self.words
        """A query may say `year` for `model_year`, but not `in` for `screen_in`."""
