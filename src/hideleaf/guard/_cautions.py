"""What a researcher should know of their answers. It all comes from released figures."""

import math
from collections.abc import Iterator, Mapping
from fractions import Fraction

from hideleaf.guard._bounding import TOTALS, public_bound
from hideleaf.guard._measuring import Measurement
from hideleaf.guard._policy import MAX_GROUPS, Policy
from hideleaf.guard._statement import ROWS, Aggregate, Statement
from hideleaf.guard._totals import threshold

WEAK_EPSILON = 10


def cautions(
    policy: Policy,
    statement: Statement,
    price: Fraction,
    found: Mapping[Aggregate, Measurement],
    delta: float,
) -> Iterator[str]:
    bound = public_bound(policy, statement, ROWS, math.inf, price)
    if statement.finds_groups and ROWS in found:
        yield f"Only groups whose noisy count(*) reaches {found[ROWS].threshold:,} are shown."
        if len(found[ROWS].groups) == MAX_GROUPS:
            yield f"Only the {MAX_GROUPS:,} largest groups are shown."
    elif statement.finds_groups:
        least = threshold(bound.rows_each, float(bound.rows_each / bound.epsilon), delta)
        yield f"count(*) finds the groups, and those of under about {least:,} rows stay hidden."
    for each, measured in found.items():
        name, rows = statement.aggregates[each], measured.rows_each
        if policy.person and not rows:
            yield (
                f"{name} was stored by an earlier version, which counted each person's first rows, "
                "and may be far off. Another `epsilon=` buys a fresh answer."
            )
        elif measured.cut:
            effect = "leaves out rows" if each.function in TOTALS else "weighs those people less"
            yield (
                f"About {measured.cut:.0%} of people have more rows than the {rows:,} that may "
                f"count, so {name} {effect}, and its interval does not show that. Narrow the "
                "query, or have the owner raise rows_per_person."
            )
        elif each.function not in TOTALS and rows and rows < bound.rows_each:
            yield f"{name} takes up to {rows:,} row(s) of each person, since few or none have more."
    if price > WEAK_EPSILON:
        yield f"An epsilon of {float(price):g} protects almost nobody."
