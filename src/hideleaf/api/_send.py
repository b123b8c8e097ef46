"""Send a table's rows to a collector."""

import contextlib
import itertools
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from hideleaf.api._sending import (
    DEFAULT_BATCH,
    DEFAULT_MAX_EPSILON,
    DEFAULT_PATIENCE,
    Protection,
    agreed_plan,
    open_link,
    uncovered_columns,
)
from hideleaf.core.baskets.layout import BasketOptions
from hideleaf.core.plans import PublicPlan, total_epsilon
from hideleaf.core.tables import Batch, TableLike
from hideleaf.owner.keys import KeyLike
from hideleaf.service.outbox import (
    bodies_of,
    count_outbox,
    fingerprint_of,
    read_outbox,
    write_outbox,
)
from hideleaf.service.wire import Wire
from hideleaf.spec.errors import HideleafError, MismatchError
from hideleaf.spec.notices import log, report_progress
from hideleaf.spec.output import PathName, check_output

if TYPE_CHECKING:
    from hideleaf.service.link import Link


@dataclass(frozen=True)
class SendResult:
    rows: int
    duplicates: int
    """The rows that the collector had already, from a try whose answer was lost."""
    skipped: int
    resumed: bool
    """True if an earlier run's outbox was sent, and the table was not read."""
    epsilon: float | None
    uncovered: list[str]


def send(
    table: TableLike,
    *,
    server: str,
    plan: PathName | None = None,
    key: KeyLike = None,
    token: str | None = None,
    max_epsilon: float = DEFAULT_MAX_EPSILON,
    batch_size: int = DEFAULT_BATCH,
    patience: float = DEFAULT_PATIENCE,
    outbox: PathName | None = None,
    **reading: Unpack[BasketOptions],
) -> SendResult:
    """Protect a whole table here, and then send it in batches, each tried for `patience` seconds.

    Without `plan`, the collector's is used, if `key` sealed it or epsilon covers all of it, and it
    is within `max_epsilon`. With `outbox`, a run that failed can be repeated without counting or
    randomizing any row twice.

    Example: `hideleaf.send("people.csv", server="http://127.0.0.1:8000")`
    """
    with (
        contextlib.closing(open_link(server, token, batch_size, patience)) as link,
        tempfile.TemporaryDirectory(prefix="hideleaf-") as folder,
    ):
        path = Path(folder, "outbox") if outbox is None else check_output(outbox, [table, plan])
        keyed = agreed_plan(link.plan(), link.name, plan, key, max_epsilon)
        public, resumed, skipped = keyed.sealed.public, path.exists(), 0
        if not resumed:
            protection = Protection(table, keyed, reading)
            write_outbox(path, _requests(protection, public, batch_size))
            skipped = protection.skipped
        rows = count_outbox(path)
        if resumed:
            if fingerprint_of(path) not in (None, public.fingerprint):
                raise MismatchError(f"{path} was made under another plan than {link.name} has")
            log.warning("sending what an earlier run left in %s; the table is not read", path)
        new = _deliver(link, path, rows, kept=outbox is not None)
        path.unlink()
    epsilon = total_epsilon(public.columns.values())
    return SendResult(rows, rows - new, skipped, resumed, epsilon, uncovered_columns(public))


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
