"""Use the supplier's categories as evidence: items filed together there belong together here.

Both methods multiply an item's probabilities by a factor that depends only on its incoming
category S, raised to a weight w. The first is from Agrawal and Srikant, "On Integrating Catalogs"
(WWW 2001).
"""

import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hideleaf.core.arrays import Array
from hideleaf.spec.notices import report_progress

WEIGHTS_TRIED = (0.0, 1.0, 3.0, 10.0, 20.0, 30.0, 50.0, 100.0, 300.0, 1000.0)
_ROUNDS, _SATURATED_ROUNDS = 2, 10
"""Probabilities near 0 and 1 respond slowly to a prior, so they need more rounds."""
_SHRINKAGE = 10
"""Each incoming category is padded with this many average items, to shrink small ones."""
_LABEL_VOTES = 5
"""A label counts as this many classified items."""
_SCORES_PER_CHUNK = 1 << 19


@dataclass(repr=False)
class ItemScores:
    """What is known of the incoming items, before their categories are used."""

    log_odds: Callable[[Array], Array]
    """Gives the classifier's log probabilities, up to a constant, for the items at some places."""
    classes: int
    groups: Array
    """Each item's incoming category, or -1."""
    has_text: Array
    labels: Array
    """The category that a person gave each item, or -1."""
    is_saturated: bool

    def chunks(self, wanted: Array, doing: str) -> Iterator[Array]:
        rows = np.flatnonzero(wanted)
        step = max(1, _SCORES_PER_CHUNK // self.classes)
        for start in range(0, len(rows), step):
            report_progress(f"{doing}: {start:,} of {len(rows):,} incoming items")
            yield rows[start : start + step]

    def label_counts(self, votes: int = 1) -> Array:
        """Count the labels in each incoming category. The last row is for items that have none."""
        label_counts = np.zeros((self.groups.max() + 2, self.classes))
        known = self.labels >= 0
        np.add.at(label_counts, (self.groups[known], self.labels[known]), votes)
        return label_counts

    @property
    def classified(self) -> Array:
        return np.asarray(self.has_text & (self.labels < 0))


def enhanced_bayes(scores: ItemScores, w: float) -> Array:
    """Return the log factors of Pr(C | S) ∝ |C| (items of S first put in C)^w."""
    counts = scores.label_counts()
    if not w:
        return np.zeros_like(counts)
    for rows in scores.chunks(scores.classified, "counting first choices"):
        np.add.at(counts, (scores.groups[rows], scores.log_odds(rows).argmax(axis=1)), 1)
    counts[counts.sum(axis=1) == 0] = counts[-1] = 1
    with np.errstate(divide="ignore"):
        return np.asarray(np.multiply(np.log(counts, counts), w, counts))


def tuned_weight(unlabelled: ItemScores, labels: Array) -> float:
    """Return the w that files most of the labelled items rightly: the middle one, in a tie."""
    factors = enhanced_bayes(unlabelled, 1.0)
    right = dict.fromkeys(WEIGHTS_TRIED, 0)
    for rows in unlabelled.chunks(labels >= 0, "tuning w"):
        plain, factor = unlabelled.log_odds(rows), factors[unlabelled.groups[rows]]
        for w in WEIGHTS_TRIED:
            right[w] += int(((plain + w * factor if w else plain).argmax(1) == labels[rows]).sum())
    return statistics.median_low(w for w in right if right[w] == max(right.values()))


def mean_proba(scores: ItemScores) -> Array:
    total = scores.label_counts().sum(axis=0) + 1e-9
    for rows in scores.chunks(scores.classified, "finding the usual shares"):
        total += _softmax(scores.log_odds(rows)).sum(axis=0)
    return np.asarray(total / total.sum())


def relative_priors(scores: ItemScores, average: Array, w: float) -> Array:
    """Return the log of how much likelier each category is within S than in the whole catalogue.

    Dividing by the whole catalogue's average cancels the classifier's own bias, so that
    incoming categories which mean nothing change almost nothing.
    """
    factors = np.zeros(scores.label_counts().shape)
    rounds = _SATURATED_ROUNDS if scores.is_saturated else _ROUNDS
    for number in range(1, rounds + 1) if w else ():
        totals = scores.label_counts(_LABEL_VOTES)
        totals += _SHRINKAGE * average
        for rows in scores.chunks(scores.classified, f"weighing categories, round {number}"):
            odds = scores.log_odds(rows)
            odds += factors[scores.groups[rows]]
            groups, places = np.unique(scores.groups[rows], return_inverse=True)
            members = sparse.csr_array((np.ones(len(rows), odds.dtype), (places, range(len(rows)))))
            totals[groups] += members @ _softmax(odds)
        totals /= average
        factors = np.multiply(np.log(totals, totals), w, totals)
        factors[-1] = 0
    return factors


def best_categories(
    scores: ItemScores, factors: Array, without_text: Array, count: int
) -> tuple[Array, Array]:
    """Return each unlabelled item's likeliest categories, best first, and their probabilities."""
    shape = len(scores.groups), count
    best, proba = np.full(shape, -1), np.zeros(shape)
    for rows in scores.chunks(scores.labels < 0, "filing"):
        plain = scores.log_odds(rows)
        plain[~scores.has_text[rows]] = without_text
        posterior = _softmax(plain + factors[scores.groups[rows]])
        for place in range(count):
            top = np.arange(len(rows)), posterior.argmax(axis=1)
            proba[rows, place] = posterior[top].clip(0)
            best[rows, place] = np.where(posterior[top] > 0, top[1], -1)
            posterior[top] = -1
    return best, proba


def _softmax(odds: Array) -> Array:
    """Work in place, since fresh memory would cost more than the arithmetic."""
    odds -= odds.max(axis=1, keepdims=True)
    np.exp(odds, odds)
    odds /= odds.sum(axis=1, keepdims=True)
    return odds
