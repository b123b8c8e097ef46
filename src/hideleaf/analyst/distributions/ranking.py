"""Agrawal and Srikant's trees (SIGMOD 2000): Global, ByClass and Local.

Each column is reconstructed (once, for each class, or again for each class at each node), and rows
are handed to bins by the rank of their reports. The correlations between columns are lost.
"""

from collections.abc import Sequence

import numpy as np

from hideleaf.analyst.distributions.iteration import iterate
from hideleaf.analyst.distributions.reports import Reports
from hideleaf.analyst.distributions.trees import LEAF, Forest, grow
from hideleaf.core.arrays import Array

DEPTH, MIN_GAIN, MIN_SHARE_OF_A_LEAF = 12, 0.00005, 0.001
MIN_ROWS_TO_RECONSTRUCT = 2000
ROUNDS, SMOOTHING_AT_64_BINS = 100, 0.3


def ranked_tree(reports: Reports, method: str) -> Forest:
    """Return a tree whose values are the chances of the reported classes."""
    classes, everyone = len(reports.classes), np.arange(len(reports))
    states = np.zeros((len(reports), len(reports.variables)), np.uint16)
    groups = reports.labels * (method != "global")
    for index in range(len(reports.variables)):
        states[:, index] = _assign(reports, index, everyone, groups)

    def reconstruct_again(nodes: Array, paths: Sequence[frozenset[int]]) -> None:
        groups = nodes * classes + reports.labels
        sizes = np.bincount(groups[nodes != LEAF], minlength=len(paths) * classes)
        large = sizes >= MIN_ROWS_TO_RECONSTRUCT
        for index in range(len(reports.variables)):
            # Rows that were chosen by their reports of a column no longer follow its channel.
            untouched = np.repeat([index not in path for path in paths], classes)
            rows = np.flatnonzero((nodes != LEAF) & (large & untouched)[groups])
            if len(rows):
                states[rows, index] = _assign(reports, index, rows, groups[rows])

    gradients = np.hstack([np.eye(classes), np.ones((classes, 1))]).astype(np.float32)[
        reports.labels
    ]
    return grow(
        reports.variables,
        states,
        gradients,
        DEPTH,
        max(MIN_GAIN * len(reports), 4),
        max(MIN_SHARE_OF_A_LEAF * len(reports), 5),
        reconstruct_again if method == "local" else None,
    )


def _assign(reports: Reports, index: int, rows: Array, groups: Array) -> Array:
    """Give rows states that follow the reconstruction of their group."""
    variable, members = reports.variables[index], reports.of(index)[rows]
    if variable.exact:
        return members[:, 0]
    outputs, groups = len(variable.axis.matrix), np.unique(groups, return_inverse=True)[1]
    count = groups.max() + 1
    tallies = np.bincount((groups[:, None] * outputs + members).ravel(), minlength=count * outputs)
    weights = np.full(count, SMOOTHING_AT_64_BINS * (variable.ordered / 64) ** 2)
    fits = iterate(tallies.reshape(count, 1, -1), weights, variable.axis, rounds=ROUNDS)[:, 0]
    states = np.empty(len(rows), np.int64)
    for group, shares in enumerate(fits):
        inside = np.flatnonzero(groups == group)
        if variable.ordered:
            ranked = inside[np.argsort(members[inside, 0], kind="stable")]
            quantiles = (np.arange(len(inside)) + 0.5) / len(inside)
            states[ranked] = np.searchsorted(shares.cumsum()[:-1], quantiles)
        else:
            states[inside] = _drawn(variable.likelihoods * shares, members[inside], index)
    return states


def _drawn(joint: Array, members: Array, seed: int) -> Array:
    """A category has no ranks, so draw each row's state from its posterior."""
    generator, rows = np.random.default_rng(seed), np.arange(len(members))
    cumulative = joint.sum(axis=1)[members].cumsum(axis=1)
    picked = (cumulative > generator.random((len(rows), 1)) * cumulative[:, -1:]).argmax(axis=1)
    outputs = members[rows, picked]
    ends = joint.cumsum(axis=1) / joint.sum(axis=1, keepdims=True) + np.arange(len(joint))[:, None]
    places = np.searchsorted(ends.ravel(), outputs + generator.random(len(rows)))
    states: Array = (places - outputs.astype(int) * joint.shape[1]).clip(0, joint.shape[1] - 1)
    return states
