"""Frequent itemsets from randomized reports, with unbiased supports and their errors."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from hideleaf.analyst.baskets.counting import count_in_reports, slots_of
from hideleaf.analyst.baskets.lattice import ItemsetLevel, next_candidates, subset_rows
from hideleaf.analyst.baskets.search import MAX_ITEMSETS, Found, Ratios
from hideleaf.core.arrays import Array
from hideleaf.core.baskets.operators import Operator, lowest_discoverable
from hideleaf.core.methods.basket import Basket
from hideleaf.spec.notices import report_progress

MAX_ESTIMATED_SIZE = 8
MAX_COUNTS = 8_000_000
_CELLS_AT_ONCE = 1 << 20

Reports = Callable[[Callable[[Array], tuple[Array, Array]]], Iterable[tuple[Array, Array]]]
"""Applies a function to each block of reports. It is called once for each size of itemset."""


@dataclass(repr=False)
class EstimatedItemsets(Found):
    """Reports that share an operator form a stratum: one in all, or one for each stated size."""

    operators: list[Operator] = field(default_factory=list)
    totals: Array = field(default_factory=lambda: np.zeros(0))
    """How many reports each stratum has."""
    counts: list[Array] = field(default_factory=list)
    """How many reports hold each itemset, with a column for each stratum."""

    def estimate(self, candidates: ItemsetLevel, counts: Array) -> tuple[Array, Array]:
        """Return the supports and sigmas of itemsets one size above the last level."""
        whole = (1 << candidates.size) - 1
        weights = self._weights(candidates.size, whole)
        moments = np.stack([weights, weights**2 - weights], axis=1)
        sums = np.concatenate([cells @ moments for cells in self._cells(candidates, counts)])
        variances = np.maximum(sums[:, 1], self._min_variance(candidates.size))
        return sums[:, 0] / self.baskets, np.sqrt(variances) / self.baskets

    def ratios(self, size: int, rows: Array, mask: int) -> Ratios:
        """Use the delta method, with unbiased estimates of the three supports' covariances."""
        masks = [(1 << size) - 1, mask, ~mask & (1 << size) - 1]
        weights = [self._weights(size, part) for part in masks]
        products = [
            weights[a] * weights[b] - self._weights(size, masks[a] | masks[b])
            for a in range(3)
            for b in range(3)
        ]
        moments = np.stack(weights + products, axis=1)
        itemsets, counts = self.levels[size - 1].take(rows), self.counts[size - 1][rows]
        sums = np.concatenate([cells @ moments for cells in self._cells(itemsets, counts)])
        totals, covariances = sums[:, :3], sums[:, 3:].reshape(-1, 3, 3)
        confidence = totals[:, 0] / totals[:, 1]
        lift = confidence * self.baskets / totals[:, 2]

        def relative_sigma(signs: list[int]) -> Array:
            gradients = np.array(signs) / totals
            variances = np.einsum("ia,iab,ib->i", gradients, covariances, gradients)
            # An unbiased estimate of a variance can be negative, when reports are very few.
            fallback = (self.sigmas[size - 1][rows] * self.baskets / totals[:, 0]) ** 2
            return np.asarray(np.sqrt(np.where(variances > 0, variances, fallback)))

        confidence_sigma = confidence * relative_sigma([1, -1, 0])
        return Ratios(confidence, confidence_sigma, lift, lift * relative_sigma([1, -1, -1]))

    def lowest_discoverable(self, k: int) -> float:
        shares = dict(zip(self.operators, self.totals / self.baskets, strict=True))
        return lowest_for_strata(shares, k, self.baskets)

    def _cells(self, itemsets: ItemsetLevel, counts: Array) -> Iterator[Array]:
        """Yield, for each itemset, how many reports of each stratum hold exactly each subset."""
        size, strata = itemsets.size, len(self.operators)
        step = max(1, _CELLS_AT_ONCE // (strata << size))
        for start in range(0, len(itemsets), step):
            links = itemsets.subsets[start : start + step]
            cells = np.empty((len(links), 1 << size, strata))
            cells[:, 0], cells[:, -1] = self.totals, counts[start : start + step]
            for mask in range(1, (1 << size) - 1):
                rows = subset_rows(self.levels, links, mask)
                cells[:, mask] = self.counts[mask.bit_count() - 1][rows]
            for position in range(size):
                halves = cells.reshape(-1, 2, strata << position)
                halves[:, 0] -= halves[:, 1]
            yield cells.reshape(len(links), -1)

    def _weights(self, size: int, mask: int) -> Array:
        """Return what a report in each cell adds to the estimate for the subset `mask`."""
        k, held = mask.bit_count(), np.bitwise_count(np.arange(1 << size) & mask)
        columns = [
            operator.weights(k)[held] if operator.m >= k else np.zeros(len(held))
            for operator in self.operators
        ]
        return np.stack(columns, axis=1).ravel()

    def _min_variance(self, k: int) -> float:
        strata = zip(self.operators, self.totals, strict=True)
        lowest = sum(total * op.variances(k).min() for op, total in strata if op.m >= k)
        return max(0.0, float(lowest))


def lowest_for_strata(shares: Mapping[Operator, float], k: int, baskets: float) -> float:
    """Return the lowest discoverable support, given each operator's share of the reports."""
    parts = [share * op.variances(k) for op, share in shares.items() if op.m >= k]
    return lowest_discoverable(sum(parts, np.zeros(k + 1)), baskets)


def mine_reports(
    reports: Reports, column: Basket, min_support: float, max_size: int | None = None
) -> EstimatedItemsets:
    """Run Apriori, but keep candidates down to a sigma below `min_support`, as the paper does."""
    found = EstimatedItemsets(0, min_support, operators=list(column.operators().values()))
    level = ItemsetLevel.of_items(np.arange(len(column.items)))
    largest = min(column.largest_itemset, MAX_ESTIMATED_SIZE)
    while True:
        report_progress(f"estimating {len(level):,} itemsets of {level.size} item(s)")
        totals, counts = _count(reports, column, level)
        found.baskets, found.totals = int(totals[0]), totals[1:]
        supports, sigmas = found.estimate(level, counts)
        earlier = sum(int((lower >= min_support).sum()) for lower in found.supports)
        if earlier + (supports >= min_support).sum() > MAX_ITEMSETS:
            found.limit = "itemsets"
            return found
        kept = np.flatnonzero((supports >= min_support - sigmas) & (supports > 0))
        found.add(level, supports, sigmas, kept)
        found.counts.append(counts[kept])
        candidates = next_candidates(found.levels[-1])
        if candidates is not None and not len(candidates):
            return found
        if level.size in (max_size, largest):
            found.limit = "max_size" if level.size == max_size else "operator"
            return found
        if candidates is None or len(candidates) * len(found.operators) > MAX_COUNTS:
            found.limit = "candidates"
            return found
        level = candidates


def estimate_items(reports: Reports, column: Basket) -> tuple[EstimatedItemsets, Array, Array]:
    """Return an empty search, and the support and sigma of every item, however rare."""
    found = EstimatedItemsets(0, 0, operators=list(column.operators().values()))
    level = ItemsetLevel.of_items(np.arange(len(column.items)))
    totals, counts = _count(reports, column, level)
    found.baskets, found.totals = int(totals[0]), totals[1:]
    return found, *found.estimate(level, counts)


def _count(reports: Reports, column: Basket, level: ItemsetLevel) -> tuple[Array, Array]:
    """Return the number of reports, in all and by stratum, and the itemsets' counts."""
    slots, itemsets = slots_of(level.items, len(column.items))

    def count(block: Array) -> tuple[Array, Array]:
        strata = [np.arange(len(block))]
        if column.reveals_size:
            strata = [np.flatnonzero(block[:, -1] == m) for m in range(1, column.size + 1)]
        counts = [count_in_reports(block, rows, slots, itemsets) for rows in strata]
        return np.array([len(block), *map(len, strata)]), np.stack(counts, axis=1)

    return added_up(reports(count))


def added_up(parts: Iterable[tuple[Array, Array]]) -> tuple[Array, Array]:
    blocks = iter(parts)
    totals, counts = next(blocks)
    for more_totals, more_counts in blocks:
        totals, counts = totals + more_totals, counts + more_counts
    return totals, counts
