"""Write a store's reports as a release, in an order that says nothing of their arrival."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import pyarrow as pa
import sqlalchemy as sql

from hideleaf.core.release import write_release
from hideleaf.core.spool import Spool, shuffled
from hideleaf.service.learning import NEWEST, Learned
from hideleaf.service.results import ExportResult
from hideleaf.service.store import Store, StoreCounts, blocks_after, joined
from hideleaf.service.wire import as_batch
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.headers import damaged
from hideleaf.spec.notices import log, report_progress
from hideleaf.spec.output import PathName, check_output


class NothingYetError(HideleafError):
    """Too little has been collected for what was asked."""


def export_rows(
    store: Store, output: Path, whole_steps: bool, period: str | None = None
) -> dict[str, int]:
    """Return the rows written for each period. With `whole_steps`, waiting reports are left out."""
    with store.database.reading() as connection:
        chosen = _chosen(store, store.periods(connection), whole_steps, period)
        rows = {
            label: each.shown if whole_steps else each.reports for label, each in chosen.items()
        }
        parts = (
            part
            for label, each in chosen.items()
            for part in store.rows(connection, _blocks_of(label, each, whole_steps))
        )
        spool = Spool(map(as_batch, _counted(joined(parts), sum(rows.values()), store.name)))
    write_release(output, store.plan.sealed, shuffled(spool), shuffled=True)
    return rows


def _chosen(
    store: Store, held: Mapping[str, StoreCounts], whole_steps: bool, period: str | None
) -> dict[str, StoreCounts]:
    """A period with less than a batch is never given, since its label sets its reports apart."""
    if period is not None and not store.period:
        raise NothingYetError("this store's plan has no period; leave out `period=`")
    batched = whole_steps or store.period
    ready = {
        label: each for label, each in held.items() if (each.steps if batched else each.reports)
    }
    if not ready:
        lacks = "a whole batch of reports" if batched else "any report"
        raise NothingYetError(f"the store does not hold {lacks} yet")
    if period is None:
        if not whole_steps and (few := len(held) - len(ready)):
            log.warning("%d period(s) have less than one `min_batch=`, and are left out", few)
        return ready
    if (label := period.strip().upper()) not in ready:
        raise NothingYetError(
            f"no whole batch is of that `period=`; they run from {min(ready)} to {max(ready)}"
        )
    return {label: ready[label]}


def _blocks_of(period: str, counts: StoreCounts, whole_steps: bool) -> sql.ColumnElement[bool]:
    own = blocks_after(period, 0)
    return own & ~blocks_after(period, counts.steps) if whole_steps else own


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


def export_store(store: PathName, output: PathName, period: str | None) -> ExportResult:
    opened, by_period = Store.open(store), None
    with contextlib.closing(opened.database) as database:
        path = check_output(output, database.own_files())
        if opened.learns and period is None:
            with database.reading() as connection:
                rows = opened.counts(connection).reports
                learned = Learned.read(opened, connection, NEWEST)
            if learned is None or (model := learned.model(opened.plan.sealed)) is None:
                raise HideleafError("there is no model yet: it needs rows, and of two classes")
            model.to_file().write(path)
        else:
            written = export_rows(opened, path, whole_steps=False, period=period)
            rows, by_period = sum(written.values()), written if opened.period else None
    public, kind = opened.plan.sealed.public, "model" if opened.learns else "release"
    privacy = public.guarantee
    epsilon = privacy and privacy.epsilon
    return ExportResult(rows, kind, epsilon, public.uncovered, path, privacy, by_period)
