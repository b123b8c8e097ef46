"""The compiled learner beside its plain twin, and its figures beside scikit-learn's."""

from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy.special import softmax
from sklearn import metrics

from hideleaf.analyst.learning.examples import Examples, Windows
from hideleaf.analyst.learning.features import Featurizer
from hideleaf.analyst.learning.metrics import ClassScores, NumberScores
from hideleaf.analyst.learning.weights import Layout, Weights
from hideleaf.owner.sources import Source
from hideleaf.spec.learner import FACTOR_DAMPING, PlainLearner, Recipe
from hideleaf.spec.tokens import feature, field_salt

LAYOUT = Layout(["a", "b", "c"], ["v", "w"])


def random_examples(rows, classes=2):
    generator = np.random.default_rng(0)
    lengths = generator.integers(1, 5, (rows, 2), np.int32)
    lengths[7] = 70
    starts = np.concatenate([[0], (3 + lengths.sum(axis=1)).cumsum()])
    features = generator.choice(generator.integers(0, 2**32, 90, np.uint32), starts[-1])
    targets = generator.integers(0, classes, rows).astype(float)
    return Examples(starts, features, lengths, targets, generator.uniform(0, 3, rows))


def rows_of(examples):
    return [row.tolist() for row in np.split(examples.features, examples.starts)[1:-1]]


def by_field(examples):
    return [
        {"a": row[:1], "b": row[1:2], "c": row[2:3], "v": row[3 : 3 + v], "w": row[3 + v :]}
        for row, (v, _) in zip(rows_of(examples), examples.lengths, strict=True)
    ]


def twin_of(weights):
    parts = (part.ravel().tolist() for part in (weights.table, weights.bias, weights.factors))
    return PlainLearner(weights.recipe, *parts)


@pytest.mark.parametrize("pairs", [(), [["a", "b"], ["b", "c"], ["c", "w"], ["v", "w"]]])
@pytest.mark.parametrize(
    ("classes", "outputs", "settings"),
    [
        (2, 1, {"baseline": True}),
        (3, 2, {"baseline": True}),
        (4, 4, {}),
        (9, 1, {"regress": True, "center": 4, "scale": 3}),
    ],
)
def test_the_kernel_equals_its_twin(classes, outputs, settings, pairs):
    recipe = Recipe(rate=0.02, pair_rate=0.001, pairs=pairs, usual_weight=1.5, **settings)
    examples, order = random_examples(200, classes), np.random.default_rng(1).permutation(200)
    weights = Weights.untrained(recipe, LAYOUT, 9, [0.1] * outputs)
    twin, rows, expected_loss = twin_of(weights), by_field(examples), 0
    for row in order:
        target, predicted = examples.targets[row], twin.predict(rows[row])
        loss = (predicted[0] - target) ** 2 if recipe.regress else -np.log(predicted[int(target)])
        expected_loss += examples.weights[row] * loss
        twin.learn(rows[row], target, examples.weights[row])
    assert weights.learn(examples, order) == pytest.approx(expected_loss, rel=1e-4)
    np.testing.assert_allclose(weights.table.ravel(), twin.table, rtol=1e-3, atol=1e-5)
    margins = weights.margins(examples)[:, -outputs:]
    np.testing.assert_allclose(margins, [twin.margins(row) for row in rows], atol=1e-3)


def test_l1_equals_ftrl_as_published():
    rate, l1, examples = 0.3, 0.8, random_examples(300)
    z, n, bias, bias_squares = np.zeros(512), np.zeros(512), 0.0, 0.0

    def solved():
        return -np.sign(z) * np.maximum(abs(z) - l1, 0) * rate / np.sqrt(1 + n)

    for row, target, weight in zip(rows_of(examples), *examples[3:], strict=True):
        slots, w = np.array(row) >> 23, solved()
        gradient = weight * (1 / (1 + np.exp(-bias - w[slots].sum())) - target)
        sigma = (np.sqrt(1 + n + gradient**2) - np.sqrt(1 + n)) / rate
        z[slots] += (gradient - sigma * w)[slots]
        n[slots] += gradient**2
        bias_squares += gradient**2
        bias -= rate * gradient / np.sqrt(1 + bias_squares)
    weights = Weights.untrained(Recipe(rate, l1=l1, baseline=True), LAYOUT, 9, [0])
    weights.learn(examples)
    np.testing.assert_allclose(weights.shrunk().table[:, 0], solved(), atol=1e-4)
    assert 0 < np.count_nonzero(solved()) < np.count_nonzero(n)


