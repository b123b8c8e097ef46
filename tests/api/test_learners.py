"""Pairs, factors, many classes, numbers, weights, L1 and resuming."""

import numpy as np
import pytest
from safetensors.numpy import load_file
from samples import SECRET, customers, matches

import hideleaf
from hideleaf.analyst.learning import training
from hideleaf.core.model_file import ModelFile

NOISE_LOSS = -(0.1 * np.log(0.1) + 0.9 * np.log(0.9))


@pytest.fixture
def fit(tmp_path):
    def train(table, name="m", **options):
        return hideleaf.train(table, **{"key": SECRET, "output": tmp_path / name, **options})

    return train


def quality(trained, table):
    return hideleaf.evaluate(trained.output, table, key=SECRET)


@pytest.mark.parametrize(
    ("options", "finds_it"),
    [
        ({}, False),
        ({"model": "pairs"}, True),
        ({"model": "ffm"}, True),
        ({"pairs": "TIE:shirt"}, True),
        ({"pairs": [("tie", "day"), ("day", "shirt")]}, False),
        ({"model": "pairs", "l1": 2}, True),
    ],
)
def test_an_interaction_needs_its_pair(fit, options, finds_it):
    loss = quality(fit(matches(3000, 1), label="y", **options), matches(3000, 2)).log_loss
    assert loss < NOISE_LOSS + 0.03 if finds_it else loss > 0.55


def test_named_pairs_need_the_key_and_leave_no_name_behind(shop, tmp_path):
    options = {"pairs": "hometown:last_note", "output": tmp_path / "m", "passes": 1, "bits": 12}
    with pytest.raises(hideleaf.HideleafError, match="`key=`"):
        hideleaf.train(shop.release, **options)
    model = hideleaf.train(shop.release, key=shop.key, **options).output
    assert b"hometown" not in model.read_bytes()
    (pair,) = ModelFile.read(model).model["recipe"]["pairs"]
    again = hideleaf.train(shop.release, **{**options, "pairs": [pair], "output": tmp_path / "n"})
    assert np.array_equal(load_file(again.output)["table"], load_file(model)["table"])
    with pytest.raises(hideleaf.HideleafError, match="not among"):
        hideleaf.train(shop.release, key=shop.key, **{**options, "pairs": "hometown:churned"})


@pytest.mark.parametrize("options", [{}, {"passes": 1}, {"model": "pairs"}, {"model": "ffm"}])
def test_many_classes(fit, tmp_path, options):
    table = matches(2000, 1)
    table["y"] = [f"Likes {shirt}" for shirt in table["shirt"]]
    trained = fit(table, label="y", bits=14, **options)
    assert trained.classes == ["Likes blue", "Likes green", "Likes grey", "Likes red"]
    scores = hideleaf.predict(trained.output, table, key=SECRET).table.to_pydict()
    assert scores.pop("prediction") == table["y"]
    assert list(scores) == [f"p_{name}" for name in trained.classes]
    np.testing.assert_allclose(np.sum(list(scores.values()), axis=0), 1)
    figures = hideleaf.evaluate(trained.output, table, key=SECRET, plot=tmp_path / "c.svg")
    assert (figures.accuracy, figures.auc) == pytest.approx((1, 1))


@pytest.mark.parametrize("passes", [None, 1])
def test_a_class_may_turn_up_late(fit, monkeypatch, passes):
    monkeypatch.setattr(training, "SHUFFLE_FEATURES", 4000)
    values = ["b", "c"] * 600 + ["a", "b", "c"] * 600
    table = {"x": values, "y": values}
    assert quality(fit(table, label="y", passes=passes, bits=10), table).accuracy == 1


@pytest.mark.parametrize("options", [{}, {"passes": 1}, {"model": "ffm"}])
def test_a_number_is_learned_in_its_own_units(fit, tmp_path, options):
    def houses(seed):
        generator = np.random.default_rng(seed)
        area, town = generator.uniform(40, 200, 5000), generator.integers(0, 3, 5000)
        price = 5e6 + 2000 * area + 50_000 * town + generator.normal(0, 10_000, 5000)
        return {"area": area.round(1), "town": np.array(list("abc"))[town], "price": price.round()}

    trained = fit(houses(1), label="price", bits=14, **options)
    figures = hideleaf.evaluate(trained.output, houses(2), key=SECRET, plot=tmp_path / "c.png")
    assert (trained.classes, trained.log_loss, figures.log_loss) == ([], None, None)
    assert 9500 < figures.rmse < 12_000
    predicted = hideleaf.predict(trained.output, {"area": [100], "town": ["b"]}, key=SECRET)
    assert predicted.table.to_pylist() == [{"prediction": pytest.approx(5.25e6, abs=12_000)}]


