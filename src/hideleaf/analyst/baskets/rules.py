"""Turn the levels of a search into named itemsets and association rules."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hideleaf.analyst.baskets.results import Itemset, Rule
from hideleaf.analyst.baskets.search import Found
from hideleaf.core.arrays import Array
from hideleaf.core.baskets.operators import SIGMAS_TO_DISCOVER
from hideleaf.core.intervals import Z_95

MAX_RULES = 500_000
MAX_RULE_SIZE = 12
MAX_RULES_TRIED = 50_000_000


@dataclass(repr=False)
class Rules:
    rules: list[Rule]
    """Best first: by the lower end of the confidence's interval, so noisy rules rank lower."""
    highest_confidence: float
    stopped_at: int | None
    """The size of itemset from which a limit kept rules from being made."""


def list_itemsets(found: Found, items: Sequence[str], lowest: Sequence[float]) -> list[Itemset]:
    """Return the frequent itemsets, by size and then by falling support."""
    itemsets: list[Itemset] = []
    for size, level in enumerate(found.levels, 1):
        rows = _frequent(found, size)
        supports, sigmas = found.supports[size - 1][rows], found.sigmas[size - 1][rows]
        itemsets += map(
            Itemset,
            _named(level.items[rows], items),
            supports.tolist(),
            sigmas.tolist(),
            intervals_around(supports, sigmas, 1),
            _discoverable(found, size, rows, lowest).tolist(),
        )
    return sorted(itemsets, key=lambda one: (len(one.items), -one.support, one.items))


def list_rules(
    found: Found, items: Sequence[str], lowest: Sequence[float], min_confidence: float
) -> Rules:
    """Split each frequent itemset in every way, and keep the splits that are confident enough."""
    made = Rules([], 0.0, None)
    for size in range(2, len(found.levels) + 1):
        rows = _frequent(found, size)
        if not len(rows):
            continue
        splits = _confident_splits(found, size, rows, min_confidence, made)
        if splits is None:
            made.stopped_at = size
            break
        for mask, chosen in splits.items():
            made.rules += _rules(found, size, chosen, mask, items, lowest)
    made.rules.sort(
        key=lambda rule: (
            -rule.confidence_interval[0],
            -rule.lift,
            rule.antecedent,
            rule.consequent,
        )
    )
    return made


def _confident_splits(
    found: Found, size: int, rows: Array, min_confidence: float, made: Rules
) -> dict[int, Array] | None:
    if size > MAX_RULE_SIZE or len(rows) << size > MAX_RULES_TRIED:
        return None
    splits, total = {}, len(made.rules)
    for mask in range(1, (1 << size) - 1):
        confidence = found.ratios(size, rows, mask).confidence.clip(max=1)
        made.highest_confidence = max(made.highest_confidence, float(confidence.max()))
        splits[mask] = rows[confidence >= min_confidence]
        if (total := total + len(splits[mask])) > MAX_RULES:
            return None
    return {mask: chosen for mask, chosen in splits.items() if len(chosen)}


def _rules(
    found: Found, size: int, rows: Array, mask: int, items: Sequence[str], lowest: Sequence[float]
) -> list[Rule]:
    ratios, codes = found.ratios(size, rows, mask), found.levels[size - 1].items[rows]
    given = (mask >> np.arange(size) & 1).astype(bool)
    return list(
        map(
            Rule,
            _named(codes[:, given], items),
            _named(codes[:, ~given], items),
            found.supports[size - 1][rows].tolist(),
            ratios.confidence.clip(max=1).tolist(),
            intervals_around(ratios.confidence, ratios.confidence_sigma, 1),
            ratios.lift.tolist(),
            intervals_around(ratios.lift, ratios.lift_sigma, np.inf),
            _discoverable(found, size, rows, lowest).tolist(),
        )
    )


def _frequent(found: Found, size: int) -> Array:
    return np.flatnonzero(found.supports[size - 1] >= found.min_support)


def _discoverable(found: Found, size: int, rows: Array, lowest: Sequence[float]) -> Array:
    # An itemset whose parts are common is noisier than the figure for its size allows for.
    own = SIGMAS_TO_DISCOVER * found.sigmas[size - 1][rows]
    floor = np.maximum(own, lowest[size - 1] if lowest else 0)
    return np.asarray(found.supports[size - 1][rows] >= floor)


def _named(codes: Array, items: Sequence[str]) -> list[list[str]]:
    return [sorted([items[code] for code in row]) for row in codes.tolist()]


def intervals_around(estimates: Array, sigmas: Array, upper: float) -> list[tuple[float, float]]:
    # Clip the estimate first, or the interval of one out of range could be empty.
    centres = estimates.clip(0, upper)
    lows, highs = (centres - Z_95 * sigmas).clip(0), (centres + Z_95 * sigmas).clip(0, upper)
    return list(zip(lows.tolist(), highs.tolist(), strict=True))
