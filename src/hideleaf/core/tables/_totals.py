"""Rows of totals: one that closes a table, and subtotals among its rows."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hideleaf.core.tables._headings import NUMBER_LIKE
from hideleaf.core.tables._options import Request
from hideleaf.core.tables._part import Block
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import TableError
from hideleaf.spec.notices import log
from hideleaf.spec.numbers import read_number

# No row of data is called by one of these. `Total` alone may be a brand, or an answer.
_SURE = "(grand|sub|sous)[ -]?total[se]?|zwischensumme|小计|小計"
_WORD = f"({_SURE}|(grand |sub ?)?(total[se]?|sum|summe|gesamt|totaal|合计|合計|итого)):?"
_ALONE, _WITHIN = rf"^\s*{_WORD}\s*$", rf"^\s*{_WORD}([ ,]|$)| {_WORD}\s*$"
_FIRST_ROWS = 256
_RUNS_ADDED, _ROWS_ADDED = 8, 50_000


class TotalsRows:
    """Stops at the first total or, if asked, drops them all."""

    def __init__(self, source: str, request: Request) -> None:
        self._source, self._guess = source, request.guess
        self._drop = request.options.get("totals") == "drop"
        self._started, self._dropped = False, list[int]()
        self._patterns: dict[int, str] = {}
        """For each column that has been seen to name totals, how it does."""

    def without(self, block: Block, closing: bool) -> Block:
        if len(block.columns) < 2 or not len(block.rows):
            return block
        found = self._find(block, closing)
        if not found.any():
            return block
        if self._drop:
            self._dropped += block.rows[found].tolist()
            return block.take(np.flatnonzero(~found))
        cause = (
            "this looks like a totals row, not like data; remove such rows, or pass "
            "`totals='drop'` or `totals='keep'`"
        )
        error = TableError(cause, self._source, int(block.rows[found.argmax()]))
        if self._guess:
            raise error
        log.warning("for the owner alone: %s", error)
        return block

    def report(self) -> None:
        if self._dropped:
            message = "%s: left out %d row(s) of totals, the first in row %d"
            log.warning(message, self._source, len(self._dropped), self._dropped[0])

    def _find(self, block: Block, closing: bool) -> NDArray[np.bool_]:
        found = np.zeros(len(block.rows), bool)
        if self._guess:
            self._learn(block, closing)
        if self._patterns or (self._drop and not self._guess):
            for position, cells in enumerate(block.columns):
                found |= _matching(cells, self._patterns.get(position, _ALONE))
        elif closing:
            found[-1] = _ends_in_totals(block)
        return found

    def _learn(self, block: Block, closing: bool) -> None:
        # Searching every cell would slow a clean file, so its ends say which columns to search.
        first = len(block.rows) if self._drop else _FIRST_ROWS * (not self._started)
        self._started = True
        if not (first or closing):
            return
        ends = [part for cells in block.columns for part in (cells[:first], cells[-2:])]
        named = _matching(pa.concat_arrays(ends), _WITHIN).reshape(len(block.columns), -1)
        for position in np.flatnonzero(named.any(axis=1)).tolist():
            if position not in self._patterns and (pattern := _naming(block, position)):
                self._patterns[position] = pattern


def _matching(cells: pa.Array, pattern: str) -> NDArray[np.bool_]:
    return np.array(pc.match_substring_regex(cells, pattern, ignore_case=True), bool)


def _naming(block: Block, position: int) -> str | None:
    """Return the pattern by which a column names totals, if the rows so named are totals."""
    cells = block.columns[position][:_ROWS_ADDED]
    alone, within = _matching(cells, _ALONE), _matching(cells, _WITHIN)
    # Where most are called `Total` alone, a `Total Recall` among them is a row.
    usual = [(_WITHIN, within)] * bool(within.sum() > 2 * alone.sum())
    for pattern, named in [*usual, (_ALONE, alone)]:
        rows = np.flatnonzero(named)[: _RUNS_ADDED + 1].tolist()
        # A total stands below its rows or, in many official tables, above them.
        after = zip(rows, [-1, *rows], rows, strict=False)
        before = zip(rows, rows, [*rows[1:], len(cells)], strict=False)
        for runs in (list(after), list(before)):
            sums = [_adds_up(block, row, start + 1, stop) for row, start, stop in runs]
            if sum(sums) * 2 > len(sums):
                return pattern
    return _ALONE if _matching(cells, rf"^\s*({_SURE}):?\s*$").any() else None


def _adds_up(block: Block, row: int, start: int, stop: int) -> bool:
    """Tell whether at least half of a row's numbers are the sums of a run of rows."""
    totals = [(cells, _number(cells[row].as_py())) for cells in block.columns]
    agree = [
        _sums_to(run, total)
        for cells, total in totals
        if total and len((run := cells[start:stop]).unique()) > 1
    ]
    return any(agree) and sum(agree) * 2 >= len(agree)


def _sums_to(cells: pa.Array, total: float) -> bool:
    signed = sizes = 0.0
    for cell in cells:
        number = _number(cell.as_py())
        signed, sizes = signed + number, sizes + abs(number)
        # A row of data is soon outgrown, so a long run is seldom read.
        if sizes > 10 * abs(total):
            return False
    return abs(signed - total) <= abs(total) / 1000


def _number(cell: str) -> float:
    for mark in (".", ","):
        try:
            return float(np.nan_to_num(read_number(fold(cell), mark)[0]))
        except ValueError:
            continue
    return 0.0


def _ends_in_totals(block: Block) -> bool:
    closing = [(fold(cells[-1].as_py()), cells) for cells in block.columns]
    named = {text: cells for text, cells in closing if text and not NUMBER_LIKE.fullmatch(text)}
    if len(named) != 1:
        return False
    ((word, cells),) = named.items()
    return bool(re.fullmatch(_WORD, word)) and all(
        fold(other) != word for other in cells[:-1].unique().to_pylist()
    )
