"""Ragged rows with no header, from text or a spreadsheet: each row is one list of cells."""

import csv
import io
import itertools
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from hideleaf.core.parallel import ordered_map
from hideleaf.core.tables._batch import Batch
from hideleaf.core.tables._delimited import Grammar, whole_rows
from hideleaf.core.tables._input import HEAD_BYTES, Input, Text, open_input, reading
from hideleaf.core.tables._options import TOO_LONG, ReadOptions
from hideleaf.core.tables._part import BATCH_ROWS, row_numbers
from hideleaf.core.tables._separator import likeliest_separator
from hideleaf.core.tables._spelling import spell_values
from hideleaf.spec.canonical import spell
from hideleaf.spec.errors import TableError

CELLS = "cells"
SAMPLE_LINES = 1000


@dataclass(repr=False)
class Lines:
    source: str
    delimiter: str | None
    """None for a spreadsheet. A space stands for any run of white space."""
    head: list[list[str]]
    """The first rows, blank ones included."""
    batches: Iterator[Batch]
    """Every row, blank ones included, as a list of text in the column CELLS."""


def open_lines(
    source: Any, options: ReadOptions, expected: Collection[str] = (), usual: str | None = None
) -> tuple[Lines | None, Any]:
    """Return a source's lines, if it has any, and what `Table` can open in place of reading them.

    `expected` holds canonical cells that the lines should have, and `usual` the separator that
    such files had before. Both help to find the separator.
    """
    opened = open_input(source) if isinstance(source, str | os.PathLike) else source
    if not isinstance(opened, Input):
        return None, source
    if opened.is_parquet or opened.statistical_program:
        return None, opened.reusable()
    if opened.is_workbook:
        return _of_sheet(opened, options), opened.path or opened
    text = opened.text(options.get("encoding"))
    lines = None if text.is_json else _of_text(text, options, expected, usual)
    return lines, opened.path or text


def split_cells(lines: pa.Array, delimiter: str) -> pa.Array:
    """Split text that holds no quotes."""
    if delimiter == " ":
        return pc.utf8_split_whitespace(lines)
    return pc.split_pattern(lines, delimiter)


def _of_text(
    text: Text, options: ReadOptions, expected: Collection[str], usual: str | None
) -> Lines:
    with reading(text.name):
        whole = text.start.splitlines()[: -1 if len(text.start) >= HEAD_BYTES else None]
        sample = [line.decode() for line in whole[:SAMPLE_LINES]]
        delimiter = options.get("delimiter") or likeliest_separator(sample, expected, usual)
        grammar = Grammar(delimiter)
        ending = b"\n" * (len(text.start) < HEAD_BYTES)
        head, _ = grammar.head(text.start + ending, SAMPLE_LINES)
    return Lines(text.name, delimiter, head, _text_batches(text, grammar, options))


def _text_batches(text: Text, grammar: Grammar, options: ReadOptions) -> Iterator[Batch]:
    next_row = 1
    with reading(text.name):
        pieces = whole_rows(text.stream, text.start, grammar)
        for cells in ordered_map(lambda piece: piece and _split(piece, grammar), pieces):
            if cells is None:
                cause = f"{TOO_LONG} (the file may be cut off); mend it"
                raise TableError(cause, text.name, next_row)
            yield Batch({CELLS: cells}, row_numbers(next_row, len(cells)), text.name, options)
            next_row += len(cells)


def _split(piece: bytearray, grammar: Grammar) -> pa.Array | None:
    delimiter = grammar.delimiter.decode()
    if b'"' in piece:
        lines = io.StringIO(grammar.without_padding(piece).decode(), newline="")
        try:
            return pa.array(csv.reader(lines, delimiter=delimiter), pa.list_(pa.string()))
        except csv.Error:
            return None
    plain = piece.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in piece else piece
    return split_cells(pc.split_pattern(pa.array([plain[:-1].decode()]), "\n").flatten(), delimiter)


def _of_sheet(opened: Input, options: ReadOptions) -> Lines:
    from hideleaf.core.tables._workbook import open_sheet

    sheet = open_sheet(opened, (), options)
    opened.file.seek(0)

    def batches() -> Iterator[Batch]:
        rows, next_row = sheet.iter_rows(), 1
        while group := list(itertools.islice(rows, BATCH_ROWS)):
            numbers = row_numbers(next_row, len(group))
            yield Batch({CELLS: spell_values(group)}, numbers, opened.name, options)
            next_row += len(group)

    head = [list(map(spell, row)) for row in itertools.islice(sheet.iter_rows(), SAMPLE_LINES)]
    return Lines(opened.name, None, head, batches())
