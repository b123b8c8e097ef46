"""What `send` and `Sender` share: agreeing on a plan, and protecting rows under it."""

import math
import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from hideleaf.api._sources import Source, open_plan
from hideleaf.core.baskets.layout import BasketOptions, split_options
from hideleaf.core.baskets.reader import as_table
from hideleaf.core.plans import PublicPlan, Randomized, SealedPlan, find_basket, total_epsilon
from hideleaf.core.tables import Batch, TableLike
from hideleaf.core.vocabulary import rare_markers
from hideleaf.owner.basket_protecting import BasketTable
from hideleaf.owner.keys import KeyLike
from hideleaf.owner.protecting import ProtectedTable
from hideleaf.owner.sealing import KeyedPlan
from hideleaf.spec.errors import HideleafError, MismatchError
from hideleaf.spec.extras import require_extra
from hideleaf.spec.notices import log
from hideleaf.spec.output import PathName

if TYPE_CHECKING:
    from hideleaf.service.link import Link

TOKEN_VARIABLE = "HIDELEAF_TOKEN"
DEFAULT_MAX_EPSILON, DEFAULT_BATCH, DEFAULT_PATIENCE = 8.0, 1000, 120.0


def uncovered_columns(public: PublicPlan) -> list[str]:
    return [
        name
        for name, column in public.columns.items()
        if not (isinstance(column, Randomized) and column.guarantee())
    ]


def check_max_epsilon(max_epsilon: float) -> None:
    if not 0 < max_epsilon < math.inf:
        raise HideleafError("`max_epsilon=` must be a number above 0")


def open_link(server: str, token: str | None, batch_size: int, patience: float) -> "Link":
    require_extra("serve", "httpx")
    from hideleaf.service.link import Link
    from hideleaf.service.wire import MAX_REPORTS

    if not 1 <= batch_size <= MAX_REPORTS:
        raise HideleafError(f"`batch_size=` must be from 1 to {MAX_REPORTS:,}")
    if not patience >= 0:
        raise HideleafError("`patience=` must be 0 seconds or more")
    token = (token or os.environ.get(TOKEN_VARIABLE, "")).strip()
    # Anything else, such as a key file named by mistake, must not go to the collector.
    if token and not re.fullmatch("[0-9a-f]{64}", token):
        raise HideleafError("this is not a token; give what the collector's sender.token holds")
    return Link(server, token, patience)


def agreed_plan(
    offered: SealedPlan, server: str, own: PathName | None, key: KeyLike, max_epsilon: float
) -> KeyedPlan:
    """A collector's word is not enough to release a column in the clear, or at any epsilon."""
    check_max_epsilon(max_epsilon)
    if own is not None:
        keyed = open_plan(own, key)
        require_collected(keyed.sealed, offered, str(own), server)
        return keyed
    advice = "if you agree to that, pass your own copy of the plan with `plan=`"
    # A seal that opens shows that the key's owner wrote the plan.
    if not offered.stored["sealed"] and (bare := uncovered_columns(offered.public)):
        raise HideleafError(f"{server} asks for {bare[0]!r} with no epsilon to cover it; {advice}")
    basket = find_basket(offered.public.columns)
    if not offered.stored["sealed"] and basket and basket[1].implied_layout == "long":
        raise HideleafError(
            f"{server} names the columns that decide which rows have a report, which no epsilon "
            f"covers; {advice}"
        )
    if rare_markers(offered):
        raise HideleafError(
            f"{server} lists the values that pass `min_count`, and the seal does not cover that "
            "list; pass your own copy of the release with `plan=`"
        )
    if (epsilon := total_epsilon(offered.public.columns.values()) or 0) > max_epsilon:
        raise HideleafError(
            f"{server} asks for epsilon {epsilon:g}, over `max_epsilon={max_epsilon:g}`; {advice}"
        )
    return KeyedPlan.of_sealed(offered, key, f"the plan of {server}")


def require_collected(plan: SealedPlan, offered: SealedPlan, source: str, server: str) -> None:
    own, other = plan.public, offered.public
    if own.fingerprint != other.fingerprint or own.release_schema() != other.release_schema():
        raise MismatchError(f"{server} collects under another plan or key than that of {source}")


class Protection:
    """Iterating gives a clear table's protected rows, once."""

    def __init__(self, table: TableLike, keyed: KeyedPlan, reading: BasketOptions) -> None:
        layout, options = split_options(reading)
        source = Source(as_table(table) if keyed.plan.basket else table, options)
        clear = source.table_for(keyed, True, layout)
        self._reader = clear.reader if isinstance(clear, BasketTable) else None
        self._rows = ProtectedTable(clear, keyed)

    def __iter__(self) -> Iterator[Batch]:
        yield from self._rows.usable()
        for note in self._reader.notes() if self._reader else ():
            log.warning("%s", note[0].lower() + note[1:-1])

    @property
    def skipped(self) -> int:
        return self._rows.skipped + (self._reader.skipped if self._reader else 0)
