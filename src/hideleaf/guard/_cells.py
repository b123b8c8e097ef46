"""Read a policy's column. Each cell is read by itself, and none is an error."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hideleaf.core.arrays import Array
from hideleaf.core.cells.distinct import distinct
from hideleaf.core.cells.numbers import FRACTION, GROUP_LIKE, OTHER, plain_numbers
from hideleaf.core.cells.text import fold_cells
from hideleaf.core.tables import Batch
from hideleaf.spec.canonical import fold
from hideleaf.spec.dates import read_date
from hideleaf.spec.errors import AmbiguousError
from hideleaf.spec.numbers import read_amount

# Any float fits. The time to refuse a long run of digits grows with the square of its length.
LONGEST_NUMBER = 400
_REMEDIES = {
    "number": "name the decimal mark with `decimal='.'` or `decimal=','`",
    "date": "say whether the day is first, with `day_first=True` or `day_first=False`",
}


def seconds(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


class ColumnReader:
    def __init__(self, name: str, kind: str) -> None:
        self._name, self._kind = name, kind
        self._is_text = kind in ("text", "person")
        self._pieces = [pa.array([], pa.large_string() if self._is_text else pa.float64())]
        self._seen: Counter[str] = Counter()

    def add(self, batch: Batch) -> None:
        if not len(batch):
            return
        if self._is_text:
            folded = fold_cells(batch[self._name]).cast(pa.large_string())
            self._pieces.append(pc.if_else(pc.equal(folded, ""), None, folded))
        else:
            values = self._dates(batch) if self._kind == "date" else self._numbers(batch)
            self._pieces.append(pa.array(values, from_pandas=True))

    def cells(self) -> pa.Array:
        return pa.concat_arrays(self._pieces)

    @property
    def unread(self) -> int:
        return self._seen["unread"] + self._seen["ambiguous"]

    def doubts(self) -> Iterator[str]:
        """These come from the clear rows, so they are for the owner alone."""
        cells = f"cell(s) of {self._name!r}"
        if count := self._seen["unread"]:
            yield f"{count:,} {cells} hold no {self._kind}, and count as missing"
        if count := self._seen["ambiguous"]:
            remedy = _REMEDIES[self._kind]
            yield f"{count:,} {cells} could be read in two ways, and count as missing; {remedy}"
        if (count := self._seen["group-like"]) and not self._seen["fraction"]:
            yield (
                f"in {count:,} {cells} a point is taken for the decimal mark, but could separate "
                f"thousands; {_REMEDIES['number']}"
            )

    def _dates(self, batch: Batch) -> Array:
        def read(folded: str) -> float:
            moment = read_date(folded, None, batch.options.get("day_first"))
            return seconds(moment) if moment else math.nan

        return self._each(batch[self._name], read)

    def _numbers(self, batch: Batch) -> Array:
        # A number that was stored as one has a point, whatever the mark of those in text.
        typed = np.isin(batch.rows, batch.typed.get(self._name, ()))
        values = np.empty(len(batch))
        for rows, mark in ((typed, "."), (~typed, batch.options.get("decimal"))):
            if rows.any():
                values[rows] = self._with_mark(batch[self._name].filter(rows), mark)
        return values

    def _with_mark(self, cells: pa.Array, mark: str | None) -> Array:
        values, spellings = plain_numbers(cells, mark)
        if mark is None:
            self._seen["group-like"] += int((spellings == GROUP_LIKE).sum())
            self._seen["fraction"] += int((spellings == FRACTION).sum())
        others = spellings == OTHER
        values[others] = self._each(cells.filter(others), lambda text: read_amount(text, mark)[0])
        return values

    def _each(self, cells: pa.Array, read: Callable[[str], float]) -> Array:
        texts, places = distinct(cells)
        values, counts = np.full(len(texts), np.nan), np.bincount(places)
        for place, folded in enumerate(map(fold, texts)):
            try:
                if len(folded) > LONGEST_NUMBER:
                    raise ValueError
                values[place] = read(folded)
            except ValueError as error:
                fault = "ambiguous" if isinstance(error, AmbiguousError) else "unread"
                self._seen[fault] += int(counts[place])
        return np.asarray(values[places])
