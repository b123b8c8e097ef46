"""Which rows are held out to choose a model's settings, and to measure it."""

import datetime
import math
import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hideleaf.core.arrays import Array
from hideleaf.core.cells.distinct import read_distinct
from hideleaf.core.protected import ID_FIELD
from hideleaf.core.tables import Batch
from hideleaf.spec.dates import read_date
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.numbers import read_number

FOLDS = 6
TARGET_HELD_OUT_ROWS = 40_000
LAST_SHARE = 0.2
MAX_HELD_MARGINS = 1 << 21
_EPOCH = datetime.datetime(1970, 1, 1)


class Fold(NamedTuple):
    """The places of the rows to learn from, and of those to measure on."""

    learned: Array
    held: Array

    @classmethod
    def holding(cls, held: Array) -> "Fold":
        return cls(np.flatnonzero(~held), np.flatnonzero(held))

    def for_outputs(self, outputs: int) -> "Fold":
        """Measure on fewer rows, where a margin for each of many classes would fill memory."""
        if outputs < 2 or len(self.held) * outputs <= MAX_HELD_MARGINS:
            return self
        held = np.random.default_rng(0).permutation(self.held)[: MAX_HELD_MARGINS // outputs]
        return Fold(self.learned, np.sort(held))


def folds_of_runs(rows: int, max_folds: int) -> list[Fold]:
    """Hold out runs of neighbouring rows: single rows would leak in a file in time order."""
    return _folds((rows - 1 - np.arange(rows)) * min(rows, 3 * FOLDS) // rows, max_folds)


def _folds(group_of_row: Array, max_folds: int) -> list[Fold]:
    wanted = -(-TARGET_HELD_OUT_ROWS * FOLDS // len(group_of_row))
    count = min(FOLDS, max_folds, int(group_of_row.max()) + 1, wanted)
    return [Fold.holding(group_of_row % FOLDS == fold) for fold in range(count)]


@dataclass(frozen=True)
class Validation:
    scheme: str = "random"
    column: str | None = None
    chosen: bool = False
    """Whether the user asked for it."""

    @classmethod
    def parse(cls, text: str | None) -> "Validation":
        scheme, _, column = (part.strip() for part in str(text or "random").partition(":"))
        if scheme not in (("time", "group") if column else ("runs", "random", "last")):
            raise HideleafError("`validate=` takes runs, random, last, time:COLUMN or group:COLUMN")
        return cls(scheme, column or None, bool(text))

    def __str__(self) -> str:
        return {
            "runs": "held-out runs of rows",
            "random": "rows held out at random",
            "last": "the last fifth of the rows",
            "time": f"the latest rows by {self.column!r}",
            "group": f"held-out groups of {self.column!r}",
        }[self.scheme]

    def keys(self, batch: Batch) -> Array:
        """Return each row's time or group as a number. The rows carry the column as their id."""
        if self.column is None:
            return np.zeros(len(batch))
        cells = batch[ID_FIELD]
        if not pa.types.is_string(cells.type):
            if self.scheme == "time" or not pa.types.is_integer(cells.type):
                raise HideleafError(f"{self.column!r} is not kept, so it gives no {self.scheme}")
            return np.asarray(cells.to_numpy(), float)
        # The copy shares the marks of skipped rows, and lets an error name the column.
        named = Batch(
            {self.column: cells}, batch.rows, batch.source, batch.options, {}, batch.skipped
        )
        day_first = batch.options.get("day_first")

        def read(cell: str) -> float:
            return zlib.crc32(cell.encode()) if self.scheme == "group" else _time(cell, day_first)

        values, places = read_distinct(named, self.column, read, 0.0)
        return np.array(values, float).take(places)

    def folds(self, keys: Array, max_folds: int) -> list[Fold]:
        rows, shuffler = len(keys), np.random.default_rng(0)
        if self.scheme == "runs":
            return folds_of_runs(rows, max_folds)
        distinct, ranks = np.unique(keys if self.column else np.arange(rows), return_inverse=True)
        if len(distinct) < 2:
            raise HideleafError(f"{self.column!r} has one value only, so `validate=` cannot use it")
        if self.scheme in ("random", "group"):
            return _folds(shuffler.permutation(len(distinct))[ranks], max_folds)
        # Rows of one time stay on one side.
        first_held = max(1, np.sort(ranks)[int(rows * (1 - LAST_SHARE))])
        return [Fold.holding(ranks >= first_held)]


def _time(cell: str, day_first: bool | None) -> float:
    try:
        time, _ = read_number(cell)
    except ValueError:
        # A month alone, as in 2024-02, stands for its first day.
        moment = read_date(cell + "-01" * (len(cell) == 7 and cell[4] == "-"), day_first=day_first)
        time = (moment - _EPOCH).total_seconds() if moment else math.nan
    if math.isnan(time):
        raise ValueError("the time is missing")
    return time
