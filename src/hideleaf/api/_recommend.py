"""Recommend items from saved rules. Nothing but the rules file is read."""

from collections.abc import Iterable

from hideleaf.analyst.baskets.recommending import RecommendResult, best_items
from hideleaf.analyst.baskets.results import read_rules
from hideleaf.spec.options import require_range
from hideleaf.spec.output import PathName


def recommend(rules: PathName, items: Iterable[object] | str, *, top: int = 10) -> RecommendResult:
    """Return up to `top` items that go with `items`, which may be given by code or by label.

    Example: `hideleaf.recommend("rules.json", ["tea", "scones"]).items`
    """
    require_range("top", top, 1)
    return best_items(*read_rules(rules), items, top)