def test_the_task_can_be_named(fit):
    table = {"x": ["a", "b", "c"] * 100, "y": [1, 2, 3] * 100}
    assert fit(table, label="y").classes == ["1", "2", "3"]
    assert fit(table, label="y", task="regress").rmse < 0.1


def test_weights_count_as_repeats(fit):
    table = {"x": ["a"] * 2000, "y": ["no", "yes"] * 1000, "w": [100, 300] * 1000}
    trained = fit(table, label="y", weight="w")
    scored = hideleaf.predict(trained.output, {"x": ["a"]}, key=SECRET).table
    assert scored["p_yes"][0].as_py() == pytest.approx(0.75, abs=0.02)
    assert quality(trained, table).accuracy == pytest.approx(0.75)
    with pytest.raises(hideleaf.TableError, match=r"row 2000, column 'w'.*a weight"):
        fit({**table, "w": [1] * 1999 + [-1]}, label="y", weight="w")


def test_l1_gives_a_small_file_of_nearly_the_same_quality(shop, fit):
    dense, sparse = fit(shop.release, "dense"), fit(shop.release, "sparse", l1=3)
    assert sparse.weights < dense.weights / 3
    assert sparse.output.stat().st_size < 20_000
    loss = quality(dense, shop.test_release).log_loss
    assert quality(sparse, shop.test_release).log_loss < loss + 0.01


def test_a_crowded_table_is_reported(shop, fit, caplog):
    roomy = fit(shop.release, passes=1, bits=18)
    assert (roomy.suggested_bits, roomy.load) == (None, roomy.weights / 2**18)
    assert sum(tensor.nbytes for tensor in load_file(roomy.output).values()) == 2 * 2**20 + 8
    crowded = fit(shop.release, passes=1, bits=8)
    assert f"`bits={crowded.suggested_bits}`" in caplog.text
    assert fit(shop.release, passes=1, bits=crowded.suggested_bits).suggested_bits is None


def same_tensors(first, second):
    first, second = load_file(first), load_file(second)
    return first.keys() == second.keys() and all(np.array_equal(first[n], second[n]) for n in first)


ROWS = customers(1500, seed=4)
ROWS[1200]["churned"] = "maybe"


@pytest.mark.parametrize("model", ["linear", "pairs", "ffm"])
def test_two_parts_give_the_weights_of_the_whole(shop, fit, model):
    options = {"plan": shop.plan, "model": model, "passes": 1, "bits": 14}
    whole, first = fit(ROWS, "whole", **options), fit(ROWS[:700], "parts", **options)
    resumed = fit(ROWS[700:], "parts", resume=first.output)
    assert (resumed.rows, resumed.classes) == (800, ["maybe", "no", "yes"])
    assert same_tensors(whole.output, resumed.output)


@pytest.mark.parametrize("options", [{}, {"model": "pairs", "l1": 1}])
def test_an_interrupted_pass_resumes_from_its_checkpoint(shop, fit, tmp_path, monkeypatch, options):
    monkeypatch.setattr(training, "ORDERED_TUNING_FEATURES", 5000)
    options = {"plan": shop.plan, "bits": 14, **options}
    whole, write = fit(ROWS, "whole", passes=1, **options), ModelFile.write

    def write_until_interrupted(file, path):
        write(file, path)
        if file.model["stopped_at"]["rows"] == 800:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ModelFile, "write", write_until_interrupted)
        fit(ROWS, "stopped", checkpoint_every=400, **options)
    assert hideleaf.predict(tmp_path / "stopped", ROWS, key=SECRET).classes == ["no", "yes"]
    for other_input in (ROWS[1:], ROWS[:500]):
        with pytest.raises(hideleaf.MismatchError, match="800 rows of another input"):
            fit(other_input, resume=tmp_path / "stopped")
    assert same_tensors(whole.output, fit(ROWS, resume=tmp_path / "stopped", **options).output)


def test_a_finished_model_learns_further_and_keeps_its_settings(shop, fit):
    before = hideleaf.evaluate(shop.model, shop.test_release).log_loss
    assert (
        quality(fit(shop.test_release, resume=shop.model, passes=2), shop.test_release).log_loss
        < before
    )
    for options in ({"bits": 9}, {"model": "ffm"}, {"key": bytes(32)}):
        with pytest.raises(hideleaf.MismatchError):
            fit(shop.test_release, resume=shop.model, **options)
