"""How much support was lost by cutting long baskets, and intervals that allow for it.

A report's number of items shows, through known noise, how many its basket had after the cut. How
far the full baskets went on beyond it cannot be seen. Their lengths are taken to fall off as they
do just below the cut.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hideleaf.analyst.baskets.estimating import Reports, added_up
from hideleaf.analyst.baskets.results import Itemset
from hideleaf.analyst.distributions.iteration import Axis, iterate
from hideleaf.core.arrays import Array
from hideleaf.core.methods.basket import Basket

RESAMPLES, SIZES = 20, 8
# Some items are mostly in long baskets, and lose this many times the average.
WORST_ITEM = 2.0
# A full basket is taken to have had, on average, at most this many times the items that it kept.
MAX_STRETCH = 3


@dataclass(frozen=True)
class Truncation:
    lost: list[float]
    """The mean share of support that was lost, for each size of itemset from 1."""
    at_most: list[float]
    full: float | None = None
    """The share of baskets that reach the cut, if all this was estimated from the reports."""

    def widened(self, itemsets: Sequence[Itemset]) -> list[Itemset]:
        """Raise each interval's upper end, so that it speaks of whole baskets."""

        def upper(one: Itemset) -> float:
            lost = min(0.999, self.at_most[min(len(one.items), len(self.at_most)) - 1])
            return min(1.0, one.interval[1] * (1 + WORST_ITEM * lost / (1 - lost)))

        return [replace(one, interval=(one.interval[0], upper(one))) for one in itemsets]


def truncation_of(reports: Reports, column: Basket) -> Truncation:
    """Take it from the plan, if that was drafted from baskets, or else from the reports."""
    items, m = len(column.items), column.size
    if column.survival or items <= m:
        lost = [round(1 - share, 6) for share in column.survival or [1.0]]
        return Truncation(lost, lost)

    def count(block: Array) -> tuple[Array, Array]:
        sizes = block[:, -1] if column.reveals_size else np.bitwise_count(block).sum(axis=1)
        return np.zeros(1), np.bincount(sizes.astype(int), minlength=items + 1)

    tally = added_up(reports(count))[1]
    seen = np.flatnonzero(tally)
    channel = np.eye(items + 1, m + 1) if column.reveals_size else _channel(column)
    # All the counts that no report has are one more output.
    matrix = np.vstack([channel[seen], (1 - channel[seen].sum(axis=0)).clip(min=0)])
    tally = np.append(tally[seen], 0)
    again = np.random.default_rng(0).multinomial(tally.sum(), tally / tally.sum(), RESAMPLES)
    fits = iterate(np.vstack([tally, again])[:, None], np.zeros(RESAMPLES + 1), Axis(matrix))[:, 0]
    losses = np.array([_losses(shares, items) for shares in fits]).round(4)
    return Truncation(losses[0].tolist(), losses.max(axis=0).tolist(), float(fits[0, -1]))


def _channel(column: Basket) -> Array:
    """Return the chance that a report has so many items, if so many of its slots are real."""
    from scipy import stats

    operator, items = column.operators()[0], len(column.items)
    noise = (
        stats.binom.pmf(np.arange(items - real + 1), items - real, operator.rho)
        for real in range(column.size + 1)
    )
    return np.column_stack(
        [np.convolve(operator.kept(real), each) for real, each in enumerate(noise)]
    )


def _losses(shares: Array, items: int) -> list[float]:
    m = len(shares) - 1
    more = min(shares[m] / (shares[m - 1] + 1e-12), (MAX_STRETCH - 1) * m)
    lengths = np.arange(min(items, 20 * m) + 1)
    tail = (more / (1 + more)) ** np.arange(len(lengths) - m)
    whole = np.append(shares[:m], shares[m] * tail / tail.sum())

    def itemsets(weights: Array, k: int) -> float:
        return (
            float(weights @ [float(math.comb(length, k)) for length in range(len(weights))]) + 1e-12
        )

    return [
        max(0, 1 - itemsets(shares, k) / itemsets(whole, k)) for k in range(1, min(m, SIZES) + 1)
    ]
