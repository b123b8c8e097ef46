"""The ledger: the privacy that has been spent on a table, with an entry for each release.

It is a SQLite file. One write transaction spans the check of the budget and the charge, so callers
take turns, and nothing that was paid for is shown until its charge has reached the disk.
"""

import contextlib
import os
import secrets
import sqlite3
from collections.abc import Iterator
from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path
from typing import Any

from hideleaf.core.guarantee import Guarantee, as_written
from hideleaf.spec.errors import HideleafError, MismatchError
from hideleaf.spec.headers import damaged, read_header, write_header
from hideleaf.spec.notices import log
from hideleaf.spec.output import sync_folder
from hideleaf.spec.temporary import temporary_beside

LEDGER_FORMAT = 1
_HEAD, _ENTRY = "ledger", "ledger entry"
_SECONDS_TO_WAIT = 120


class Ledger:
    def __init__(self, database: sqlite3.Connection, path: Path) -> None:
        self._database, self._path = database, path
        self._digests: dict[str, str] = {}
        text = database.execute("SELECT min(header) FROM head").fetchone()[0]
        self._head = read_header(text, _HEAD, LEDGER_FORMAT, str(path))
        if database.execute("SELECT count(*) FROM entries").fetchone()[0] != self._head["entries"]:
            raise damaged(str(path))

    @property
    def spent(self) -> Fraction:
        return Fraction(self._head["spent"])

    @property
    def delta(self) -> Fraction:
        return Fraction(self._head.get("delta", 0))

    @property
    def delta_of_queries(self) -> Fraction:
        """The part of delta that was not spent by runs on the whole table."""
        return Fraction(self._head.get("delta_of_queries", 0))

    @property
    def spent_by(self) -> dict[str, Fraction]:
        """For each researcher who was ever charged."""
        return {name: Fraction(spent) for name, spent in self._head.get("researchers", {}).items()}

    @property
    def secret(self) -> str:
        return str(self._head["secret"])

    def bind(self, terms: dict[str, Any], digests: dict[str, str]) -> None:
        """Refuse other terms or other data. A column joins the snapshot at the next charge,
        so that until then the owner can still mend it, or how it is read."""
        if terms != self._head["terms"]:
            raise MismatchError(
                f"{self._path} was kept under another method or privacy unit; keep to the "
                "first policy or `person=`, or name a new ledger"
            )
        if any(digests.get(name, known) != known for name, known in self._head["snapshot"].items()):
            raise MismatchError(
                f"{self._path} belongs to another snapshot of the table; use that one, read as it "
                "was then, or name a new `ledger` in the policy (budgets add up for anyone in both)"
            )
        self._digests = digests

    def set_budget(self, stated_in: str, budget: float) -> None:
        """Remember a budget of the owner's. A policy and a command may each state one."""
        self._head["budgets"] = {**self._head.get("budgets", {}), stated_in: budget}
        self._save_head()

    def remaining(self, default: float = 0) -> Fraction:
        """The lowest stated budget holds, or `default` if none was ever stated."""
        budget = min(self._head.get("budgets", {}).values(), default=default)
        return max(Fraction(0), as_written(budget) - self.spent)

    def recall(self, key: str) -> dict[str, Any] | None:
        found = self._database.execute("SELECT key, header FROM entries WHERE key = ?", [key])
        return next(self._checked(found), None)

    def entries(self) -> Iterator[dict[str, Any]]:
        return self._checked(self._database.execute("SELECT key, header FROM entries"))

    def latest(self, count: int, researcher: str | None) -> Iterator[dict[str, Any]]:
        """Yield the newest entries first: one researcher's, or with None everyone's."""
        text = """SELECT key, header FROM entries
            WHERE :name IS NULL OR json_extract(header, '$.researcher') = :name
            ORDER BY rowid DESC LIMIT :count"""
        return self._checked(self._database.execute(text, {"name": researcher, "count": count}))

    def charge(
        self, key: str, cost: Guarantee | None, researcher: str | None = None, **about: Any
    ) -> None:
        """Add an entry. `cost` is None for what has no guarantee, and `about` is any JSON."""
        epsilon, delta = map(as_written, (cost.epsilon, cost.delta) if cost else (0, 0))
        body = {"key": key, "epsilon": str(epsilon), "delta": str(delta), **about}
        body["time"] = f"{datetime.now(UTC):%Y-%m-%dT%H:%MZ}"
        if researcher:
            body["researcher"], spent = researcher, self.spent_by.get(researcher, 0) + epsilon
            self._head.setdefault("researchers", {})[researcher] = str(spent)
        if delta and "query" in about:
            self._head["delta_of_queries"] = str(self.delta_of_queries + delta)
        entry = write_header(_ENTRY, LEDGER_FORMAT, body)
        self._database.execute("INSERT INTO entries VALUES (?, ?)", [key, entry])
        self._head |= {"spent": str(self.spent + epsilon), "delta": str(self.delta + delta)}
        self._head["entries"] += 1
        self._head["snapshot"] |= self._digests
        self._save_head()

    def _save_head(self) -> None:
        header = write_header(_HEAD, LEDGER_FORMAT, self._head)
        self._database.execute("UPDATE head SET header = ?", [header])

    def _checked(self, found: sqlite3.Cursor) -> Iterator[dict[str, Any]]:
        for key, text in found.fetchall():
            entry = read_header(text, _ENTRY, LEDGER_FORMAT, str(self._path))
            if entry["key"] != key:
                raise damaged(str(self._path))
            yield entry


@contextlib.contextmanager
def open_ledger(path: Path, terms: dict[str, Any], digests: dict[str, str]) -> Iterator[Ledger]:
    """Yield the ledger to one caller at a time. Its changes are on disk when the block ends."""
    try:
        if not path.exists():
            _create(path, terms)
        with contextlib.closing(_connect(path)) as database:
            database.execute("BEGIN IMMEDIATE")
            ledger = Ledger(database, path)
            ledger.bind(terms, digests)
            yield ledger
            database.execute("COMMIT")
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
        if code in ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR"):
            raise damaged(str(path)) from None
        raise HideleafError(
            f"{path} cannot be written ({code}), so nothing is released; check that it is "
            "writable, that the disk has room, and that no other job is stuck"
        ) from None


def _connect(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=_SECONDS_TO_WAIT, isolation_level=None)
    database.execute("PRAGMA synchronous = EXTRA")
    database.execute("PRAGMA fullfsync = ON")
    return database


def _create(path: Path, terms: dict[str, Any]) -> None:
    """Make a ledger appear whole, so that an empty file is damage and never a fresh budget."""
    if not path.parent.is_dir():
        raise HideleafError(f"the folder for the ledger {path} does not exist; create it first")
    head = {"terms": terms, "snapshot": {}, "spent": "0", "entries": 0}
    header = write_header(_HEAD, LEDGER_FORMAT, {**head, "secret": secrets.token_hex(32)})
    with temporary_beside(path) as temporary:
        with contextlib.closing(_connect(temporary)) as database:
            database.execute("PRAGMA journal_mode = MEMORY")
            database.execute("BEGIN")
            database.execute("CREATE TABLE head (header TEXT)")
            database.execute("CREATE TABLE entries (key TEXT PRIMARY KEY, header TEXT)")
            database.execute("INSERT INTO head VALUES (?)", [header])
            database.execute("COMMIT")
        # A link, unlike a rename, cannot replace a ledger that another caller has just made.
        with contextlib.suppress(FileExistsError):
            os.link(temporary, path)
            log.warning("started the ledger %s; keep it, since a lost one forgets all", path)
    sync_folder(path.parent)
