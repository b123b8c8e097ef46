"""Lines that stand among the data and are not rows: blanks, and a closing totals row."""

import re
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hideleaf.core.tables._header import NUMBER_LIKE
from hideleaf.core.tables._options import ReadOptions
from hideleaf.core.tables._part import Block, Part
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import TableError
from hideleaf.spec.notices import log

_TOTALS_WORD = re.compile(r"((grand|sub) ?)?(total[se]?|sum|summe|gesamt|totaal|合计|合計|итого):?")


def data_blocks(
    part: Part, options: ReadOptions, count_blanks: Callable[[int], None]
) -> Iterator[Block]:
    blocks = part.blocks
    # In a typed table of one column, a null is an answer that is missing.
    if part.written_by_hand or len(part.names) > 1:
        blocks = (_without_blanks(block, count_blanks) for block in blocks)
    blocks = (block for block in blocks if len(block.rows) or block.faults)
    if part.written_by_hand and options.get("totals") != "keep":
        blocks = _without_totals(blocks, part.source, options)
    return blocks


def _is_blank(cells: pa.Array) -> NDArray[np.bool_]:
    if cells.type in (pa.large_string(), pa.string_view()) or pa.types.is_dictionary(cells.type):
        cells = cells.cast(pa.string())
    if cells.type == pa.string():
        blank = pc.or_(pc.utf8_is_space(cells), pc.equal(cells, "")).fill_null(True)
    else:
        blank = cells.is_null(nan_is_null=True)
    return np.asarray(blank.to_numpy(zero_copy_only=False))


def _without_blanks(block: Block, count_blanks: Callable[[int], None]) -> Block:
    blank = np.flatnonzero(_is_blank(block.columns[0]))
    for cells in block.columns[1:]:
        if len(blank):
            blank = blank[_is_blank(takeable(cells).take(blank))]
    if not len(blank):
        return block
    count_blanks(len(blank))
    block.columns = [takeable(cells) for cells in block.columns]
    return block.take(np.delete(np.arange(len(block.rows)), blank))


def takeable(cells: pa.Array) -> pa.Array:
    """Arrow cannot pick rows out of the string views that Polars gives."""
    if pa.types.is_large_list(cells.type) and cells.type.value_type == pa.string_view():
        return cells.cast(pa.large_list(pa.string()))
    return cells.cast(pa.string()) if cells.type == pa.string_view() else cells


def _without_totals(blocks: Iterator[Block], source: str, options: ReadOptions) -> Iterator[Block]:
    last = next(blocks, None)
    if last is None:
        return
    for block in blocks:
        yield last
        last = block
    if len(last.rows) and _ends_in_totals(last):
        if options.get("totals") != "drop":
            raise TableError(
                "the last row looks like a totals row, not like data; remove it, or pass "
                "`totals='drop'` or `totals='keep'`",
                source,
                int(last.rows[-1]),
            )
        log.warning("%s: left out the totals in row %d", source, last.rows[-1])
        last = last.take(np.arange(len(last.rows) - 1))
    yield last


def _ends_in_totals(block: Block) -> bool:
    closing = [(fold(cells[-1].as_py()), cells) for cells in block.columns]
    named = [(text, cells) for text, cells in closing if text and not NUMBER_LIKE.fullmatch(text)]
    if len(named) != 1 or len(closing) == 1 or not _TOTALS_WORD.fullmatch(named[0][0]):
        return False
    word, cells = named[0]
    return all(fold(other) != word for other in cells[:-1].unique().to_pylist())
