"""Find the header among the first rows of a text file or a spreadsheet."""

import itertools
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from hideleaf.core.tables._headings import (
    NOTE_START,
    Rows,
    cells_at,
    filled,
    last_heading,
    looks_like_data,
    names_periods,
    signs_of_heading,
)
from hideleaf.core.tables._names import joined_names
from hideleaf.core.tables._options import MAX_HEADER_ROWS, Request
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import TableError
from hideleaf.spec.notices import log

HEAD_ROWS = 200
MAX_TITLE_ROWS = 30
_ROWS_COMPARED = 40


@dataclass(repr=False)
class Header:
    names: list[str]
    rows_above_data: int
    spare: frozenset[int]
    """The positions of the unnamed columns that are not taken for the table's."""


def empty_file(source: str) -> TableError:
    return TableError("the file is empty; give a table with a header and rows", source)


def usual_width(rows: Rows) -> tuple[int, int]:
    """Return the commonest row width (the larger, in a tie), and how many rows have it."""
    widths = Counter(len(row) for row in rows if any(map(str.strip, row)))
    return max(widths.items(), key=lambda item: (item[1], item[0]), default=(0, 0))


def names_found(rows: Rows, expected: Collection[str]) -> list[int]:
    """Return how many of the expected names each of the first rows holds."""
    wanted = {fold(name) for name in expected}
    return [len(wanted and wanted.intersection(map(fold, row))) for row in rows[:MAX_TITLE_ROWS]]


def find_header(rows: Rows, request: Request, source: str) -> Header:
    if not any(map(filled, rows)):
        raise empty_file(source)
    given = [name.strip() for name in request.options.get("names") or ()]
    if header_row := request.options.get("header_row"):
        if header_row > len(rows):
            raise TableError("`header_row=` lies past the start of the file", source)
        if not (given or filled(rows[header_row - 1])):
            cause = "this row is blank; `header_row=` counts blank rows, as a spreadsheet does"
            raise TableError(cause, source, header_row)
        first = header_row - 1
    elif given and not request.options.get("header_rows"):
        start = _start_under_given_names(rows, given, source, request.guess)
        return Header(given, start, _spare(given, rows[start:], request, source))
    else:
        first = _first_header_row(rows, request, source)
    start = first + (request.options.get("header_rows") or _depth(rows, first, request, source))
    names = given or joined_names(rows[first:start], request.expected)
    return Header(names, start, _spare(names, rows[start:], request, source))


def _first_header_row(rows: Rows, request: Request, source: str) -> int:
    found = names_found(rows, request.expected)
    full = _full_rows(rows, request.guess)
    index = _below_notes(rows, full) if request.guess else full[0]
    # Without guesses the first row with the names wins, so a row of data that has them cannot.
    own = found[min(index, len(found) - 1)] if request.guess else 0
    if max(found) > own and _may_be_header(rows, found, request):
        index = found.index(max(found))
    if not any(found[index : index + 1]):
        # A header that leaves many columns unnamed is as empty as a title.
        row_above = rows[index - 1] if index else ()
        above = filled(row_above) if len(row_above) >= len(filled(rows[index])) else []
        is_data = _is_data(rows, index, request)
        if is_data and len(above) > 1 and request.guess:
            index -= 1
        elif above and (is_data or not request.guess):
            cause = "this row could be a title, or a header with unnamed columns; "
            cause += "pass `header_row=` or `names=`"
            raise TableError(cause, source, index)
        elif is_data:
            raise TableError(
                "there seems to be no header, as this row looks like data; name the columns with "
                f"`names=`, or pass `header_row={index + 1}` if it is the header",
                source,
                index + 1,
            )
    _mention_title(rows[:index], source)
    return index


def _full_rows(rows: Rows, guess: bool) -> list[int]:
    """Return the first rows that are not blank or, as titles are, much emptier than the table."""
    width, count = usual_width(rows)
    uses = Counter(position for row in rows if len(row) == width for position in filled(row))
    # Where each row must be read by itself, no single row decides that a column is in use.
    used = {position for position, times in uses.items() if guess or times * 2 > count}
    candidates = [index for index, row in enumerate(rows) if any(map(str.strip, row))]
    # pandas leaves the first name empty, above its index.
    return [
        index
        for index in candidates[:MAX_TITLE_ROWS]
        if used - {0} <= (own := set(filled(rows[index]))) or len(own) > max(2, len(used) / 2)
    ] or candidates[:1]


