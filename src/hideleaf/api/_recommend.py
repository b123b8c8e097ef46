"""Recommend items from saved rules. Nothing but the rules file is read."""

from collections.abc import Iterable
from dataclasses import dataclass

from hideleaf.analyst.baskets.results import Rule, read_rules
from hideleaf.spec.canonical import fold, spell
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.output import PathName


@dataclass(frozen=True)
class RecommendResult:
    items: list[str]
    """Best first."""
    reasons: list[Rule]
    """The best rule for each of `items`."""
    names: dict[str, str]
    unknown: list[str]
    """The given items that no rule mentions."""


def recommend(rules: PathName, items: Iterable[object] | str, *, top: int = 10) -> RecommendResult:
    """Return up to `top` items that go with `items`, which may be given by code or by label.

    Example: `hideleaf.recommend("rules.json", ["tea", "scones"]).items`
    """
    if top < 1:
        raise HideleafError("`top=` must be 1 or more")
    ranked, names = read_rules(rules)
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
