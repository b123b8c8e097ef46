"""Send a whole table: protect every row into an outbox first, and then deliver that."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from hideleaf.client.outbox import (
    bodies_of,
    count_outbox,
    fingerprint_of,
    read_outbox,
    write_outbox,
)
from hideleaf.client.reporting import Reporter, Reporting
from hideleaf.core.baskets.layout import BasketOptions
from hideleaf.core.guarantee import Guarantee
from hideleaf.core.spool import Spool, shuffled
from hideleaf.core.tables import Batch, TableLike
from hideleaf.service.wire import ClosedPeriodError
from hideleaf.spec.errors import HideleafError, MismatchError
from hideleaf.spec.notices import log, report_progress
from hideleaf.spec.temporary import locked, scratch_folder

if TYPE_CHECKING:
    from hideleaf.client.link import Link


@dataclass(frozen=True)
class SendResult:
    """What `send` delivered to a collector."""

    rows: int
    duplicates: int
    """The rows that the collector had already, from a try whose answer was lost."""
    skipped: int
    resumed: bool
    """True if an earlier run's outbox was sent, and the table was not read."""
    epsilon: float | None
    uncovered: list[str]
    privacy: Guarantee | None = None
    period: str | None = None
    """The period that the rows were just reported for, if the plan has one."""
    spent: float | None = None
    """With a memory, the most epsilon that any of these people has spent in all."""
    held_back: int = 0
    """The changed answers that would have passed the cap, and so repeat the last report."""


def send_table(
    link: "Link",
    reporter: Reporter,
    table: TableLike,
    reading: BasketOptions,
    batch_size: int,
    outbox: Path | None,
) -> SendResult:
    """An `outbox` that exists is from a run that failed, and is sent in place of the table."""
    with scratch_folder() as folder, locked(path := outbox or folder / "outbox"):
        public, resumed, made = reporter.public, path.exists(), Reporting()
        if not resumed:
            spool, made = reporter.protect(table, reading, Spool, watch=True)
            # A table's order can tell what its reports do not, as when it is sorted by an answer.
            write_outbox(path, _requests(shuffled(spool), reporter, batch_size))
        rows = count_outbox(path)
        if resumed:
            if fingerprint_of(path) not in (None, public.fingerprint):
                raise MismatchError(f"{path} was made under another plan than {link.name} has")
            log.warning("sending what an earlier run left in %s; the table is not read", path)
        repeated = rows - _deliver(link, path, rows, kept=outbox is not None)
        path.unlink()
    privacy = public.guarantee
    epsilon = privacy and privacy.epsilon
    return SendResult(
        rows,
        repeated,
        resumed=resumed,
        epsilon=epsilon,
        uncovered=public.uncovered,
        privacy=privacy,
        **vars(made),
    )


def _requests(
    batches: Iterable[Batch], reporter: Reporter, size: int
) -> Iterator[tuple[int, bytes]]:
    rows = itertools.chain.from_iterable(map(reporter.rows_of, batches))
    while part := list(itertools.islice(rows, size)):
        yield from bodies_of(reporter.public.fingerprint, part)


def _deliver(link: "Link", outbox: Path, rows: int, kept: bool) -> int:
    sent = new = 0
    for count, body in read_outbox(outbox):
        try:
            new += link.post(body, count)
        except HideleafError as error:
            again = (
                "the same command will finish the job"
                if kept
                else "sending them again would count them twice, which `outbox=` prevents"
            )
            if kept and isinstance(error, ClosedPeriodError):
                again = f"delete {outbox} to report for the current period"
            done = f"the first {sent:,} of {rows:,} rows were acknowledged"
            raise type(error)(f"{error} ({done}; {again})" if sent or kept else error) from None
        sent += count
        report_progress(f"sent {sent:,} of {rows:,} rows")
    return new
