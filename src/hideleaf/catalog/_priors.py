"""Use the supplier's categories as evidence: items filed together there belong together here.

Both methods multiply an item's probabilities by a factor that depends only on its incoming
category S, raised to a weight w. The first is from Agrawal and Srikant, "On Integrating Catalogs"
(WWW 2001).
"""

import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from hideleaf.core.arrays import Array

WEIGHTS_TRIED = (0.0, 1.0, 3.0, 10.0, 20.0, 30.0, 50.0, 100.0, 300.0, 1000.0)
_ROUNDS, _BLUNT_ROUNDS = 2, 10
"""A blunt classifier has no close calls to tip, so its evidence needs longer to build up."""
_SHRINKAGE = 10
"""Each incoming category is padded with this many average items, so a small one says little."""
_LABEL_VOTES = 5
"""A label counts as this many classified items."""
_CELLS_AT_ONCE = 1 << 21


@dataclass(repr=False)
class Evidence:
    """What is known of the incoming items, before their categories are used."""

    log_chances: Callable[[Array], Array]
    """Gives the classifier's log probabilities for the items at some positions."""
    classes: int
    groups: Array
    """Each item's incoming category, or -1."""
    has_text: Array
    labels: Array
    """The category that a person gave each item, or -1."""
    is_blunt: bool

    def chunks(self, wanted: Array) -> Iterator[Array]:
        rows = np.flatnonzero(wanted)
        step = max(1, _CELLS_AT_ONCE // self.classes)
        return (rows[start : start + step] for start in range(0, len(rows), step))

    def tallies(self) -> Array:
        """Count the labels in each incoming category. The last row is for items that have none."""
        tallies = np.zeros((self.groups.max() + 2, self.classes))
        known = self.labels >= 0
        np.add.at(tallies, (self.groups[known], self.labels[known]), 1)
        return tallies

    @property
    def classified(self) -> Array:
        return np.asarray(self.has_text & (self.labels < 0))


def enhanced_bayes(evidence: Evidence, w: float) -> Array:
    """Return the log factors of Pr(C | S) ∝ |C| (items of S first put in C)^w."""
    counts = evidence.tallies()
    if not w:
        return np.zeros_like(counts)
    for rows in evidence.chunks(evidence.classified):
        np.add.at(counts, (evidence.groups[rows], evidence.log_chances(rows).argmax(axis=1)), 1)
    counts[counts.sum(axis=1) == 0] = counts[-1] = 1
    with np.errstate(divide="ignore"):
        return np.asarray(w * np.log(counts))


def tuned_weight(unlabelled: Evidence, labels: Array) -> float:
    """Return the w that files most of the labelled items rightly: the middle one, in a tie."""
    factors = enhanced_bayes(unlabelled, 1.0)
    right = dict.fromkeys(WEIGHTS_TRIED, 0)
    for rows in unlabelled.chunks(labels >= 0):
        plain, factor = unlabelled.log_chances(rows), factors[unlabelled.groups[rows]]
        for w in WEIGHTS_TRIED:
            right[w] += int(((plain + w * factor if w else plain).argmax(1) == labels[rows]).sum())
    return statistics.median_low(w for w in right if right[w] == max(right.values()))


def average_chances(evidence: Evidence) -> Array:
    total = evidence.tallies().sum(axis=0) + 1e-9
    for rows in evidence.chunks(evidence.classified):
        total += np.exp(evidence.log_chances(rows)).sum(axis=0)
    return np.asarray(total / total.sum())


def relative_priors(evidence: Evidence, average: Array, w: float) -> Array:
    """Return the log of how much likelier each category is within S than in the whole catalogue.

    Dividing by the whole catalogue's average cancels the classifier's own leanings, so that
    incoming categories which mean nothing change almost nothing.
    """
    factors = np.zeros_like(evidence.tallies())
    rounds = _BLUNT_ROUNDS if evidence.is_blunt else _ROUNDS
    for _ in range(rounds if w else 0):
        totals = evidence.tallies() * _LABEL_VOTES + _SHRINKAGE * average
        for rows in evidence.chunks(evidence.classified):
            groups = evidence.groups[rows]
            np.add.at(totals, groups, softmax(evidence.log_chances(rows) + factors[groups], axis=1))
        factors = w * np.log(totals / average)
        factors[-1] = 0
    return factors


def best_categories(
    evidence: Evidence, factors: Array, without_text: Array, count: int
) -> tuple[Array, Array]:
    """Return each item's likeliest categories, best first, and their probabilities."""
    shape = len(evidence.groups), count
    best, chances = np.full(shape, -1), np.zeros(shape)
    for rows in evidence.chunks(evidence.labels < 0):
        plain = np.where(evidence.has_text[rows, None], evidence.log_chances(rows), without_text)
        posterior = softmax(plain + factors[evidence.groups[rows]], axis=1)
        for place in range(count):
            top = np.arange(len(rows)), posterior.argmax(axis=1)
            chances[rows, place] = posterior[top].clip(0)
            best[rows, place] = np.where(posterior[top] > 0, top[1], -1)
            posterior[top] = -1
    known = evidence.labels >= 0
    best[known, 0], chances[known, 0] = evidence.labels[known], 1.0
    return best, chances
