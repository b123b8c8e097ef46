"""Plain twins of the kernels that grow trees and fit mixtures."""

from types import SimpleNamespace

import numpy as np
import pytest

from hideleaf.analyst.distributions import trees
from hideleaf.analyst.distributions.expectation import expect
from hideleaf.analyst.distributions.mixture import Mixture, distinct_rows
from hideleaf.analyst.distributions.reports import Reports
from hideleaf.analyst.distributions.trees import LEAF, Forest

SIZES = [3, 5, 2]
VARIABLES = [SimpleNamespace(states=size, ordered=size * (size == 5)) for size in SIZES]


def some_states(generator, rows):
    return generator.integers(SIZES, size=(rows, len(SIZES))).astype(np.uint16)


def test_tallying_and_descending_a_level():
    generator = np.random.default_rng(0)
    states, nodes = some_states(generator, 200), generator.integers(LEAF, 3, 200, np.int32)
    gradients, offsets = generator.random((200, 3), np.float32), np.cumsum([0, *SIZES])
    histogram, plain = np.zeros((2, 3, sum(SIZES), 3))
    trees._tally(states, nodes, gradients, offsets, histogram)
    variable, left = np.array([1, LEAF, 0]), np.array([0, 0, 2])
    goes_right, below = generator.integers(2, size=(3, 5), dtype=np.uint8), []
    for row, node, gradient in zip(states, nodes, gradients, strict=True):
        if node != LEAF:
            plain[node, offsets[:-1] + row] += gradient
        ends = node == LEAF or variable[node] == LEAF
        below.append(LEAF if ends else left[node] + goes_right[node, row[variable[node]]])
    trees._descend(states, nodes, variable, left, goes_right)
    assert histogram == pytest.approx(plain)
    assert nodes.tolist() == below


def leaf_value(forest, node, row):
    if (variable := forest.variable[node]) == LEAF:
        return forest.values[node]
    return leaf_value(forest, forest.left[node] + forest.goes_right[node, row[variable]], row)


def test_boosting_distinct_rows_equals_boosting_every_row(monkeypatch):
    monkeypatch.setattr(trees, "BOOSTED_TREES", 4)
    generator = np.random.default_rng(1)
    states = some_states(generator, 2000)
    chances = trees.softmax(generator.normal(size=(2000, 3)) + states * [1, 0.5, -1])
    margins, grown = np.zeros(chances.shape), []
    for _ in range(4):
        predicted = trees.softmax(margins)
        gradients = np.column_stack([chances - predicted, 1 - (predicted**2).sum(axis=1)])
        grown.append(trees.grow(VARIABLES, states, gradients.astype(np.float32), 6, 0.002, 5))
        grown[-1].values[:] *= trees.BOOSTING_RATE * 3 / 2
        margins += [leaf_value(grown[-1], 0, row) for row in states]
    assert Forest.joined(grown).total(states) == pytest.approx(margins)
    assert trees.boost(VARIABLES, states, chances).total(states) == pytest.approx(margins, abs=1e-4)


@pytest.mark.parametrize("label_matrix", [np.eye(2), np.array([[0.8, 0.2], [0.2, 0.8]])])
@pytest.mark.parametrize("set_sizes", [[1, 2], [1, 3] * 15])
def test_the_expectation_step(label_matrix, set_sizes):
    """With two variables many rows repeat. With thirty the products are rescaled on the way."""
    generator, rows = np.random.default_rng(2), 60
    variables = [
        SimpleNamespace(set_size=size, likelihoods=generator.random((4, 3))) for size in set_sizes
    ]
    members = generator.integers(4, size=(rows, sum(set_sizes)), dtype=np.uint16)
    labels = generator.integers(2, size=rows, dtype=np.int32)
    reports = Reports(variables, members, labels, label_matrix, ["a", "b"])
    tables = [generator.dirichlet(np.ones(3), (2, 3)) for _ in variables]
    mixture = Mixture(generator.dirichlet(np.ones(6)).reshape(2, 3), tables)
    total, tallies = 0, np.zeros((len(variables), 2, 3, 4))
    for row in range(rows):
        seen = [
            np.bincount(reports.of(index)[row], minlength=4) * (table @ variable.likelihoods.T)
            for index, (variable, table) in enumerate(zip(variables, tables, strict=True))
        ]
        sums = np.sum(seen, axis=3)
        joint = label_matrix[labels[row], :, None] * mixture.weights * sums.prod(axis=0)
        total += np.log(joint.sum())
        tallies += seen * (joint / joint.sum() / sums)[..., None]
    score, found = expect(reports, mixture)
    assert score == pytest.approx(total / rows, abs=1e-4)
    assert np.array(found) == pytest.approx(tallies, rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("rows", [0, 1, 500])
def test_distinct_rows(rows):
    states = some_states(np.random.default_rng(3), rows)
    firsts, places = distinct_rows(states[:, :2], states[:, 2])
    assert (states[firsts][places] == states).all()
    assert len(firsts) == len(set(map(tuple, states)))
