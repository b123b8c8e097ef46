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
from hideleaf.client.tables import protection_of
from hideleaf.core.baskets.layout import BasketOptions
from hideleaf.core.mechanisms.randomness import words64
from hideleaf.core.tables import TableLike
from hideleaf.owner.keys import KeyLike
from hideleaf.service.wire import Wire
from hideleaf.spec.errors import NoRowsError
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
        max_epsilon: The most that the collector's plan may cost one row.
        batch_size: The rows in one request.
        patience: For how many seconds each request is tried again.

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
    ) -> None:
        link = self._link = open_link(server, token, batch_size, patience)
        try:
            self._keyed = agreed_plan(link.plan(), link.name, plan, key, max_epsilon)
        except BaseException:
            link.close()
            raise
        self._wire, self._batch_size = Wire(self._keyed.sealed.public), batch_size
        self._rows: list[dict[str, Any]] = []
        self._requests: deque[tuple[int, bytes]] = deque()
        self.sent = 0
        """How many reports the collector has acknowledged."""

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
        protection = protection_of(table, self._keyed, reading)
        self._rows += [
            row for each in protection.rows.usable() for row in self._wire.values_of(each)
        ]
        protection.warn_of_baskets()
        if len(self._rows) >= self._batch_size:
            self.flush()

    def flush(self) -> None:
        """Send what is waiting in a random order, and return once all of it is durable."""
        fingerprint, size = self._keyed.sealed.public.fingerprint, self._batch_size
        self._rows = [self._rows[place] for place in words64(len(self._rows)).argsort()]
        parts = [self._rows[start : start + size] for start in range(0, len(self._rows), size)]
        self._requests += [request for part in parts for request in bodies_of(fingerprint, part)]
        self._rows = []
        while self._requests:
            count, body = self._requests[0]
            self._link.post(body, count)
            self._requests.popleft()
            self.sent += count

    def close(self) -> None:
        """Flush, and then close the connection."""
        self.flush()
        self._link.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
