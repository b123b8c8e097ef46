"""Tokens for a whole column. `spec.tokens.HashedColumn.tokens` is the plain twin."""

from typing import Any

import numpy as np
import pyarrow as pa

from hideleaf.core.arrays import Array
from hideleaf.core.cells.cmac import BatchCmac, token_type
from hideleaf.core.cells.distinct import read_distinct
from hideleaf.core.cells.forms import warn_of_percentages, warn_of_text_form
from hideleaf.core.cells.numbers import read_numbers
from hideleaf.core.cells.text import cells_by_value, fold_cells, split_words, ungroup_cells
from hideleaf.core.cells.token_arrays import merge_rare, token_lists
from hideleaf.core.kernels import as_arrow, bare_kernel, inlined, unsigned
from hideleaf.core.tables import Batch
from hideleaf.spec.dates import date_part, read_moment
from hideleaf.spec.tokens import EXACT_LEVEL, HashedColumn, bucket_message

SMALL_WHOLE = 4096


class BucketFinder:
    """Counts the edges at or below each value. A missing value gets the place after the last."""

    def __init__(self, edges: Array) -> None:
        self.edges = edges
        self.small = np.append(edges.searchsorted(np.arange(SMALL_WHOLE), "right"), len(edges) + 1)
        """The bucket of each small whole number, then of a missing value."""

    def __call__(self, values: Array) -> Array:
        buckets = np.empty(len(values), np.intp)
        _find_buckets(values, self.edges, self.small, buckets)
        return buckets


class Tokenizer:
    """Turns one column of a batch into its released fields."""

    def __init__(self, name: str, column: HashedColumn) -> None:
        self.name, self.column = name, column
        self._sources: set[str] = set()
        self.cmacs = [BatchCmac(level.subkey) for level in column.levels]
        self.bucket_tokens: list[Array] = []
        if column.kind == "number":
            self._edges = np.array(column.edges, float)
            self.find_buckets = BucketFinder(self._edges)
            self.bucket_tokens = [
                self._tokens_of_buckets(index, int(level.name))
                for index, level in enumerate(column.levels)
                if level.name != EXACT_LEVEL
            ]

    def __call__(self, batch: Batch) -> dict[str, pa.Array]:
        kinds = {
            "text": self._text,
            "number": self._number,
            "date": self._date,
            "words": self._words,
        }
        return self.released(kinds[self.column.kind](batch))

    def released(self, arrays: list[pa.Array]) -> dict[str, pa.Array]:
        """Name each level's tokens, and merge the rare ones."""
        return {
            level.field: array
            if common is None
            else merge_rare(array, np.asarray(common), level.rare)
            for level, array in zip(self.column.levels, arrays, strict=True)
            for common in [self.column.common_tokens(level)]
        }

    def _hash(self, index: int, messages: pa.Array) -> Array:
        missing = self.column.levels[index].missing
        return self.cmacs[index].tokens(messages, self.column.bits, missing)

    def _text(self, batch: Batch) -> list[pa.Array]:
        if self._opens_a_file(batch):
            warn_of_text_form(batch, self.name, self.column)
        cells = fold_cells(batch[self.name])
        cells = ungroup_cells(cells) if self.column.digits else cells
        return [as_arrow(self._hash(0, cells_by_value(cells) if self.column.by_value else cells))]

    def has_seen(self, source: str) -> bool:
        """Only a file's first batch is checked for another form than the plan's."""
        return source in self._sources

    def _opens_a_file(self, batch: Batch) -> bool:
        is_new = not self.has_seen(batch.source)
        self._sources.add(batch.source)
        return is_new

    def _tokens_of_buckets(self, index: int, width: int) -> Array:
        edges = self.column.edges
        messages = [bucket_message(edges, bucket, width) for bucket in range(len(edges) + 1)]
        return self._hash(index, pa.array([*messages, b""], pa.binary()))

    def _number(self, batch: Batch) -> list[pa.Array]:
        middle = abs(self._edges[len(self._edges) // 2])
        values = read_numbers(batch, self.name, middle, self.column.percent, self.column.unit)
        if self._opens_a_file(batch):
            warn_of_percentages(batch, self.name, values, float(np.median(abs(self._edges))))
        buckets = self.find_buckets(values)
        tokens = [table.take(buckets, mode="clip") for table in self.bucket_tokens]
        if len(tokens) < len(self.column.levels):
            raw = pa.py_buffer(values.astype(">f8"))
            messages = pa.Array.from_buffers(pa.binary(8), len(values), [None, raw])
            exact = self._hash(-1, messages.cast(pa.binary()))
            exact[np.isnan(values)] = self.column.levels[-1].missing
            tokens.append(exact)
        return [as_arrow(level) for level in tokens]

    def _date(self, batch: Batch) -> list[pa.Array]:
        date_format, day_first = self.column.date_format, batch.options.get("day_first")
        moments, places = read_distinct(
            batch, self.name, lambda cell: read_moment(cell, date_format, day_first), None
        )
        parts = [
            pa.array([date_part(at, level.name) if at else "" for at in moments], pa.string())
            for level in self.column.levels
        ]
        return [as_arrow(self._hash(index, texts)[places]) for index, texts in enumerate(parts)]

    def _words(self, batch: Batch) -> list[pa.Array]:
        rows, words = split_words(fold_cells(batch[self.name]))
        wordless = np.flatnonzero(np.bincount(rows, minlength=len(batch)) == 0)
        markers = np.full(
            len(wordless), self.column.levels[0].missing, token_type(self.column.bits)
        )
        rows = np.concatenate([rows, wordless])
        tokens = np.concatenate([self._hash(0, words), markers])
        return [token_lists(rows, tokens, len(batch))]


@bare_kernel
def _find_buckets(values: Array, edges: Array, small_buckets: Array, buckets: Array) -> None:
    for row in range(len(values)):
        small = (values[row] >= 0) & (values[row] < SMALL_WHOLE)
        buckets[row] = np.int32(values[row] if small else SMALL_WHOLE)
    for row in range(len(values)):
        value, place = values[row], buckets[row]
        # Small whole numbers and NaN, for which no comparison holds, are looked up.
        if not abs(value - (place - (place == SMALL_WHOLE))) > 0:
            buckets[row] = small_buckets[unsigned(place)]
        else:
            buckets[row] = edges_up_to(value, edges, 0, len(edges))


@inlined
def edges_up_to(value: float, edges: Array, first: int, span: int) -> Any:
    """Count those at or below the value, among `span` edges from the `first` on."""
    place = first
    while span > 1:
        half = span >> 1
        place += half * (edges[unsigned(place + half)] <= value)
        span -= half
    return place - first + (edges[unsigned(place)] <= value)
