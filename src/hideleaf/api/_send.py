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
from hideleaf.client.recalling import MemoryTerms
from hideleaf.client.reporting import Reporter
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
    memory: PathName | None = None,
    person: str | None = None,
    **reading: Unpack[BasketOptions],
) -> SendResult:
    """Protect a whole table on this machine, and then send it to a collector in batches.

    Args:
        table: The clear rows.
        server: The collector's URL.
        plan: Your own copy of the plan. Without one the collector's is used, if `key` sealed it or
            an epsilon covers all of it.
        key: The owner's key, as a file's path or 32 bytes. By default $HIDELEAF_KEY_FILE.
        token: The sender's token. By default $HIDELEAF_TOKEN.
        max_epsilon: The most that the collector's plan may cost one row and, with `memory`, that
            one person may ever spend.
        batch_size: The rows in one request.
        patience: For how many seconds each request is tried again.
        outbox: A file that holds the reports until all are sent. With it, a run that failed can be
            repeated without counting or randomizing any row twice.
        memory: A private file that keeps each person's answers, reports and spending, so that an
            unchanged answer is never randomized again. See docs/collector-periods.md.
        person: With `memory`, the column that says whose row it is.
        **reading: How to read the table and its baskets; see docs/tables.md and docs/baskets.md.

    Example:
        >>> import hideleaf
        >>> with hideleaf.serve(plan="survey.toml", store="answers", port=0) as collector:
        ...     hideleaf.send("people.csv", server=collector.url).rows
        400
    """
    path = None if outbox is None else check_output(outbox, [table, plan], [memory])
    terms = MemoryTerms.of(memory, person, max_epsilon)
    with contextlib.closing(open_link(server, token, batch_size, patience)) as link:
        keyed = agreed_plan(link.plan(), link.name, plan, key, max_epsilon)
        reporter = Reporter(keyed, link.collection, terms)
        return send_table(link, reporter, table, reading, batch_size, path)
