"""Find the header among the first rows of a text file or a spreadsheet."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from hideleaf.core.tables._options import ReadOptions
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import TableError
from hideleaf.spec.notices import log

HEAD_ROWS = 200
MAX_TITLE_ROWS = 30
NUMBER_LIKE = re.compile(r"[-+($€£]*[0-9][0-9,.:/ '-]*[)%€]?")

Rows = Sequence[Sequence[str]]


@dataclass(repr=False)
class Header:
    names: list[str]
    rows_above_data: int


def empty_file(source: str) -> TableError:
    return TableError("the file is empty; give a table with a header and rows", source)


def usual_width(rows: Rows) -> tuple[int, int]:
    """Return the commonest row width (the larger, in a tie), and how many rows have it."""
    widths = Counter(len(row) for row in rows if _filled(row))
    return max(widths.items(), key=lambda item: (item[1], item[0]), default=(0, 0))


def names_found(rows: Rows, expected: Collection[str]) -> list[int]:
    """Return how many of the expected names each of the first rows holds."""
    wanted = {fold(name) for name in expected}
    return [len(wanted.intersection(map(fold, row))) for row in rows[:MAX_TITLE_ROWS]]


def find_header(rows: Rows, expected: Collection[str], options: ReadOptions, source: str) -> Header:
    if not any(map(_filled, rows)):
        raise empty_file(source)
    given = list(options.get("names") or ())
    if header_row := options.get("header_row"):
        if header_row > len(rows):
            raise TableError("`header_row=` lies past the start of the file", source)
        return Header(_padded(given or rows[header_row - 1], rows[header_row:]), header_row)
    if given:
        return _under_given_names(rows, given, source)
    found = names_found(rows, expected)
    index = _first_full_row(rows)
    if max(found) > found[min(index, len(found) - 1)] and _may_be_header(rows, found):
        index = found.index(max(found))
    if not any(found[index : index + 1]) and _looks_like_data(rows[index], rows[index + 1 :]):
        raise TableError(
            "there seems to be no header, as this row looks like data; name the columns with "
            f"`names=`, or pass `header_row={index + 1}` if it is the header",
            source,
            index + 1,
        )
    _mention_title(rows[:index], source)
    return Header(_padded(rows[index], rows[index + 1 :]), index + 1)


def _filled(row: Sequence[str]) -> list[int]:
    return [position for position, cell in enumerate(row) if cell.strip()]


def _first_full_row(rows: Rows) -> int:
    """Return the first row that is not blank or, as titles are, much emptier than the table."""
    width, _ = usual_width(rows)
    used = {position for row in rows if len(row) == width for position in _filled(row)}
    candidates = [index for index, row in enumerate(rows) if _filled(row)]
    for index in candidates[:MAX_TITLE_ROWS]:
        filled = set(_filled(rows[index]))
        # pandas leaves the first name empty, above its index.
        if used - {0} <= filled or len(filled) > max(2, len(used) / 2):
            return index
    return candidates[0]


def _may_be_header(rows: Rows, found: list[int]) -> bool:
    """Tell a header from a title, or a cell of data, that happens to hold an expected name."""
    index = found.index(max(found))
    wide = len(_filled(rows[index])) * 2 >= usual_width(rows)[0] or max(found) > 1
    return wide and not _looks_like_data(rows[index], rows[index + 1 :])


def _looks_like_data(row: Sequence[str], below: Rows) -> bool:
    recurring, numeric_columns, numeric_names = 0, 0, 0
    for position in _filled(row):
        name = row[position].strip()
        cells = [other[position].strip() for other in below if position < len(other)]
        cells = [cell for cell in cells if cell]
        recurring += name in cells
        if sum(bool(NUMBER_LIKE.fullmatch(cell)) for cell in cells) > len(cells) / 2:
            numeric_columns += 1
            numeric_names += bool(NUMBER_LIKE.fullmatch(name))
    if numeric_columns:
        return numeric_names == numeric_columns
    repeated_whole = list(row) in map(list, below) and len(below) > recurring
    return recurring * 2 >= len(row) and (not repeated_whole or below.count(row) > 1)


def _under_given_names(rows: Rows, given: list[str], source: str) -> Header:
    width, _ = usual_width(rows)
    names = _padded(given, rows)
    if len(names) != width:
        raise TableError(f"`names=` gives {len(given)} names, but rows have {width} cells", source)
    found = names_found(rows, given)
    if max(found) == len(given):
        return Header(names, found.index(len(given)) + 1)
    titles = 0
    while width > 1 and len(rows[titles]) <= 1:
        titles += 1
    _mention_title(rows[:titles], source)
    return Header(names, titles)


def _padded(names: Sequence[str], below: Rows) -> list[str]:
    """Fit the header to rows that, unlike it, end or do not end in a separator."""
    width, _ = usual_width(below)
    fitted = [name.strip() for name in names]
    if width and not any(fitted[width:]):
        fitted = fitted[:width]
    if not any(_filled(row[len(fitted) :]) for row in below if len(row) == width):
        fitted += [""] * (width - len(fitted))
    return fitted


def _mention_title(rows: Rows, source: str) -> None:
    if count := sum(bool(_filled(row)) for row in rows):
        log.warning("%s: took %d line(s) above the table for a title, not for data", source, count)
