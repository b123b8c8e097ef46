"""CSV and its kin. The text is cut at the ends of rows, so that Arrow parses pieces in parallel."""

import csv
import io
import re
from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from hideleaf.core.parallel import WORKERS, ordered_map
from hideleaf.core.tables._header import HEAD_ROWS, empty_file, find_header
from hideleaf.core.tables._input import HEAD_BYTES, reading
from hideleaf.core.tables._options import MAX_COLUMNS, MAX_ROW_BYTES, TOO_LONG, ReadOptions
from hideleaf.core.tables._part import Block, Part, row_numbers
from hideleaf.core.tables._separator import DELIMITERS, likeliest_separator
from hideleaf.spec.errors import TableError

# A few large pieces are faster than many small ones, as threads swap the GIL less often.
PIECE_BYTES, PARSERS = 6 << 20, max(1, WORKERS - 1)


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
            line = self.without_padding(row[0]).decode()
            reader = csv.reader(io.StringIO(line, newline=""), delimiter=self.delimiter.decode())
            try:
                rows.append(next(reader, []))
            except csv.Error:
                # A cell too long for the csv module is no header, and Arrow can still read it.
                rows.append([])
            starts.append(row.end())
        return rows, starts


def open_delimited(
    source: str,
    stream: io.BufferedIOBase,
    start: bytes,
    expected: Collection[str],
    options: ReadOptions,
) -> Part:
    """Open UTF-8 text, of which `start` (HEAD_BYTES, or all there is) has been read."""
    whole_file = len(start) < HEAD_BYTES
    if whole_file and not start.strip(b" \r\n" + DELIMITERS.encode()):
        raise empty_file(source)
    if not whole_file and not re.search(rb"[\r\n]", start):
        raise TableError("the first row is over the limit of 1 MiB", source, 1)
    head = start + b"\n" if whole_file else start.removesuffix(b"\r")
    count = HEAD_ROWS + (options.get("header_row") or 0)
    names = [*expected, *(options.get("names") or ())]
    grammar = Grammar(
        options.get("delimiter")
        or likeliest_separator(lambda delimiter: Grammar(delimiter).head(head, count)[0], names)
    )
    rows, starts = grammar.head(head, count)
    if whole_file and starts[-1] < len(head) and len(rows) < count:
        raise _open_quote(source, len(rows) + 1)
    if max(map(len, rows), default=0) > MAX_COLUMNS:
        raise TableError(f"the table is over the limit of {MAX_COLUMNS:,} columns", source)
    header = find_header(rows, expected, options, source)
    pieces = whole_rows(stream, start[starts[header.rows_above_data] :], grammar)
    blocks = _blocks(source, pieces, grammar, len(header.names), header.rows_above_data + 1)
    return Part(source, header.names, blocks, written_by_hand=True)


def _open_quote(source: str, row: int) -> TableError:
    return TableError(
        "a quote opens here and never closes, so the file may be cut off; close it", source, row
    )


def whole_rows(
    stream: io.BufferedIOBase, text: bytes, grammar: Grammar
) -> Iterator[bytearray | None]:
    """Yield runs of whole rows; then None, if what is left is no row."""
    ended = False
    while not ended:
        piece = bytearray(len(text) + PIECE_BYTES)
        piece[: len(text)] = text
        with memoryview(piece) as view:
            count = stream.readinto(view[len(text) :])
        ended = not count
        piece[len(text) + count :] = b"\n" * (ended and text[-1:] not in (b"", b"\n"))
        end = grammar.end_of_rows(piece)
        text = bytes(piece[end:])
        del piece[end:]
        if piece:
            yield piece
        if len(text) > MAX_ROW_BYTES or (ended and text):
            yield None
            return


def _blocks(
    source: str, pieces: Iterator[bytearray | None], grammar: Grammar, width: int, next_row: int
) -> Iterator[Block]:
    with reading(source):
        for parsed in ordered_map(
            lambda piece: piece and _parse(piece, grammar, width), pieces, PARSERS
        ):
            if not parsed:
                raise TableError(f"{TOO_LONG} (the file may be cut off); mend it", source, next_row)
            columns, misfits = parsed
            rows = row_numbers(next_row, len(columns[0]) + len(misfits))
            faults = {int(rows[index]): cause for index, cause in misfits.items() if cause}
            yield Block(columns, np.delete(rows, list(misfits)), faults)
            next_row += len(rows)


def _parse(piece: bytearray, grammar: Grammar, width: int) -> tuple[list[pa.Array], dict[int, str]]:
    """Return a piece's columns, and the cause (empty, if blank) for each row of another width."""
    misfits: dict[int, str] = {}

    def note_misfit(row: arrow_csv.InvalidRow) -> str:
        blank = not re.search(rf'[^\s"{re.escape(grammar.delimiter.decode())}]', row.text)
        cause = f"this row has {row.actual_columns} cell(s) where the header has {width}"
        hint = " (is the file cut off?)" if row.actual_columns < width else " (an unquoted comma?)"
        misfits[row.number - 1] = "" if blank else cause + hint
        return "skip"

    if not piece.isascii():
        piece.decode()
    # Below this size, loading the compiled splitter would cost more than it saves.
    if len(piece) > PIECE_BYTES // 2:
        from hideleaf.core.tables._splitter import split_plain

        if columns := split_plain(piece, ord(grammar.delimiter), width):
            return columns, {}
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
