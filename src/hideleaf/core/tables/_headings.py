"""Tell a row of headings, or a note, from data: by what the rows below it hold."""

import itertools
import re
from collections.abc import Sequence

from hideleaf.spec.canonical import fold
from hideleaf.spec.numbers import is_missing

NUMBER_LIKE = re.compile(r"[-+($€£]*[0-9][0-9,.:/ '-]*[)%€]?")
NOTE_START = re.compile(
    r"((foot)?notes?|sources?|quelle|fuente)( ?[0-9]* ?[.:)\u2013-]|$|( \S+){3})|table [0-9]"
    r"|\([0-9]+ rows?\b|[^:]*[^\W\d] ?:( |$)|[©*†‡#]+ ?\w|_{4,}$"
    r"|([0-9]{1,2}[.)/]|[(\[]\w{1,2}[)\]]|[a-z]\)) [^\W\d]",
    re.IGNORECASE,
)
_STARTS_AS_NUMBER = re.compile(r"[-+($€£<>~ ]*\.?[0-9]")
_YEAR = re.compile(r"(1[89]|2[01])[0-9]{2}")
_PERIOD = re.compile(
    rf"{_YEAR.pattern}([-/][0-9]{{2,4}})?|[0-9]{{1,4}}([-/.])[0-9]{{1,2}}\3[0-9]{{1,4}}"
)
_FOUR_DIGITS = re.compile(r"^[0-9]{4}\b|[0-9][-/][0-9]|\.[0-9]+\.")
_ENOUGH_CELLS = 3

Row = Sequence[str]
Rows = Sequence[Row]


def filled(row: Row) -> list[int]:
    return [position for position, cell in enumerate(row) if cell.strip()]


def cells_at(position: int, rows: Rows) -> list[str]:
    """Return a column's cells that are not empty."""
    return [cell for row in rows if position < len(row) and (cell := row[position].strip())]


def _share(pattern: re.Pattern[str], cells: Sequence[str]) -> float:
    return sum(map(bool, map(pattern.fullmatch, cells))) / max(1, len(cells))


def looks_like_data(row: Row, below: Rows, repeats: int = 1) -> bool:
    """A cell of text looks like data if it comes `repeats` more times in its column."""
    recurring, numeric_columns, numeric_names = 0, 0, 0
    for position in filled(row):
        name, cells = row[position].strip(), cells_at(position, below)
        recurring += cells.count(name) >= repeats
        if _share(NUMBER_LIKE, cells) > 0.5:
            numeric_columns += 1
            numeric_names += bool(NUMBER_LIKE.fullmatch(name))
    if numeric_columns:
        return numeric_names == numeric_columns
    repeated_whole = list(row) in map(list, below) and len(below) > recurring
    return recurring * 2 >= len(row) and (not repeated_whole or below.count(row) > 1)


def names_periods(row: Row, below: Rows, fewest: int = 2) -> bool:
    """Tell whether a row's numbers are years or dates in order, above cells that are neither."""
    places = [position for position in filled(row) if NUMBER_LIKE.fullmatch(row[position].strip())]
    names = [row[position].strip() for position in places]
    if len(set(names)) < fewest or _share(_PERIOD, names) < 1:
        return False
    cells = [cell for place in places for cell in cells_at(place, below)]
    if len(set(names)) == 1:
        # One year is a heading only above figures of quite another size.
        return len(cells) > 2 * _ENOUGH_CELLS and not any(map(_FOUR_DIGITS.search, cells))
    if _share(_YEAR, names) == 1:
        steps = [int(later) - int(year) for year, later in itertools.pairwise(names)]
        if min(steps) < 0 < max(steps) or min(map(abs, steps)) > 10:
            return False
    return _share(_PERIOD, cells) < 0.5


def _is_rule(row: Row) -> bool:
    return bool(re.fullmatch("[-= ,]*[-=]{2}[-= ,]*", ",".join(row)))


def last_heading(rows: Rows, most: int) -> int:
    """Count the rows, under a header's first, down to one that shows where the header ends."""
    for count, row in enumerate(rows[:most], 1):
        # Survey tools close the header with a key for each column, in JSON.
        keyed = [all(cell.startswith('{"') for cell in each) for each in rows[count - 1 :][:2]]
        if len(row) > 1 and keyed == [True, False] and count < _ENOUGH_CELLS:
            return count
    # A time series may have lines such as `Unit` and `Release date` above its first period.
    firsts = ["".join(row[:1]).strip() for row in rows]
    labels = list(itertools.takewhile(re.compile(r"[^\W\d]\D*").fullmatch, firsts))
    count, periods = len(labels), list(filter(None, firsts[len(labels) :][: 2 * _ENOUGH_CELLS]))
    dated = len(periods) >= _ENOUGH_CELLS and all(map(_YEAR.search, periods))
    if dated and 1 < len(set(labels)) == count <= most:
        numeric = any(map(NUMBER_LIKE.fullmatch, rows[count - 1]))
        return count * (any(map(NUMBER_LIKE.fullmatch, rows[count][1:])) and not numeric)
    return 0


def signs_of_heading(row: Row, below: Rows, above: Row = ()) -> int:
    """Count the signs that a row is a heading; none, if any of its cells is like the data below.

    `above` is the header's first row, if this may be a further one.
    """
    if names_periods(row, below) or (above and _is_rule(row) and not any(map(_is_rule, below))):
        return max(2, len(row))
    below = [other for other in below if filled(other)]
    signs: set[str | int] = set()
    for position, name in enumerate(map(str.strip, row)):
        cells = cells_at(position, below)
        over = above[position].strip() if position < len(above) else None
        if not name:
            # Any cell of a row may be missing, but seldom the first, which names the row.
            if above and not position and len(cells) == len(below) >= _ENOUGH_CELLS:
                signs.add("a gap")
            continue
        if is_missing(fold(name)):
            continue
        # A survey's column for one choice holds nothing but that choice's heading.
        if name in cells and not (set(cells) == {name} and len(cells) < len(below)):
            return 0
        numbers = [cell for cell in cells if _STARTS_AS_NUMBER.match(cell)]
        if _STARTS_AS_NUMBER.match(name) and len(numbers) * 2 > len(cells):
            return 0
        if len(numbers) >= _ENOUGH_CELLS and len(numbers) * 4 >= len(cells) * 3:
            signs.add(name)
        elif over in ("", name) or (name.endswith("?") and "?" not in "".join(cells)):
            signs.add(position)
    return len(signs) * any(sign != "a gap" for sign in signs)
