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
from hideleaf.core.baskets.layout import BasketOptions, split_options
from hideleaf.core.baskets.reader import as_table
from hideleaf.core.guarantee import Guarantee
from hideleaf.core.plans import PublicPlan
from hideleaf.core.spool import Spool, shuffled
from hideleaf.core.tables import Batch, TableLike
from hideleaf.owner.releasing import Protection
from hideleaf.owner.sealing import KeyedPlan
from hideleaf.owner.sources import Source
from hideleaf.service.wire import Wire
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


def protection_of(table: TableLike, keyed: KeyedPlan, reading: BasketOptions) -> Protection:
    layout, options = split_options(reading)
    source = Source(as_table(table) if keyed.plan.basket else table, options)
    return Protection(source, keyed, True, layout, counting=False)


def send_table(
    link: "Link",
    keyed: KeyedPlan,
    table: TableLike,
    reading: BasketOptions,
    batch_size: int,
    outbox: Path | None,
) -> SendResult:
    """An `outbox` that exists is from a run that failed, and is sent in place of the table."""
    with scratch_folder() as folder, locked(path := outbox or folder / "outbox"):
        public = keyed.sealed.public
        resumed, skipped = path.exists(), 0
        if not resumed:
            protection = protection_of(table, keyed, reading)
            # A table's order can tell what its reports do not, as when it is sorted by an answer.
            batches = shuffled(Spool(protection.rows.usable()))
            write_outbox(path, _requests(batches, public, batch_size))
            skipped = (counts := protection.counts(0)).skipped
            counts.pooling.warn(public.guarantee, shuffled=True)
        rows = count_outbox(path)
        if resumed:
            if fingerprint_of(path) not in (None, public.fingerprint):
                raise MismatchError(f"{path} was made under another plan than {link.name} has")
            log.warning("sending what an earlier run left in %s; the table is not read", path)
        repeated = rows - _deliver(link, path, rows, kept=outbox is not None)
        path.unlink()
    privacy = public.guarantee
    epsilon = privacy and privacy.epsilon
    return SendResult(rows, repeated, skipped, resumed, epsilon, public.uncovered, privacy)


def _requests(
    batches: Iterable[Batch], public: PublicPlan, size: int
) -> Iterator[tuple[int, bytes]]:
    rows = itertools.chain.from_iterable(map(Wire(public).values_of, batches))
    while part := list(itertools.islice(rows, size)):
        yield from bodies_of(public.fingerprint, part)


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
            done = f"the first {sent:,} of {rows:,} rows were acknowledged"
            raise type(error)(f"{error} ({done}; {again})" if sent or kept else error) from None
        sent += count
        report_progress(f"sent {sent:,} of {rows:,} rows")
    return new
