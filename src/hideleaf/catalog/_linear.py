"""Linear classifiers whose weights are sparse, so that a category costs what its words cost."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from hideleaf.core.arrays import Array
from hideleaf.core.kernels import kernel, unsigned
from hideleaf.core.parallel import ordered_map

Scorer = Callable[[Any], Array]
"""Gives items, by their features, a score for each category."""

COST = 0.5
# A margin may miss its optimum by this much, and a smaller weight than this is dropped.
TOLERANCE, MIN_WEIGHT = 0.05, 0.005
_FIRST_RIVALS, _MAX_EPOCHS, _CATEGORIES_A_TASK = 100, 100, 50


def bayes_scorers(
    counts: Any, labels: Array, classes: int, smoothings: tuple[float, ...]
) -> list[Scorer]:
    """Return multinomial naive Bayes's joint log probabilities, at each smoothing."""
    members = sparse.csr_array(
        (np.ones(len(labels)), (np.arange(len(labels)), labels)), (len(labels), classes)
    )
    seen = sparse.csr_array(counts.T @ members)
    with np.errstate(divide="ignore"):
        priors = np.log(members.sum(axis=0) / len(labels))

    def scorer(alpha: float) -> Scorer:
        # Every word counts as unseen in a category, and those that it has seen add the rest.
        unseen = np.log(alpha / (seen.sum(axis=0) + alpha * seen.shape[0]))
        rest = (seen / alpha).log1p()
        return lambda new: add_products(priors + np.asarray(new.sum(axis=1)) * unseen, new, rest)

    return list(map(scorer, smoothings))


def svm_scorer(
    features: Any, labels: Array, classes: int, progress: Callable[[int], None]
) -> Scorer:
    """Fit each category against the rest, with the squared hinge loss of scikit-learn's LinearSVC.

    A category that has no item scores minus infinity.
    """
    rows = sparse.csr_array(features, dtype=np.float32)
    problem = _OneAgainstRest(_arrays(rows), _arrays(rows.tocsc()), labels)
    tasks = np.split(np.arange(classes), range(_CATEGORIES_A_TASK, classes, _CATEGORIES_A_TASK))
    fitted: list[tuple[Array, Array, float]] = []
    for some in ordered_map(lambda task: list(map(problem.fit, task)), tasks):
        fitted += some
        progress(len(fitted))
    words, values, biases = zip(*fitted, strict=True)
    ends = np.cumsum([0, *map(len, words)])
    weights = sparse.csc_array(
        (np.concatenate(values), np.concatenate(words), ends), (rows.shape[1], classes)
    ).tocsr()
    first = np.array(biases, np.float32)
    return lambda new: add_products(np.tile(first, (new.shape[0], 1)), new, weights)


@dataclass(frozen=True, repr=False)
class _OneAgainstRest:
    by_item: tuple[Array, Array, Array]
    by_word: tuple[Array, Array, Array]
    labels: Array

    def fit(self, category: int) -> tuple[Array, Array, float]:
        """Return a category's words, their weights and its bias.

        Few of the other items bear on the result. So this solves for the category's own, takes
        in the worst rivals, and solves again until none is left (Joachims 1999).
        """
        active = np.flatnonzero(self.labels == category)
        weights = np.zeros(len(self.by_word[0]), np.float32)
        signs, duals = np.ones(len(active)), np.zeros(len(active))
        weights[-1] = 0 if len(active) else -np.inf
        while len(active):
            _solve(*self.by_item, active, signs, duals, weights)
            rivals, margins = _rivals(*self.by_item, *self.by_word, active, weights)
            if not len(rivals):
                break
            if len(rivals) > (room := max(_FIRST_RIVALS, len(active))):
                rivals = rivals[np.argpartition(margins, -room)[-room:]]
            active = np.append(active, rivals)
            signs = np.append(signs, np.full(len(rivals), -1.0))
            duals = np.append(duals, np.zeros(len(rivals)))
        words = np.flatnonzero(abs(weights[:-1]) > MIN_WEIGHT).astype(np.int32)
        return words, weights[words], float(weights[-1])


def _arrays(matrix: Any) -> tuple[Array, Array, Array]:
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data


def add_products(scores: Array, features: Any, weights: Any) -> Array:
    """Add `features @ weights`, both sparse by rows, to `scores` in place."""
    _add_products(
        *(features.indptr, features.indices, features.data.astype(scores.dtype)),
        *(weights.indptr, weights.indices, weights.data),
        scores,
    )
    return scores


@kernel
def _add_products(
    starts: Array,
    words: Array,
    values: Array,
    word_starts: Array,
    categories: Array,
    weights: Array,
    scores: Array,
) -> None:
    for item in range(len(scores)):
        for at in range(starts[item], starts[item + 1]):
            value, word = values[at], words[at]
            for place in range(unsigned(word_starts[word]), unsigned(word_starts[word + 1])):
                scores[item, unsigned(categories[place])] += value * weights[place]


@kernel
def _solve(
    starts: Array,
    words: Array,
    values: Array,
    active: Array,
    signs: Array,
    duals: Array,
    weights: Array,
) -> None:
    """Dual coordinate descent (Hsieh et al. 2008), on items of length 1. The bias is last."""
    ridge, order, state = 0.5 / COST, np.arange(len(active)), 1
    for _ in range(_MAX_EPOCHS):
        # A fresh order converges faster. Lehmer's generator repeats on any thread.
        for last in range(1, len(order)):
            state = state * 48271 % 2147483647
            other = state * (last + 1) >> 31
            order[last], order[other] = order[other], order[last]
        worst = 0.0
        for index in order:
            first, stop = unsigned(starts[active[index]]), unsigned(starts[active[index] + 1])
            margin = weights[-1]
            for at in range(first, stop):
                margin += weights[words[at]] * values[at]
            gradient = signs[index] * margin - 1 + ridge * duals[index]
            step = max(-duals[index], -gradient / (2 + ridge))
            if step != 0:
                worst = max(worst, abs(step) * (2 + ridge))
                duals[index] += step
                move = np.float32(step * signs[index])
                weights[-1] += move
                for at in range(first, stop):
                    weights[words[at]] += move * values[at]
        if worst < TOLERANCE:
            return


@kernel
def _rivals(
    starts: Array,
    words: Array,
    values: Array,
    word_starts: Array,
    items: Array,
    item_values: Array,
    active: Array,
    weights: Array,
) -> tuple[Array, Array]:
    """Return the items outside `active` that may be inside the margin, and how far."""
    # The positive weights give a bound on each margin, which clears most items unread.
    bounds = np.full(len(starts) - 1, weights[-1] + np.float32(1))
    for word in range(len(weights) - 1):
        if weights[word] > 0:
            for at in range(unsigned(word_starts[word]), unsigned(word_starts[word + 1])):
                bounds[items[at]] += weights[word] * item_values[at]
    for item in active:
        bounds[item] = 0
    # While the bias alone puts items inside, the bound is near enough to rank them.
    crowded = weights[-1] + 1 > TOLERANCE
    rivals, found = np.empty(len(bounds), np.int64), 0
    for item in range(len(bounds)):
        if bounds[item] > TOLERANCE:
            margin = bounds[item]
            if not crowded:
                for at in range(unsigned(starts[item]), unsigned(starts[item + 1])):
                    margin += min(weights[words[at]], np.float32(0)) * values[at]
            rivals[found], bounds[found] = item, margin
            found += margin > TOLERANCE
    return rivals[:found], bounds[:found]
