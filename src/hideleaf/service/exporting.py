"""Write a store's reports as a release, in an order that says nothing of their arrival."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import sqlalchemy as sql

from hideleaf.core.release import write_release
from hideleaf.core.spool import Spool, shuffled
from hideleaf.service.database import blocks
from hideleaf.service.learning import NEWEST, Learned
from hideleaf.service.results import ExportResult
from hideleaf.service.store import Store, joined
from hideleaf.service.wire import as_batch
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.headers import damaged
from hideleaf.spec.notices import report_progress
from hideleaf.spec.output import PathName, check_output


class NothingYetError(HideleafError):
    """Too little has been collected for what was asked."""


def export_rows(store: Store, output: Path, whole_steps: bool) -> int:
    """Return the number of rows written. With `whole_steps`, waiting reports are left out."""
    with store.database.reading() as connection:
        counts = store.counts(connection)
        expected = counts.shown if whole_steps else counts.reports
        if not expected:
            lacks = "a whole batch of reports" if whole_steps else "any report"
            raise NothingYetError(f"the store does not hold {lacks} yet")
        which = blocks.c.number <= counts.steps if whole_steps else sql.true()
        rows = _counted(joined(store.rows(connection, which)), expected, store.name)
        spool = Spool(map(as_batch, rows))
    return write_release(output, store.plan.sealed, shuffled(spool), shuffled=True)


def _counted(
    parts: Iterable[pa.RecordBatch], expected: int, source: str
) -> Iterator[pa.RecordBatch]:
    seen = 0
    for part in parts:
        seen += len(part)
        report_progress(f"read {seen:,} of {expected:,} reports")
        yield part
    if seen != expected:
        raise damaged(source)


def export_store(store: PathName, output: PathName) -> ExportResult:
    opened = Store.open(store)
    with contextlib.closing(opened.database) as database:
        path = check_output(output, database.own_files())
        if opened.learns:
            with database.reading() as connection:
                rows = opened.counts(connection).reports
                learned = Learned.read(opened, connection, NEWEST)
            if learned is None or (model := learned.model(opened.plan.sealed)) is None:
                raise HideleafError("there is no model yet: it needs rows, and of two classes")
            model.to_file().write(path)
        else:
            rows = export_rows(opened, path, whole_steps=False)
    public, kind = opened.plan.sealed.public, "model" if opened.learns else "release"
    privacy = public.guarantee
    return ExportResult(rows, kind, privacy and privacy.epsilon, public.uncovered, path, privacy)
