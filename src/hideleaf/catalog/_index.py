"""Build an index, or add to one."""

import contextlib
import itertools
import sqlite3
import tempfile
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Unpack

import numpy as np

from hideleaf.catalog._columns import Names
from hideleaf.catalog._documents import MAX_TEXT, Documents, ParsedDocument
from hideleaf.catalog._lists import sorted_lists
from hideleaf.catalog._matching import SLOT
from hideleaf.catalog._store import (
    MAX_NUMBERS,
    NEW_DATABASE,
    SEPARATOR,
    StoredIndex,
    index_among,
    write_arrays,
)
from hideleaf.catalog._upgrade import documents_of
from hideleaf.core.arrays import Array
from hideleaf.core.tables import Batch, ReadOptions, TableLike
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.notices import log, report_progress
from hideleaf.spec.output import PathName, behind_link, check_output, replacing

MAX_UPGRADED_BYTES = 20_000_000
"""An older index with a larger database than this would take too long to read at each opening."""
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
        documents: A table with a document in each row; or an older index, to upgrade it.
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
    older = index_among(documents)
    if older and add:
        raise HideleafError("`add=True` takes a table, and not another index")
    source = None if older else Documents(documents, id, text, columns, reading)
    with replacing(path) as temporary, tempfile.TemporaryFile(dir=path.parent) as slots:
        builder = _Builder(temporary, slots, reading.get("decimal"))
        try:
            with contextlib.closing(builder):
                if older or add:
                    with contextlib.closing(StoredIndex(older or path)) as old:
                        builder.start_from(old)
                before = len(builder) if add else 0
                if source:
                    builder.add_table(source)
        except sqlite3.OperationalError:
            raise HideleafError(
                f"{output} could not be written: the disk is full, the folder is read-only, or "
                "this Python's SQLite lacks FTS5"
            ) from None
        if len(builder) == before:
            raise HideleafError("every row was skipped, so there is nothing to index")
        builder.finish()
    return IndexResult(
        documents=len(builder),
        added=len(builder) - before,
        numbers=builder.offsets[-1],
        without_numbers=int((np.diff(builder.offsets) == 0).sum()),
        skipped=builder.skipped,
        output=Path(output),
    )


@contextlib.contextmanager
def opened(path: PathName) -> Iterator[StoredIndex]:
    """Open an index. One of an older format is left as it is, and read afresh into a copy."""
    with contextlib.closing(StoredIndex(path)) as stored:
        if not stored.is_outdated:
            yield stored
            return
        is_small = stored.header["database_bytes"] <= MAX_UPGRADED_BYTES
        log.warning(
            "%s is of an older format, %s; `hideleaf catalog index OLD -o NEW` upgrades it",
            path,
            "and is read afresh each time" if is_small else "which misreads some codes, as X7R",
        )
        if not is_small:
            yield stored
            return
        with tempfile.TemporaryDirectory() as folder:
            with tempfile.TemporaryFile() as slots:
                with contextlib.closing(builder := _Builder(Path(folder, "index"), slots)):
                    builder.start_from(stored)
                builder.finish()
            with contextlib.closing(StoredIndex(Path(folder, "index"))) as fresh:
                yield fresh


