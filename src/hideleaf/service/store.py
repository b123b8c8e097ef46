"""A collector's durable state: its plan, the ids that it has seen, and its reports or its model.

Reports wait until there is a minimum batch of them. They then become one shuffled block, a step.
All that is served comes from whole steps, and no id is kept beside its report.
Each period has steps of its own. A plan with no period has one, whose label is empty.
"""

import secrets
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import sqlalchemy as sql

from hideleaf.core.mechanisms.randomness import words64
from hideleaf.core.periods import PERIOD_COLUMN, first_day, split_by_period
from hideleaf.core.public_plan_file import PublishedPlan
from hideleaf.service.database import Database, blocks, counts, ids, no_store, notes, tables
from hideleaf.service.wire import Arrival
from hideleaf.spec.errors import MismatchError
from hideleaf.spec.headers import damaged, read_header, write_header
from hideleaf.spec.output import PathName

STORE_FORMAT = 2
_RUN_BYTES, _BLOCKS_A_PERIOD = 8 << 20, 1 << 32


class StoreCounts(NamedTuple):
    steps: int = 0
    shown: int = 0
    """The reports that are in whole steps."""
    reports: int = 0


def block_base(period: str) -> int:
    """Return the number that a period's blocks follow."""
    return first_day(period).toordinal() * _BLOCKS_A_PERIOD if period else 0


def blocks_after(period: str, steps: int) -> sql.ColumnElement[bool]:
    base = block_base(period)
    return blocks.c.number.between(base + steps + 1, base + _BLOCKS_A_PERIOD - 1)


def figures_note(period: str) -> str:
    return f"dashboard {period}".strip()


class Keeper(Protocol):
    def keep(
        self, connection: sql.Connection, rows: pa.RecordBatch, before: StoreCounts, step: bool
    ) -> None:
        """Write what is kept of one period's new rows. With `step`, they complete a step."""

    def forget(self) -> None:
        """Drop whatever a failed transaction left in memory."""


