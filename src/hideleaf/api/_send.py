"""Send a table's rows to a collector."""

import contextlib
from typing import Unpack

from hideleaf.client.agreement import (
    DEFAULT_BATCH,
    DEFAULT_MAX_EPSILON,
    DEFAULT_PATIENCE,
    agreed_plan,
    open_link,
)
from hideleaf.client.tables import SendResult, send_table
from hideleaf.core.baskets.layout import BasketOptions
from hideleaf.core.tables import TableLike
from hideleaf.owner.keys import KeyLike
from hideleaf.spec.output import PathName, check_output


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
    path = None if outbox is None else check_output(outbox, [table, plan])
    with contextlib.closing(open_link(server, token, batch_size, patience)) as link:
        keyed = agreed_plan(link.plan(), link.name, plan, key, max_epsilon)
        return send_table(link, keyed, table, reading, batch_size, path)
