"""Connect to a collector, and agree with it on a plan."""

import math
from typing import TYPE_CHECKING

from hideleaf.core.bearer import given_token
from hideleaf.core.methods.base import uncovered_columns
from hideleaf.core.plans import SealedPlan
from hideleaf.core.vocabulary import rare_markers
from hideleaf.owner.keys import KeyLike
from hideleaf.owner.sealing import KeyedPlan
from hideleaf.owner.sources import open_plan
from hideleaf.spec.errors import HideleafError, MismatchError
from hideleaf.spec.extras import require_extra
from hideleaf.spec.options import require_range
from hideleaf.spec.output import PathName

if TYPE_CHECKING:
    from hideleaf.client.link import Link

DEFAULT_MAX_EPSILON, DEFAULT_BATCH, DEFAULT_PATIENCE = 8.0, 1000, 120.0


def check_max_epsilon(max_epsilon: float) -> None:
    if not 0 < max_epsilon < math.inf:
        raise HideleafError("`max_epsilon=` must be a number above 0")


def open_link(server: str, token: str | None, batch_size: int, patience: float) -> "Link":
    require_extra("serve", "httpx")
    from hideleaf.client.link import Link
    from hideleaf.service.wire import MAX_REPORTS

    require_range("batch_size", batch_size, 1, MAX_REPORTS)
    require_range("patience", patience, 0)
    return Link(server, given_token(token, "the collector's sender.token"), patience)


def agreed_plan(
    offered: SealedPlan, server: str, own: PathName | None, key: KeyLike, max_epsilon: float
) -> KeyedPlan:
    """Return the plan to send under. The collector's is checked, since it is not trusted."""
    check_max_epsilon(max_epsilon)
    if own is not None:
        keyed = open_plan(own, key)
        require_collected(keyed.sealed, offered, str(own), server)
        return keyed
    advice = "if you agree to that, pass your own copy of the plan with `plan=`"
    # A seal that opens shows that the key's owner wrote the plan.
    if not offered.stored["sealed"] and (bare := uncovered_columns(offered.public.asked)):
        raise HideleafError(f"{server} asks for {bare[0]!r} with no epsilon to cover it; {advice}")
    basket = offered.public.basket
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
    if (asked := offered.public.guarantee) and asked.epsilon > max_epsilon:
        raise HideleafError(
            f"{server} asks for {asked}, over `max_epsilon={max_epsilon:g}`; {advice}"
        )
    return KeyedPlan.of_sealed(offered, key, f"the plan of {server}")


def require_collected(plan: SealedPlan, offered: SealedPlan, source: str, server: str) -> None:
    own, other = plan.public, offered.public
    if own.fingerprint != other.fingerprint or own.release_schema() != other.release_schema():
        raise MismatchError(f"{server} collects under another plan or key than that of {source}")
