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
# With no word to go by, sums of fewer rows or smaller numbers agree by chance.
_NAMELESS_ROWS, _NAMELESS_SIZE = range(4, 10_001), 10


class TotalsRows:
    """Stops at the first total or, if asked, drops them all."""

    def __init__(self, source: str, request: Request, started: bool = False) -> None:
        self._source, self._guess = source, request.guess
        self._drop = request.options.get("totals") == "drop"
        self._started, self._dropped = started, list[int]()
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
        found, whole = np.zeros(len(block.rows), bool), closing and not self._started
        if self._guess:
            self._learn(block, closing)
        if self._patterns or (self._drop and not self._guess):
            for position, cells in enumerate(block.columns):
                found |= _matching(cells, self._patterns.get(position, _ALONE))
        elif closing:
            found[-1] = _ends_in_totals(block)
        if self._guess and whole and len(rest := np.flatnonzero(~found)) in _NAMELESS_ROWS:
            found[rest[self._nameless(block.take(rest))]] = True
        return found

    def _nameless(self, block: Block) -> list[int]:
        """Find a last or first row, such as `All towns`, that is the sum of the others."""
        last = len(block.rows) - 1
        for row, start, stop in ((last, 0, last), (0, 1, last + 1)):
            if (columns := _adds_up(block, row, start, stop, _NAMELESS_SIZE)) > (not self._drop):
                return [row]
            if columns:
                log.warning(
                    "%s: row %d is read as data, but holds the sum of the other rows; "
                    "`totals='drop'` leaves it out",
                    self._source,
                    block.rows[row],
                )
        return []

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
            sums = [_adds_up(block, row, start + 1, stop) > 0 for row, start, stop in runs]
            if sum(sums) * 2 > len(sums):
                return pattern
    return _ALONE if _matching(cells, rf"^\s*({_SURE}):?\s*$").any() else None


def _adds_up(block: Block, row: int, start: int, stop: int, above: float = 0) -> int:
    """Count a row's numbers that are the sums of a run of rows, if at least half of them are."""
    totals = [(cells, _number(cells[row].as_py())) for cells in block.columns]
    agree = [
        _sums_to(run, total)
        for cells, total in totals
        if abs(total) > above and len((run := cells[start:stop]).unique()) > 1
    ]
    return sum(agree) if sum(agree) * 2 >= len(agree) else 0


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
