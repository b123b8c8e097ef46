"""One or several sources of any kind, read as batches of text."""

import dataclasses
import itertools
import os
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hideleaf.core.locations import files_in
from hideleaf.core.tables import _isolating
from hideleaf.core.tables._batch import Batch
from hideleaf.core.tables._blanks import BlankRows, Blanks
from hideleaf.core.tables._delimited import open_delimited
from hideleaf.core.tables._grid import Grid, GridColumns
from hideleaf.core.tables._input import Input, Text, open_input, reading
from hideleaf.core.tables._lost_digits import warn_of_lost_digits
from hideleaf.core.tables._names import distinct_names, positions_of
from hideleaf.core.tables._non_rows import data_blocks, is_blank, takeable
from hideleaf.core.tables._options import MAX_COLUMNS, ReadOptions, Request, checked
from hideleaf.core.tables._part import Block, Part
from hideleaf.core.tables._records import open_json_lines, open_records
from hideleaf.core.tables._sample import first_rows
from hideleaf.core.tables._spans import Span
from hideleaf.core.tables._spelling import spell_column
from hideleaf.core.tables._typed import as_frame, is_frame, open_frame, open_parquet
from hideleaf.spec.canonical import spell
from hideleaf.spec.errors import NoRowsError, TableError
from hideleaf.spec.notices import log
from hideleaf.spec.output import is_url

TableLike = Any
"""A path, folder, pattern or URL, or a list of them; `-`; a pandas, Polars or Arrow table; or an
iterable of dicts."""

IN_MEMORY = "the table"


class Parts(tuple[Any, ...]):
    """Files or objects that are each a table, even where one is a dict."""


def sources_of(table: TableLike) -> list[Any]:
    """Return the files or objects that make up a table."""
    if isinstance(table, Parts):
        return list(table)
    several = isinstance(table, list | tuple) and table and not isinstance(table[0], Mapping)
    return [
        each
        for named in (table if several else [table])
        for each in (files_in(named) if isinstance(named, str | os.PathLike) else [named])
    ]


