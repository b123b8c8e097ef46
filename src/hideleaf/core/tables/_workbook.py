"""Spreadsheets, which are read a whole sheet at a time."""

import itertools
from collections.abc import Collection, Iterator, Sequence

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from hideleaf.core.tables._header import HEAD_ROWS, empty_file, find_header, names_found
from hideleaf.core.tables._input import Input
from hideleaf.core.tables._options import ReadOptions
from hideleaf.core.tables._part import BATCH_ROWS, Block, Part, row_numbers
from hideleaf.spec.canonical import fold, spell
from hideleaf.spec.errors import TableError


def open_sheet(opened: Input, expected: Collection[str], options: ReadOptions) -> CalamineSheet:
    try:
        return _choose_sheet(CalamineWorkbook.from_filelike(opened.file), opened, expected, options)
    except CalamineError:
        raise TableError(
            "this is not a spreadsheet that opens: it is cut off, locked, or a zip archive; "
            "get a fresh copy, or unpack it",
            opened.name,
        ) from None


def open_workbook(opened: Input, expected: Collection[str], options: ReadOptions) -> Part:
    sheet = open_sheet(opened, expected, options)
    head = _head(sheet, HEAD_ROWS + (options.get("header_row") or 0))
    header = find_header(head, expected, options, opened.name)
    data = itertools.islice(sheet.iter_rows(), header.rows_above_data, None)
    blocks = _blocks(data, header.rows_above_data + 1)
    return Part(opened.name, header.names, blocks, written_by_hand=True)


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
        yield Block.of_values(list(zip(*group, strict=True)), row_numbers(next_row, len(group)), {})
        next_row += len(group)
