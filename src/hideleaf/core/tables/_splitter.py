"""Split text that has no quotes and no ragged rows, several times as fast as Arrow's parser.

Parsing is otherwise half of all the work of training from a large CSV file. Anything irregular is
left to Arrow, which the tests also compare this with.
"""

import itertools

import numpy as np
import pyarrow as pa

from hideleaf.core.arrays import Array
from hideleaf.core.kernels import (
    copy_bytes,
    count_ones,
    kernel,
    lowest_one,
    match_bytes,
    scratch,
    unsigned,
)

LINE_FEED, CARRIAGE_RETURN = 10, 13
# Cells are copied 16 bytes at a time, so each column has room to overrun its end.
SLACK = 16
TILE_ROWS = 256


def split_plain(piece: bytearray, delimiter: int, width: int) -> list[pa.Array] | None:
    """Return the columns of whole rows, or None unless each has `width` cells and no quote."""
    text = np.frombuffer(piece, np.uint8)
    cells, rows, returns, irregular = _survey(text, delimiter)
    if irregular or cells != rows * width or returns not in (0, rows) or text[-1] != LINE_FEED:
        return None
    ends = scratch(cells + 1 + 64, np.int32)
    _find_ends(text, delimiter, ends)
    sizes = np.zeros(width, np.int64)
    if not _measure_columns(text, ends, rows, returns > 0, sizes):
        return None
    starts = np.concatenate([[0], np.cumsum(sizes + SLACK)])
    data, offsets = scratch(starts[-1], np.uint8), scratch(width * (rows + 1), np.int32)
    _copy_columns(text, ends, rows, returns > 0, starts, data, offsets)
    data_buffer, offsets_buffer = pa.py_buffer(data), pa.py_buffer(offsets)
    return [
        pa.Array.from_buffers(
            pa.string(),
            rows,
            [
                None,
                offsets_buffer.slice(4 * (rows + 1) * column, 4 * (rows + 1)),
                data_buffer[start:stop],
            ],
        )
        for column, (start, stop) in enumerate(itertools.pairwise(starts.tolist()))
    ]


@kernel
def _survey(text: Array, delimiter: int) -> tuple[int, int, int, int]:
    """Count the cells, line feeds, carriage returns and quotes."""
    delimiters = feeds = returns = quotes = 0
    whole = len(text) & -64
    for position in range(0, whole, 64):
        delimiters += count_ones(match_bytes(text, position, delimiter))
        feeds += count_ones(match_bytes(text, position, LINE_FEED))
        returns += count_ones(match_bytes(text, position, CARRIAGE_RETURN))
        quotes += match_bytes(text, position, 34) != 0
    for byte in text[whole:]:
        delimiters += byte == delimiter
        feeds += byte == LINE_FEED
        returns += byte == CARRIAGE_RETURN
        quotes += byte == 34
    return delimiters + feeds, feeds, returns, quotes


@kernel
def _find_ends(text: Array, delimiter: int, ends: Array) -> None:
    """List the position after each cell, following a first entry of -1."""
    ends[0], found = -1, 1
    whole = len(text) & -64
    for position in range(0, whole, 64):
        separators = match_bytes(text, position, delimiter) | match_bytes(text, position, LINE_FEED)
        count = count_ones(separators)
        # Writing a fixed number, of which some are junk, avoids a branch for each cell.
        for done in range(0, count, 16):
            for step in range(16):
                ends[unsigned(found + done + step)] = position + lowest_one(separators)
                separators &= separators - np.uint64(1)
        found += count
    for position in range(whole, len(text)):
        ends[found] = position
        found += text[position] == delimiter or text[position] == LINE_FEED


@kernel
def _measure_columns(text: Array, ends: Array, rows: int, crlf: bool, sizes: Array) -> bool:
    """Add up each column's bytes, and say whether every row ends where it should."""
    width = len(sizes)
    for row in range(rows):
        last = ends[(row + 1) * width]
        if text[last] != LINE_FEED or (crlf and (last == 0 or text[last - 1] != CARRIAGE_RETURN)):
            return False
        for column in range(width):
            cell = row * width + column
            sizes[unsigned(column)] += ends[unsigned(cell + 1)] - ends[unsigned(cell)] - 1
    return True


@kernel
def _copy_columns(
    text: Array, ends: Array, rows: int, crlf: bool, starts: Array, data: Array, offsets: Array
) -> None:
    width = len(starts) - 1
    offsets[:: rows + 1] = 0
    for tile in range(0, rows, TILE_ROWS):
        stop = min(tile + TILE_ROWS, rows)
        # Near the end of the text, nothing may be read beyond a cell.
        short = SLACK if ends[stop * width] + SLACK < len(text) else -1
        for column in range(width):
            trimmed = np.int64(crlf and column == width - 1)
            base, first = starts[column], column * (rows + 1) + 1
            used = np.int64(offsets[first + tile - 1])
            cell = tile * width + column
            for row in range(first + tile, first + stop):
                start = np.int64(ends[unsigned(cell)]) + 1
                length = ends[unsigned(cell + 1)] - start - trimmed
                if short > 0:
                    copy_bytes(data, base + used, text, start, SLACK)
                if length > short:
                    copy_bytes(data, base + used, text, start, length)
                used += length
                cell += width
                offsets[unsigned(row)] = used
