"""A collector's durable state: its plan, the ids that it has seen, and its reports or its model.

Reports wait until there is a minimum batch of them. They then become one shuffled block, a step.
All that is served comes from whole steps, and no id is kept beside its report.
"""

import secrets
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import sqlalchemy as sql

from hideleaf.core.mechanisms.randomness import words64
from hideleaf.core.public_plan_file import PublishedPlan
from hideleaf.service.database import Database, blocks, counts, no_store, notes, tables
from hideleaf.service.wire import Arrival
from hideleaf.spec.errors import MismatchError
from hideleaf.spec.headers import damaged, read_header, write_header
from hideleaf.spec.output import PathName

STORE_FORMAT = 1
_RUN_BYTES = 8 << 20


class StoreCounts(NamedTuple):
    steps: int
    shown: int
    """The reports that are in whole steps."""
    reports: int


class Keeper(Protocol):
    def keep(
        self, connection: sql.Connection, rows: pa.RecordBatch, before: StoreCounts, step: bool
    ) -> None:
        """Write what is kept of new rows. With `step`, they complete a step."""

    def forget(self) -> None:
        """Drop whatever a failed transaction left in memory."""


class Store:
    def __init__(self, database: Database, connection: sql.Connection) -> None:
        self.database, self.name = database, database.name
        about = self.note(connection, "store")
        plan = connection.scalar(sql.select(notes.c.content).where(notes.c.name == "plan"))
        if about is None or plan is None:
            raise damaged(self.name)
        self.collection: str = about["collection"]
        """Tells this store from a later one at the same address."""
        self.learns: bool = about["learns"]
        self.plan = PublishedPlan.from_text(plan, self.name)
        self.schema = self.plan.sealed.public.release_schema()

    @classmethod
    def open(cls, store: PathName) -> "Store":
        database = Database(store, create=False)
        with database.reading() as connection:
            if not sql.inspect(connection).has_table(notes.name):
                raise no_store(database.name)
            return cls(database, connection)

    @classmethod
    def start(cls, store: PathName, plan: PublishedPlan, learns: bool = False) -> "Store":
        """Make the store if it is new. Only a plan's title and questions may have changed."""
        database = Database(store, create=True)
        with database.writing() as connection:
            if not sql.inspect(connection).has_table(notes.name):
                tables.create_all(connection)
                connection.execute(counts.insert().values(StoreCounts(0, 0, 0)._asdict()))
                about = {"collection": secrets.token_hex(16), "learns": learns}
                cls.set_note(connection, "store", about)
            else:
                cls(database, connection)._require(plan, learns)
            _replace_note(connection, "plan", plan.text())
            return cls(database, connection)

    def _require(self, plan: PublishedPlan, learns: bool) -> None:
        own, other = self.plan.sealed.public, plan.sealed.public
        if own.fingerprint != other.fingerprint or self.schema != other.release_schema():
            raise MismatchError(
                f"{self.name} collects under another plan or key, and reports of two cannot be "
                "mixed; undo the change, or name a new store"
            )
        if learns != self.learns:
            was = "with" if self.learns else "without"
            raise MismatchError(
                f"{self.name} was made {was} `learn=True`; start it the same way, or name another"
            )

    def note(self, connection: sql.Connection, name: str) -> dict[str, Any] | None:
        text = connection.scalar(sql.select(notes.c.content).where(notes.c.name == name))
        return None if text is None else read_header(text, "store", STORE_FORMAT, self.name)["note"]

    @staticmethod
    def set_note(connection: sql.Connection, name: str, note: Mapping[str, Any]) -> None:
        _replace_note(connection, name, write_header("store", STORE_FORMAT, {"note": note}))

    @staticmethod
    def counts(connection: sql.Connection) -> StoreCounts:
        return StoreCounts(*connection.execute(sql.select(counts)).one())

    def add(self, arrivals: Sequence[Arrival], keeper: Keeper, min_batch: int) -> list[int]:
        """Commit the reports whose ids are new. Return how many of each arrival were."""
        offered = [each for arrival in arrivals for each in arrival.ids]
        first_place = dict(zip(reversed(offered), reversed(range(len(offered))), strict=True))
        try:
            with self.database.writing() as connection:
                for known in self.database.add_ids(connection, sorted(first_place)):
                    del first_place[known]
                is_new = np.zeros(len(offered), bool)
                is_new[list(first_place.values())] = True
                if first_place:
                    rows = pa.concat_batches([arrival.rows for arrival in arrivals])
                    rows = rows if is_new.all() else rows.take(np.flatnonzero(is_new))
                    self._keep(connection, rows, keeper, min_batch)
        except BaseException:
            keeper.forget()
            raise
        starts = np.cumsum([0, *(len(arrival.ids) for arrival in arrivals[:-1])])
        return list(np.add.reduceat(is_new, starts, dtype=int).tolist())

    def _keep(
        self, connection: sql.Connection, rows: pa.RecordBatch, keeper: Keeper, min_batch: int
    ) -> None:
        before = self.counts(connection)
        reports = before.reports + len(rows)
        step = reports - before.shown >= min_batch
        keeper.keep(connection, rows, before, step)
        after = StoreCounts(before.steps + step, reports if step else before.shown, reports)
        connection.execute(counts.update(), after._asdict())

    def rows(self, connection: sql.Connection, which: Any = True) -> Iterator[pa.RecordBatch]:
        """Yield the blocks for which a condition on `blocks` holds."""
        query = sql.select(blocks.c.content).where(which).execution_options(yield_per=32)
        with connection.execute(query) as found:
            for content in found.scalars():
                yield pa.ipc.read_record_batch(unchecked(content, self.name), self.schema)


class RowKeeper:
    """Step n is block n. Waiting reports are in the blocks that follow the last step."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def keep(
        self, connection: sql.Connection, rows: pa.RecordBatch, before: StoreCounts, step: bool
    ) -> None:
        waiting = before.reports - before.shown
        if step and waiting:
            later = blocks.c.number > before.steps
            rows = pa.concat_batches([*self._store.rows(connection, later), rows])
            connection.execute(blocks.delete().where(later))
        number = before.steps + 1 + (0 if step else waiting)
        content = checked(shuffled(rows).serialize().to_pybytes())
        connection.execute(blocks.insert(), {"number": number, "content": content})

    def forget(self) -> None:
        """It holds nothing in memory."""


def shuffled(rows: pa.RecordBatch) -> pa.RecordBatch:
    return rows.take(words64(len(rows)).argsort())


def joined(parts: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Join small blocks into larger batches, to spread the overhead of each call."""
    run, held = [], 0
    for part in parts:
        run.append(part)
        # Add 1,000 bytes for each block's own overhead.
        if (held := held + part.get_total_buffer_size() + 1000) >= _RUN_BYTES:
            yield pa.concat_batches(run)
            run, held = [], 0
    if run:
        yield pa.concat_batches(run)


def checked(content: bytes) -> bytes:
    """Add a checksum: neither database looks for flipped bits unless it was set up to."""
    return content + zlib.crc32(content).to_bytes(4, "little")


def unchecked(stored: bytes, source: str) -> bytes:
    if checked(content := stored[:-4]) != stored:
        raise damaged(source)
    return content


def _replace_note(connection: sql.Connection, name: str, text: str) -> None:
    connection.execute(notes.delete().where(notes.c.name == name))
    connection.execute(notes.insert(), {"name": name, "content": text})
