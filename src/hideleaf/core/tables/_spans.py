"""A stretch of one large file, which is read as the reader of the whole file would read it.

Parquet is cut between row groups. Plain delimited text is cut between rows, and these are counted
first: only that shows whether a line ends inside quotes, and what number each row has.
"""

import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import IO, Any

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.core.tables._delimited import open_delimited
from hideleaf.core.tables._input import HEAD_BYTES, open_input, reading
from hideleaf.core.tables._options import MAX_ROW_BYTES, Request
from hideleaf.core.tables._part import Part
from hideleaf.core.tables._typed import open_parquet

Map = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


@dataclass(frozen=True, repr=False)
class Span:
    path: str
    start: int
    stop: int
    """These count the bytes of text, and the row groups of Parquet."""
    first_row: int
    closes: bool

    def open(self, request: Request) -> Part:
        opened = open_input(self.path)
        if opened.is_parquet:
            return open_parquet(opened, range(self.start, self.stop), self.first_row)
        text = opened.text(None)
        with reading(text.name):
            if self.start:
                opened.file.seek(self.start)
            stream = _Until(opened.file, self.stop)
            first_row = self.first_row if self.start else None
            part = open_delimited(text.name, stream, text.start, request, first_row)
        return replace(part, opens=not self.start, closes=self.closes)


def cut_table(
    path: str, places: Sequence[float], request: Request, each: Map = map
) -> Sequence[Span | str]:
    """Cut a file near these rising shares of its length. Some spans may be empty.

    A file that must be read from its start is returned whole. `each` shares out the counting.
    """
    opened, options = open_input(path), request.options
    with opened.file as file, reading(opened.name):
        if opened.is_parquet:
            import pyarrow.parquet as pq

            bounds = cut_groups(pq.read_metadata(file), places)
            return [Span(path, a, b, rows + 1, True) for (a, rows), (b, _) in pairwise(bounds)]
        packed = opened.is_workbook or opened.statistical_program or opened.is_compressed
        # Which rows are totals is learned along the way.
        if packed or options.get("encoding") or options.get("totals") == "drop":
            return [path]
        text, size = opened.text(None), file.seek(0, io.SEEK_END)
        # The header is sought in the first span, and notes at the foot in the last.
        margin = 2 * HEAD_BYTES
        if text.is_json or size < 2 * margin:
            return [path]
        delimiter = open_delimited(text.name, io.BytesIO(), text.start, request).delimiter
        aims = [min(max(int(place * size), margin), size - margin) for place in places]
        guesses = [0, *(file.seek(aim - 1) + len(file.readline(MAX_ROW_BYTES)) for aim in aims)]
    asked = [(path, delimiter, *ends) for ends in zip(guesses, aims, strict=False)]
    spans, start, row = [], 0, 1
    for guess, aim, (stop, rows) in zip(guesses, aims, each(_survey, asked), strict=False):
        if guess != start:
            # That line ended inside quotes.
            ((stop, rows),) = each(_survey, [(path, delimiter, start, aim)])
        spans.append(Span(path, start, stop, row, start < stop == size))
        start, row = stop, row + rows
    return [*spans, Span(path, start, size, row, True)]


def cut_groups(metadata: Any, places: Sequence[float]) -> list[tuple[int, int]]:
    """Return the bounds of a Parquet file's spans: a row group, and the rows before it."""
    sizes = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
    before = np.cumsum([0, *sizes])
    cuts = [int(abs(before - place * before[-1]).argmin()) for place in places]
    return [(group, int(before[group])) for group in (0, *cuts, len(sizes))]


class _Until(io.BufferedIOBase):
    def __init__(self, file: IO[bytes], stop: int) -> None:
        self._file: Any = file
        self._stop = stop

    def readinto(self, buffer: Any) -> int:
        return int(self._file.readinto(memoryview(buffer)[: self._stop - self._file.tell()]))


def _survey(asked: tuple[str, str, int, int]) -> tuple[int, int]:
    """From a row's start, find the first line feed that ends a row at or past an aim.
    Return where the next row starts, and the rows on the way."""
    from hideleaf.core.tables._row_ends import CELL_START, DONE, count_rows

    path, delimiter, position, aim = asked
    opened, rows = open_input(path), 0
    state, buffer = CELL_START if position < aim else DONE, bytearray(HEAD_BYTES)
    file: Any = opened.file
    with file, reading(opened.name):
        file.seek(position)
        # A byte order mark would hide a quote that opens the first cell.
        if not position and opened.start.startswith(b"\xef\xbb\xbf"):
            position = file.seek(3)
        while state != DONE and (count := file.readinto(buffer)):
            text: Array = np.frombuffer(buffer, np.uint8, count)
            used, found, state = count_rows(text, ord(delimiter), state, aim - position)
            position, rows = position + used, rows + found
    return position, rows