class _Builder:
    """Adds documents. Their numbers are spooled to a file, so memory holds only one list."""

    def __init__(self, path: Path, slots: IO[bytes], decimal: str | None = None) -> None:
        self._path, self._slots, self._decimal = path, slots, decimal
        self._columns: set[str] = set()
        self._connection: sqlite3.Connection | None = None
        self.offsets, self.skipped = array("q", [0]), 0

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def _database(self) -> sqlite3.Connection:
        if self._connection is None:
            self._connection = sqlite3.connect(self._path)
            # The file is renamed into place only when whole, so it needs no journal.
            self._connection.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;")
            self._connection.executescript("" if len(self) else NEW_DATABASE)
        return self._connection

    def close(self) -> None:
        if self._connection:
            with contextlib.closing(self._connection):
                self._connection.commit()

    def finish(self) -> None:
        report_progress("sorting the numbers")
        fields = {"decimal": self._decimal, "columns": sorted(self._columns)}
        write_arrays(self._path, self._arrays(), fields)

    def start_from(self, stored: StoredIndex) -> None:
        self._decimal = self._decimal or stored.decimal
        self._columns |= stored.columns
        if stored.is_outdated:
            documents = documents_of(stored)
            while some := list(itertools.islice(documents, _ROWS_PER_BATCH)):
                self._add_keywords_and_slots([d for name, d in some if self._admit(name, d)])
            return
        self.offsets = array("q", stored.numbers.offsets.tobytes())
        with stored.path.open("rb") as old, self._path.open("wb") as new:
            _copy(old, new, stored.header["database_bytes"])
            old.seek(stored.header["arrays"]["slots"][0])
            _copy(old, self._slots, stored.numbers.slots.nbytes)

    def add_table(self, source: Documents) -> None:
        self._columns |= source.columns
        for batch in source.batches():
            for start in range(0, len(batch), _ROWS_PER_BATCH):
                rows = np.arange(start, min(start + _ROWS_PER_BATCH, len(batch)))
                self._add_batch(source, batch.take(rows))

    def _add_batch(self, source: Documents, batch: Batch) -> None:
        ids = batch[source.id].to_pylist() if source.id else None
        admitted = []
        for row, document in enumerate(source.read(batch, self._decimal)):
            name = ids[row].strip() if ids else str(len(self) + 1)
            if batch.skipped[row]:
                continue
            if document is None or len(document.mentions) > MAX_NUMBERS:
                _reject(batch, row, None, _TOO_LONG)
            elif not name:
                _reject(batch, row, source.id, "the id is empty")
            elif not self._admit(name, document):
                _reject(batch, row, source.id, "the index already has a document with this id")
            else:
                admitted.append(document)
        self._add_keywords_and_slots(admitted)
        self.skipped += int(batch.skipped.sum())

    def _admit(self, name: str, document: ParsedDocument) -> bool:
        """Give a document the next position, unless its id is taken."""
        row = len(self), name, document.text, _joined(document)
        added = self._database().execute("INSERT OR IGNORE INTO documents VALUES (?, ?, ?, ?)", row)
        if added.rowcount:
            self.offsets.append(self.offsets[-1] + len(document.mentions))
        return bool(added.rowcount)

    def _add_keywords_and_slots(self, admitted: list[ParsedDocument]) -> None:
        words = (" ".join(document.searchable) for document in admitted)
        self._database().executemany(
            "INSERT INTO keywords (rowid, words) VALUES (?, ?)",
            enumerate(words, len(self) - len(admitted)),
        )
        slots = [slot for document in admitted for slot in document.slots()]
        self._slots.write(np.array(slots, SLOT).tobytes())
        report_progress(f"indexed {len(self):,} documents")

    def _chunks(self) -> Iterator[tuple[Array, Array]]:
        self._slots.seek(0)
        for first in range(0, len(self), _DOCUMENTS_PER_CHUNK):
            counts = np.diff(self.offsets[first : first + _DOCUMENTS_PER_CHUNK + 1])
            owners = np.arange(first, first + len(counts), dtype=np.uint32).repeat(counts)
            if len(owners):
                yield np.frombuffer(self._slots.read(len(owners) * SLOT.itemsize), SLOT), owners

    def _arrays(self) -> Iterator[tuple[str, Iterable[Array]]]:
        yield "offsets", [np.asarray(self.offsets)]
        yield "slots", (slots for slots, _ in self._chunks())
        used = (slots["hints"][slots["hints"] > 0] for slots, _ in self._chunks())
        hints, counts = np.unique(np.concatenate([np.zeros(0, "u4"), *used]), return_counts=True)
        yield from (("hints", [hints]), ("hint_counts", [counts]))
        for name, entries in sorted_lists(self._chunks):
            yield from ((f"{name}/{part}", [data]) for part, data in entries._asdict().items())


def _joined(document: ParsedDocument) -> str:
    return SEPARATOR.join([each.shown.replace(SEPARATOR, " ") for each in document.mentions])


def _reject(batch: Batch, row: int, column: str | None, cause: str) -> None:
    batch.reject(np.arange(len(batch)) == row, column, cause)


def _copy(source: IO[bytes], target: IO[bytes], length: int) -> None:
    for position in range(0, length, 1 << 20):
        target.write(source.read(min(1 << 20, length - position)))
