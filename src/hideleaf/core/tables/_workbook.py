"""Spreadsheets, which are read a whole sheet at a time."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from hideleaf.core.tables._header import HEAD_ROWS, empty_file, find_header, names_found
from hideleaf.core.tables._input import Input
from hideleaf.core.tables._options import ReadOptions, Request
from hideleaf.core.tables._part import BATCH_ROWS, Block, Part, row_numbers
from hideleaf.spec.canonical import fold, spell
from hideleaf.spec.errors import TableError
from hideleaf.spec.notices import log


def open_sheet(opened: Input, expected: Collection[str], options: ReadOptions) -> CalamineSheet:
    try:
        return _choose_sheet(CalamineWorkbook.from_filelike(opened.file), opened, expected, options)
    except CalamineError:
        raise TableError(
            "this is not a spreadsheet that opens: it is cut off, locked, or a zip archive; "
            "get a fresh copy, or unpack it",
            opened.name,
        ) from None


def open_workbook(opened: Input, request: Request) -> Part:
    sheet = open_sheet(opened, request.expected, request.options)
    head = _head(sheet, HEAD_ROWS + (request.options.get("header_row") or 0))
    header = find_header(head, request, opened.name)
    start = header.rows_above_data
    rows: Iterator[list[Any]] = itertools.islice(sheet.iter_rows(), start, None)
    if merged := [area for area in sheet.merged_cell_ranges or () if area[0][0] >= start]:
        if request.guess:
            rows = _unmerged(rows, merged, start, (sheet.start or (0, 0))[1])
        else:
            log.warning("%s: a merged cell counts in its first row alone; unmerge it", opened.name)
    names = (header.names + [""] * sheet.width)[: len(head[0])]
    spare = header.spare | set(range(len(header.names), len(names)))
    return Part(opened.name, names, _blocks(rows, start + 1), written_by_hand=True, spare=spare)


def _unmerged(
    rows: Iterator[list[Any]], merged: Sequence[Any], start: int, first_column: int
) -> Iterator[list[Any]]:
    """Give each cell of a merged area its value. One that is alone in its row is only a note."""
    starting = defaultdict(list)
    for (top, left), (bottom, right) in merged:
        if left >= first_column:
            starting[top].append((bottom, left - first_column, right + 1 - first_column))
    areas: list[tuple[int, int, int, Any]] = []
    for number, row in enumerate(rows, start):
        areas = [area for area in areas if area[0] >= number]
        areas += [(*area, row[area[1]]) for area in starting.get(number, ()) if area[1] < len(row)]
        for _, left, right, value in areas:
            if right - left == 1 or any(cell != "" for cell in row[:left] + row[right:]):
                row[left:right] = [value] * len(row[left:right])
        yield row


def _choose_sheet(
    book: CalamineWorkbook, opened: Input, expected: Collection[str], options: ReadOptions
) -> CalamineSheet:
    names = book.sheet_names
    if wanted := options.get("sheet"):
        names = [name for name in names if fold(name) == fold(wanted)]
        if not names:
            raise TableError(f"there is no sheet {wanted!r}; check `sheet=`", opened.name)
    sheets = [sheet for sheet in map(book.get_sheet_by_name, names) if sheet.height]
    if not sheets:
        raise empty_file(opened.name)
    # A cover or a page of notes is one column wide, and lacks the expected names.
    scores = [
        (max(names_found(_head(sheet, HEAD_ROWS), expected)), sheet.width > 1) for sheet in sheets
    ]
    best = [sheet for sheet, score in zip(sheets, scores, strict=True) if score == max(scores)]
    if len(best) > 1:
        listed = ", ".join(repr(sheet.name) for sheet in best)
        raise TableError(
            f"several sheets hold a table ({listed}); name one with `sheet=`", opened.name
        )
    return best[0]


def _head(sheet: CalamineSheet, count: int) -> list[list[str]]:
    return [[spell(cell) for cell in row] for row in itertools.islice(sheet.iter_rows(), count)]


def _blocks(rows: Iterator[Sequence[object]], next_row: int) -> Iterator[Block]:
    while group := list(itertools.islice(rows, BATCH_ROWS)):
        columns = list(zip(*group, strict=True))
        block = Block.of_values(columns, row_numbers(next_row, len(group)), {})
        formatted = (at for at, values in enumerate(columns) if _may_be_formatted(values))
        yield replace(block, formatted=frozenset(formatted))
        next_row += len(group)


def _may_be_formatted(values: Sequence[object]) -> bool:
    some = [value for value in values[:HEAD_ROWS] if value != ""]
    return sum(not isinstance(value, str | bool) for value in some) * 10 > len(some)
