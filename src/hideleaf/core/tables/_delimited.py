"""CSV and its kin. The text is cut at the ends of rows, so that Arrow parses pieces in parallel."""

import csv
import functools
import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from hideleaf.core.kernels import scratch
from hideleaf.core.parallel import WORKERS, ordered_map
from hideleaf.core.tables._grid import PADDING, Grid
from hideleaf.core.tables._header import HEAD_ROWS, empty_file, find_header, usual_width
from hideleaf.core.tables._headings import filled
from hideleaf.core.tables._input import HEAD_BYTES, Text, reading
from hideleaf.core.tables._isolating import without_broken_rows
from hideleaf.core.tables._non_rows import is_blank
from hideleaf.core.tables._options import MAX_COLUMNS, MAX_ROW_BYTES, TOO_LONG, Request
from hideleaf.core.tables._part import Block, Part, row_numbers
from hideleaf.core.tables._separator import DELIMITERS, likeliest_separator
from hideleaf.spec.errors import TableError

# Each piece costs some milliseconds of Python, and those in flight are much of the memory.
PIECE_BYTES, PARSERS = 5 << 20, max(1, WORKERS - 1)
_UNREAD = "\0"


class Grammar:
    """Where rows end, given that a quote opens a field only at the field's start."""

    def __init__(self, delimiter: str) -> None:
        self.delimiter = delimiter.encode()
        mark = re.escape(self.delimiter)
        self.padding = b"" if delimiter == " " else b" *+"
        quoted = rb'"[^"]*+(?:""[^"]*+)*+"'
        cell = rb'(?:%s%s|(?!%s"))[^%s\r\n]*+' % (self.padding, quoted, self.padding, mark)
        self.row = re.compile(rb"%s(?:%s%s)*+(?:\r\n|\n|\r)" % (cell, mark, cell))
        self.rows = re.compile(rb"(?:%s)*+" % self.row.pattern)
        self.padded_quote = re.compile(rb"(?<![^%s\r\n])%s(%s)" % (mark, self.padding, quoted))

    def end_of_rows(self, text: bytearray) -> int:
        # A final carriage return may be half of a line end.
        stop = len(text) - text.endswith(b"\r")
        if b'"' not in text:
            line_feed = text.rfind(b"\n", 0, stop)
            return max(line_feed, text.rfind(b"\r", line_feed + 1, stop)) + 1
        rows = self.rows.match(text, 0, stop)
        return rows.end() if rows else 0

    def without_padding(self, text: bytes | bytearray) -> bytes | bytearray:
        """Drop the spaces before opening quotes, which Arrow would take for the cell's start."""
        return self.padded_quote.sub(rb"\1", text) if b' "' in text else text

    def head(self, text: bytes, count: int) -> tuple[list[list[str]], list[int]]:
        """Return the first rows' cells, and where each row starts."""
        rows: list[list[str]] = []
        starts = [0]
        while len(rows) < count and (row := self.row.match(text, starts[-1])):
            rows.append(self.cells(self.without_padding(row[0]).decode()))
            starts.append(row.end())
        return rows, starts

    def cells(self, line: str) -> list[str]:
        reader = csv.reader(io.StringIO(line, newline=""), delimiter=self.delimiter.decode())
        try:
            return next(reader, [])
        except csv.Error:
            # A cell too long for the csv module is no header, and Arrow can still read it.
            return []


@dataclass(frozen=True)
class Widths:
    """How many cells a row may have. Spreadsheets end some rows in empty ones, and not others."""

    named: int
    """Up to the last column that has a name."""
    header: int
    usual: int
    """What most rows have. These are read fastest."""
    doubtful: int | None = None
    """A rare row of this width more likely has an unquoted comma than a stray one."""

    def allow(self, cells: list[str]) -> bool:
        fits = self.named <= len(cells) != self.doubtful and not filled(cells[self.header :])
        return fits and _UNREAD not in cells

    def fault(self, count: int) -> str:
        hint = "is the file cut off" if count < self.header else "an unquoted comma"
        return f"this row has {count} cell(s) where the header has {self.header} ({hint}?)"


