"""Trees over tokens, `auto`, the range of numbers, and the rows that are held out."""

import csv
import re
from pathlib import Path

import lightgbm
import numpy as np
import pytest
from samples import SECRET, matches

import hideleaf
from hideleaf import HideleafError, StoredFileError
from hideleaf.analyst.boosting import fitting
from hideleaf.analyst.boosting.blend import blend_weights
from hideleaf.analyst.boosting.ensemble import Ensemble
from hideleaf.analyst.learning import held_rows, validation
from hideleaf.core.model_file import ModelFile
from hideleaf.edge import Model
from hideleaf.spec.label_range import widened

FROZEN = Path(__file__).parents[1] / "frozen" / "boosted-1"


@pytest.fixture(autouse=True)
def one_fold_and_few_rounds(monkeypatch):
    monkeypatch.setattr(validation, "TARGET_HELD_OUT_ROWS", 1)
    monkeypatch.setattr(fitting, "MAX_TRIAL_ROUNDS", 120)


@pytest.fixture
def train(tmp_path):
    def run(table, **options):
        options = {"label": "y", "key": SECRET, "output": tmp_path / "model", **options}
        return hideleaf.train(table, **options)

    return run


def scores(trained, table, column="prediction"):
    return hideleaf.predict(trained.output, table, key=SECRET).table[column].to_numpy()


def prices(count, seed):
    """Effects that multiply, so that a sum of them goes below zero."""
    generator = np.random.default_rng(seed)
    size, grade = generator.uniform(0.2, 3, count), generator.integers(0, 5, count)
    price = 100 * size**2 * 1.6**grade * generator.lognormal(0, 0.05, count)
    grades = np.array(list("vwxyz"))[grade].tolist()
    return {"size": size.round(2).tolist(), "grade": grades, "y": price.round(1).tolist()}


@pytest.mark.parametrize("objective", ["l2", "binary", "multiclass"])
def test_stored_trees_score_as_lightgbm_does(objective):
    inputs = np.random.default_rng(0).normal(size=(600, 4)).astype(np.float32).round(1)
    labels = (inputs[:, 0] * inputs[:, 1] > 0) + (objective != "binary") * (inputs[:, 2] > 0) * 1
    settings = {"objective": objective, "num_class": 1 + 2 * (objective == "multiclass")}
    settings |= {"verbose": -1, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(inputs, labels), 10)
    trees = Ensemble.of_lightgbm(booster.dump_model())
    expected = booster.predict(inputs, raw_score=True, num_threads=1).reshape(600, -1)
    np.testing.assert_allclose(trees.scores(inputs), expected, atol=1e-12)
    credited = trees.contributions(inputs, np.array([0, 0, 1, 2])).sum(axis=1)
    np.testing.assert_allclose(credited, expected - expected.mean(axis=0), atol=1e-9)


def test_trees_learn_every_kind_of_column_from_a_release_with_no_key(shop, tmp_path):
    trained = hideleaf.train(shop.release, model="boost", output=tmp_path / "model")
    tested = hideleaf.evaluate(trained.output, shop.test_release).log_loss
    assert tested < hideleaf.evaluate(shop.model, shop.test_release).log_loss + 0.025
    assert trained.log_loss == pytest.approx(tested, abs=0.05)
    assert hideleaf.evaluate(trained.output, shop.test_table, key=shop.key).log_loss == tested
    why = hideleaf.explain(trained.output, shop.test_table, key=shop.key)
    assert ("last_note", "cancel") in [(e.column, e.value) for e in why.features if e.weight > 0]


def test_trees_do_not_read_a_rows_own_label_from_a_rare_token(train):
    generator = np.random.default_rng(0)
    users = [f"u{each}" for each in generator.integers(0, 700, 4000)]
    labels = generator.choice(["a", "b"], 4000).tolist()
    trained = train({"user": users[:2000], "y": labels[:2000]}, model="boost")
    tested = hideleaf.evaluate(
        trained.output, {"user": users[2000:], "y": labels[2000:]}, key=SECRET
    )
    assert max(tested.log_loss, trained.log_loss) < np.log(2) + 0.01