def test_factors_score_like_the_twin_and_step_along_its_gradient():
    recipe = Recipe(rate=0.1, pair_rate=0.2, factored=["a", "b", "c"])
    examples = random_examples(10, 3).slice(0, 1)
    weights = Weights.untrained(recipe, LAYOUT, 8, [0, 0, 0])
    weights.factors *= 10
    twin, (row,), before = twin_of(weights), by_field(examples), weights.factors.copy()
    np.testing.assert_allclose(weights.margins(examples)[0], twin.margins(row), atol=1e-6)

    def loss(nudge):
        nudged = replace(twin, factors=(before.ravel() + nudge).tolist())
        return -examples.weights[0] * np.log(nudged.predict(row)[int(examples.targets[0])])

    gradient = np.array([(loss(step) - loss(-step)) / 2e-4 for step in 1e-4 * np.eye(before.size)])
    gradient = gradient.reshape(before.shape)[:, :-1]
    squares = (gradient**2).sum(axis=1, keepdims=True)
    weights.learn(examples)
    moved = -0.2 * gradient / np.sqrt(FACTOR_DAMPING + squares)
    assert np.count_nonzero(squares) == 18
    np.testing.assert_allclose(weights.factors - before, np.hstack([moved, squares]), atol=1e-5)


@pytest.mark.parametrize("size", [10, 500, 10**6])
def test_windows_lose_no_row_and_ignore_batching(size):
    examples = random_examples(300)

    def windows(step):
        parts = (examples.slice(start, min(start + step, 300)) for start in range(0, 300, step))
        return [(rows_of(window), window.targets.tolist()) for window in Windows(parts, size)]

    assert windows(7) == windows(300)
    assert [row for rows, _ in windows(7) for row in rows] == rows_of(examples)


def test_features_equal_their_twin(shop):
    release = Source(shop.release, {}).release
    featurizer = Featurizer(release.plan.public, {})
    starts, features, *_ = featurizer.of_usable(release.head(100)[0])[1]
    stored = pq.read_table(shop.release).slice(0, 100).to_pylist()
    for row, found in zip(stored, np.split(features, starts[1:-1]), strict=True):
        expected = [
            feature(int(token), field_salt(field))
            for field in [*featurizer.layout.singles, *featurizer.layout.lists]
            for token in np.atleast_1d(row[field])
        ]
        assert found.tolist() == expected


@pytest.mark.parametrize(("classes", "decimals"), [(2, 0), (2, 9), (4, 9)])
def test_class_figures_equal_scikit_learns(classes, decimals):
    generator = np.random.default_rng(0)
    margins = generator.normal(0, 2, (20_000, classes)).round(decimals)
    chances, weights = softmax(margins, axis=1), generator.uniform(0.5, 2, 20_000)
    targets = (generator.random((20_000, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    scores = ClassScores(classes)
    for part in np.array_split(np.arange(20_000), 3):
        scores.add(margins[part], targets[part], weights[part])
    ranked = margins[:, 1] - margins[:, 0] if classes == 2 else chances
    expected = {
        "log_loss": metrics.log_loss(targets, chances, sample_weight=weights),
        "auc": metrics.roc_auc_score(targets, ranked, sample_weight=weights, multi_class="ovr"),
        "accuracy": metrics.accuracy_score(targets, margins.argmax(axis=1), sample_weight=weights),
    }
    assert {name: each[0] for name, each in scores.figures().items()} == pytest.approx(
        expected, abs=1e-5
    )
    areas = [metrics.auc(*curve) for curve in scores.roc_curves().values()]
    assert np.mean(areas) == pytest.approx(expected["auc"], abs=1e-5)
    groups = scores.calibration()
    assert sum(group.rows for group in groups) == 20_000
    assert all(abs(group.predicted - group.observed) < 0.05 for group in groups)


def test_number_figures_equal_scikit_learns():
    generator = np.random.default_rng(0)
    targets, weights = generator.normal(1e9, 5, 999), generator.uniform(0, 2, 999)
    predicted, scores = generator.normal(targets, 2), NumberScores()
    for part in np.array_split(np.arange(999), 3):
        scores.add(predicted[part, None], targets[part], weights[part])
    oracles = {
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "r2": metrics.r2_score,
    }
    for name, (figure, (low, high)) in scores.figures().items():
        assert figure == pytest.approx(oracles.pop(name)(targets, predicted, sample_weight=weights))
        assert low < figure < high
    assert not oracles


def test_the_auc_interval_has_the_width_that_repeats_show():
    """Over 100 samples the spread is known to 7%, so a 30% miss is chance one time in 30,000."""
    generator, results = np.random.default_rng(0), []
    for _ in range(100):
        targets, scores = generator.integers(0, 2, 500), ClassScores(2)
        scores.add(np.outer(generator.normal(targets, 1), [0, 1]), targets, np.ones(500))
        results.append(scores.figures()["auc"])
    claimed = np.mean([high - low for _, (low, high) in results]) / 3.92
    assert claimed == pytest.approx(np.std([auc for auc, _ in results]), rel=0.3)
