"""Say, in plain words, what a search could not do and what to try instead."""

import math
from collections.abc import Iterator, Sequence

from hideleaf.analyst.baskets.lattice import MAX_CANDIDATES
from hideleaf.analyst.baskets.results import Itemset
from hideleaf.analyst.baskets.rules import Rules
from hideleaf.analyst.baskets.search import MAX_ITEMSETS, Found
from hideleaf.analyst.baskets.truncation import Truncation
from hideleaf.core.methods.basket import Basket

MIN_NOTED_LOSS = 0.005


def percent(share: float) -> str:
    return "over 100%" if share > 1 else f"{float(f'{100 * share:.3g}'):g}%"


def by_size(shares: Sequence[float]) -> str:
    kinds = ["items", "pairs", "triples", *(f"sets of {k}" for k in range(4, len(shares) + 1))]
    return ", ".join(f"{percent(s)} for {kind}" for s, kind in zip(shares, kinds, strict=False))


def explain_emptiness(found: Found, rules: Rules, min_confidence: float) -> Iterator[str]:
    for highest, kind in zip(found.highest, ["item", "pair"], strict=False):
        if highest <= 0:
            yield f"No {kind} shows in any basket, so there are no rules."
            return
        if highest < found.min_support:
            yield (
                f"No {kind} reaches a support of {percent(found.min_support)}, so there are no "
                f"rules. The commonest found has {percent(highest)}: try "
                f"`min_support={_rounded_down(highest / 2):g}`."
            )
            return
    if rules.rules or rules.stopped_at:
        return
    if rules.highest_confidence:
        yield (
            f"No rule reaches a confidence of {percent(min_confidence)}. The best has "
            f"{percent(rules.highest_confidence)}: try "
            f"`min_confidence={_rounded_down(rules.highest_confidence * 0.75):g}`."
        )
    elif not found.limit:
        yield (
            "Only one item is frequent, so there are no rules: try "
            f"`min_support={_rounded_down(found.min_support / 4):g}`."
        )


def explain_limits(found: Found, rules: Rules) -> Iterator[str]:
    causes = {
        "max_size": "`max_size=` allows no more",
        "operator": "larger ones cannot be estimated from this release",
        "candidates": f"the next size passes the limit on candidates ({MAX_CANDIDATES:,} at most); "
        "raise `min_support=`",
        "itemsets": f"the next size passes the limit of {MAX_ITEMSETS:,} itemsets; "
        "raise `min_support=`",
    }
    if found.limit:
        size = len(found.levels)
        yield f"The search stopped at itemsets of {size} item(s): {causes[found.limit]}."
    if rules.stopped_at:
        yield (
            f"No rules were made from itemsets of {rules.stopped_at} items or more, as they would "
            "pass the limit on rules; raise `min_support=` or `min_confidence=`."
        )


def explain_noise(
    itemsets: Sequence[Itemset], lowest: Sequence[float], min_support: float
) -> Iterator[str]:
    yield f"The lowest discoverable support is {by_size(lowest)}."
    if undiscoverable := sum(not itemset.discoverable for itemset in itemsets):
        yield (
            f"{undiscoverable:,} of the {len(itemsets):,} itemsets lie below it, or within four "
            "sigmas of zero, and may be noise."
        )
    if (needed := max(lowest[:2])) > min_support:
        yield (
            f"There are too few baskets for a support of {percent(min_support)}: it takes about "
            f"{float(f'{(needed / min_support) ** 2:.2g}'):,.10g} times as many, or more."
        )


def explain_truncation(column: Basket, truncation: Truncation) -> Iterator[str]:
    cut = f"Baskets of more than {column.size} item(s) were cut to {column.size}"
    allowed = "the itemsets' intervals reach higher to allow for it, and the rules' do not"
    if max(truncation.at_most) >= MIN_NOTED_LOSS:
        source = (
            "In the baskets that the plan was drafted from, that lowers"
            if truncation.full is None
            else f"The reports suggest that {truncation.full:.0%} of baskets had that many or "
            "more, and that the cut lowers"
        )
        yield f"{cut}. {source} supports on average by {by_size(truncation.lost[:3])}; {allowed}."
    if column.reveals_size:
        yield "This release reveals each basket's size, and has no epsilon."


def _rounded_down(value: float) -> float:
    step = 10.0 ** math.floor(math.log10(value))
    return float(math.floor(value / step + 1e-9) * step)
