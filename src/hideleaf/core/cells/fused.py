"""Tokens straight from the bytes of delimited text, for many columns in one pass.

It takes the common cells: short ASCII text, and plainly spelled numbers. None of those can cause
a notice or an error. A column that holds any other is copied out for its `Tokenizer`, so that the
tokens, notices and errors are always that one's.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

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
    inlined,
    lower_and_mask,
    match_16,
    prefetch_many,
    scratch,
    swap_bytes,
    unsigned,
)
from hideleaf.core.tables import Batch, Cells, Grid, GridColumns, find_tile, note_spans
from hideleaf.spec.tokens import BUCKET_WIDTHS

# The blocks of one run stay in the second-level cache from being packed to being cut.
BLOCKS_IN_A_RUN = 40_000
# A column that was handed over is not tried again for this many batches.
PAUSE = 16
_TEXT, _DIGITS, _BY_VALUE, _NUMBER = range(4)
_ENDING_WORDS, _WIDTHS = 4 * (BLOCK + 1), len(BUCKET_WIDTHS)


class _Lookups(NamedTuple):
    """What the kernel knows of all columns. A `_Job` says where each one's part is."""

    endings: Array
    edges: Array
    small_buckets: Array
    bucket_tokens: Array
    """For each bucket, its token at each width."""


class _Job(NamedTuple):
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
        self._prepared: tuple[dict[Tokenizer, _Job], _Lookups] | None = None
        self._paused = dict.fromkeys(self._tokenizers, 0)

    def __call__(self, batch: Batch) -> dict[Any, dict[str, pa.Array]]:
        """Return the released fields of each tokenizer whose column it could take."""
        columns: Any = batch.columns
        if not isinstance(columns, GridColumns):
            return {}
        taken = [each for each in self._tokenizers if self._may_take(each, batch)]
        positions = [columns.positions[each.name] for each in taken]
        others = columns.grid.lacking(set(columns.positions.values()) - set(positions))
        if not taken:
            columns.grid.columns(others)
            return {}
        decimal = batch.options.get("decimal")
        levels, spellings = self._tokens(columns.grid, taken, positions, others, decimal)
        fields, handed_over = {}, []
        for each, position, own, seen in zip(taken, positions, levels, spellings, strict=True):
            # 1.234 is beyond doubt only beside other fractions.
            doubtful = not decimal and seen >> GROUP_LIKE & 1 and not seen >> FRACTION & 1
            if seen >> OTHER or doubtful:
                self._paused[each] = PAUSE
                handed_over.append(position)
            else:
                fields[each] = each.released([as_arrow(tokens) for tokens in own])
        columns.grid.columns(handed_over)
        return fields

    def _may_take(self, tokenizer: Tokenizer, batch: Batch) -> bool:
        # Threads may race on this count, which changes only the speed.
        paused = self._paused[tokenizer]
        self._paused[tokenizer] = max(0, paused - 1)
        return not paused and tokenizer.has_seen(batch.source)

    def _tokens(
        self,
        grid: Grid,
        taken: list[Tokenizer],
        positions: list[int],
        others: list[int],
        decimal: str | None,
    ) -> tuple[list[list[Array]], list[int]]:
        """Return each column's levels, and a bit for each spelling that it holds. The columns at
        `others` are copied out on the way."""
        jobs, lookups = self._prepared = self._prepared or _prepare(self._tokenizers)
        hashed = [each for each in taken if _is_hashed_by_row(each)]
        slots = {each: slot for slot, each in enumerate(hashed)}
        # The padding keeps the fields of one row from sharing a cache set.
        stride = (grid.rows | 31) + 17
        count = len(hashed) + _WIDTHS * sum(each.column.kind == "number" for each in taken)
        tokens = scratch(count * stride, np.uint32).reshape(count, stride)
        table, levels, row = [], [], len(hashed)
        for each, position in zip(taken, positions, strict=True):
            table.append((*jobs[each][:-3], position, slots.get(each, -1), row))
            rows = [
                *range(row, row + len(each.bucket_tokens)),
                *[slots.get(each)] * (each in slots),
            ]
            levels.append([tokens[at, : grid.rows] for at in rows])
            row += _WIDTHS * (each.column.kind == "number")

        cells, spans = grid.cells(), grid.room_for_spans(len(others))
        run = max(4, BLOCKS_IN_A_RUN // (len(hashed) + 1) // cells.tile_rows) * cells.tile_rows
        # Each slot is encrypted into the one before it, which is still in cache.
        blocks = scratch((len(hashed) + 1) * (2 * run + 8), np.uint64).reshape(len(hashed) + 1, -1)
        views = [each.view(np.uint8).data for each in blocks]
        encryptors = [each.cmacs[-1].encryptor() for each in hashed]
        shifts = np.array([64 - each.column.bits for each in hashed], np.uint64)
        spellings, begin = np.zeros(len(taken), np.int64), 0
        work = cells, np.array(table), lookups, ord(decimal or "."), np.array(others, np.int64)
        for first in range(0, grid.rows, run):
            stop = min(first + run, grid.rows)
            begin = _read_cells(*work, begin, first, stop, blocks, tokens, spans, spellings)
            for slot, encryptor in enumerate(encryptors):
                encryptor.update_into(views[slot + 1][: BLOCK * (stop - first)], views[slot])
            _cut_tokens(blocks, shifts, first, stop, tokens)
        if others:
            grid.copy_out(others, spans)
        return levels, spellings.tolist()


def _is_hashed_by_row(tokenizer: Tokenizer) -> bool:
    return len(tokenizer.bucket_tokens) < len(tokenizer.column.levels)


def _prepare(tokenizers: Sequence[Tokenizer]) -> tuple[dict[Tokenizer, _Job], _Lookups]:
    endings, edges = [np.zeros(0, np.uint64)], [np.zeros(0)]
    small, bucket_tokens = [np.zeros(0, np.uint16)], [np.zeros(0, np.uint32)]
    jobs, edge_count, token_count = {}, 0, 0
    for each in tokenizers:
        column, is_number = each.column, each.column.kind == "number"
        kind = _BY_VALUE if column.by_value else _DIGITS if column.digits else _TEXT
        jobs[each] = _Job(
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
    cells: Cells,
    jobs: Array,
    lookups: _Lookups,
    mark: int,
    others: Array,
    begin: int,
    first: int,
    stop: int,
    blocks: Array,
    tokens: Array,
    spans: Array,
    spellings: Array,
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
    cells: Cells, gap: int, rows: int, job: Array, endings: Array, blocks: Array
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
    cells: Cells,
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
def _cut_tokens(macs: Array, shifts: Array, first: int, stop: int, tokens: Array) -> None:
    for slot in range(len(shifts)):
        own, target, shift = macs[slot], tokens[slot], shifts[slot]
        for row in range(stop - first):
            target[unsigned(first + row)] = swap_bytes(own[unsigned(2 * row)]) >> shift
