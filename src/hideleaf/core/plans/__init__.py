"""Plans: as the owner writes them, and as releases and models carry them."""

from hideleaf.core.plans._plan import MAX_PLAN_BYTES, Plan, parse_plan, read_plan
from hideleaf.core.plans._public import MARK_DIGITS, OwnerPlan, PublicPlan, SealedPlan

__all__ = [
    "MARK_DIGITS",
    "MAX_PLAN_BYTES",
    "OwnerPlan",
    "Plan",
    "PublicPlan",
    "SealedPlan",
    "parse_plan",
    "read_plan",
]
