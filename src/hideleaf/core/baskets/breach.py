"""Breach levels: how sure a report can make someone that an item was really in the basket.

An itemset A breaches at level B if Pr(a in basket | A in report) >= B for some item a of A. Unlike
epsilon, this depends on the data, and ignores what absent items and outside knowledge reveal.
"""

import math
from dataclasses import dataclass

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.core.baskets.operators import Floats, Operator
from hideleaf.core.baskets.sets import Baskets
from hideleaf.core.baskets.tuning import MAX_CUTOFF, MAX_RHO, TUNED_SIZES, Workload, min_safe_rho

ASSUMED_SUPPORT = 0.05
MAX_SUSPECT_SIZE = 10
_STARTS = 16
_COMMONEST = 1000


@dataclass(frozen=True, repr=False)
class Suspects:
    """Pairs of an itemset and one of its items, with the partial supports that decide a breach."""

    pairs: list[tuple[list[int], int]]
    partial: Floats
    """`partial[i, l]` is the share of baskets with exactly l items of itemset i."""
    with_item: Floats
    """The same, for the baskets that also hold the pair's item."""

    @classmethod
    def assumed(cls, m: int) -> "Suspects":
        """With no data, suspect m items that come only all together, in 5% of the baskets."""
        with_item = ASSUMED_SUPPORT * np.eye(m + 1)[1:]
        partial = with_item + (1 - ASSUMED_SUPPORT) * np.eye(m + 1)[0]
        return cls([(list(range(k)), 0) for k in range(1, m + 1)], partial, with_item)

    def __add__(self, other: "Suspects") -> "Suspects":
        partial = np.vstack([self.partial, other.partial])
        with_item = np.vstack([self.with_item, other.with_item])
        return Suspects(self.pairs + other.pairs, partial, with_item)

    def posteriors(self, operator: Operator) -> Floats:
        """Return Pr(item in basket | itemset in report) for each pair."""
        evidence = operator.evidence()
        return np.asarray((self.with_item @ evidence) / (self.partial @ evidence), float)


def find_suspects(baskets: Baskets, m: int, max_prior: float = 1) -> Suspects:
    """Grow the itemsets most likely to breach, in baskets of at most `m` items.

    The search is greedy, from the most promising items, so a worse itemset may exist. Items
    in more than `max_prior` of the baskets may be part of an itemset, but are not suspected.
    """
    rows = np.repeat(np.arange(len(baskets)), baskets.sizes)
    priors = np.bincount(baskets.codes, minlength=1) / max(1, len(baskets))
    pairs, partial, with_item = [], [], []
    for item in _starts(baskets, priors, m, max_prior):
        holders = rows[baskets.codes == item]
        itemset, held = [int(item)], np.bincount(holders, minlength=len(baskets))
        for _ in range(min(MAX_SUSPECT_SIZE, int(np.count_nonzero(priors)))):
            pairs.append((sorted(itemset), int(item)))
            partial.append(np.bincount(held, minlength=m + 1) / len(baskets))
            with_item.append(np.bincount(held[holders], minlength=m + 1) / len(baskets))
            itemset.append(_companion(baskets, rows, holders, held, itemset))
            held[rows[baskets.codes == itemset[-1]]] += 1
    shape = len(pairs), m + 1
    return Suspects(pairs, np.reshape(partial, shape), np.reshape(with_item, shape))


def _starts(baskets: Baskets, priors: Floats, m: int, max_prior: float) -> list[int]:
    """Return the commonest items, and those whose usual companions would tell most about them."""
    from scipy.sparse import csr_array

    common = np.argsort(-priors, kind="stable")[: min(_COMMONEST, int(np.count_nonzero(priors)))]
    shape = len(baskets), len(priors)
    incidence = csr_array((np.ones(len(baskets.codes)), baskets.codes, baskets.offsets), shape)
    incidence, prior = incidence[:, common], priors[common]
    given = (incidence.T @ incidence).toarray() / (prior[:, None] * len(baskets))
    gains = np.sort((1 + 2 * given) / (1 + 2 * prior), axis=1)[:, -min(m, MAX_SUSPECT_SIZE) :]
    guarded = np.flatnonzero(prior <= max_prior)
    promising = guarded[np.argsort(-(prior * gains.prod(axis=1))[guarded], kind="stable")]
    return sorted({*common[guarded[:_STARTS]].tolist(), *common[promising[:_STARTS]].tolist()})


def _companion(baskets: Baskets, rows: Array, holders: Array, held: Array, taken: list[int]) -> int:
    """Return the item that most raises the holders' share of the evidence."""
    # At the usual settings, each true item makes a report about three times as likely.
    weights, own = 3.0**held, np.zeros(len(baskets))
    own[holders] = weights[holders]
    shares = (own.sum() + 2 * np.bincount(baskets.codes, own[rows])) / (
        weights.sum() + 2 * np.bincount(baskets.codes, weights[rows])
    )
    shares[taken] = -1
    return int(shares.argmax())


def rho_for_level(m: int, cutoff: int, level: float, suspects: Suspects) -> float | None:
    def is_safe(rho: float) -> bool:
        return bool((suspects.posteriors(Operator.cut_and_paste(m, cutoff, rho)) < level).all())

    return min_safe_rho(is_safe)


def tune_to_level(m: int, level: float, suspects: Suspects) -> tuple[int, float]:
    """Return the cut-and-paste cutoff and rho for baskets of `m` items that keep below `level`."""
    k = min(m, TUNED_SIZES)
    best = math.inf, k, MAX_RHO
    for cutoff in range(k, MAX_CUTOFF + 1):
        if (rho := rho_for_level(m, cutoff, level, suspects)) is not None:
            variance = Workload().variance(Operator.cut_and_paste(m, cutoff, rho), k)
            best = min(best, (variance, cutoff, rho))
    if math.isinf(best[0]):
        raise ValueError("no cut-and-paste operator keeps to so low a breach level; raise it")
    return best[1:]


def epsilon_for_level(level: float, prior: float = ASSUMED_SUPPORT) -> float:
    """Return the epsilon up to which no report can lift anything from `prior` past `level`."""
    return math.log(level * (1 - prior) / (prior * (1 - level)))