def open_delimited(
    source: str,
    stream: io.BufferedIOBase,
    start: bytes,
    request: Request,
    first_row: int | None = None,
) -> Part:
    """Open UTF-8 text, of which `start` (HEAD_BYTES, or all there is) has been read.

    With `first_row`, the stream has moved on to that row, and `start` gives only the header.
    """
    options, whole_file = request.options, len(start) < HEAD_BYTES
    if whole_file and not start.strip(b" \r\n" + DELIMITERS.encode()):
        raise empty_file(source)
    if not whole_file and not re.search(rb"[\r\n]", start):
        raise TableError("the first row is over the limit of 1 MiB", source, 1)
    head = _head_of(start)
    count = HEAD_ROWS + (options.get("header_row") or 0)
    names = [*request.expected, *(options.get("names") or ())]
    first_rows = functools.cache(lambda delimiter: Grammar(delimiter).head(head, count))
    # Separators that the text lacks all split it alike, so one of them is parsed for all.
    absent = [mark for mark in DELIMITERS if mark.encode() not in head]
    delimiter = options.get("delimiter") or likeliest_separator(
        lambda mark: first_rows(absent[0] if mark in absent else mark)[0], names
    )
    grammar, (rows, starts) = Grammar(delimiter), first_rows(delimiter)
    if not request.guess:
        sound = without_broken_rows(Text(source, stream, start), delimiter)
        stream, start, whole_file = sound.stream, sound.start, False
        rows, starts = grammar.head(_head_of(start), count)
    if whole_file and starts[-1] < len(head) and len(rows) < count:
        raise _open_quote(source, len(rows) + 1)
    header = find_header(rows, request, source)
    above, width = min(header.rows_above_data, len(rows)), len(header.names)
    named, usual = max(filled(header.names), default=0) + 1, usual_width(rows[above:])[0]
    usual = usual if named <= usual <= MAX_COLUMNS else width
    widths = Widths(named, width, usual, width + 1 if request.guess and usual <= width else None)
    pieces = whole_rows(stream, b"" if first_row else start[starts[above] :], grammar, usual)
    blocks = _blocks(source, pieces, grammar, widths, first_row or above + 1)
    return Part(
        source, header.names, blocks, written_by_hand=True, spare=header.spare, delimiter=delimiter
    )


def _head_of(start: bytes) -> bytes:
    return start + b"\n" if len(start) < HEAD_BYTES else start.removesuffix(b"\r")


def _open_quote(source: str, row: int) -> TableError:
    return TableError(
        "a quote opens here and never closes, so the file may be cut off; close it", source, row
    )


def whole_rows(
    stream: io.BufferedIOBase, text: bytes, grammar: Grammar, width: int = 0
) -> Iterator[Any]:
    """Yield runs of whole rows; then None, if what is left is no row.

    A run is a bytearray or, in a large file where its rows are regular and of this width, a Grid.
    """
    ended = large = False
    while not ended:
        buffer = scratch(len(text) + PIECE_BYTES + PADDING, np.uint8)
        piece = buffer.data
        piece[: len(text)] = text
        length = len(text) + stream.readinto(piece[len(text) : -PADDING])
        ended = length == len(text)
        if ended and text[-1:] not in (b"", b"\n"):
            piece[length], length = ord("\n"), length + 1
        # In a small file, compiling the grid's kernels would cost more than they save.
        large = large or length >= PIECE_BYTES
        grid = Grid(buffer, length, ord(grammar.delimiter), width) if width and large else None
        regular = grid.end if grid else 0
        rest = bytearray(piece[regular:length])
        end = grammar.end_of_rows(rest)
        text = bytes(rest[end:])
        if end:
            rest[end:], rest[:0] = b"", piece[:regular]
            yield rest
        elif regular:
            yield grid
        if len(text) > MAX_ROW_BYTES or (ended and text):
            yield None
            return


def _blocks(
    source: str,
    pieces: Iterator[bytearray | Grid | None],
    grammar: Grammar,
    widths: Widths,
    first: int,
) -> Iterator[Block]:
    def parse(piece: bytearray | Grid | None) -> Block | None:
        return _parse(piece, grammar, widths) if piece else None

    # A grid leaves too little to do for a thread to pay.
    runs = (
        map(parse, run) if kind is Grid else ordered_map(parse, run, PARSERS)
        for kind, run in itertools.groupby(pieces, type)
    )
    with reading(source):
        for parsed in itertools.chain.from_iterable(runs):
            if not parsed:
                raise TableError(f"{TOO_LONG} (the file may be cut off); mend it", source, first)
            yield replace(
                parsed,
                rows=parsed.rows + first,
                faults={row + first: cause for row, cause in parsed.faults.items()},
                ragged={row + first: cells for row, cells in parsed.ragged.items()},
                empty_lines=parsed.empty_lines + first,
            )
            first += len(parsed.rows) + len(parsed.faults) + len(parsed.empty_lines)


