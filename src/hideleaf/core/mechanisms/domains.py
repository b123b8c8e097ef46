"""The states that a column's true value can take: bins of a range, or listed values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.core.cells.distinct import distinct
from hideleaf.core.cells.forms import warn_of_percentages
from hideleaf.core.cells.numbers import read_numbers
from hideleaf.core.tables import Batch
from hideleaf.spec.canonical import fold, fold_label
from hideleaf.spec.numbers import MISSING_SPELLINGS
from hideleaf.spec.values import by_value, keyed_by_value

NO_STATE = -1
MISSING, OTHER = "(missing)", "(other)"


@dataclass(frozen=True, repr=False)
class Reading:
    """True states, NO_STATE where the domain has none for a cell, and which cells were odd."""

    states: Array
    odd: dict[str, Array]
    numbers: Array | None = None
    """A number's cells, moved into its range."""


@dataclass(frozen=True)
class Bins:
    """Equal bins. With one for each whole number of the range, they are centred on those."""

    low: float
    high: float
    count: int
    missing: bool = False
    is_numeric: ClassVar[bool] = True

    @property
    def whole(self) -> bool:
        return float(self.low).is_integer() and self.count == self.high - self.low + 1

    @property
    def step(self) -> float:
        return 1.0 if self.whole else (self.high - self.low) / self.count

    @property
    def first_centre(self) -> float:
        return self.low if self.whole else self.low + self.step / 2

    @property
    def centres(self) -> Array:
        return self.first_centre + self.step * np.arange(self.count)

    @property
    def edges(self) -> Array:
        inner = self.low - self.whole / 2 + self.step * np.arange(1, self.count)
        return np.concatenate([[self.low], inner, [self.high]])

    def read(self, batch: Batch, column: str) -> Reading:
        # Skipping a row for this cell would show something of it, so it counts as missing instead.
        apart = Batch(batch.columns, batch.rows, batch.source, batch.options, batch.typed)
        usual_size = (abs(self.low) + abs(self.high)) / 2
        numbers = read_numbers(apart, column, usual_size)
        warn_of_percentages(batch, column, numbers, usual_size)
        absent = np.isnan(numbers)
        start = self.low - self.whole / 2
        inside = np.where(absent, self.low, numbers).clip(self.low, self.high)
        # The 1e-9 keeps a value such as 0.3 from falling short of its edge by rounding.
        states = ((inside - start) / self.step + 1e-9).astype(np.int64).clip(max=self.count - 1)
        states[absent] = self.count if self.missing else NO_STATE
        odd = {
            "missing": absent & ~apart.skipped,
            "unreadable": apart.skipped,
            "out_of_range": (numbers < self.low) | (numbers > self.high),
        }
        return Reading(states, odd, inside)


class Values:
    """The listed values in their order, then OTHER and MISSING where the plan asks for them."""

    is_numeric = False

    def __init__(self, values: Sequence[str], other: bool = False, missing: bool = False) -> None:
        self.names = [*values, *[OTHER] * other, *[MISSING] * missing]
        self._other = len(values) if other else NO_STATE
        self._missing = len(self.names) - 1 if missing else NO_STATE
        self._states = {fold(value): state for state, value in enumerate(values)}
        self._by_value = keyed_by_value(self._states)

    def read(self, batch: Batch, column: str) -> Reading:
        cells, places = distinct(batch[column])
        listed = np.array([self._find(cell) for cell in cells], np.int64)
        absent = (listed < 0) & np.array([fold(cell) in MISSING_SPELLINGS for cell in cells], bool)
        unlisted = (listed < 0) & ~absent
        states = np.select([absent, unlisted], [self._missing, self._other], listed)
        odd = {"missing": absent, "unlisted": unlisted}
        found = {kind: flags.take(places) for kind, flags in odd.items() if flags.any()}
        return Reading(states.take(places), found)

    def _find(self, cell: str) -> int:
        same_value = self._by_value.get(by_value(fold(cell)), NO_STATE)
        return self._states.get(fold(cell), self._states.get(fold_label(cell), same_value))
