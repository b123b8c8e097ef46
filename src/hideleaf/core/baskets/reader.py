"""Read baskets from any table, in any layout, without ever making them dense."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from hideleaf.core.arrays import Array
from hideleaf.core.baskets import cells
from hideleaf.core.baskets.layout import (
    WHICH_LAYOUT,
    BasketLayout,
    is_bracketed,
    is_table,
    long_form_of,
    rows_above_baskets,
)
from hideleaf.core.baskets.long_form import read_long_form
from hideleaf.core.baskets.sets import BLANK, UNLISTED, Baskets, Catalogue
from hideleaf.core.tables import (
    CELLS,
    Batch,
    Lines,
    Parts,
    ReadOptions,
    Table,
    TableLike,
    checked,
    is_frame,
    likeliest_separator,
    open_lines,
    sources_of,
    spell_values,
)
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import NoRowsError, TableError
from hideleaf.spec.notices import log, report_progress

BLOCK_BASKETS = 1 << 16
_SAMPLE_ROWS = 1000
_STRIPPED = (
    "this holds reports but not their metadata, which pandas and DuckDB drop when they rewrite a "
    "file; give the release as `protect` wrote it"
)

# Rows, how many items each has, and those items' codes with repeats and blanks.
_Rows = tuple[Batch, Array, Array]


def as_table(source: TableLike) -> TableLike:
    """Turn plain Python baskets, such as a list of sets, into a table with a column of lists."""
    if hasattr(source, "to_frame"):
        return source.to_frame("items")
    if isinstance(source, pa.Array | pa.ChunkedArray):
        return pa.table({"items": source})
    if isinstance(source, str | os.PathLike | Mapping | Parts) or is_frame(source):
        return source
    if not isinstance(source, Iterable):
        return source
    rest = iter(source)
    first = list(itertools.islice(rest, 1))
    rows = itertools.chain(first, rest)
    if first and isinstance(first[0], list | tuple | set | frozenset | np.ndarray):
        if isinstance(source, list | tuple):
            return pa.table({"items": spell_values(source)})
        return ({"items": basket} for basket in rows)
    return rows if rest is source else source


class BasketReader:
    """One pass over baskets. Given `items`, it leaves out and counts any other item."""

    def __init__(
        self,
        source: TableLike,
        layout: BasketLayout | None = None,
        options: ReadOptions | None = None,
        items: Sequence[str] | None = None,
        likely_column: str = "",
    ) -> None:
        self.layout = layout or BasketLayout()
        self.catalogue = Catalogue(items)
        self.baskets = self.returns = self.skipped = self.listed = self.unlisted = 0
        self.options = checked(options or {})
        self.blank_lines = self.unmarked = 0
        first, *self._others = sources_of(as_table(source))
        self._lines: Lines | None = None
        self._item_columns: list[str] = []
        self.table: Table | None = None
        if self.layout.kind in (None, "lines"):
            self._lines, first = self._open_lines(first)
        if self._lines and not self.layout.kind:
            self.layout = long_form_of(self._lines) or self.layout
            self._lines = None if self.layout.kind or is_table(self._lines) else self._lines
        if self._lines:
            self.source = self._lines.source
            self.layout = BasketLayout("lines", delimiter=self._lines.delimiter)
            return
        expected = items if items and self.layout.kind == "one-hot" else self.layout.columns
        self.table = Table(Parts([first, *self._others]), self.options, expected)
        self.source = self.table.source
        if self.layout.kind != "long":
            self._find_columns(self.table, likely_column)

    @property
    def other_columns(self) -> list[str]:
        """The table's columns that play no part in its baskets."""
        used = set(map(fold, self._item_columns + self.layout.columns))
        return [name for name in self.table.names if fold(name) not in used] if self.table else []

    def require_baskets_within_files(self) -> None:
        if self.layout.kind == "long":
            raise TableError(
                "a basket in long form may span files; leave out `cluster=`", self.source
            )

    def blocks(self) -> Iterator[Baskets]:
        """Yield the baskets, a block at a time."""
        for batch, baskets in self.batches():
            bad = batch.skipped
            self.skipped += int(bad.sum())
            self.baskets -= int(bad.sum())
            yield baskets.take(np.flatnonzero(~bad)) if bad.any() else baskets
        if not self.baskets:
            raise NoRowsError("every row was skipped, so there are no baskets", self.source)

    def batches(
        self, beside: Sequence[str] = (), max_rows: int = BLOCK_BASKETS
    ) -> Iterator[tuple[Batch, Baskets]]:
        """Yield up to `max_rows` at a time, with the columns `beside` and a basket for each."""
        for batch, sizes, codes in self._rows(list(beside)):
            self.listed += int(np.count_nonzero(codes >= 0))
            self.unlisted += int(np.count_nonzero(codes == UNLISTED))
            baskets = Baskets.gather(sizes, codes)
            for start in range(0, len(batch), max_rows):
                rows = np.arange(start, min(start + max_rows, len(batch)))
                self.baskets += len(rows)
                report_progress(f"read {self.baskets:,} baskets")
                yield batch.take(rows), baskets.slice(start, max_rows)
        if not self.baskets:
            raise NoRowsError("there are no baskets; give a file that has some", self.source)

    @property
    def blanks(self) -> int:
        rows = self.table.blank_rows if self.table and self.layout.kind == "list" else 0
        return rows + self.blank_lines

    def notes(self) -> list[str]:
        """Say what was assumed or left out, once the baskets have been read."""
        notes = []
        if self.layout.delimiter == " " and not self.options.get("delimiter"):
            notes.append("Items were split at spaces; `delimiter=` names another separator.")
        if (blank := self.blanks) and not self.options.get("blank_rows"):
            notes.append(
                f"Passed over {blank:,} blank row(s); `blank_rows='keep'` counts them as baskets."
            )
        by_default = self.table and self.table.blanks == "rows" and "blank_rows" not in self.options
        if by_default and self.unmarked:
            notes.append(
                f"Counted {self.unmarked:,} row(s) with no mark as empty baskets; "
                "`blank_rows='drop'` leaves out blank ones."
            )
        if self.returns:
            notes.append(f"Left out {self.returns:,} row(s) with a quantity of 0 or less.")
        if self.unlisted:
            total = self.listed + self.unlisted
            notes.append(
                f"Left out {self.unlisted:,} of {total:,} item entries, as the plan does not "
                "list their items."
            )
        return notes

    def warn(self) -> None:
        """Give the notes as notices."""
        for note in self.notes():
            log.warning("%s", note[0].lower() + note[1:-1])

    def _rows(self, beside: list[str]) -> Iterator[_Rows]:
        if beside and self.layout.kind in ("lines", "long"):
            cause = "baskets in this layout have no other columns; use a column of lists"
            raise TableError(cause, self.source)
        if self.table is None:
            return self._of_lines()
        if self.layout.kind == "long":
            return self._of_long_form(self.table)
        if set(map(fold, beside)) & set(map(fold, self._item_columns)):
            cause = "another column of the plan would release the baskets' own cells; remove it"
            raise TableError(cause, self.source)
        batches = self.table.batches(beside + self._item_columns, as_stored=self._item_columns)
        return map(self._of_lists if self.layout.kind == "list" else self._of_one_hot, batches)

    def _open_lines(self, source: Any) -> tuple[Lines | None, Any]:
        return open_lines(source, self.options, self.catalogue.codes, self.layout.delimiter)

    def _of_lines(self) -> Iterator[_Rows]:
        others = (self._open_lines(source)[0] for source in self._others)
        for lines in itertools.chain([self._lines], others):
            if lines is None:
                raise TableError("the files are of different kinds; give one kind", self.source)
            above = rows_above_baskets(lines, self.options)
            for batch in lines.batches:
                sizes, items = cells.listed_items(batch, CELLS, "")
                codes = self.catalogue.encode(items)
                filled = np.concatenate([[0], (codes != BLANK).cumsum()])[sizes.cumsum()]
                blank, below = np.diff(filled, prepend=0) == 0, batch.rows > above
                # Blank lines that end a file are no baskets.
                between = blank & below & (batch.rows < batch.rows[~blank].max(initial=0))
                keeps = self.options.get("blank_rows") == "keep"
                self.blank_lines += int(between.sum())
                real = (~blank & below) | (between & keeps)
                rows = Batch({}, batch.rows[real], batch.source, batch.options)
                yield rows, sizes[real], codes if real.all() else codes[np.repeat(real, sizes)]

    def _of_long_form(self, table: Table) -> Iterator[_Rows]:
        grouped = read_long_form(table, self.layout, self.catalogue)
        self.returns, self.skipped, end = grouped.returns, grouped.skipped, 0
        for start in range(0, len(grouped.sizes), BLOCK_BASKETS):
            sizes = grouped.sizes[start : start + BLOCK_BASKETS]
            rows = Batch({}, np.arange(len(sizes)) + start + 1, self.source, self.options)
            yield rows, sizes, grouped.codes[end : (end := end + sizes.sum())]

    def _of_lists(self, batch: Batch) -> _Rows:
        sizes, items = cells.listed_items(
            batch, self._item_columns[0], self.layout.delimiter or ","
        )
        return batch, sizes, self.catalogue.encode(items)

    def _of_one_hot(self, batch: Batch) -> _Rows:
        sizes, positions = cells.one_hot_items(batch, self._item_columns)
        self.unmarked += int(np.count_nonzero(sizes == 0))
        return batch, sizes, self.catalogue.encode(pa.array(self._item_columns))[positions]

    def _find_columns(self, table: Table, likely_column: str) -> None:
        layout = self.layout
        if not layout.kind and fold(likely_column) in map(fold, table.names):
            layout = BasketLayout("list", item=likely_column)
        if layout.kind == "one-hot" and self.catalogue.closed:
            self._use_marks(table, self.catalogue.items)
            return
        names = [table.find(layout.item)] if layout.item else table.names
        head = table.head(_SAMPLE_ROWS, names, as_stored=names)
        if not head:
            raise TableError("the first rows were all skipped; check the file", self.source)
        sample = head[0]
        if len(names) == 1 and not layout.kind and "binary" in str(sample[names[0]].type):
            raise TableError(_STRIPPED, self.source)
        lists = [name for name in names if _looks_like_lists(sample[name])]
        if layout.item or (len(lists) == 1 and layout.kind != "one-hot"):
            self._use_lists(sample, names[0] if layout.item else lists[0])
            return
        ids = [table.find(layout.group)] if layout.group else []
        not_flags = [name for name in names if not cells.holds_flags(sample[name])]
        if not ids and not_flags[:1] == names[:1] and len(names) > 1 and _are_ids(sample[names[0]]):
            log.warning("%s: took the first column for the baskets' ids", self.source)
            ids = names[:1]
        columns = [name for name in names if name not in ids]
        unclear = layout.kind != "one-hot" and (set(not_flags) - set(ids) or layout.kind == "list")
        if unclear or not columns:
            cause = f"this seems to be a table, with no plain sign of its baskets; {WHICH_LAYOUT}"
            raise TableError(cause, self.source)
        self._use_marks(table, columns)
        self.layout = BasketLayout("one-hot", group=ids[0] if ids else None)

    def _use_marks(self, table: Table, columns: list[str]) -> None:
        """Where every cell is a mark or empty, a blank row is an empty basket."""
        self._item_columns = columns
        for sample in table.head(_SAMPLE_ROWS, as_stored=table.names)[:1]:
            if all(map(cells.holds_only_marks, sample.columns.values())):
                table.blanks = "rows"

    def _use_lists(self, sample: Batch, column: str) -> None:
        separator = None
        if not _looks_like_lists(sample[column]):
            texts = cells.as_text(sample[column], sample, column).to_pylist()
            separator = likeliest_separator(texts, self.catalogue.codes, self.layout.delimiter)
            if not self.catalogue.closed and not any(separator in text for text in texts):
                log.warning("%s: each row has one item; `group=` gathers rows", self.source)
        self._item_columns = [column]
        self.layout = replace(BasketLayout("list", item=column), delimiter=separator)


def _looks_like_lists(column: pa.Array) -> bool:
    if column.type not in (pa.string(), pa.large_string(), pa.string_view()):
        return cells.holds_lists(column)
    texts = [text.strip() for text in column.to_pylist() if text]
    return sum(map(is_bracketed, texts)) * 2 > len(texts)


def _are_ids(column: pa.Array) -> bool:
    return not pa.types.is_nested(column.type) and len(column.unique()) == len(column)
