"""Tokens straight from the bytes of delimited text, for many columns in one pass.

It takes the common cells: short ASCII text, and plainly spelled numbers. None of those can cause
a notice or an error. A column that holds any other is copied out for its `Tokenizer`, so that the
tokens, notices and errors are always that one's.
"""

import threading
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow as pa

from hideleaf.core.arrays import Array
from hideleaf.core.cells.cmac import BLOCK
from hideleaf.core.cells.numbers import FRACTION, GROUP_LIKE, OTHER, parse_plain, short_whole
from hideleaf.core.cells.tokens import SMALL_WHOLE, Tokenizer, edges_up_to
from hideleaf.core.kernels import (
    as_arrow,
    bare_kernel,
    float_bits,
    given,
    inlined,
    lower_and_mask,
    match_16,
    prefetch_many,
    scratch,
    swap_bytes,
    unsigned,
)
from hideleaf.core.tables import Batch, Grid, GridCells, GridColumns, find_tile, note_spans
from hideleaf.spec.tokens import BUCKET_WIDTHS

# The blocks of one run stay in cache from being packed to being cut.
BLOCKS_IN_A_RUN = 80_000
# A column that was handed over is not tried again for this many batches.
PAUSE = 32
_TEXT, _DIGITS, _BY_VALUE, _NUMBER = range(4)
_ENDING_WORDS, _WIDTHS = 4 * (BLOCK + 1), len(BUCKET_WIDTHS)


class _Lookups(NamedTuple):
    """What the kernel knows of all columns. A `_ColumnJob` says where each one's part is."""

    endings: Array
    edges: Array
    small_buckets: Array
    bucket_tokens: Array
    """For each bucket, its token at each width."""


class _ColumnJob(NamedTuple):
    """One column's work. The kernel takes these as the rows of an array."""

    kind: int
    endings: int
    first_edge: int
    edges: int
    small_buckets: int
    bucket_tokens: int
    position: int = 0
    block_slot: int = -1
    token_row: int = 0


class FusedTokenizer:
    def __init__(self, tokenizers: Sequence[Tokenizer]) -> None:
        self._tokenizers = [
            each
            for each in tokenizers
            if each.column.kind in ("text", "number") and each.column.bits <= 32
        ]
        self._prepared: tuple[dict[Tokenizer, _ColumnJob], _Lookups] | None = None
        # Threads may race on these counts, which changes only the speed.
        self._batches, self._paused_until = 0, dict.fromkeys(self._tokenizers, 0)
        self._own = threading.local()

    def __call__(self, batch: Batch) -> dict[Any, dict[str, pa.Array]]:
        """Return the released fields of each tokenizer whose column it could take."""
        columns: Any = batch.columns
        if not isinstance(columns, GridColumns):
            return {}
        self._batches += 1
        taken = {
            each: columns.positions[each.name]
            for each, until in self._paused_until.items()
            if until < self._batches and each.has_seen(batch.source)
        }
        others = columns.grid.lacking(set(columns.positions.values()) - set(taken.values()))
        if not taken:
            columns.grid.columns(others)
            return {}
        decimal, sweep = batch.options.get("decimal"), self._sweep(taken)
        tokens, spellings = sweep.run(columns.grid, others, decimal)
        fields, handed_over = {}, []
        for each, rows, seen in zip(taken, sweep.levels, spellings, strict=True):
            # 1.234 is beyond doubt only beside other fractions.
            doubtful = not decimal and seen >> GROUP_LIKE & 1 and not seen >> FRACTION & 1
            if seen >> OTHER or doubtful:
                self._paused_until[each] = self._batches + PAUSE
                handed_over.append(taken[each])
            else:
                fields[each] = each.released([as_arrow(tokens[row]) for row in rows])
        columns.grid.columns(handed_over)
        return fields

    def _sweep(self, taken: dict[Tokenizer, int]) -> "_Sweep":
        """Each thread keeps its last one, since threads cannot share an encryptor."""
        if getattr(self._own, "taken", None) != taken:
            self._prepared = self._prepared or _prepare(self._tokenizers)
            self._own.taken, self._own.sweep = taken, _Sweep(taken, *self._prepared)
        return cast(_Sweep, self._own.sweep)


