"""Send records to a collector as they come."""

from collections import deque
from collections.abc import Mapping
from typing import Any, Self, Unpack

from hideleaf.client.agreement import (
    DEFAULT_BATCH,
    DEFAULT_MAX_EPSILON,
    DEFAULT_PATIENCE,
    agreed_plan,
    open_link,
)
from hideleaf.client.outbox import bodies_of
from hideleaf.client.recalling import MemoryTerms
from hideleaf.client.reporting import Reporter
from hideleaf.core.baskets.layout import BasketOptions
from hideleaf.core.mechanisms.randomness import words64
from hideleaf.core.tables import TableLike
from hideleaf.owner.keys import KeyLike
from hideleaf.service.wire import ClosedPeriodError
from hideleaf.spec.errors import HideleafError, NoRowsError
from hideleaf.spec.output import PathName


class Sender:
    """Sends records to a collector as they come. Use it from one thread.

    A record is protected as it is added, and sent once `batch_size` are waiting. If sending fails,
    the same reports stay in memory for the next `flush`: do not add them again.

    Args:
        server: The collector's URL.
        plan: Your own copy of the plan. Without one the collector's is used, if `key` sealed it or
            an epsilon covers all of it.
        key: The owner's key, as a file's path or 32 bytes. By default $HIDELEAF_KEY_FILE.
        token: The sender's token. By default $HIDELEAF_TOKEN.
        max_epsilon: The most that the collector's plan may cost one row and, with `memory`, that
            one device may ever spend.
        batch_size: The rows in one request.
        patience: For how many seconds each request is tried again.
        memory: A private file that keeps the device's answers, reports and spending, so that an
            unchanged answer is never randomized again. A plan with a `period` needs one. See
            docs/collector-periods.md.
        person: With `memory`, the column that says whose record it is. Without it, all records
            are of this one device.

    Example:
        >>> import hideleaf
        >>> with hideleaf.serve(plan="survey.toml", store="answers", port=0) as collector:
        ...     with hideleaf.Sender(collector.url) as sender:
        ...         sender.add({"age": 41, "sex": "Female"})
        >>> sender.sent
        1
    """

    def __init__(
        self,
        server: str,
        *,
        plan: PathName | None = None,
        key: KeyLike = None,
        token: str | None = None,
        max_epsilon: float = DEFAULT_MAX_EPSILON,
        batch_size: int = DEFAULT_BATCH,
        patience: float = DEFAULT_PATIENCE,
        memory: PathName | None = None,
        person: str | None = None,
    ) -> None:
        terms = MemoryTerms.of(memory, person, max_epsilon)
        link = self._link = open_link(server, token, batch_size, patience)
        try:
            keyed = agreed_plan(link.plan(), link.name, plan, key, max_epsilon)
            if keyed.plan.period and keyed.plan.randomizes and terms is None:
                raise HideleafError(
                    f"{link.name} collects every {keyed.plan.period}, and fresh reports on one "
                    "answer add up to reveal it; pass `memory=`, a file that this device keeps"
                )
        except BaseException:
            link.close()
            raise
        self._reporter, self._batch_size = Reporter(keyed, link.collection, terms), batch_size
        self._period: str | None = None
        self._rows: list[dict[str, Any]] = []
        self._requests: deque[tuple[int, bytes]] = deque()
        self.sent = 0
        """How many reports the collector has acknowledged."""
        self.spent: float | None = None
        """With a memory, all that the device last added has spent; of several, the most."""

    @property
    def waiting(self) -> int:
        return len(self._rows) + sum(count for count, _ in self._requests)

    def add(self, record: Mapping[str, object]) -> None:
        """Add one person's record. It has a report even if every answer is missing."""
        try:
            self.add_many([record])
        except NoRowsError:
            # The reader passes over a blank row, and ignores a column that the plan lacks.
            self.add_many([{**record, "not a blank row": 0}])

    def add_many(self, table: TableLike, **reading: Unpack[BasketOptions]) -> None:
        """Add all of a table's rows or, if one is bad, none."""
        batches, made = self._reporter.protect(table, reading, list)
        if made.period != self._period:
            # A request is refused whole, so none may hold reports of a period that closes first.
            self._pack()
        self._rows += [row for each in batches for row in self._reporter.rows_of(each)]
        self._period, self.spent = made.period, made.spent
        if len(self._rows) >= self._batch_size:
            self.flush()

    def flush(self) -> None:
        """Send what is waiting in a random order, and return once all of it is durable.

        Reports whose period has closed are dropped, with an error once the others are sent.
        """
        self._pack()
        dropped, refusal = 0, None
        while self._requests:
            count, body = self._requests[0]
            try:
                self._link.post(body, count)
                self.sent += count
            except ClosedPeriodError as error:
                dropped, refusal = dropped + count, error
            self._requests.popleft()
        if refusal:
            raise HideleafError(f"{dropped:,} report(s) were dropped, since {refusal}")

    def _pack(self) -> None:
        fingerprint, size = self._reporter.public.fingerprint, self._batch_size
        rows = [self._rows[place] for place in words64(len(self._rows)).argsort()]
        parts = [rows[start : start + size] for start in range(0, len(rows), size)]
        self._requests += [request for part in parts for request in bodies_of(fingerprint, part)]
        self._rows = []

    def close(self) -> None:
        """Flush, and then close the connection."""
        self.flush()
        self._link.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
