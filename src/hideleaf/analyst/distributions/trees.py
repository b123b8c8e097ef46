"""Decision trees and gradient boosting on binned states.

One grower serves both. It takes a gradient for each class and one curvature for each row, and a
split's gain is that of a Newton step: with class chances for gradients, that is the Gini gain.
Splits are sets of states, so a category needs no order.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hideleaf.analyst.distributions.mixture import distinct_rows
from hideleaf.analyst.distributions.variables import Variable
from hideleaf.core.arrays import Array
from hideleaf.core.kernels import kernel, unsigned
from hideleaf.spec.notices import report_progress

LEAF = -1
BOOSTED_TREES, BOOSTED_DEPTH, BOOSTING_RATE = 60, 6, 0.3
_DAMPING = 1.0

Restate = Callable[[Array, Sequence[frozenset[int]]], None]
"""May rewrite the states before a level is split, given each row's node among those of the level
(LEAF if none) and the variables on the path to each."""


@dataclass(frozen=True, repr=False)
class Forest:
    """Nodes of one or more trees. A node's children are `left` and `left` + 1, both after it."""

    roots: Array
    variable: Array
    left: Array
    goes_right: Array
    """For each node and state, 1 if such a row goes to the second child."""
    values: Array
    shares: Array
    """The share of the training rows that reached each node."""

    @classmethod
    def joined(cls, trees: Sequence["Forest"]) -> "Forest":
        roots = np.cumsum([0, *(len(tree.left) for tree in trees[:-1])])
        return cls(
            roots,
            np.concatenate([tree.variable for tree in trees]),
            np.concatenate([tree.left + root for tree, root in zip(trees, roots, strict=True)]),
            *(
                np.concatenate([getattr(tree, name) for tree in trees])
                for name in ("goes_right", "values", "shares")
            ),
        )

    def total(self, states: Array) -> Array:
        """Return the sum over the trees of the values in each row's leaf."""
        totals = np.zeros((len(states), self.values.shape[1]))
        _add_leaves(
            states, self.roots, self.variable, self.left, self.goes_right, self.values, totals
        )
        return totals


def grow(
    variables: Sequence[Variable],
    states: Array,
    gradients: Array,
    depth: int,
    min_gain: float,
    min_rows: float,
    restate: Restate | None = None,
) -> Forest:
    """`gradients` holds each row's gradients and then its curvature. Splits that, with those below
    them, gain less than `min_gain` each are pruned."""
    offsets = np.cumsum([0, *(variable.states for variable in variables)])
    widest = max(variable.states for variable in variables)
    nodes = np.zeros(len(states), np.int32)
    paths: list[frozenset[int]] = [frozenset()]
    sums = [gradients.sum(axis=0, keepdims=True, dtype=float)]
    chosen: list[Array] = []
    masks, gains = [], []
    while paths and len(chosen) < depth:
        if restate and chosen:
            restate(nodes, paths)
        histogram = np.zeros((len(paths), offsets[-1], gradients.shape[1]))
        _tally(states, nodes, gradients, offsets, histogram)
        gain, best = np.full(len(paths), min_gain / 20), np.full(len(paths), LEAF)
        mask, right = np.zeros((len(paths), widest), np.uint8), np.zeros_like(sums[-1])
        for index, variable in enumerate(variables):
            part = histogram[:, offsets[index] : offsets[index + 1]]
            found, found_mask = _best_splits(part, variable.ordered, min_rows)
            better = np.flatnonzero(found > gain)
            gain[better], best[better], mask[better] = found[better], index, 0
            mask[better, : variable.states] = found_mask[better]
            right[better] = (part[better] * found_mask[better, :, None]).sum(axis=1)
        split = best != LEAF
        chosen.append(best)
        masks.append(mask)
        gains.append(gain)
        sums.append(
            np.stack([sums[-1] - right, right], axis=1)[split].reshape(-1, gradients.shape[1])
        )
        _descend(states, nodes, best, 2 * (split.cumsum() - 1), mask)
        paths = [paths[node] | {best[node]} for node in np.flatnonzero(split).repeat(2)]
    chosen.append(np.full(len(paths), LEAF))
    masks.append(np.zeros((len(paths), widest), np.uint8))
    gains.append(np.zeros(len(paths)))
    by_node = (np.concatenate(levels) for levels in (chosen, masks, gains, sums))
    return _pruned(*by_node, min_gain=min_gain)


