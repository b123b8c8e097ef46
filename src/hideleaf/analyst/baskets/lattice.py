"""Apriori's levels (Agrawal and Srikant 1994): itemsets of one size, linked to their subsets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hideleaf.core.arrays import Array

MAX_CANDIDATES = 2_000_000
MAX_JOINS = 50 * MAX_CANDIDATES
_JOINS_AT_ONCE = 1 << 19


@dataclass(frozen=True, repr=False)
class ItemsetLevel:
    items: Array
    """A row of rising item codes for each itemset. The rows are in lexical order."""
    subsets: Array
    """`subsets[i, p]` is the row, one level down, of itemset `i` without its item `p`."""

    @classmethod
    def of_items(cls, codes: Array) -> "ItemsetLevel":
        return cls(codes.astype(np.int32)[:, None], np.zeros((len(codes), 1), np.int32))

    def __len__(self) -> int:
        return len(self.items)

    @property
    def size(self) -> int:
        return int(self.items.shape[1])

    def take(self, rows: Array) -> "ItemsetLevel":
        return ItemsetLevel(self.items[rows], self.subsets[rows])


def next_candidates(level: ItemsetLevel) -> ItemsetLevel | None:
    """Return the itemsets all of whose subsets are in `level`, or None if they are too many."""
    prefixes, lasts = level.subsets[:, -1].astype(np.int64), level.items[:, -1]
    keys = prefixes << 32 | lasts
    partners = np.searchsorted(prefixes, prefixes, "right") - np.arange(len(level)) - 1
    if partners.sum() > MAX_JOINS:
        return None
    items, subsets = [np.zeros((0, level.size + 1), np.int32)], []
    for left, right in _joins(partners):
        found = np.empty((len(left), level.size + 1), np.int32)
        found[:, -1], found[:, -2] = left, right
        for position in range(level.size - 1):
            wanted = level.subsets[found[:, -1], position].astype(np.int64) << 32
            wanted |= lasts[found[:, -2]]
            found[:, position] = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
            found = found[keys[found[:, position]] == wanted]
        subsets.append(found)
        items.append(np.column_stack([level.items[found[:, -1]], lasts[found[:, -2]]]))
        if sum(map(len, items)) > MAX_CANDIDATES:
            return None
    return ItemsetLevel(np.concatenate(items), np.concatenate([items[0], *subsets]))


def _joins(partners: Array) -> Iterator[tuple[Array, Array]]:
    """Pair each row with the `partners` rows that follow it, a bounded number at a time."""
    ends = partners.cumsum()
    for start in range(0, int(partners.sum()), _JOINS_AT_ONCE):
        joins = np.arange(start, min(start + _JOINS_AT_ONCE, ends[-1]))
        left = np.searchsorted(ends, joins, "right")
        yield left, left + 1 + joins - (ends[left] - partners[left])


def subset_rows(levels: Sequence[ItemsetLevel], subsets: Array, mask: int) -> Array:
    """Return the rows, in their own level, of the proper subsets at the positions in `mask`.

    `subsets` holds the links of some itemsets of one size, and `levels[0]` is the single items.
    """
    size = subsets.shape[1]
    last, *others = [position for position in reversed(range(size)) if not mask >> position & 1]
    rows = subsets[:, last]
    for depth, position in enumerate(others):
        rows = levels[size - 2 - depth].subsets[rows, position]
    return rows
