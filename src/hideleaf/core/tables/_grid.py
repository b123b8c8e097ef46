"""Regular delimited text, left as it was read, with a bit for each byte that ends a cell.

Text is regular if each row has one width and ends in a line feed, and quotes only enclose whole
cells. Anything else is left to Arrow's parser, which the tests also compare this with.
"""

import codecs
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hideleaf.core.arrays import Array
from hideleaf.core.kernels import (
    bare_kernel,
    copy_bytes,
    count_ones,
    list_ones,
    lowest_one,
    match_64,
    match_bytes,
    prefetch_many,
    scratch,
    unsigned,
)

LINE_FEED, CARRIAGE_RETURN, QUOTE = 10, 13, 34
PADDING = 128
"""The bytes that follow the text in its buffer, so that kernels can read past a cell."""
# Cells are copied 16 bytes at a time, so each column has room to overrun its end.
_SLACK = 16
_TILE_CELLS = 4096
_ONE, _LAST = np.uint64(1), np.uint64(63)
_END, _WRAPPED, _DOUBLED_QUOTES, _BEYOND_ASCII, _BLANK_ROWS = range(5)


class GridCells(NamedTuple):
    """A grid as kernels take it. They work on tiles: a few rows, which fit the fastest cache."""

    text: Array
    separators: Array
    width: int
    wrapped: bool
    """Whether some cells have quotes around them, or a carriage return after them."""
    tile_rows: int
    bounds: Array
    """Room for `find_tile`."""