def _parse(piece: bytearray | Grid, grammar: Grammar, widths: Widths) -> Block:
    """Return a piece's rows, numbered from 0, in the header's columns."""
    if isinstance(piece, Grid):
        piece.require_utf8()
        if widths.usual == widths.header:
            return Block(piece, row_numbers(0, piece.rows))
        columns, misfits = list(piece), dict[int, list[str]]()
    else:
        columns, misfits = _split(piece, grammar, widths.usual)
    block = Block(columns, row_numbers(0, len(columns[0]) + len(misfits)))
    if misfits:
        block.rows = np.delete(block.rows, list(misfits))
    # Arrow gives an empty line as a row of empty cells.
    if len(columns) > 1 and not isinstance(piece, Grid) and _has_empty_row(columns):
        lines = enumerate(grammar.row.finditer(piece))
        misfits |= {row: [] for row, line in lines if line[0][0] in b"\r\n"}
    for cells in columns[widths.header :]:
        for at in np.flatnonzero(~is_blank(cells)).tolist():
            misfits[int(block.rows[at])] = [each[at].as_py() for each in columns]
    padding = [pa.repeat("", len(block.rows))] * (widths.header - len(columns))
    block.columns = (columns + padding)[: widths.header]
    return _with_misfits(block, misfits, widths) if misfits else block


def _has_empty_row(columns: list[pa.Array]) -> bool:
    empty = np.ones(len(columns[0]), bool)
    for cells in columns:
        empty &= pc.binary_length(cells).to_numpy() == 0
        if not empty.any():
            return False
    return True


def _with_misfits(block: Block, misfits: dict[int, list[str]], widths: Widths) -> Block:
    block = block.take(np.flatnonzero(~np.isin(block.rows, list(misfits))))
    empty, fitted = [], {}
    # Unquoted commas would push data past the end, unless the last column were mostly empty.
    longer = [cells[-1] for cells in misfits.values() if len(cells) == widths.doubtful]
    if (
        len(longer) > 2
        and not filled(longer)
        and is_blank(block.columns[-1]).sum() * 10 < len(block.rows)
    ):
        widths = replace(widths, doubtful=None)
    for row, cells in misfits.items():
        if len(cells) < 2 and not filled(cells):
            empty.append(row)
        elif widths.allow(cells) or not filled(cells):
            fitted[row] = (cells + [""] * widths.header)[: widths.header]
        else:
            block.faults[row], block.ragged[row] = widths.fault(len(cells)), cells
    block.empty_lines = np.array(empty, np.int64)
    if not fitted:
        return block
    block.columns = [
        pa.concat_arrays([cells, pa.array(more, pa.string())])
        for cells, more in zip(block.columns, zip(*fitted.values(), strict=True), strict=True)
    ]
    block.rows = np.concatenate([block.rows, list(fitted)])
    return block.take(np.argsort(block.rows))


def _split(
    piece: bytearray, grammar: Grammar, width: int
) -> tuple[list[pa.Array], dict[int, list[str]]]:
    """Return the columns of the rows of this width, and the cells of each other row."""
    misfits: dict[int, list[str]] = {}

    def note_misfit(row: arrow_csv.InvalidRow) -> str:
        misfits[row.number - 1] = grammar.cells(row.text) or [_UNREAD] * row.actual_columns
        return "skip"

    if not piece.isascii():
        piece.decode()
    has_quotes = b'"' in piece
    names = [str(position) for position in range(width)]
    table = arrow_csv.read_csv(
        pa.BufferReader(grammar.without_padding(piece) if has_quotes else piece),
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(piece) + 1),
        arrow_csv.ParseOptions(
            delimiter=grammar.delimiter.decode(),
            quote_char=has_quotes and '"',
            newlines_in_values=has_quotes,
            ignore_empty_lines=False,
            invalid_row_handler=note_misfit,
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    return [
        column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        for column in table.columns
    ], misfits