def _best_splits(histogram: Array, ordered: int, min_rows: float) -> tuple[Array, Array]:
    """Return each node's best gain on one variable, and the states that go right."""
    nodes, count, _ = histogram.shape
    total = histogram.sum(axis=1, keepdims=True)
    if ordered:
        # A number's missing state may join either end.
        orders = [
            np.tile(np.roll(np.arange(count), shift), (nodes, 1))
            for shift in range(count - ordered + 1)
        ]
    else:
        usual = total[..., :-1] / (total[..., -1:] + _DAMPING)
        means = (histogram[..., :-1] + usual * _DAMPING) / (histogram[..., -1:] + _DAMPING)
        classes = means.shape[2] if means.shape[2] > 2 else 1
        orders = [means[..., each].argsort(axis=1) for each in range(classes)]
    gain, mask = np.zeros(nodes), np.zeros((nodes, count), bool)
    for order in orders:
        left = histogram[np.arange(nodes)[:, None], order].cumsum(axis=1)
        right = total - left
        found = _split_score(left) + _split_score(right) - _split_score(total)
        found[np.minimum(left[..., -1], right[..., -1]) < min_rows] = 0
        # Empty bins tie, and the middle of them is the likeliest place for the boundary.
        ties = found >= found.max(axis=1, keepdims=True) - 1e-9
        cut = (ties.cumsum(axis=1) * 2 >= ties.sum(axis=1, keepdims=True)).argmax(axis=1)
        better = found.max(axis=1) > gain
        gain[better] = found.max(axis=1)[better]
        mask[better] = (order.argsort(axis=1) > cut[:, None])[better]
    return gain, mask


def _split_score(sums: Array) -> Array:
    score: Array = (sums[..., :-1] ** 2).sum(axis=-1) / (sums[..., -1] + 1e-6)
    return score


def _pruned(variable: Array, masks: Array, gains: Array, sums: Array, *, min_gain: float) -> Forest:
    left = 2 * (variable != LEAF).cumsum() - 1
    net_gain = np.zeros(len(variable))
    for node in np.flatnonzero(variable != LEAF)[::-1]:
        net_gain[node] = max(
            0, gains[node] - min_gain + net_gain[left[node] : left[node] + 2].sum()
        )
    reached = np.arange(len(variable)) == 0
    for node in np.flatnonzero(net_gain):
        reached[left[node] : left[node] + 2] = reached[node]
    variable, sums = np.where(net_gain > 0, variable, LEAF)[reached], sums[reached]
    values = sums[:, :-1] / (sums[:, -1:] + _DAMPING)
    left = 2 * (variable != LEAF).cumsum() - 1
    return Forest(
        np.zeros(1, np.int64), variable, left, masks[reached], values, sums[:, -1] / sums[0, -1]
    )


def boost(variables: Sequence[Variable], states: Array, chances: Array) -> Forest:
    """Fit trees whose summed values are the logits of `chances`."""
    # Rows in the same states are always predicted alike, so their gradients can be summed first.
    min_gain, (firsts, places) = len(states) * 1e-6, distinct_rows(states)
    states, counts = states[firsts], np.bincount(places)
    totals = np.column_stack([np.bincount(places, column) for column in chances.T])
    margins, trees = np.zeros(totals.shape), []
    gradients = np.empty((len(states), chances.shape[1] + 1), np.float32)
    for number in range(1, BOOSTED_TREES + 1):
        predicted = softmax(margins)
        gradients[:, :-1] = totals - counts[:, None] * predicted
        # The trace of the Hessian bounds its curvature in every direction.
        gradients[:, -1] = counts * (1 - np.einsum("ij,ij->i", predicted, predicted))
        tree = grow(variables, states, gradients, BOOSTED_DEPTH, min_gain, 5)
        tree.values[:] *= BOOSTING_RATE * chances.shape[1] / 2
        margins += tree.total(states)
        trees.append(tree)
        report_progress(f"grew {number} of {BOOSTED_TREES} trees")
    return Forest.joined(trees)


def softmax(margins: Array) -> Array:
    # Reducing over the first axis is much the faster where there are few classes.
    odds = np.ascontiguousarray(margins.T)
    odds = np.exp(odds - odds.max(axis=0))
    chances: Array = (odds / odds.sum(axis=0)).T
    return chances


@kernel
def _tally(states: Array, nodes: Array, gradients: Array, offsets: Array, histogram: Array) -> None:
    for row in range(len(states)):
        if nodes[row] != LEAF:
            node = unsigned(nodes[row])
            for variable in range(states.shape[1]):
                cell = unsigned(offsets[variable] + states[row, variable])
                for gradient in range(gradients.shape[1]):
                    histogram[node, cell, gradient] += gradients[row, gradient]


@kernel
def _descend(states: Array, nodes: Array, variable: Array, left: Array, goes_right: Array) -> None:
    for row in range(len(states)):
        node = nodes[row]
        if node == LEAF or variable[node] == LEAF:
            nodes[row] = LEAF
        else:
            nodes[row] = left[node] + goes_right[node, states[row, variable[node]]]


@kernel
def _add_leaves(
    states: Array,
    roots: Array,
    variable: Array,
    left: Array,
    goes_right: Array,
    values: Array,
    totals: Array,
) -> None:
    for row in range(len(states)):
        for tree in range(len(roots)):
            node = roots[tree]
            while variable[node] != LEAF:
                node = left[node] + goes_right[node, states[row, variable[node]]]
            for each in range(values.shape[1]):
                totals[row, each] += values[node, each]
