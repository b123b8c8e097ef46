"""Findings on a basket column."""

import numpy as np
import pyarrow as pa

from hideleaf.core.baskets.breach import ASSUMED_SUPPORT, Suspects, find_suspects
from hideleaf.core.baskets.sets import Baskets
from hideleaf.core.mechanisms.randomness import fractions
from hideleaf.core.methods.basket import Basket
from hideleaf.owner.audit.results import ColumnAudit
from hideleaf.spec.wording import percent

MEDIUM_BREACH, HIGH_BREACH = 0.5, 0.8
# With fewer baskets, every item that occurs at all would look common.
MIN_BASKETS = 100
MAX_BASKETS = 30_000


def audit_baskets(audit: ColumnAudit, column: Basket, original: pa.Array | None) -> None:
    """`original` holds a sample of the true baskets, as lists of positions among the items."""
    levels = []
    for stated, operator in column.operators().items():
        suspects = Suspects.assumed(operator.m)
        if original is not None:
            baskets = _as_randomized(original, column.size, stated)
            if len(baskets) < MIN_BASKETS or not len(baskets.codes):
                continue
            suspects = find_suspects(baskets, operator.m)
        posteriors = suspects.posteriors(operator)
        worst = int(posteriors.argmax())
        prior = float(suspects.with_item[worst].sum())
        levels.append((float(posteriors[worst]), prior, len(suspects.pairs[worst][0])))
    if not levels:
        return
    audit.breach, prior, size = max(levels)
    if audit.breach >= MEDIUM_BREACH:
        assumed = (
            f"If items occur together in {ASSUMED_SUPPORT:.0%} of baskets, the"
            if original is None
            else "The"
        )
        audit.note(
            "basket-breach",
            "high" if audit.breach >= HIGH_BREACH else "medium",
            f"{assumed} worst itemset found has {size} item(s). In a report, it raises the chance "
            f"that one of them is real from {percent(prior)} to {percent(audit.breach)}.",
            "Lower `epsilon` or `breach`, or take sensitive items off `items`.",
        )


def _as_randomized(lists: pa.Array, max_size: int, stated: int) -> Baskets:
    """Return the baskets that state this size (all, for 0), cut at random as the operator cuts."""
    sizes = lists.value_lengths().to_numpy().clip(max=max_size)
    chosen = np.flatnonzero(sizes == stated) if stated else np.arange(len(sizes))
    lists = lists.take(chosen[:: 1 + len(chosen) // MAX_BASKETS])
    rows, codes = lists.value_parent_indices().to_numpy(), lists.flatten().to_numpy()
    codes = codes[np.lexsort((fractions(len(codes)), rows))]
    kept = np.arange(len(rows)) - rows.searchsorted(rows) < max_size
    return Baskets(rows[kept].searchsorted(np.arange(len(lists) + 1)), codes[kept])