class Store:
    def __init__(self, database: Database, connection: sql.Connection) -> None:
        self.database, self.name = database, database.name
        text, plan = (_note_text(connection, name) for name in ("store", "plan"))
        if text is None or plan is None:
            raise damaged(self.name)
        header = read_header(text, "store", STORE_FORMAT, self.name)
        self.format, about = header["format"], header["note"]
        self.collection: str = about["collection"]
        """Tells this store from a later one at the same address."""
        self.learns: bool = about["learns"]
        self.plan = PublishedPlan.from_text(plan, self.name)
        self.schema = self.plan.sealed.public.release_schema()
        self.period = self.plan.sealed.public.period
        # Built once, since building a statement costs more than running it.
        label = counts.c.period if self.format > 1 else sql.literal("")
        self._all_counts = sql.select(label, *(counts.c[name] for name in StoreCounts._fields))
        self._own_counts = self._all_counts.where(label == sql.bindparam("label"))
        self._recount = counts.update().where(counts.c.period == sql.bindparam("label"))

    @classmethod
    def open(cls, store: PathName) -> "Store":
        """Open a store to read. It is left in its format, and may be a backup or be running."""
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
                about = {"collection": secrets.token_hex(16), "learns": learns}
                cls.set_note(connection, "store", about)
            else:
                found = cls(database, connection)
                found._require(plan, learns)
                if found.format == 1:
                    found._migrate(connection)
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

    def _migrate(self, connection: sql.Connection) -> None:
        """Format 1 counted no periods, and its figures left out all but the commonest items."""
        column = sql.schema.CreateColumn(counts.c.period).compile(connection)
        connection.exec_driver_sql(f"ALTER TABLE {counts.name} ADD COLUMN {column}")
        connection.execute(counts.delete().where(counts.c.reports == 0))
        connection.execute(notes.delete().where(notes.c.name == figures_note("")))
        self.set_note(connection, "store", {"collection": self.collection, "learns": self.learns})

    def note(self, connection: sql.Connection, name: str) -> dict[str, Any] | None:
        text = _note_text(connection, name)
        return None if text is None else read_header(text, "store", STORE_FORMAT, self.name)["note"]

    @staticmethod
    def set_note(connection: sql.Connection, name: str, note: Mapping[str, Any]) -> None:
        _replace_note(connection, name, write_header("store", STORE_FORMAT, {"note": note}))

    def counts(self, connection: sql.Connection, period: str = "") -> StoreCounts:
        found = connection.execute(self._own_counts, {"label": period}).one_or_none()
        return StoreCounts(*found[1:]) if found else StoreCounts()

    def periods(self, connection: sql.Connection) -> dict[str, StoreCounts]:
        found = sorted(map(tuple, connection.execute(self._all_counts)))
        return {period: StoreCounts(*own) for period, *own in found}

    def period_of(self, rows: pa.RecordBatch) -> str:
        return str(rows[PERIOD_COLUMN][0]) if self.period else ""

    def add(self, arrivals: Sequence[Arrival], keeper: Keeper, min_batch: int) -> list[int]:
        """Commit the reports whose ids are new. Return how many of each arrival were."""
        offered = [each for arrival in arrivals for each in self._stored_ids(arrival)]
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
                    runs = split_by_period(rows[PERIOD_COLUMN]).values() if self.period else ()
                    for part in [rows.take(run) for run in runs] or [rows]:
                        self._keep(connection, part, keeper, min_batch)
        except BaseException:
            keeper.forget()
            raise
        starts = np.cumsum([0, *(len(arrival.ids) for arrival in arrivals[:-1])])
        return list(np.add.reduceat(is_new, starts, dtype=int).tolist())

    def _stored_ids(self, arrival: Arrival) -> list[bytes]:
        """An id is stored after its period's label, so that it can be deleted with the period."""
        if not self.period:
            return arrival.ids
        labels = arrival.rows[PERIOD_COLUMN].cast(pa.binary()).to_pylist()
        return list(map(bytes.__add__, labels, arrival.ids))

    def _keep(
        self, connection: sql.Connection, rows: pa.RecordBatch, keeper: Keeper, min_batch: int
    ) -> None:
        period = self.period_of(rows)
        before = self.counts(connection, period)
        reports = before.reports + len(rows)
        step = reports - before.shown >= min_batch
        keeper.keep(connection, rows, before, step)
        after = StoreCounts(before.steps + step, reports if step else before.shown, reports)
        if before.reports:
            connection.execute(self._recount, {"label": period, **after._asdict()})
        else:
            connection.execute(counts.insert(), {"period": period, **after._asdict()})

    def delete_before(self, first_kept: str) -> None:
        """Delete the earlier periods' reports, ids, counts and figures."""
        with self.database.writing() as connection:
            old = [period for period in self.periods(connection) if period < first_kept]
            for period in old:
                connection.execute(counts.delete().where(counts.c.period == period))
                connection.execute(notes.delete().where(notes.c.name == figures_note(period)))
            if old:
                connection.execute(blocks.delete().where(blocks.c.number < block_base(first_kept)))
                connection.execute(ids.delete().where(ids.c.id < first_kept.encode()))
        if old:
            self.database.empty_journal()

    def rows(self, connection: sql.Connection, which: Any = True) -> Iterator[pa.RecordBatch]:
        """Yield the blocks for which a condition on `blocks` holds."""
        query = sql.select(blocks.c.content).where(which).execution_options(yield_per=32)
        with connection.execute(query) as found:
            for content in found.scalars():
                yield pa.ipc.read_record_batch(unchecked(content, self.name), self.schema)


class RowKeeper:
    """Step n is its period's nth block. Waiting reports are in the blocks after the last step."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def keep(
        self, connection: sql.Connection, rows: pa.RecordBatch, before: StoreCounts, step: bool
    ) -> None:
        waiting, period = before.reports - before.shown, self._store.period_of(rows)
        if step and waiting:
            later = blocks_after(period, before.steps)
            rows = pa.concat_batches([*self._store.rows(connection, later), rows])
            connection.execute(blocks.delete().where(later))
        number = block_base(period) + before.steps + 1 + (0 if step else waiting)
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


def _note_text(connection: sql.Connection, name: str) -> str | None:
    text: str | None = connection.scalar(sql.select(notes.c.content).where(notes.c.name == name))
    return text


def _replace_note(connection: sql.Connection, name: str, text: str) -> None:
    connection.execute(notes.delete().where(notes.c.name == name))
    connection.execute(notes.insert(), {"name": name, "content": text})
