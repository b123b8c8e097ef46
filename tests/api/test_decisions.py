"""Thresholds and their figures, against scikit-learn's."""

import numpy as np
import pytest
from samples import SECRET, read_rows
from sklearn import metrics

import hideleaf
from hideleaf import HideleafError


@pytest.fixture(scope="module")
def colours(tmp_path_factory):
    generator = np.random.default_rng(0)
    x, z = generator.integers(0, 30, (2, 1500))
    y = np.array(["blue", "green", "red"])[
        np.digitize(x + z + generator.normal(0, 8, 1500), [24, 36])
    ]
    table = {"x": x.tolist(), "z": z.tolist(), "y": y.tolist(), "w": (1 + z % 3).tolist()}
    model = tmp_path_factory.mktemp("colours") / "model"
    hideleaf.train(table, label="y", weight="w", key=SECRET, passes=1, bits=12, output=model)
    return model, table


@pytest.mark.parametrize(("positive", "threshold"), [(None, None), ("YES", 0.2), ("no", 0.9)])
def test_two_classes(shop, positive, threshold):
    asked = {"positive": positive, "threshold": threshold}
    result = hideleaf.evaluate(shop.model, shop.test_release, **asked)
    scored = hideleaf.predict(shop.model, shop.test_release, **asked).table.to_pydict()
    truth, name = [row["churned"] for row in read_rows(shop.test_table)], result.positive
    chosen, chances = scored["prediction"], np.array(scored[f"p_{name}"])
    assert name == (positive or "yes").lower()
    assert np.array_equal(np.array(chosen) == name, chances >= (threshold or 0.5))
    assert result.confusion == metrics.confusion_matrix(truth, chosen).tolist()
    expected = {
        "accuracy": metrics.accuracy_score(truth, chosen),
        "precision": metrics.precision_score(truth, chosen, pos_label=name),
        "recall": metrics.recall_score(truth, chosen, pos_label=name),
        "average_precision": metrics.average_precision_score(truth, chances, pos_label=name),
    }
    for figure, value in expected.items():
        assert getattr(result, figure) == pytest.approx(value, abs=1e-4)
        assert result.intervals[figure][0] < value < result.intervals[figure][1]
    assert result.positive_rate == pytest.approx(truth.count(name) / len(truth))


@pytest.mark.parametrize("asked", [{}, {"positive": "green", "threshold": 0.3}])
def test_three_weighted_classes(colours, tmp_path, asked):
    (model, table), plot = colours, tmp_path / "plot.svg"
    result = hideleaf.evaluate(model, table, key=SECRET, plot=plot if asked else None, **asked)
    chosen = hideleaf.predict(model, table, key=SECRET, **asked).table["prediction"].to_pylist()
    pair, weights = (table["y"], chosen), {"sample_weight": table["w"]}
    assert result.confusion == metrics.confusion_matrix(*pair, **weights).tolist()
    expected = metrics.precision_recall_fscore_support(
        *pair, labels=["green"] if asked else None, average="macro", **weights
    )
    assert (result.precision, result.recall) == pytest.approx(expected[:2])
    assert not asked or all(text in plot.read_text() for text in ("Confusion", "threshold 0.3"))


@pytest.mark.parametrize(("aim", "other"), [("precision", "recall"), ("recall", "precision")])
def test_a_sought_threshold_is_the_best_one_and_can_be_used_again(shop, cli, aim, other):
    found = cli("evaluate", shop.model, shop.test_release, f"--min-{aim}", 0.8, "--json").json
    truth = [row["churned"] == "yes" for row in read_rows(shop.test_table)]
    chances = hideleaf.predict(shop.model, shop.test_release).table["p_yes"]
    curve = dict(
        zip(("precision", "recall"), metrics.precision_recall_curve(truth, chances), strict=False)
    )
    assert found[aim] >= 0.8
    assert found[other] == pytest.approx(curve[other][curve[aim] >= 0.8].max(), abs=0.005)
    again = hideleaf.evaluate(shop.model, shop.test_release, threshold=found["threshold"])
    assert again.confusion == found["confusion"]


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"threshold": 0.5}, "blue, green"),
        ({"positive": "pink"}, "one of the classes"),
        ({"positive": "red", "threshold": float("nan")}, "from 0 to 1"),
        ({"positive": "red", "threshold": 0.5, "min_recall": 0.5}, "not both"),
        ({"positive": "green", "min_precision": 1}, "the highest is"),
    ],
)
def test_what_cannot_be_decided_is_refused(colours, asked, cause):
    model, table = colours
    doubled = {name: cells * 2 for name, cells in table.items()} | {
        "y": table["y"] + ["red"] * 1500
    }
    with pytest.raises(HideleafError, match=cause):
        hideleaf.evaluate(model, doubled, key=SECRET, **asked)


def test_a_private_model_takes_a_threshold_and_notices_drift(tmp_path):
    table = {"town": ["Leeds", "York"] * 3000, "y": ["no", "yes"] * 3000}
    model = hideleaf.train(table, label="y", epsilon=8, output=tmp_path / "model").output
    result = hideleaf.evaluate(model, table, threshold=0)
    assert (result.confusion, result.drifted) == ([[0, 3000], [0, 3000]], [])
    result = hideleaf.predict(model, {"town": ["LS", "York"] * 100})
    assert (result.unseen, result.drifted) == ({"town": 0.5}, ["town"])
