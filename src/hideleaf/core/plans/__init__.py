"""Plans: as the owner writes them, and as releases and models carry them."""

from hideleaf.core.plans._plan import MAX_PLAN_BYTES, Plan, parse_plan, read_plan
from hideleaf.core.plans._public import PublicPlan, SealedPlan

__all__ = ["MAX_PLAN_BYTES", "Plan", "PublicPlan", "SealedPlan", "parse_plan", "read_plan"]
