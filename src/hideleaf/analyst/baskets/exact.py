"""Exact frequent itemsets of clear baskets."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from hideleaf.analyst.baskets.counting import count_in_baskets, count_pairs, slots_of
from hideleaf.analyst.baskets.lattice import MAX_CANDIDATES, ItemsetLevel, next_candidates
from hideleaf.analyst.baskets.search import MAX_ITEMSETS, Found, Ratios
from hideleaf.core.arrays import Array
from hideleaf.core.baskets.sets import Baskets
from hideleaf.core.parallel import ordered_map
from hideleaf.spec.notices import report_progress

_PAIRS_AT_ONCE = 1 << 24

Count = Callable[[list[Baskets]], Array]
Total = Callable[[Count], Array]
"""Adds up a count over all the baskets, wherever they are held."""


@dataclass(repr=False)
class ExactItemsets(Found):
    counts: list[Array] = field(default_factory=list)

    def ratios(self, size: int, rows: Array, mask: int) -> Ratios:
        whole = self.counts[size - 1][rows]
        given = self.of_subsets(self.counts, size, rows, mask)
        then = self.of_subsets(self.counts, size, rows, ~mask & (1 << size) - 1)
        none = np.zeros(len(rows))
        return Ratios(whole / given, none, whole / given * self.baskets / then, none)


def mine_exactly(
    blocks: Iterable[Baskets], min_support: float, max_size: int | None = None
) -> ExactItemsets:
    """Find every itemset that at least `min_support` of the baskets hold."""
    held = list(blocks)
    baskets, counts = sum(map(len, held)), item_counts(held)
    return search_exactly(lambda count: count(held), baskets, counts, min_support, max_size)


def item_counts(blocks: list[Baskets]) -> Array:
    counts = np.zeros(max(int(block.codes.max(initial=0)) for block in blocks) + 1, np.int64)
    for block in blocks:
        np.add.at(counts, block.codes, 1)
    return counts


def search_exactly(
    total: Total, baskets: int, counts: Array, min_support: float, max_size: int | None
) -> ExactItemsets:
    """Run Apriori, from the count of each item."""
    found = ExactItemsets(baskets, min_support)
    items, level = len(counts), ItemsetLevel.of_items(np.arange(len(counts)))
    while True:
        supports = counts / found.baskets
        kept = np.flatnonzero(supports >= min_support)
        if sum(map(len, found.levels)) + len(kept) > MAX_ITEMSETS:
            found.limit = "itemsets"
            return found
        found.add(level, supports, np.zeros(len(level)), kept)
        found.counts.append(counts[kept])
        last = found.levels[-1]
        candidates = last if last.size == 1 else next_candidates(last)
        if len(last) <= last.size or (candidates is not None and not len(candidates)):
            return found
        if last.size == max_size or candidates is None:
            found.limit = "max_size" if last.size == max_size else "candidates"
            return found
        report_progress(f"counting itemsets of {last.size + 1} items")
        if last.size == 1:
            level, counts = _likely_pairs(total, last, items, min_support * found.baskets)
        else:
            level, counts = candidates, total(partial(_count_all, candidates, items))


def _count_all(level: ItemsetLevel, items: int, blocks: list[Baskets]) -> Array:
    slots, itemsets = slots_of(level.items, items)
    counts = ordered_map(lambda block: count_in_baskets(block, slots, itemsets), blocks)
    return sum(counts, np.zeros(len(level), np.int64))


def _likely_pairs(
    total: Total, singles: ItemsetLevel, items: int, min_count: float
) -> tuple[ItemsetLevel, Array]:
    """Return the pairs in about `min_count` baskets or more, and the commonest in any case.

    Baskets are sparse, so listing each one's pairs beats testing every pair's bits.
    """
    slots, _ = slots_of(singles.items, items)
    band = max(1, _PAIRS_AT_ONCE // len(singles))
    pairs, counts = [], []
    for first in range(0, len(singles), band):
        shape = min(band, len(singles) - first), len(singles)
        table = total(partial(_pair_table, slots, first, shape))
        floor = max(1, min(int(min_count), int(table.max())))
        lows, highs = np.nonzero(table >= floor)
        pairs.append(np.column_stack([lows + first, highs]).astype(np.int32))
        counts.append(table[lows, highs].astype(np.int64))
        if sum(int((part >= min_count + 1).sum()) for part in counts) > MAX_CANDIDATES:
            break
    rows = np.concatenate(pairs)
    return ItemsetLevel(singles.items[rows, 0], rows[:, ::-1]), np.concatenate(counts)


def _pair_table(slots: Array, first: int, shape: tuple[int, int], blocks: list[Baskets]) -> Array:
    """It also drops infrequent items from `blocks`, which speeds up every later count."""
    table, kept = np.zeros(shape, np.int32), np.where(slots >= 0, np.arange(len(slots)), -1)
    for place, whole in enumerate(blocks):
        block = blocks[place] = whole.recoded(kept)
        count_pairs(block.offsets, slots[block.codes], first, table)
    return table
