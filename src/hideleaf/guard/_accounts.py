"""Who spent what, from the ledger and the policy."""

import itertools
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from hideleaf.core.guarantee import as_written, rounded_up
from hideleaf.core.ledger import Ledger
from hideleaf.guard._desk import Desk
from hideleaf.guard._policy import OWNER
from hideleaf.guard._status import Allowance, Charge, ColumnSchema, StatusResult

LATEST_ENTRIES = 500


def status_of(desk: Desk, name: str) -> StatusResult:
    policy = desk.policy
    with desk.open(None) as book:
        accounts = [each for each in _accounts(desk, book) if name in (OWNER, each.name)]
        entries = list(book.latest(LATEST_ENTRIES, None if name == OWNER else name))
        left, spent = book.remaining(), book.spent
        delta = book.delta + max(Fraction(0), as_written(policy.delta) - book.delta_of_queries)
    return StatusResult(
        name,
        [*desk.table_names, "t"][0],
        [ColumnSchema(n, each.kind, each.range, each.values) for n, each in policy.columns.items()],
        {n: list(each.names.values()) for n, each in desk.lookups.items()},
        policy.person,
        policy.rows_per_person,
        policy.epsilon,
        float(left),
        accounts,
        list(_charges(entries)),
        desk.guarantee(spent + left, rounded_up(delta)),
    )


def _accounts(desk: Desk, book: Ledger) -> Iterator[Allowance]:
    budgets, spent = desk.policy.researchers, book.spent_by
    for name in budgets | spent:
        left = desk.left(book, name) if name in budgets else 0
        yield Allowance(name, budgets.get(name, 0.0), float(spent.get(name, 0)), float(left))
    own = book.spent - sum(spent.values())
    yield Allowance(OWNER, desk.policy.budget or 0.0, float(own), float(book.remaining()))


def _charges(entries: list[dict[str, Any]]) -> Iterator[Charge]:
    """Each aggregate has an entry of its own, so those of one query are added up."""

    def asked(entry: dict[str, Any]) -> tuple[str, str | None, str]:
        return entry.get("researcher", OWNER), entry.get("time"), entry.get("query") or entry["job"]

    for about, together in itertools.groupby(entries, asked):
        costs = [(Fraction(x["epsilon"]), Fraction(x.get("delta", 0))) for x in together]
        yield Charge(*about, *(float(sum(each)) for each in zip(*costs, strict=True)))
