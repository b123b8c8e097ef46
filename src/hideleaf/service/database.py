"""The store's tables, in SQLite or PostgreSQL. None holds an address, or a time of day."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from hideleaf.spec.errors import HideleafError
from hideleaf.spec.extras import require_extra
from hideleaf.spec.output import PathName, is_url

FILE_NAME = "collector.sqlite"
# SQLite before 3.32 takes at most 999 parameters in a statement.
MAX_PARAMETERS = 500
_SQLITE_SETTINGS = (
    # Each random id dirties a page of its own, so small pages mean less to write.
    "page_size = 1024",
    "journal_mode = WAL",
    "synchronous = FULL",
    "fullfsync = ON",
    "secure_delete = ON",
    "wal_autocheckpoint = 32000",
    "cache_size = -65536",
)

_NUMBER = sql.BigInteger().with_variant(sql.Integer, "sqlite")
tables = sql.MetaData()
notes = sql.Table(
    "hideleaf_notes",
    tables,
    sql.Column("name", sql.Text, primary_key=True),
    sql.Column("content", sql.Text, nullable=False),
)
counts = sql.Table(
    "hideleaf_counts",
    tables,
    *(sql.Column(name, _NUMBER, nullable=False) for name in ("steps", "shown", "reports")),
    sql.Column("period", sql.Text, nullable=False, server_default=""),
)
ids = sql.Table(
    "hideleaf_ids",
    tables,
    sql.Column("id", sql.LargeBinary, primary_key=True),
    sqlite_with_rowid=False,
)


def _numbered_bytes(name: str) -> sql.Table:
    number = sql.Column("number", _NUMBER, primary_key=True, autoincrement=False)
    return sql.Table(name, tables, number, sql.Column("content", sql.LargeBinary, nullable=False))


blocks = _numbered_bytes("hideleaf_blocks")
shown_pages = _numbered_bytes("hideleaf_shown_pages")
newer_pages = _numbered_bytes("hideleaf_newer_pages")


class StoreUnavailableError(HideleafError):
    """The database failed. Its own message may quote rows, and is not passed on."""


class Database:
    def __init__(self, store: PathName, create: bool) -> None:
        self.folder: Path | None = None
        if is_url(str(store)):
            self.name, self._engine = _postgresql(str(store))
        else:
            self.name, self.folder = str(store), Path(store)
            self._engine = _sqlite(self.folder, create)

    @contextlib.contextmanager
    def reading(self) -> Iterator[sql.Connection]:
        """Yield a view of one moment, whatever is written meanwhile."""
        start = "BEGIN" if self.folder else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
        with self._transaction(start) as connection:
            yield connection

    @contextlib.contextmanager
    def writing(self) -> Iterator[sql.Connection]:
        """Yield the only writer, among all processes. What it wrote is durable once this ends."""
        lock = "SELECT pg_advisory_xact_lock(hashtext('hideleaf'))"
        with self._transaction("BEGIN IMMEDIATE" if self.folder else lock) as connection:
            yield connection

    def add_ids(self, connection: sql.Connection, offered: Sequence[bytes]) -> set[bytes]:
        """Record distinct ids, and return those that were there already."""
        mark, known = "?" if self.folder else "%s", set[bytes]()
        for start in range(0, len(offered), MAX_PARAMETERS):
            part = tuple(offered[start : start + MAX_PARAMETERS])
            # Plain statements, because building them from expressions costs more than they do.
            find = f"SELECT id FROM {ids.name} WHERE id IN ({','.join([mark] * len(part))})"
            if found := set(connection.exec_driver_sql(find, part).scalars()):
                known |= found
                part = tuple(each for each in part if each not in found)
            if part:
                rows = ",".join([f"({mark})"] * len(part))
                connection.exec_driver_sql(f"INSERT INTO {ids.name} VALUES {rows}", part)
        return known

    def try_writing(self, size: int) -> None:
        """Raise unless so many bytes can be committed now. Nothing is left of them."""
        with self.writing() as connection:
            connection.execute(blocks.insert(), {"number": -1, "content": os.urandom(size)})
            connection.execute(blocks.delete().where(blocks.c.number == -1))

    def empty_journal(self) -> None:
        """SQLite overwrites what is deleted, but its journal may still hold a copy."""
        if self.folder:
            with self._transaction("PRAGMA wal_checkpoint(TRUNCATE)"):
                pass

    def own_files(self) -> list[Path]:
        folder = self.folder
        return [*folder.glob(f"{FILE_NAME}*"), *folder.glob("*.token")] if folder else []

    def close(self) -> None:
        self._engine.dispose()

    @contextlib.contextmanager
    def _transaction(self, start: str) -> Iterator[sql.Connection]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(start)
                yield connection
        except SQLAlchemyError as error:
            cause = getattr(error, "orig", error)
            code = getattr(cause, "sqlite_errorname", type(cause).__name__)
            advice = "it is whole and writable, on a disk with room"
            advice = advice if self.folder else "PostgreSQL is running, and the URL and password"
            raise StoreUnavailableError(
                f"the store {self.name} cannot be used ({code}); check that {advice}"
            ) from None


def _sqlite(folder: Path, create: bool) -> sql.Engine:
    path = folder / FILE_NAME
    if folder.exists() and not folder.is_dir():
        raise HideleafError(f"`store=` takes a folder or a PostgreSQL URL, and {folder} is a file")
    if not path.exists():
        if not create:
            raise no_store(str(folder))
        folder.mkdir(0o700, parents=True, exist_ok=True)
        path.touch(0o600)

    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(path, 30, isolation_level=None, check_same_thread=False)
        for setting in _SQLITE_SETTINGS:
            connection.execute(f"PRAGMA {setting}")
        return connection

    # The latest connection is used again, since its cache is the one that is still valid.
    pool = {"poolclass": sql.QueuePool, "pool_use_lifo": True}
    return sql.create_engine("sqlite://", creator=connect, hide_parameters=True, **pool)


def _postgresql(address: str) -> tuple[str, sql.Engine]:
    try:
        url = sql.make_url(address)
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
        raise HideleafError(
            "`store=` takes a folder, or a URL such as postgresql://user@host/database"
        )
    require_extra("serve", "psycopg")
    engine = sql.create_engine(
        url.set(drivername="postgresql+psycopg"),
        hide_parameters=True,
        pool_pre_ping=True,
        connect_args={"connect_timeout": 10},
    )

    @sql.event.listens_for(engine, "connect")
    def commit_durably(connection: Any, _: object) -> None:
        if connection.execute("SHOW synchronous_commit").fetchone()[0] == "off":
            connection.execute("SET synchronous_commit = on")
        connection.commit()

    # A password may also come in the query.
    return url.set(query={}).render_as_string(hide_password=True), engine


def no_store(name: str) -> HideleafError:
    return HideleafError(f"{name} holds no store; name the one that `hideleaf serve` was given")