class _Sweep:
    """One pass over a grid, for the tokenizers of the columns at these positions."""

    def __init__(
        self, taken: dict[Tokenizer, int], jobs: dict[Tokenizer, _ColumnJob], lookups: _Lookups
    ) -> None:
        hashed = [each for each in taken if _is_hashed_by_row(each)]
        slots = {each: slot for slot, each in enumerate(hashed)}
        self.levels: list[list[int]] = []
        """For each column, the rows of the result that hold its levels."""
        table, self._fields = [], len(hashed)
        for each, position in taken.items():
            table.append((*jobs[each][:-3], position, slots.get(each, -1), self._fields))
            buckets = range(self._fields, self._fields + len(each.bucket_tokens))
            self.levels.append([*buckets, slots[each]] if each in slots else [*buckets])
            self._fields += _WIDTHS * (each.column.kind == "number")
        self._jobs, self._lookups = np.array(table), lookups
        self._encrypt = [each.cmacs[-1].encryptor().update_into for each in hashed]
        self._shifts = np.array([32 - each.column.bits for each in hashed], np.uint32)

    def run(self, grid: Grid, others: list[int], decimal: str | None) -> tuple[Array, list[int]]:
        """Return each field's tokens, and for each column a bit for each spelling that it holds.
        The columns at `others` are copied out on the way."""
        # The padding keeps the fields of one row from sharing a cache set.
        stride, slots = (grid.rows | 31) + 17, len(self._encrypt) + 1
        tokens = scratch(self._fields * stride, np.uint32).reshape(-1, stride)
        cells, spans = grid.cells(), grid.room_for_spans(len(others))
        run = max(4, BLOCKS_IN_A_RUN // slots // cells.tile_rows) * cells.tile_rows
        # Each slot is encrypted into the one before it, which is still in cache.
        blocks = scratch(slots * (2 * run + 8), np.uint64).reshape(slots, -1)
        targets = [each.data for each in blocks.view(np.uint8)]
        spellings, begin = np.zeros(len(self._jobs), np.int64), 0
        work = cells, self._jobs, self._lookups, ord(decimal or "."), np.array(others, np.int64)
        read = given(_read_cells, *work, blocks, tokens, spans, spellings)
        cut = given(_cut_tokens, blocks.view(np.uint32), self._shifts, tokens)
        for first in range(0, grid.rows, run):
            stop = min(first + run, grid.rows)
            begin, size = read(begin, first, stop), BLOCK * (stop - first)
            for encrypt, source, target in zip(self._encrypt, targets[1:], targets, strict=False):
                encrypt(source[:size], target)
            cut(first, stop)
        if others:
            grid.copy_out(others, spans)
        return tokens[:, : grid.rows], spellings.tolist()


def _is_hashed_by_row(tokenizer: Tokenizer) -> bool:
    return len(tokenizer.bucket_tokens) < len(tokenizer.column.levels)


def _prepare(tokenizers: Sequence[Tokenizer]) -> tuple[dict[Tokenizer, _ColumnJob], _Lookups]:
    endings, edges = [np.zeros(0, np.uint64)], [np.zeros(0)]
    small, bucket_tokens = [np.zeros(0, np.uint16)], [np.zeros(0, np.uint32)]
    jobs, edge_count, token_count = {}, 0, 0
    for each in tokenizers:
        column, is_number = each.column, each.column.kind == "number"
        kind = _BY_VALUE if column.by_value else _DIGITS if column.digits else _TEXT
        jobs[each] = _ColumnJob(
            _NUMBER if is_number else kind,
            (len(endings) - 1) * _ENDING_WORDS,
            edge_count,
            len(column.edges),
            (len(small) - 1) * (SMALL_WHOLE + 1),
            token_count,
        )
        endings.append(each.cmacs[-1].endings(column.bits, column.levels[-1].missing))
        if is_number:
            edges.append(each.find_buckets.edges)
            small.append(each.find_buckets.small.astype(np.uint16))
            widths = (each.bucket_tokens * _WIDTHS)[:_WIDTHS]
            bucket_tokens.append(np.stack(widths, axis=1).ravel())
            edge_count += len(edges[-1])
            token_count += len(bucket_tokens[-1])
    parts: list[Any] = [endings, edges, small, bucket_tokens]
    return jobs, _Lookups(*map(np.concatenate, parts))


@bare_kernel
def _read_cells(
    cells: GridCells,
    jobs: Array,
    lookups: _Lookups,
    mark: int,
    others: Array,
    blocks: Array,
    tokens: Array,
    spans: Array,
    spellings: Array,
    begin: int,
    first: int,
    stop: int,
) -> int:
    """Do every job for a run of rows, whose text is from byte `begin` on. Return where it ends."""
    row = first
    while row < stop:
        rows = min(cells.tile_rows, stop - row)
        begin, gap = find_tile(cells, begin, rows)
        for field in range(len(tokens)):
            for later in range(row + rows, row + 2 * rows, 16):
                prefetch_many(tokens[field], later)
        for place in range(len(jobs)):
            job = jobs[place]
            own = blocks[job[7] + 1][2 * (row - first) :]
            if job[0] == _NUMBER:
                found = _read_numbers(cells, gap, rows, job, lookups, mark, own, tokens, row)
            else:
                found = _pack_texts(cells, gap, rows, job, lookups.endings, own)
            spellings[place] |= found
        note_spans(cells, gap, row, rows, others, spans)
        row += rows
    return begin


@bare_kernel
def _pack_texts(
    cells: GridCells, gap: int, rows: int, job: Array, endings: Array, blocks: Array
) -> int:
    """Lay out each cell's canonical form as the one block of its CMAC."""
    text, bounds, kind, ending, cell = cells.text, cells.bounds, job[0], job[1], job[6]
    for row in range(rows):
        start = np.int64(bounds[unsigned(cell)]) + 1
        length = bounds[unsigned(cell + gap)] - start
        cell += cells.width
        # From `/` up, ASCII has no space, point, comma or quote.
        plain = match_16(text, start, 47, 127) if kind != _BY_VALUE else 0
        if length > BLOCK or ~plain & ((1 << length) - 1):
            start, length = _canonical_span(text, start, length, kind)
            if length < 0:
                return 1 << OTHER
        lower_and_mask(text, start, endings, ending + 4 * length, blocks, 2 * row)
    return 0


@inlined
def _canonical_span(text: Array, start: Any, length: Any, kind: int) -> tuple[Any, Any]:
    """Return the part of a cell that, in lower case, is its message; or else a length of -1."""
    while length and text[start] == 32:
        start, length = start + 1, length - 1
    while length and text[start + length - 1] == 32:
        length -= 1
    if length > BLOCK:
        return start, -1
    whole, digits = (1 << length) - 1, match_16(text, start, 48, 57)
    if length > 2 and text[start + length - 2] == 46 and text[start + length - 1] == 48:
        if whole >> 2 & ~digits:
            return start, -1
        length, whole = length - 2, whole >> 2
    if kind == _TEXT:
        spaces = match_16(text, start, 32, 32) & whole
        visible = match_16(text, start, 32, 127) & ~match_16(text, start, 34, 34)
        return start, -1 if (whole & ~visible) | (spaces & spaces >> 1) else length
    if not whole & ~digits:
        while kind == _BY_VALUE and length > 1 and text[start] == 48:
            start, length = start + 1, length - 1
        return start, length
    # Letters with digits are a code, unless they are a time such as 9pm.
    letters = match_16(text, start, 65, 90) | match_16(text, start, 97, 122)
    coded = whole & digits and not whole & ~(digits | letters)
    return start, length if coded and text[start + length - 1] | 32 != 109 else -1


@bare_kernel
def _read_numbers(
    cells: GridCells,
    gap: int,
    rows: int,
    job: Array,
    lookups: _Lookups,
    mark: int,
    blocks: Array,
    tokens: Array,
    first: int,
) -> int:
    """Write the tokens of each cell's buckets and, for an exact level, the block of its value."""
    text, bounds, (endings, edges, small_buckets, bucket_tokens) = cells.text, cells.bounds, lookups
    ending, first_edge, edge_count, small, table = job[1], job[2], job[3], job[4], job[5]
    cell, exact, fine, coarse, seen = job[6], job[7] >= 0, tokens[job[8]], tokens[job[8] + 1], 0
    for row in range(rows):
        start = np.int64(bounds[unsigned(cell)]) + 1
        length = bounds[unsigned(cell + gap)] - start
        cell += cells.width
        whole = short_whole(text, start, length)
        if unsigned(whole) < unsigned(SMALL_WHOLE):
            value, empty = float(whole), length == 0
            bucket = np.int64(small_buckets[unsigned(small + whole + SMALL_WHOLE * empty)])
        else:
            value = float(whole)
            if whole < 0:
                value, spelling = parse_plain(text, start, start + length, mark)
                seen |= 1 << spelling
            empty = value != value
            bucket = edge_count + 1 if empty else edges_up_to(value, edges, first_edge, edge_count)
        fine[unsigned(first + row)] = bucket_tokens[unsigned(table + _WIDTHS * bucket)]
        coarse[unsigned(first + row)] = bucket_tokens[unsigned(table + _WIDTHS * bucket + 1)]
        if exact:
            at = ending + 32 * (not empty)
            blocks[2 * row] = swap_bytes(float_bits(value)) & endings[at] ^ endings[at + 2]
            blocks[2 * row + 1] = endings[at + 3]
    return seen


@bare_kernel
def _cut_tokens(macs: Array, shifts: Array, tokens: Array, first: int, stop: int) -> None:
    for slot in range(len(shifts)):
        own, target, shift = macs[slot], tokens[slot], shifts[slot]
        for row in range(stop - first):
            word = np.uint32(swap_bytes(own[unsigned(4 * row)]) >> np.uint64(32))
            target[unsigned(first + row)] = word >> shift