def test_trees_take_many_classes_and_weights(train):
    table = {"x": list("ppqqr") * 120, "y": list("cbaac") * 120, "w": [3, 1, 1, 0, 1] * 120}
    trained = train(table, model="boost", weight="w")
    assert scores(trained, {"x": list("pqr")}).tolist() == list("cac")
    assert scores(trained, {"x": ["p"]}, "p_c")[0] == pytest.approx(0.75, abs=0.05)


def test_auto_finds_an_interaction_and_says_what_it_compared(train, monkeypatch):
    monkeypatch.setattr(validation, "TARGET_HELD_OUT_ROWS", 400)
    trained = train(matches(1500, 1), model="auto")
    compared = {each["model"]: each for each in trained.details["compared"]}
    assert list(compared) == ["linear", "pairs", "boost"]
    assert compared["linear"]["weight"] == 0
    assert trained.log_loss <= 1.005 * min(each["log_loss"] for each in compared.values())
    assert hideleaf.evaluate(trained.output, matches(2000, 2), key=SECRET).log_loss < 0.36


def test_a_blend_is_taken_only_where_it_helps():
    def weights(errors, rows=100_000, **options):
        margins = [np.full((rows, 1), float(error)) for error in errors]
        return blend_weights(margins, lambda blend: abs(blend[0, 0]), **options)

    assert weights([1, 9, -4]) == [0.8, 0, 0.2]
    assert weights([1.001, 1]) == [0, 1]
    assert weights([1.001, 1], handicap=0.003) == [1, 0]
    assert weights([1.001, 1], rows=500) == [0.4, 0.6]


def test_the_default_mentions_auto(cli, shop, tmp_path):
    assert "--model auto" in cli("train", shop.release, "-o", tmp_path / "model").out


@pytest.mark.parametrize("model", ["auto", "pairs"])
def test_past_memory_a_stated_sample_is_used(train, monkeypatch, model):
    monkeypatch.setattr(held_rows, "HELD_FEATURES", 16_000)
    trained = train(matches(3000, 1), model=model, validate="last")
    assert trained.rows == 3000
    assert re.search("random sample of [789].. rows", " ".join(trained.summary))
    assert hideleaf.evaluate(trained.output, matches(1000, 2), key=SECRET).accuracy > 0.85


@pytest.mark.parametrize("model", ["linear", "auto"])
def test_prices_are_fitted_well_and_their_reasons_add_up(train, model):
    trained, later = train(prices(1000, 1), model=model), prices(500, 2)
    predicted = scores(trained, later)
    assert predicted.min() > 0
    # The best sum of effects has an R squared of 0.84.
    assert hideleaf.evaluate(trained.output, later, key=SECRET).r2 > 0.98
    why = hideleaf.explain(trained.output, later, key=SECRET, row=7)
    assert why.prediction == pytest.approx(predicted[6])
    assert why.average == pytest.approx(predicted.mean())
    assert why.average + sum(e.weight for e in why.features + why.pairs) == pytest.approx(
        predicted[6]
    )


@pytest.mark.parametrize("passes", [1, None])
def test_a_device_predicts_and_learns_numbers_as_the_command_does(train, tmp_path, passes):
    table, later = prices(1000, 1), prices(60, 2)
    trained = train(table, passes=passes, bits=12)
    records = [dict(zip(later, row, strict=True)) for row in zip(*later.values(), strict=True)]
    device, predicted = Model(trained.output, key=SECRET), scores(trained, later)
    assert predicted.min() >= 0.9 * min(table["y"])
    np.testing.assert_allclose(list(map(device.predict, records)), predicted, rtol=1e-4, atol=1e-2)
    for record in records:
        device.learn(record)
    resumed = train(later, resume=trained.output, output=tmp_path / "resumed")
    expected = scores(resumed, later)
    np.testing.assert_allclose(list(map(device.predict, records)), expected, rtol=1e-3, atol=0.1)


