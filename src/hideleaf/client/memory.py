"""A sender's memory: a SQLite file with a record for each device that it reports for.

One write transaction spans the reading of the records and their change, so senders take turns,
and no report leaves before what it cost has reached the disk.
"""

import contextlib
import hmac
import json
import secrets
import sqlite3
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hideleaf.spec.errors import HideleafError, StoredFileError
from hideleaf.spec.headers import damaged, read_header, write_header
from hideleaf.spec.output import write_secret

MEMORY_FORMAT = 1
_KIND, _SECONDS_TO_WAIT = "sender's memory", 120


class DeviceMemory:
    def __init__(self, database: sqlite3.Connection, path: Path) -> None:
        self._database, self._path = database, path
        if not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            database.execute("CREATE TABLE head (header TEXT)")
            database.execute(
                "CREATE TABLE devices (key BLOB PRIMARY KEY, record BLOB, crc INTEGER)"
            )
            header = write_header(_KIND, MEMORY_FORMAT, {"secret": secrets.token_hex(32)})
            database.execute("INSERT INTO head VALUES (?)", [header])
        (header,) = database.execute("SELECT min(header) FROM head").fetchone()
        self._secret = bytes.fromhex(read_header(header, _KIND, MEMORY_FORMAT, str(path))["secret"])

    def derive(self, text: str) -> bytes:
        """Return 16 bytes that stand for a text, and look random to whoever lacks this file."""
        return hmac.digest(self._secret, text.encode(), "sha256")[:16]

    def read(self, key: bytes) -> dict[str, Any] | None:
        query = "SELECT record, crc FROM devices WHERE key = ?"
        if (found := self._database.execute(query, [key]).fetchone()) is None:
            return None
        if zlib.crc32(key + found[0]) != found[1]:
            raise damaged(str(self._path))
        return dict(json.loads(found[0]))

    def write(self, key: bytes, record: dict[str, Any]) -> None:
        content = json.dumps(record).encode()
        row = key, content, zlib.crc32(key + content)
        self._database.execute("INSERT OR REPLACE INTO devices VALUES (?, ?, ?)", row)


@contextlib.contextmanager
def open_memory(path: Path) -> Iterator[DeviceMemory]:
    """Its changes are on disk when the block ends, and undone if that fails."""
    if not path.parent.is_dir():
        raise HideleafError(f"the folder for the memory {path} does not exist; create it first")
    # Another sender may be making it too.
    with contextlib.suppress(HideleafError):
        write_secret(path, b"")
    try:
        database = sqlite3.connect(path, _SECONDS_TO_WAIT, isolation_level=None)
        with contextlib.closing(database):
            for setting in ("synchronous = EXTRA", "fullfsync = ON", "cache_size = -65536"):
                database.execute(f"PRAGMA {setting}")
            database.execute("BEGIN IMMEDIATE")
            yield DeviceMemory(database, path)
            database.execute("COMMIT")
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorname", "SQLITE_ERROR")
        if code in ("SQLITE_NOTADB", "SQLITE_ERROR"):
            raise StoredFileError(f"{path} exists and is not a memory; name a new file") from None
        raise HideleafError(
            f"the memory {path} cannot be used ({code}), so nothing is sent; check that it is "
            "whole and writable, on a disk with room"
        ) from None