class Grid(Sequence[pa.Array]):
    """The regular rows that a text begins with. A column is copied out when it is asked for."""

    def __init__(self, text: Array, length: int, delimiter: int, width: int) -> None:
        """`text` holds `length` bytes, and has room for the padding."""
        text[length : length + PADDING - 1] = 0
        self._text, self._width = text, width
        self._separators = scratch(length // 64 + 2, np.uint64)
        found = np.zeros(5, np.int64)
        # Arrow drops a byte order mark.
        length *= text[:3].tobytes() != codecs.BOM_UTF8
        self.rows = _scan(text, length, delimiter, width, self._separators, found)
        self.end, self._wrapped, self._doubled, self._beyond_ascii, blank = found.tolist()
        self.may_have_blank_rows = bool(blank)
        self._columns: dict[int, pa.Array] = {}

    def __len__(self) -> int:
        return self._width

    def __getitem__(self, at: Any) -> Any:
        chosen = range(self._width)[at]
        if chosen in self._columns:
            return self._columns[chosen]
        return self.columns(chosen) if isinstance(chosen, range) else self.columns([chosen])[0]

    def __iter__(self) -> Iterator[pa.Array]:
        return iter(self.columns(range(self._width)))

    def require_utf8(self) -> None:
        if self._beyond_ascii:
            buffers = [
                None,
                pa.py_buffer(np.array([0, self.end], np.int32)),
                pa.py_buffer(self._text),
            ]
            try:
                pa.Array.from_buffers(pa.string(), 1, buffers).validate(full=True)
            except pa.ArrowInvalid:
                raise UnicodeError from None

    def cells(self) -> GridCells:
        tile_rows = max(4, _TILE_CELLS // self._width)
        bounds = np.empty(2 * (tile_rows * self._width + 128), np.int32)
        wrapped = bool(self._wrapped)
        return GridCells(self._text, self._separators, self._width, wrapped, tile_rows, bounds)

    def columns(self, positions: Sequence[int]) -> list[pa.Array]:
        """Copying several at once costs one pass over the text."""
        if lacking := self.lacking(positions):
            self._columns.update(
                zip(lacking, self.take(lacking, np.arange(self.rows)), strict=True)
            )
        return [self._columns[position] for position in positions]

    def take(self, positions: Sequence[int], rows: Array) -> list[pa.Array]:
        """Copy out only these rows, which are in rising order."""
        spans = scratch(len(positions) * 2 * len(rows), np.int32)
        spans = spans.reshape(len(positions), 2, len(rows))
        _find_spans(self.cells(), self.rows, np.array(positions, np.int64), rows, spans)
        return list(self._copied(spans))

    def lacking(self, positions: Iterable[int]) -> list[int]:
        return sorted(set(positions) - self._columns.keys())

    def room_for_spans(self, columns: int) -> Array:
        return scratch(columns * 2 * self.rows, np.int32).reshape(columns, 2, self.rows)

    def copy_out(self, positions: Sequence[int], spans: Array) -> None:
        """Make columns of the cells whose starts and lengths `note_spans` has listed."""
        self._columns.update(zip(positions, self._copied(spans), strict=True))

    def _copied(self, spans: Array) -> Iterator[pa.Array]:
        rows, starts = spans.shape[2], np.append(0, (spans[:, 1].sum(axis=1) + _SLACK).cumsum())
        data = scratch(starts[-1], np.uint8)
        offsets = scratch(len(spans) * (rows + 1), np.int32).reshape(-1, rows + 1)
        offsets[:, 0] = 0
        _copy_cells(self._text, spans, starts, data, offsets)
        for own, (start, stop) in zip(offsets, itertools.pairwise(starts.tolist()), strict=True):
            text = data[start : stop - _SLACK]
            cells = pa.StringArray.from_buffers(rows, pa.py_buffer(own), pa.py_buffer(text))
            if self._doubled and (text == QUOTE).any():
                cells = pc.replace_substring(cells, '""', '"')
            yield cells


class GridColumns(Mapping[str, pa.Array]):
    """Some of a grid's columns, by name."""

    def __init__(self, grid: Grid, positions: Mapping[str, int]) -> None:
        self.grid, self.positions = grid, positions

    def __getitem__(self, name: str) -> pa.Array:
        return self.grid[self.positions[name]]

    def __contains__(self, name: object) -> bool:
        return name in self.positions

    def __iter__(self) -> Iterator[str]:
        return iter(self.positions)

    def __len__(self) -> int:
        return len(self.positions)

    def items(self) -> Any:
        columns = self.grid.columns(list(self.positions.values()))
        return dict(zip(self.positions, columns, strict=True)).items()

    def take(self, indexes: Array) -> dict[str, pa.Array]:
        """A sample then costs far less than splitting every row."""
        if not len(indexes) or (np.diff(indexes) < 0).any():
            return {name: cells.take(indexes) for name, cells in self.items()}
        rows = np.arange(self.grid.rows)[indexes]
        taken = self.grid.take(list(self.positions.values()), rows)
        return dict(zip(self.positions, taken, strict=True))


@bare_kernel
def _scan(
    text: Array, length: int, delimiter: int, width: int, separators: Array, found: Array
) -> int:
    """Mark the separators, 64 bytes at a time, and count the rows up to the first irregular one.

    Quotes are tracked as by Langdale and Lemire (2019). Each `after_` bit is carried from the
    last byte of one word to the first of the next.
    """
    zero = np.uint64(0)
    inside = after_quote = after_return = wrapped = doubled = high = inked = zero
    after_separator, rows, cells, end, blank = _ONE, 0, 0, 0, False
    for position in range(0, length, 64):
        prefetch_many(text, position + 2048)
        feeds = match_bytes(text, position, LINE_FEED)
        returns = match_bytes(text, position, CARRIAGE_RETURN)
        quotes = match_bytes(text, position, QUOTE)
        marks = match_bytes(text, position, delimiter) | feeds
        high |= match_64(text, position, 128, 255)
        faults = zero
        if quotes | inside | after_quote:
            within = quotes
            for power in range(6):
                within ^= within << np.uint64(1 << power)
            within ^= inside
            inside = zero - (within >> _LAST)
            feeds, returns, marks = feeds & ~within, returns & ~within, marks & ~within
            closing = quotes & ~within
            closed = closing << _ONE | after_quote
            faults = quotes & within & ~(marks << _ONE | after_separator | closed)
            faults |= closed & ~(marks | returns | quotes)
            after_quote, doubled = closing >> _LAST, doubled | (closed & quotes)
        faults |= (returns << _ONE | after_return) & ~feeds
        after_return, after_separator = returns >> _LAST, marks >> _LAST
        wrapped |= quotes | returns
        separators[unsigned(position >> 6)] = marks
        ink = match_64(text, position, QUOTE + 1, 126) & ~marks
        feeds &= (faults - _ONE) & ~faults
        while feeds:
            own = feeds ^ (feeds - _ONE)
            if cells + count_ones(marks & own) != width:
                faults = _ONE
                break
            blank |= (inked | (ink & own)) == zero
            rows, end, cells, inked = rows + 1, position + lowest_one(feeds) + 1, 0, zero
            feeds, marks, ink = feeds & ~own, marks & ~own, ink & ~own
        if faults:
            break
        cells, inked = cells + count_ones(marks), inked | ink
    found[_END], found[_WRAPPED], found[_DOUBLED_QUOTES] = end, wrapped != zero, doubled != zero
    found[_BEYOND_ASCII], found[_BLANK_ROWS] = high != zero, blank
    return rows


@bare_kernel
def find_tile(cells: GridCells, begin: int, rows: int) -> tuple[int, int]:
    """Bound the cells of the rows from byte `begin` on. Return where the next row begins, and a
    `gap`: cell `n` lies between the positions `bounds[n]` and `bounds[n + gap]`."""
    text, bounds, count = cells.text, cells.bounds, rows * cells.width
    word, found = begin >> 6, 1
    bounds[0], marks = (
        begin - 1,
        cells.separators[word] >> unsigned(begin & 63) << unsigned(begin & 63),
    )
    while found <= count:
        prefetch_many(text, 64 * word + 16384)
        list_ones(marks, 64 * word, bounds, found)
        found, word = found + count_ones(marks), word + 1
        marks = cells.separators[unsigned(word)]
    following, gap = bounds[count] + 1, 1
    if cells.wrapped:
        gap = len(bounds) >> 1
        for cell in range(count):
            before, stop = bounds[unsigned(cell)], bounds[unsigned(cell + 1)]
            quoted = text[unsigned(before + 1)] == QUOTE
            returned = text[unsigned(stop - (stop > 0))] == CARRIAGE_RETURN
            bounds[unsigned(cell)] = before + quoted
            bounds[unsigned(cell + gap)] = stop - quoted - returned
    return following, gap


@bare_kernel
def note_spans(
    cells: GridCells, gap: int, first: int, rows: int, positions: Array, spans: Array
) -> None:
    """List the start and the length of a tile's cells in some columns. `first` is its first row."""
    for place in range(len(positions)):
        cell = positions[place]
        for row in range(first, first + rows):
            start = cells.bounds[unsigned(cell)] + 1
            spans[place, 0, unsigned(row)] = start
            spans[place, 1, unsigned(row)] = cells.bounds[unsigned(cell + gap)] - start
            cell += cells.width


@bare_kernel
def _find_spans(cells: GridCells, total: int, positions: Array, rows: Array, spans: Array) -> None:
    begin = first = done = 0
    while done < len(rows):
        count, stop = min(cells.tile_rows, total - first), done
        begin, gap = find_tile(cells, begin, count)
        while stop < len(rows) and rows[stop] < first + count:
            stop += 1
        for place in range(len(positions)):
            for at in range(done, stop):
                cell = positions[place] + (rows[unsigned(at)] - first) * cells.width
                start = cells.bounds[unsigned(cell)] + 1
                spans[place, 0, unsigned(at)] = start
                spans[place, 1, unsigned(at)] = cells.bounds[unsigned(cell + gap)] - start
        first, done = first + count, stop


@bare_kernel
def _copy_cells(text: Array, spans: Array, starts: Array, data: Array, offsets: Array) -> None:
    rows = spans.shape[2]
    for first in range(0, rows, 256):
        for column in range(len(spans)):
            base, used = starts[column], np.int64(offsets[column, first])
            for row in range(first, min(first + 256, rows)):
                start, length = spans[column, 0, unsigned(row)], spans[column, 1, unsigned(row)]
                prefetch_many(text, spans[column, 0, unsigned(row + 16 * (row + 16 < rows))])
                copy_bytes(data, base + used, text, start, _SLACK)
                if length > _SLACK:
                    copy_bytes(data, base + used, text, start, length)
                used += length
                offsets[column, unsigned(row + 1)] = used
