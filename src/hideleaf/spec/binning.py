"""Which bin of an additive model a cell falls in. Each cell is read alone, and none is an error."""

import bisect
import contextlib
import datetime
import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hideleaf.spec.canonical import fold, fold_label
from hideleaf.spec.dates import read_date
from hideleaf.spec.numbers import MISSING_SPELLINGS, read_number

MISSING_BIN, OTHER_BIN, FIRST_VALUE_BIN = 0, 1, 2
EPOCH = datetime.datetime(1970, 1, 1)
LONGEST_QUANTITY = 64


@dataclass(frozen=True)
class Binning:
    """The bins are: missing, other, each of `values`, each of `points`, and the intervals.

    A number or a date has one more interval than `edges`. A date counts days from EPOCH.
    """

    kind: str = "text"
    values: Sequence[str] = ()
    """Listed text. Among numbers or dates, it is text that is no number or date."""
    points: Sequence[float] = ()
    """Exact quantities that have a bin of their own, rising."""
    edges: Sequence[float] = ()
    decimal: str | None = None
    day_first: bool | None = None

    @property
    def first_point(self) -> int:
        return FIRST_VALUE_BIN + len(self.values)

    @property
    def first_interval(self) -> int:
        return self.first_point + len(self.points)

    @property
    def size(self) -> int:
        return self.first_interval + (0 if self.kind == "text" else len(self.edges) + 1)

    @functools.cached_property
    def listed(self) -> dict[str, int]:
        """The bin of each canonical text that has one. A closing full stop means nothing."""
        places = list(enumerate(self.values, FIRST_VALUE_BIN))
        loose = {fold_label(text) + stop: place for place, text in places for stop in ("", ".")}
        missing = dict.fromkeys([""] if self.kind == "text" else MISSING_SPELLINGS, MISSING_BIN)
        return loose | {fold(text): place for place, text in places} | missing

    def quantity(self, folded: str) -> float:
        """Return a canonical cell's number or days, or NaN. A spelling of its own also counts."""
        if self.kind == "text" or len(folded) > LONGEST_QUANTITY:
            return math.nan
        if self.kind == "number":
            for mark in (self.decimal, None):
                with contextlib.suppress(ValueError):
                    return read_number(folded, mark)[0]
            return math.nan
        for order in (self.day_first, None):
            with contextlib.suppress(ValueError):
                moment = read_date(folded, None, order)
                return (moment - EPOCH) / datetime.timedelta(1) if moment else math.nan
        return math.nan

    def bin_of(self, cell: str) -> int:
        folded = fold(cell)
        if math.isnan(quantity := self.quantity(folded)):
            return self.listed.get(folded, OTHER_BIN)
        if quantity in self.points:
            return self.first_point + self.points.index(quantity)
        return self.first_interval + bisect.bisect_right(self.edges, quantity)


def read_binnings(model: Mapping[str, Any]) -> dict[str, Binning]:
    """Return the columns of an additive model's header, in the order of their effects."""
    if any(sorted(column["points"]) != list(column["points"]) for column in model["columns"]):
        raise ValueError("the points do not rise")
    return {
        column["name"]: Binning(**{key: value for key, value in column.items() if key != "name"})
        for column in model["columns"]
    }