class Table:
    """An open table. `expected` names columns that it should have, which helps find its header.

    Central privacy needs `guess=False`: then no row is taken for a heading, a note or a total
    unless an option says so, none changes how another is read, and with `skip_bad_rows` none
    stops the reading.
    """

    def __init__(
        self,
        table: TableLike,
        options: ReadOptions | None = None,
        expected: Collection[str] = (),
        *,
        guess: bool = True,
        blanks: Blanks = "litter",
    ) -> None:
        self.options = checked(options or {})
        self._request = Request(self.options, expected, guess)
        self.blanks = blanks
        self.blank_rows = 0
        """How many rows of empty cells have been passed over."""
        self._sources = sources_of(table)
        self.rereadable = all(map(_is_rereadable, self._sources))
        first = self._open(self._sources[0])
        self.source = first.source
        self.names = [name for at, name in enumerate(first.names) if at not in first.spare]
        self._unread: Iterator[tuple[Part, Block]] | None = self._blocks(first)
        self._read_ahead: deque[tuple[Part, Block]] = deque()

    def find(self, name: str) -> str:
        """Return a column's name as the table spells it."""
        return self.names[positions_of(self.names, [name], self.source)[name]]

    def batches(
        self,
        columns: Sequence[str] | None = None,
        *,
        as_stored: Collection[str] = (),
        lazily: bool = False,
    ) -> Iterator[Batch]:
        """Yield these columns (by default all), under the names asked for, from the first row.

        Under `skip_bad_rows` a row that cannot be split comes as empty cells, marked in `skipped`,
        so that the caller can count it or keep its place. Columns named in `as_stored` are not
        turned into text, so they may hold lists, and nulls. With `lazily`, a batch's columns may be
        `GridColumns`, which are read-only, and split only when they are used.
        """
        unread, self._unread = self._unread, None
        read_ahead = (self._read_ahead.popleft() for _ in range(len(self._read_ahead)))
        blocks = unread or self._blocks(self._open(self._sources[0]))
        return self._as_batches(itertools.chain(read_ahead, blocks), columns, as_stored, lazily)

    def head(
        self, rows: int, columns: Sequence[str] | None = None, *, as_stored: Collection[str] = ()
    ) -> list[Batch]:
        """Return the first rows without using them up, even from a pipe."""
        unread = self._unread = self._unread or self._blocks(self._open(self._sources[0]))

        def remembered() -> Iterator[tuple[Part, Block]]:
            yield from list(self._read_ahead)
            for located in unread:
                self._read_ahead.append(located)
                yield located

        return first_rows(self._as_batches(remembered(), columns, as_stored), rows)

    def _blocks(self, first: Part) -> Iterator[tuple[Part, Block]]:
        for part in itertools.chain([first], map(self._open, self._sources[1:])):
            for block in data_blocks(part, self._request):
                yield part, block

    def _as_batches(
        self,
        blocks: Iterable[tuple[Part, Block]],
        columns: Sequence[str] | None,
        as_stored: Collection[str],
        lazily: bool = False,
    ) -> Iterator[Batch]:
        wanted = self.names if columns is None else columns
        current, any_rows, self.blank_rows = None, False, 0
        for part, block in blocks:
            if part is not current:
                current, positions = part, positions_of(part.names, wanted, part.source)
                blanks = BlankRows(part, self.options, self.blanks)
                # A first column of row numbers has been seen to hold nothing else.
                watched = (
                    set(part.spare - {0}) if columns is None and self._request.guess else set()
                )
                if self._request.guess:
                    warn_of_lost_digits(block, positions, part.source)
            for position in [at for at in watched if not is_blank(block.columns[at]).all()]:
                watched.remove(position)
                message = "%s: column %d has data but no name, and is left out; name it"
                log.warning(message, part.source, position + 1)
            kept = blanks.kept(block)
            self.blank_rows += len(block.blank_rows) * (not len(kept))
            batch = self._batch(part, block, positions, frozenset(as_stored), lazily)
            if len(batch := _with_rows_set_aside(batch, block.faults, kept)):
                any_rows = True
                yield batch
        if not any_rows:
            raise NoRowsError("the table has a header but no rows; give one with data", self.source)

    def _batch(
        self,
        part: Part,
        block: Block,
        positions: Mapping[str, int],
        as_stored: frozenset[str],
        lazily: bool,
    ) -> Batch:
        if isinstance(block.columns, Grid):
            unsplit: Any = GridColumns(block.columns, positions)
            if lazily and self._request.guess and not self.options.get("missing"):
                return Batch(unsplit, block.rows, part.source, self.options)
            block.columns.columns(list(positions.values()))
        columns, spelled = {}, spell_column if self._request.guess else _isolating.spell_each
        for name, position in positions.items():
            try:
                cells = block.columns[position]
                columns[name] = takeable(cells) if name in as_stored else spelled(cells)
            except (TypeError, ValueError, OverflowError, pa.ArrowException):
                cause = "the cells are not single values of text, number or date; flatten them"
                raise TableError(cause, part.source, column=name) from None
            if not (self._request.guess or name in as_stored):
                _isolating.mention_unreadable(columns[name], name, part.source)
            if marks := self.options.get("missing"):
                columns[name] = _without_marks(columns[name], marks)
        found = {name: block.typed_rows(position) for name, position in positions.items()}
        typed = {name: rows for name, rows in found.items() if len(rows)}
        formatted = frozenset(name for name, at in positions.items() if block.is_formatted(at))
        return Batch(columns, block.rows, part.source, self.options, typed, formatted=formatted)

    def _open(self, source: Any) -> Part:
        if isinstance(source, str | os.PathLike):
            source = open_input(source)
        source = as_frame(source)
        if isinstance(source, Input):
            part = self._open_file(source)
        elif isinstance(source, Span):
            part = source.open(self._request)
        elif isinstance(source, Text):
            part = self._open_text(source)
        elif is_frame(source):
            part = open_frame(IN_MEMORY, source, self._request.guess)
        elif isinstance(source, Mapping):
            part = open_records(IN_MEMORY, _rows_of_columns(source), self._request)
        elif isinstance(source, Iterable):
            part = open_records(IN_MEMORY, source, self._request)
        else:
            raise TableError("a table is a path, a pandas, Polars or Arrow table, or dicts")
        if len(part.names) == len(part.spare):
            raise TableError("the table is empty; give one with columns and rows", part.source)
        if len(part.names) > MAX_COLUMNS:
            raise TableError(f"the table is over the limit of {MAX_COLUMNS:,} columns", part.source)
        if not (self._request.guess or part.written_by_hand):
            part.blocks = map(_isolating.with_valid_text, part.blocks)
        return dataclasses.replace(part, names=distinct_names(part.names))

    def _open_file(self, opened: Input) -> Part:
        if opened.is_parquet:
            return open_parquet(opened)
        if opened.is_workbook:
            from hideleaf.core.tables._workbook import open_workbook

            return open_workbook(opened, self._request)
        if opened.statistical_program:
            from hideleaf.core.tables._statistical import open_statistical

            return open_statistical(opened, self._request)
        read = Input.text if self._request.guess else _isolating.decoded
        return self._open_text(read(opened, self.options.get("encoding")))

    def _open_text(self, text: Text) -> Part:
        with reading(text.name):
            if text.is_json:
                text = text if self._request.guess else _isolating.without_broken_rows(text, None)
                return open_json_lines(text.name, text.stream, text.start, self._request)
            return open_delimited(text.name, text.stream, text.start, self._request)


def _is_rereadable(source: Any) -> bool:
    if isinstance(source, str | os.PathLike):
        return source != "-" and (is_url(source) or os.path.isfile(source))  # noqa: PTH113
    return not isinstance(source, Input | Text | Iterator | pa.RecordBatchReader)


def _rows_of_columns(columns: Mapping[Any, Any]) -> Iterator[Mapping[Any, Any]]:
    """Read a dict of equally long lists as columns, and any other dict as one row."""
    lengths = {
        len(cells) if isinstance(cells, Collection) and not isinstance(cells, str | bytes) else -1
        for cells in columns.values()
    }
    if -1 in lengths:
        return iter([columns])
    if len(lengths) > 1:
        raise TableError("the columns differ in length; make them equal", IN_MEMORY)
    return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))


def _without_marks(cells: pa.Array, marks: Sequence[str]) -> pa.Array:
    if cells.type != pa.string():
        return cells
    listed = [spell(mark).strip() + end for mark in marks for end in ("", ".0")]
    marked = pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(cells)), pc.utf8_lower(listed))
    return pc.if_else(marked, "", cells)


def _with_rows_set_aside(batch: Batch, faults: Mapping[int, str], blanks: NDArray[Any]) -> Batch:
    """Put an empty row in each of these places, or raise for the first that could not be split."""
    if not (count := len(faults) + len(blanks)):
        return batch
    rows = np.concatenate([batch.rows, blanks, np.array(list(faults), np.int64)])
    padding = pa.repeat("", count)
    columns = {
        name: pa.concat_arrays(
            [cells, padding if cells.type == pa.string() else pa.nulls(count, cells.type)]
        )
        for name, cells in batch.columns.items()
    }
    whole = dataclasses.replace(batch, columns=columns, rows=rows).take(np.argsort(rows))
    if faults:
        whole.reject(np.isin(whole.rows, list(faults)), None, faults[min(faults)])
    return whole
