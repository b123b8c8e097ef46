import numpy as np
import pyarrow.parquet as pq
import pytest
from samples import SECRET

import hideleaf
from hideleaf.analyst.learning.examples import Examples
from hideleaf.analyst.learning.validation import MAX_HELD_MARGINS, Fold
from hideleaf.analyst.learning.weights import Layout, Weights
from hideleaf.spec.learner import Recipe


@pytest.mark.parametrize("pairs", [(), (("a", "b"), ("a", "words"))])
def test_the_loop_for_many_classes_agrees_with_the_general_one(monkeypatch, pairs):
    generator, rows, classes = np.random.default_rng(0), 300, 20
    lengths = generator.integers(4, size=(rows, 1), dtype=np.int32)
    starts = np.concatenate([[0], (lengths[:, 0] + 2).cumsum()])
    # Some tokens overlap in their slots, and one runs past the end of the table.
    tokens = np.array([40, 41, 47, 300, 310, 1000, 2000, 4090], np.uint32) << 20
    targets = generator.integers(classes, size=rows).astype(float)
    features = generator.choice(tokens, starts[-1])
    examples = Examples(starts, features, lengths, targets, generator.random(rows))
    recipe, outcomes = Recipe(rate=0.2, pair_rate=0.1, pairs=pairs, baseline=False), []
    for many in (classes, classes + 1):
        monkeypatch.setattr("hideleaf.analyst.learning.weights.MANY_CLASSES", many)
        weights = Weights.untrained(recipe, Layout(["a", "b"], ["words"]), 12, [0.0] * classes)
        loss = weights.learn(examples)
        outcomes.append([loss, weights.margins(examples), weights.table, weights.bias])
    for ours, general in zip(*outcomes, strict=True):
        assert ours == pytest.approx(general, rel=1e-3, abs=1e-4)


def test_scoring_in_short_runs_changes_nothing(tmp_path, monkeypatch):
    rows = [{"n": n, "x": f"x{n * n % 7}", "y": f"c{n % 5}"} for n in range(400)]
    model, outcomes = tmp_path / "model", []
    hideleaf.train(rows, label="y", key=SECRET, output=model, passes=1)
    rows[123] = {**rows[123], "y": ""}
    for margins in (1 << 20, 5 * 37):
        monkeypatch.setattr("hideleaf.analyst.learning.scoring.MARGINS_AT_ONCE", margins)
        scores = hideleaf.evaluate(model, rows, key=SECRET, skip_bad_rows=True)
        hideleaf.predict(model, rows, key=SECRET, id="n", output=tmp_path / "out.parquet")
        figures = [scores.rows, scores.skipped, scores.log_loss, scores.auc]
        outcomes.append((figures, scores.confusion, pq.read_table(tmp_path / "out.parquet")))
    assert outcomes[0][0] == pytest.approx(outcomes[1][0])
    assert outcomes[0][1:] == outcomes[1][1:]
    assert outcomes[1][0][:2] == [399, 1]


def test_fewer_rows_are_held_out_for_many_classes():
    fold = Fold.holding(np.arange(100_000) % 2 == 0)
    assert fold.for_outputs(3) is fold
    held = fold.for_outputs(1000).held
    assert len(set(held)) == MAX_HELD_MARGINS // 1000 and set(held) < set(fold.held)
