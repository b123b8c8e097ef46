"""The public classes of spelling into which cells are sorted, each cell by itself."""

import contextlib
import itertools
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hideleaf.core.arrays import Array
from hideleaf.core.cells.numbers import WHOLE, plain_numbers
from hideleaf.core.cells.text import fold_cells
from hideleaf.spec.binning import LONGEST_QUANTITY
from hideleaf.spec.dates import read_date
from hideleaf.spec.errors import AmbiguousError
from hideleaf.spec.numbers import MISSING_SPELLINGS, read_number

MAX_PLACES = 6
# Leading zeros, or more digits than a quantity has.
_CODE = r"^(0[0-9]+|\+?[0-9]{16,})$"
# These spare Python most text. They pass every number and date.
_MAYBE_NUMBER = r"^[^a-z]*[0-9][^a-z]*(e[+-]?[0-9]+[^a-z]*)?$"
_MAYBE_DATE = r"[0-9a-z][-/., ]+[0-9a-z]+[-/., ]+[0-9]"


class Spelling(NamedTuple):
    kind: str
    precision: int = 0
    """A number's decimal places. For a date, 1 if it has a time of day."""
    reading: str = ""
    """The decimal mark or the order of a date that the cell proves, or `ambiguous`."""


SPELLINGS = [
    *map(Spelling, ["text", "code", "missing"]),
    *itertools.starmap(
        Spelling, itertools.product(["number"], range(MAX_PLACES + 1), ["", ".", ","])
    ),
    Spelling("number", 0, "ambiguous"),
    *itertools.starmap(
        Spelling, itertools.product(["date"], (0, 1), ["", "day", "month", "ambiguous"])
    ),
]
_PLACE = {spelling: place for place, spelling in enumerate(SPELLINGS)}


def classify(cells: pa.Array) -> Array:
    """Return each cell's place among SPELLINGS."""
    folded = fold_cells(cells)

    def matching(pattern: str) -> Array:
        return np.asarray(pc.match_substring_regex(folded, pattern).to_numpy(zero_copy_only=False))

    places, whole = np.zeros(len(cells), int), plain_numbers(folded, None)[1] == WHOLE
    unusual = np.flatnonzero(~whole & matching(f"{_MAYBE_NUMBER}|{_MAYBE_DATE}"))
    places[unusual] = [_PLACE[_spelling(text)] for text in folded.take(unusual).to_pylist()]
    places[whole], places[matching(_CODE)] = _PLACE[Spelling("number")], _PLACE[Spelling("code")]
    missing = pc.is_in(folded, pa.array(sorted(MISSING_SPELLINGS))).to_numpy(zero_copy_only=False)
    places[missing] = _PLACE[Spelling("missing")]
    return places


def _spelling(folded: str) -> Spelling:
    if len(folded) > LONGEST_QUANTITY:
        return Spelling("text")
    try:
        number, mark = read_number(folded)
    except AmbiguousError:
        return Spelling("number", 0, "ambiguous")
    except ValueError:
        return _date_spelling(folded)
    places = next((n for n in range(MAX_PLACES) if round(number, n) == number), MAX_PLACES)
    # 1.234 proves nothing, since it is a thousand and more in much of Europe.
    proves = mark and not re.search(r"(^|[^0-9.,])[1-9][0-9]{0,2}\.[0-9]{3}($|[^0-9.,])", folded)
    return Spelling("number", places, str(mark) if proves else "")


def _date_spelling(folded: str) -> Spelling:
    found = {}
    for reading, day_first in (("", None), ("day", True), ("month", False)):
        with contextlib.suppress(ValueError):
            found[reading] = read_date(folded, None, day_first)
    if not (moment := next(iter(found.values()), None)):
        return Spelling("text")
    reading = "ambiguous" if found.keys() == {"day", "month"} else next(iter(found))
    return Spelling("date", int(bool(moment.hour or moment.minute or moment.second)), reading)
