"""Lines that stand among the data and are not rows: blanks, notes at the foot, and totals."""

import functools
import itertools
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hideleaf.core.tables._grid import Grid
from hideleaf.core.tables._headings import NOTE_START, NUMBER_LIKE, filled
from hideleaf.core.tables._options import Request
from hideleaf.core.tables._part import Block, Part
from hideleaf.core.tables._totals import TotalsRows
from hideleaf.spec.notices import log

MAX_NOTE_ROWS = 100
_WORDS_OF_A_SENTENCE = 4


def data_blocks(part: Part, request: Request) -> Iterator[Block]:
    blocks = part.blocks
    # In a typed table of one column, a null is an answer that is missing.
    if part.written_by_hand or len(part.names) > 1:
        blocks = map(_without_blanks, blocks)
    if not part.written_by_hand or request.options.get("totals") == "keep":
        yield from blocks
        return
    totals = TotalsRows(part.source, request, started=not part.opens)
    held: deque[Block] = deque()
    for block in blocks:
        held.append(block)
        # The notes may begin in the block before a short last one.
        while len(held) > (1 if len(block.rows) >= MAX_NOTE_ROWS else 2):
            yield totals.without(held.popleft(), closing=False)
    if held:
        last = functools.reduce(Block.followed_by, held)
        last = _without_notes(last, part.source) if request.guess and part.closes else last
        yield totals.without(last, closing=part.closes)
    totals.report()


def is_blank(cells: pa.Array) -> NDArray[np.bool_]:
    if cells.type in (pa.large_string(), pa.string_view()) or pa.types.is_dictionary(cells.type):
        cells = cells.cast(pa.string())
    if cells.type == pa.string():
        blank = pc.or_(pc.utf8_is_space(cells), pc.equal(cells, "")).fill_null(True)
    else:
        blank = cells.is_null(nan_is_null=True)
    return np.asarray(blank.to_numpy(zero_copy_only=False))


def _all_visible(cells: pa.Array) -> bool:
    """A quick proof that no cell is blank: none is empty, and every byte is visible ASCII."""
    if cells.type != pa.string() or cells.null_count or not len(cells):
        return False
    _, offsets, data = cells.buffers()
    ends = np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset)
    if not (ends[1:] > ends[:-1]).all():
        return False
    return bool(np.frombuffer(data, np.int8)[ends[0] : ends[-1]].min() > ord(" "))


def _without_blanks(block: Block) -> Block:
    if isinstance(block.columns, Grid) and not block.columns.may_have_blank_rows:
        return block
    if _all_visible(block.columns[0]):
        return block
    blank = np.flatnonzero(is_blank(block.columns[0]))
    for cells in block.columns[1:]:
        if len(blank):
            blank = blank[is_blank(takeable(cells).take(blank))]
    if not len(blank):
        return block
    block.columns = [takeable(cells) for cells in block.columns]
    rest = block.take(np.delete(np.arange(len(block.rows)), blank))
    return replace(rest, blank_rows=block.rows[blank])


def takeable(cells: pa.Array) -> pa.Array:
    """Arrow cannot pick rows out of the string views that Polars gives."""
    if pa.types.is_large_list(cells.type) and cells.type.value_type == pa.string_view():
        return cells.cast(pa.large_list(pa.string()))
    return cells.cast(pa.string()) if cells.type == pa.string_view() else cells


def _without_notes(block: Block, source: str) -> Block:
    """Drop the closing lines that are unlike the rows, from the first note or the gap above it."""
    lines = _closing_lines(block)
    above = block.take(np.flatnonzero(block.rows < min(lines))) if lines else None
    if above is None or not _mostly_full(above):
        return block
    start, before = None, int(above.rows[-1])
    unbroken = (np.diff(above.rows[-MAX_NOTE_ROWS:]) == 1).all()
    for number, cells in lines.items():
        start, before = number if number > before + 1 else start, number
        set_off = bool(start and unbroken)
        if not start and any(map(_is_figure, cells, above.columns)):
            continue
        if any(_is_note(cells[at].strip(), above.columns[at], set_off) for at in filled(cells)):
            start = start or number
            break
    else:
        return block
    log.warning(
        "%s: took the lines from row %d on for notes, not for data; `totals='keep'` keeps them",
        source,
        start,
    )
    return replace(
        block.take(np.flatnonzero(block.rows < start)),
        faults={row: cause for row, cause in block.faults.items() if row < start},
        blank_rows=block.blank_rows[block.blank_rows < above.rows[-1]],
    )


def _closing_lines(block: Block) -> dict[int, list[str]]:
    """Return, by row number, the first two cells of each closing line that could be a note."""
    last = block.rows[-MAX_NOTE_ROWS:].tolist()
    places = dict(zip(last[::-1], range(-1, -MAX_NOTE_ROWS - 1, -1), strict=False))

    def cells_of(number: int) -> list[str]:
        return [column[places[number]].as_py().strip() for column in block.columns]

    def numbers_in(cells: list[str]) -> int:
        return sum(bool(NUMBER_LIKE.fullmatch(cell)) for cell in cells)

    numbers = sorted([*last, *block.ragged])[-MAX_NOTE_ROWS:]
    gaps = [row for row, later in itertools.pairwise(numbers) if later > row + 1 and row in places]
    lines = {}
    for number in reversed(numbers):
        if number in block.ragged:
            # The commas of a note that nobody quoted cut it into cells.
            lines[number] = block.ragged[number][:1]
            continue
        cells = cells_of(number)
        sparse = not filled(cells[2:]) and len(filled(cells)) < len(cells)
        # Below a gap, a line of any width may be a note if it lacks the figures of a row.
        set_off = gaps and gaps[-1] < number
        if not (sparse or (set_off and 2 * numbers_in(cells) < numbers_in(cells_of(gaps[-1])))):
            break
        lines[number] = cells[:2]
    return dict(sorted(lines.items()))


def _mostly_full(block: Block) -> bool:
    """Where sparse rows are common, one more at the end is no sign of a note."""
    blank = np.array([is_blank(cells[-MAX_NOTE_ROWS:]) for cells in block.columns])
    sparse = blank[2:].all(axis=0) & blank.any(axis=0)
    return bool(sparse.sum() * 4 < blank.shape[1])


def _is_figure(text: str, column: pa.Array) -> bool:
    return all(map(NUMBER_LIKE.fullmatch, [text, column[-1].as_py().strip()]))


def _is_note(text: str, column: pa.Array, set_off: bool) -> bool:
    """A note opens as notes do, or has several words, and its column has nothing of the kind."""
    others = column[-1000:].unique().to_pylist()
    if NUMBER_LIKE.fullmatch(text) or text in others:
        return False
    if NOTE_START.match(text):
        return not any(map(NOTE_START.match, others))
    longest, words = max(len(other.split()) for other in others), len(text.split())
    if set_off and words > 1:
        return True
    # A long name has no full stop.
    fewest = _WORDS_OF_A_SENTENCE + 2 * (not text.endswith("."))
    return longest < 2 * _WORDS_OF_A_SENTENCE and words >= max(fewest, longest + 2)
