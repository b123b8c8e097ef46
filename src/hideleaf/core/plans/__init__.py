"""Plans: as the owner writes them, and as releases and models carry them."""

from hideleaf.core.plans._basket import MAX_ITEMS, MIN_BASKET_EPSILON, Basket, find_basket
from hideleaf.core.plans._columns import Hash, Keep, Settings
from hideleaf.core.plans._plan import MAX_PLAN_BYTES, Column, Plan, parse_plan, read_plan
from hideleaf.core.plans._public import HashedFields, PublicPlan, SealedPlan
from hideleaf.core.plans._randomized import (
    DEFAULT_BINS,
    MAX_EPSILON,
    MIN_EPSILON,
    Noise,
    Randomize,
    Randomized,
    total_epsilon,
)

__all__ = [
    "DEFAULT_BINS",
    "MAX_EPSILON",
    "MAX_ITEMS",
    "MAX_PLAN_BYTES",
    "MIN_BASKET_EPSILON",
    "MIN_EPSILON",
    "Basket",
    "Column",
    "Hash",
    "HashedFields",
    "Keep",
    "Noise",
    "Plan",
    "PublicPlan",
    "Randomize",
    "Randomized",
    "SealedPlan",
    "Settings",
    "find_basket",
    "parse_plan",
    "read_plan",
    "total_epsilon",
]