def test_the_range_holds_the_labels_without_showing_them():
    assert widened(None, 326, 18823) == [320, 19000]
    assert widened(None, 1990, 2021) == [1990, 2021]
    assert widened(None, -0.0371, 0) == [-0.038, 0]
    assert widened([0, 5], 7.77, 7.77) == [0, 7.8]


def months(count=1200):
    """Each month and each shop has a level of its own, which tells nothing of another's."""
    generator = np.random.default_rng(0)
    month, shop = np.sort(generator.integers(0, 20, count)), generator.integers(0, 30, count)
    level = 10 * np.sin(2.0 * month) + generator.normal(0, 5, 30)[shop]
    return {
        "month": [f"{2020 + each // 12}-{each % 12 + 1:02}" for each in month],
        "shop": [f"s{each}" for each in shop],
        "y": (level + generator.normal(0, 1, count)).round(2).tolist(),
    }


@pytest.mark.parametrize("model", ["linear", "boost"])
def test_validation_shows_the_loss_on_later_rows_and_new_groups(train, model):
    table = months()
    backwards = {name: cells[::-1] for name, cells in table.items()}
    assert train(table, model=model, validate="random").rmse < 2
    assert train(table, model=model, validate="group:shop").rmse > 3
    assert train(table, model=model, validate="last").rmse > 5
    assert train(backwards, model=model, validate="time:month").rmse > 5
    assert "validate='last'" in " ".join(train(table, model=model).summary)


def test_a_release_is_validated_by_a_column_that_it_keeps(tmp_path):
    plan, release, model = tmp_path / "plan.toml", tmp_path / "release", tmp_path / "model"
    plan.write_text(
        'format = 1\nlabel = "y"\ntask = "regress"\n[columns]\ny = {method = "keep"}\n'
        'month = {method = "keep"}\nshop = {method = "hash"}'
    )
    hideleaf.protect(months(), plan=plan, key=SECRET, output=release, shuffle=True)
    assert hideleaf.train(release, validate="time:month", output=model).rmse > 5
    for options, cause in [
        ({"validate": "last"}, "is shuffled"),
        ({"validate": "group:shop"}, "its plan keeps"),
        ({"validate": "month"}, "time:COLUMN"),
        ({"validate": "random", "passes": 1}, "leave out"),
    ]:
        with pytest.raises(HideleafError, match=cause):
            hideleaf.train(release, output=model, **options)


@pytest.mark.parametrize("name", ["boost", "blend", "poisson"])
def test_frozen_models_give_the_same_scores(name):
    with (FROZEN / "table.csv").open() as file:
        expected = [float(row[name]) for row in csv.DictReader(file)]
    result = hideleaf.predict(FROZEN / f"{name}.safetensors", FROZEN / "table.csv", key=SECRET)
    np.testing.assert_allclose(result.table["prediction"], expected, rtol=1e-5)
    assert result.drifted == []


@pytest.mark.parametrize("name", ["boost", "blend"])
def test_a_device_names_the_kinds_that_it_takes(name):
    with pytest.raises(StoredFileError, match="train one with `model='linear'`"):
        Model(FROZEN / f"{name}.safetensors", key=SECRET)


@pytest.mark.parametrize(
    ("tensor", "value"), [("trees.left", 0), ("trees.input", 999), ("trees.roots", -1)]
)
def test_trees_that_point_astray_are_refused(tmp_path, tensor, value):
    file = ModelFile.read(FROZEN / "boost.safetensors")
    file.tensors[tensor].flat[0] = value
    file.write(tmp_path / "model")
    with pytest.raises(StoredFileError, match="wrong shape"):
        hideleaf.predict(tmp_path / "model", FROZEN / "table.csv", key=SECRET)
