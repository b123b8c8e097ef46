"""Recommend items from saved rules. Nothing but the rules file is read."""

from collections.abc import Iterable

from hideleaf.analyst.baskets.recommending import RecommendResult, best_items
from hideleaf.analyst.baskets.results import read_rules
from hideleaf.spec.options import require_range
from hideleaf.spec.output import PathName


def recommend(rules: PathName, items: Iterable[object] | str, *, top: int = 10) -> RecommendResult:
    """Return the items that go with a basket, best first.

    Args:
        rules: A file that `mine` wrote.
        items: What the basket holds, by code or by label.
        top: The most items to return.

    Example:
        >>> import hideleaf
        >>> mined = hideleaf.mine([["tea", "scones"], ["tea"]], min_support=0.5, output="r.json")
        >>> hideleaf.recommend("r.json", ["scones"]).items
        ['tea']
    """
    require_range("top", top, 1)
    return best_items(*read_rules(rules), items, top)
