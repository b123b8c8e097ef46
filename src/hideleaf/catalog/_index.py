"""Build an index, or add to one."""

import contextlib
import sqlite3
import tempfile
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Unpack

import numpy as np

from hideleaf.catalog._columns import Names
from hideleaf.catalog._documents import MAX_TEXT, Documents
from hideleaf.catalog._lists import sorted_lists
from hideleaf.catalog._matching import SLOT
from hideleaf.catalog._store import MAX_NUMBERS, NEW_DATABASE, SEPARATOR, StoredIndex, write_arrays
from hideleaf.core.arrays import Array
from hideleaf.core.tables import Batch, ReadOptions, TableLike
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.notices import report_progress
from hideleaf.spec.output import PathName, behind_link, check_output, replacing

_ROWS_PER_BATCH, _DOCUMENTS_PER_CHUNK = 4096, 1 << 15
_TOO_LONG = f"this document is over the limit of {MAX_TEXT:,} characters or {MAX_NUMBERS:,} numbers"


@dataclass(frozen=True)
class IndexResult:
    """The index that `index` wrote or added to."""

    documents: int
    """In the whole index."""
    added: int
    numbers: int
    """In the whole index."""
    without_numbers: int
    """Documents in the whole index that only keywords can find."""
    skipped: int
    output: Path


def index(
    documents: TableLike,
    *,
    output: PathName,
    add: bool = False,
    id: str | None = None,
    text: str | None = None,
    columns: Names = None,
    **reading: Unpack[ReadOptions],
) -> IndexResult:
    """Write an index of documents, to search them by their numbers and words.

    Args:
        documents: A table with a document in each row.
        output: The index file.
        add: Add to the index at `output`, instead of replacing it.
        id: The column of ids, if not `id`. Without one, documents are numbered from 1.
        text: The column of free text, if not `text`.
        columns: Columns whose values are indexed under the column's name. By default none, or all
            but the id if the table has no text.
        **reading: How to read the table; see docs/tables.md.

    Example:
        >>> import hideleaf
        >>> hideleaf.catalog.index("shop.csv", output="shop.index").documents
        6
        >>> hideleaf.catalog.index("supplier.csv", output="shop.index", add=True).documents
        9
    """
    path = check_output(behind_link(output) if add else output, [documents])
    if add and not path.exists():
        raise HideleafError(
            f"there is no index {output} to add to; leave out `add=True` to make it"
        )
    source = Documents(documents, id, text, columns, reading)
    with replacing(path) as temporary, tempfile.TemporaryFile(dir=path.parent) as slots:
        builder = _Builder(slots, reading.get("decimal"), source.columns)
        if add:
            builder.start_from(path, temporary)
        before = len(builder)
        try:
            with contextlib.closing(sqlite3.connect(temporary)) as database:
                # The file is renamed into place only when whole, so it needs no journal.
                database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;")
                database.executescript("" if add else NEW_DATABASE)
                for batch in source.batches():
                    for start in range(0, len(batch), _ROWS_PER_BATCH):
                        rows = np.arange(start, min(start + _ROWS_PER_BATCH, len(batch)))
                        builder.add(database, source, batch.take(rows))
                database.commit()
        except sqlite3.OperationalError:
            raise HideleafError(
                f"{output} could not be written: the disk is full, the folder is read-only, or "
                "this Python's SQLite lacks FTS5"
            ) from None
        if len(builder) == before:
            raise HideleafError("every row was skipped, so there is nothing to index")
        report_progress("sorting the numbers")
        fields = {"decimal": builder.decimal, "columns": sorted(builder.columns)}
        write_arrays(temporary, builder.arrays(), fields)
    return IndexResult(
        documents=len(builder),
        added=len(builder) - before,
        numbers=builder.offsets[-1],
        without_numbers=int((np.diff(builder.offsets) == 0).sum()),
        skipped=builder.skipped,
        output=Path(output),
    )


class _Builder:
    """Adds documents. Their numbers are spooled to a file, so memory holds only one list."""

    def __init__(self, slots: IO[bytes], decimal: str | None, columns: set[str]) -> None:
        self._slots, self.decimal, self.columns = slots, decimal, set(columns)
        self.offsets, self.skipped = array("q", [0]), 0

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def start_from(self, existing: Path, temporary: Path) -> None:
        with contextlib.closing(StoredIndex(existing)) as stored:
            self.offsets = array("q", stored.numbers.offsets.tobytes())
            self.decimal = self.decimal or stored.decimal
            self.columns |= stored.columns
            with existing.open("rb") as old, temporary.open("wb") as new:
                _copy(old, new, stored.header["database_bytes"])
                old.seek(stored.header["arrays"]["slots"][0])
                _copy(old, self._slots, stored.numbers.slots.nbytes)

    def add(self, database: sqlite3.Connection, source: Documents, batch: Batch) -> None:
        ids = batch[source.id].to_pylist() if source.id else None
        slots, keywords = [], []
        for row, document in enumerate(source.read(batch, self.decimal)):
            position = len(self)
            name = ids[row].strip() if ids else str(position + 1)
            if batch.skipped[row]:
                continue
            if document is None or len(document.slots) > MAX_NUMBERS:
                _reject(batch, row, None, _TOO_LONG)
            elif not name:
                _reject(batch, row, source.id, "the id is empty")
            elif not database.execute(
                "INSERT OR IGNORE INTO documents VALUES (?, ?, ?, ?)",
                (position, name, document.text, _joined(document.shown)),
            ).rowcount:
                _reject(batch, row, source.id, "the index already has a document with this id")
            else:
                slots += document.slots
                keywords.append((position, " ".join(document.searchable)))
                self.offsets.append(self.offsets[-1] + len(document.slots))
        database.executemany("INSERT INTO keywords (rowid, words) VALUES (?, ?)", keywords)
        self._slots.write(np.array(slots, SLOT).tobytes())
        self.skipped += int(batch.skipped.sum())
        report_progress(f"indexed {len(self):,} documents")

    def _chunks(self) -> Iterator[tuple[Array, Array]]:
        self._slots.seek(0)
        for first in range(0, len(self), _DOCUMENTS_PER_CHUNK):
            counts = np.diff(self.offsets[first : first + _DOCUMENTS_PER_CHUNK + 1])
            owners = np.arange(first, first + len(counts), dtype=np.uint32).repeat(counts)
            if len(owners):
                yield np.frombuffer(self._slots.read(len(owners) * SLOT.itemsize), SLOT), owners

    def arrays(self) -> Iterator[tuple[str, Iterable[Array]]]:
        yield "offsets", [np.asarray(self.offsets)]
        yield "slots", (slots for slots, _ in self._chunks())
        used = (slots["hints"][slots["hints"] > 0] for slots, _ in self._chunks())
        hints, counts = np.unique(np.concatenate([np.zeros(0, "u4"), *used]), return_counts=True)
        yield from (("hints", [hints]), ("hint_counts", [counts]))
        for name, entries in sorted_lists(self._chunks):
            yield from ((f"{name}/{part}", [data]) for part, data in entries._asdict().items())


def _joined(shown: list[str]) -> str:
    return SEPARATOR.join([text.replace(SEPARATOR, " ") for text in shown])


def _reject(batch: Batch, row: int, column: str | None, cause: str) -> None:
    batch.reject(np.arange(len(batch)) == row, column, cause)


def _copy(source: IO[bytes], target: IO[bytes], length: int) -> None:
    for position in range(0, length, 1 << 20):
        target.write(source.read(min(1 << 20, length - position)))
