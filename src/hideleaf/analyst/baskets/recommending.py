"""Recommend items for a basket from ranked rules."""

from collections.abc import Iterable
from dataclasses import dataclass

from hideleaf.analyst.baskets.results import Rule
from hideleaf.spec.canonical import fold, spell


@dataclass(frozen=True)
class RecommendResult:
    """The items that `recommend` offers, each with its rule."""

    items: list[str]
    """Best first."""
    reasons: list[Rule]
    """The best rule for each of `items`."""
    names: dict[str, str]
    unknown: list[str]
    """The given items that no rule mentions."""


def best_items(
    ranked: list[Rule], names: dict[str, str], items: Iterable[object] | str, top: int
) -> RecommendResult:
    known = {item for rule in ranked for item in rule.antecedent + rule.consequent}
    by_code = {fold(item): {item} for item in known}
    by_label: dict[str, set[str]] = {}
    for item in known & names.keys():
        by_label.setdefault(fold(names[item]), set()).add(item)
    meanings = by_label | by_code
    given = [items] if isinstance(items, str) else [spell(item) for item in items]
    basket = {item for text in given for item in meanings.get(fold(text), ())}
    best: dict[str, Rule] = {}
    for rule in ranked:
        if basket.issuperset(rule.antecedent):
            best |= {item: rule for item in rule.consequent if item not in basket | best.keys()}
        if len(best) >= top:
            break
    chosen = list(best)[:top]
    shown = {item for name in chosen for item in best[name].antecedent + best[name].consequent}
    return RecommendResult(
        items=chosen,
        reasons=[best[item] for item in chosen],
        names={item: names[item] for item in sorted(shown & names.keys())},
        unknown=[text for text in given if fold(text) not in meanings],
    )