def _below_notes(rows: Rows, full: list[int]) -> int:
    """Pass over notes that are as wide as the table: a blank row or their wording sets them off."""
    header = full[0]
    # Where an empty line follows every row, it sets nothing off.
    spaced = not any(all(pair) for pair in itertools.pairwise(rows[header:]))
    for earlier, index in itertools.pairwise(full):
        row, below = rows[index], rows[index + 1 :][:_ROWS_COMPARED]
        set_off = not (spaced or all(map(filled, rows[earlier:index])))
        if (set_off or NOTE_START.match(rows[header][0].strip())) and (
            signs_of_heading(row, below) >= 2 - set_off and not looks_like_data(row, below)
        ):
            header = index
        elif names_periods(row, below):
            return index if set_off else header
        elif looks_like_data(row, below):
            break
    return header


def _depth(rows: Rows, first: int, request: Request, source: str) -> int:
    """Return how many rows the header seems to take."""
    if not request.guess:
        return 1
    below = rows[first + 1 :]
    depth = 1 + last_heading(below, MAX_HEADER_ROWS - 1)
    while depth < min(MAX_HEADER_ROWS, len(below)):
        row, data = below[depth - 1], below[depth:][:_ROWS_COMPARED]
        if signs_of_heading(row, data, rows[first]) < 2:
            break
        depth += 1
    if depth > 1:
        log.warning(
            "%s: took rows %d to %d for the header; `header_row=` and `header_rows=` say otherwise",
            source,
            first + 1,
            first + depth,
        )
    if len(rows[first]) > 1 and rows[first] in below[depth - 1 :]:
        again = rows.index(rows[first], first + depth) + 1
        log.warning("%s: row %d repeats the header, and is read as data; remove it", source, again)
    return depth


def _may_be_header(rows: Rows, found: list[int], request: Request) -> bool:
    """Tell a header from a title, or a cell of data, that happens to hold an expected name."""
    index = found.index(max(found))
    wide = len(filled(rows[index])) * 2 >= usual_width(rows)[0] or max(found) > 1
    return wide and not _is_data(rows, index, request)


def _is_data(rows: Rows, index: int, request: Request) -> bool:
    row, below = rows[index], rows[index + 1 :]
    if not request.guess:
        return looks_like_data(row, below, repeats=2)
    return looks_like_data(row, below) and not names_periods(row, below, fewest=1)


def _start_under_given_names(rows: Rows, given: list[str], source: str, guess: bool) -> int:
    width, count = usual_width(rows)
    longer = sum(bool(filled(row[len(given) :])) for row in rows if len(row) == width)
    if any(given[width:]) or longer * 2 > count:
        raise TableError(f"`names=` gives {len(given)} names, but rows have {width} cells", source)
    found = names_found(rows, given)
    above = rows[: found.index(max(found))]
    # Without guesses, a row that spells the names does not turn the rows above it into a title.
    if max(found) == len(given) and (guess or all(len(row) < len(given) for row in above)):
        return found.index(len(given)) + 1
    titles = 0
    while width > 1 and len(rows[titles]) <= 1:
        titles += 1
    _mention_title(rows[:titles], source)
    return titles


def _spare(names: list[str], below: Rows, request: Request, source: str) -> frozenset[int]:
    unnamed = [position for position, name in enumerate(names) if not name]
    if request.options.get("names"):
        return frozenset(unnamed)
    if not request.guess:
        if any(any(names[position:]) for position in unnamed):
            log.warning("%s: columns that have no name are left out; `names=` names them", source)
        return frozenset(unnamed)
    cells = {position: cells_at(position, below) for position in unnamed}
    spare = {position for position in unnamed if not cells[position]}
    # pandas and R write their row numbers first, under no name.
    if (index := cells.get(0)) and len(set(index)) == len(index) and "".join(index).isdecimal():
        spare.add(0)
        if index[0] not in ("0", "1"):
            log.warning("%s: took the first column, which has no name, for row numbers", source)
    return frozenset(spare)


def _mention_title(rows: Rows, source: str) -> None:
    if count := sum(bool(filled(row)) for row in rows):
        log.warning("%s: took %d line(s) above the table for a title, not for data", source, count)
