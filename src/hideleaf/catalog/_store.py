"""The index file: an SQLite database, then arrays that are mapped into memory, then a header."""

import contextlib
import hashlib
import mmap
import os
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hideleaf.catalog._lists import SortedList
from hideleaf.catalog._matching import SLOT
from hideleaf.catalog._ranking import Numbers
from hideleaf.core.arrays import Array
from hideleaf.spec.errors import StoredFileError
from hideleaf.spec.headers import damaged, read_header, write_header
from hideleaf.spec.output import PathName

KIND, FORMAT = "catalogue index", 2
MAX_NUMBERS = 100_000
SEPARATOR = "\x1f"
TOKENIZER = "porter unicode61"
SCHEMA = f"""
    CREATE TABLE documents (position INTEGER PRIMARY KEY, id TEXT UNIQUE, text TEXT, numbers TEXT);
    CREATE VIRTUAL TABLE keywords USING fts5(words, content='', tokenize='{TOKENIZER}');
"""
_START, _END = b"SQLite format 3\0", b"hideleaf"
_APPLICATION_ID = b"hlix"
NEW_DATABASE = f"PRAGMA application_id = {int.from_bytes(_APPLICATION_ID)}; {SCHEMA}"
_TYPES = {
    "offsets": np.dtype("<i8"),
    "slots": SLOT,
    "hints": np.dtype("<u4"),
    "hint_counts": np.dtype("<i8"),
    "keys": np.dtype("<f8"),
    "starts": np.dtype("<i8"),
    "documents": np.dtype("<u4"),
}


def write_arrays(
    path: Path, arrays: Iterable[tuple[str, Iterable[Array]]], fields: dict[str, Any]
) -> None:
    """Turn a closed database into an index, by adding these arrays and the header."""
    places = {}
    with path.open("rb+") as file:
        database_bytes = file.seek(0, os.SEEK_END)
        for name, parts in arrays:
            file.write(bytes(-file.tell() % 64))
            start, count = file.tell(), 0
            for part in parts:
                file.write(np.ascontiguousarray(part, _type_of(name)).view(np.uint8).data)
                count += len(part)
            places[name] = [start, count]
        file.seek(0)
        digest = hashlib.file_digest(file, "sha256").hexdigest()
        body = {**fields, "arrays": places, "database_bytes": database_bytes, "sha256": digest}
        header = write_header(KIND, FORMAT, body).encode()
        file.write(header + len(header).to_bytes(8, "little") + _END)


def _type_of(name: str) -> np.dtype[Any]:
    return _TYPES[name.rpartition("/")[2]]


def index_among(source: object) -> Path | None:
    """Return the path of an index that was given in a table's place."""
    (only, *others) = source if isinstance(source, list) and source else [source]
    if others or not isinstance(only, str | os.PathLike) or not Path(only).is_file():
        return None
    with Path(only).open("rb") as file:
        return Path(only) if _starts_as_index(file.read(72)) else None


def _starts_as_index(start: bytes) -> bool:
    return start.startswith(_START) and start[68:] == _APPLICATION_ID


class StoredIndex:
    """A checked index file. Close it when done."""

    def __init__(self, path: PathName) -> None:
        self.path, self.source = Path(path), str(path)
        with self.path.open("rb") as file:
            if not _starts_as_index(file.read(72)):
                raise StoredFileError(
                    f"{path} is not a catalogue index, or is altered; `hideleaf catalog index` "
                    "makes one"
                )
            self.header = self._checked_header(file)
            self._bytes = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            try:
                self._map_arrays()
            except (KeyError, TypeError, ValueError, IndexError, AttributeError, OverflowError):
                raise damaged(self.source) from None
            address = f"{self.path.resolve().as_uri()}?immutable=1"
            self.database = sqlite3.connect(address, uri=True, check_same_thread=False)
            if not os.path.samestat(os.fstat(file.fileno()), self.path.stat()):
                self.close()
                raise StoredFileError(f"{path} was replaced while it was being opened; try again")
        with self.querying():
            self.database.execute("PRAGMA trusted_schema = OFF")
            self.database.execute(f"PRAGMA mmap_size = {int(self.header['database_bytes'])}")
            # Views and triggers would let a file run queries of its own.
            kinds = {kind for (kind,) in self.database.execute("SELECT type FROM sqlite_master")}
            if kinds != {"table", "index"}:
                raise damaged(self.source)

    @property
    def is_outdated(self) -> bool:
        return bool(self.header["format"] < FORMAT)

    def _checked_header(self, file: Any) -> dict[str, Any]:
        size = file.seek(-16, os.SEEK_END)
        body = size - int.from_bytes(file.read(8), "little")
        if file.read() != _END or body < 0:
            raise damaged(self.source)
        file.seek(body)
        header = read_header(file.read(size - body), KIND, FORMAT, self.source)
        file.seek(0)
        digest = hashlib.sha256()
        for position in range(0, body, 1 << 18):
            digest.update(file.read(min(1 << 18, body - position)))
        if digest.hexdigest() != header.get("sha256"):
            raise damaged(self.source)
        return header

    def _map_arrays(self) -> None:
        """Check whatever compiled code will trust: a crafted file can have a valid digest."""
        arrays = {
            name: np.frombuffer(self._bytes, _type_of(name), count, start)
            for name, (start, count) in self.header["arrays"].items()
        }
        offsets, slots = arrays["offsets"], arrays["slots"]
        self.numbers = Numbers(offsets, slots, int(np.diff(offsets).max()))
        self.hints, self.hint_counts = arrays["hints"], arrays["hint_counts"]
        self.lists = {
            name: SortedList(*(arrays[f"{name}/{part}"] for part in SortedList._fields))
            for name in {name.partition("/")[0] for name in arrays if "/" in name}
        }
        self.decimal: str | None = self.header["decimal"]
        self.columns = frozenset(map(str, self.header["columns"]))
        valid = _are_offsets(offsets, len(slots)) and len(self.hints) == len(self.hint_counts)
        for keys, starts, documents in self.lists.values():
            valid &= len(starts) == len(keys) + 1 and _are_offsets(starts, len(documents))
            valid &= bool((keys[1:] > keys[:-1]).all() and np.isfinite(keys[[0, -1]]).all())
            valid &= int(documents.max()) < len(self.numbers)
        if not valid or self.numbers.widest > MAX_NUMBERS:
            raise ValueError

    @contextlib.contextmanager
    def querying(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError:
            raise damaged(self.source) from None

    def close(self) -> None:
        self.database.close()
        # The file is unmapped when the last array that views it is dropped.
        for name in ("numbers", "hints", "hint_counts", "lists", "_bytes"):
            self.__dict__.pop(name, None)


def _are_offsets(starts: Array, length: int) -> bool:
    return bool(starts[0] == 0 and starts[-1] == length and (starts[1:] >= starts[:-1]).all())
