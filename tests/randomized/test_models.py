import dataclasses
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import SECRET
from sklearn.tree import DecisionTreeClassifier
from survey_samples import AGE, KEPT_LIKED, LIKED, PET, PETS, noisy, release_of, visitors

import hideleaf
from hideleaf.core.model_file import ModelFile

FROZEN = Path(__file__).parents[1] / "frozen" / "randomized-1"
PEOPLE, LATER = visitors(8000, seed=1), visitors(3000, seed=2)
HOURS = noisy("hours", 0, 50, 0.5)
# The figures of the rule that made the labels.
BEST_ACCURACY = np.mean((LATER["age"].to_numpy() < 40) == (LATER["liked"].to_numpy() == "yes"))
BEST_LOSS = -np.log(0.9) * BEST_ACCURACY - np.log(0.1) * (1 - BEST_ACCURACY)


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("survey")
    return release_of(PEOPLE, folder, AGE, PET, HOURS, KEPT_LIKED, label="liked")


@pytest.mark.parametrize(
    "asked",
    [{}, {"model": "bayes"}, *({"method": m} for m in ("mixture", "global", "byclass", "local"))],
    ids=str,
)
def test_each_model_scores_clear_rows_with_no_key(release, tmp_path, asked):
    trained = hideleaf.train(release, output=tmp_path / "model", **asked)
    assert trained.model == asked.get("model", "tree" if asked else "boost")
    assert hideleaf.evaluate(tmp_path / "model", LATER).accuracy > BEST_ACCURACY - 0.03
    assert hideleaf.evaluate(tmp_path / "model", release).accuracy > 0.75


def test_the_mixture_learns_what_no_column_shows_alone(tmp_path):
    def rows(count, seed):
        x, y = np.random.default_rng(seed).uniform(0, 100, (2, count))
        return {"x": x, "y": y, "same": np.where((x < 50) == (y < 50), "yes", "no")}

    columns = noisy("x", 0, 100, 0.7), noisy("y", 0, 100, 0.7), 'same = {method = "keep"}'
    release = release_of(rows(10_000, 1), tmp_path, *columns, label="same")
    accuracy = {}
    for model in ("boost", "bayes"):
        hideleaf.train(release, model=model, output=tmp_path / model)
        accuracy[model] = hideleaf.evaluate(tmp_path / model, rows(2000, 2)).accuracy
    assert accuracy["boost"] > 0.92 > 0.65 > accuracy["bayes"]


def test_columns_that_say_the_same_count_once(tmp_path):
    def rows(count, seed):
        generator = np.random.default_rng(seed)
        sign = generator.random(count) < 0.5
        liked = np.where(sign ^ (generator.random(count) < 0.3), "yes", "no")
        return {f"copy{n}": np.where(sign, "a", "b") for n in range(8)} | {"liked": liked}

    copy = 'copy{} = {{method = "randomize", values = ["a", "b"], epsilon = 0.5}}'
    copies = [copy.format(n) for n in range(8)]
    release = release_of(rows(8000, 1), tmp_path, *copies, KEPT_LIKED, label="liked")
    loss = {}
    for model in ("boost", "bayes"):
        hideleaf.train(release, model=model, output=tmp_path / model)
        loss[model] = hideleaf.evaluate(tmp_path / model, rows(4000, 2)).log_loss
    best = -0.3 * np.log(0.3) - 0.7 * np.log(0.7)
    assert max(loss.values()) < best + 0.04


def test_a_trees_rules_say_what_it_predicts(tmp_path, cli):
    release = release_of(PEOPLE, tmp_path, AGE, KEPT_LIKED, label="liked")
    asked = "train", release, "--model", "tree", "-o", tmp_path / "tree"
    rules = cli(*asked, "--json").json["rules"]
    assert rules[0].split(" (")[0] in cli(*asked).out
    ages = range(18, 81)
    scores = hideleaf.predict(tmp_path / "tree", {"age": list(ages)}).table["p_yes"].to_pylist()
    parsed = [re.match(r"if (.*) then (\w+)", rule).groups() for rule in rules]
    for age, score in zip(ages, scores, strict=True):
        verdicts = [verdict for test, verdict in parsed if eval(test, {"age": age})]
        assert verdicts == ["yes" if score > 0.5 else "no"]


@pytest.mark.parametrize(
    "features",
    [[AGE], ['age = {method = "hash"}'], [AGE, 'pet = {method = "hash"}', 'hours.method = "keep"']],
    ids=["randomized", "hashed", "mixed"],
)
def test_a_randomized_label_is_corrected_for(tmp_path, features):
    key, model = SECRET if "hash" in str(features) else None, tmp_path / "model"
    people = visitors(20_000, seed=3)
    release = release_of(people, tmp_path, *features, LIKED, label="liked", key=key)
    assert hideleaf.train(release, output=model).labels == "randomized"
    clear = hideleaf.evaluate(model, LATER, key=key)
    # Taken at face value, these labels would add 0.11 to the loss.
    assert clear.labels == "true"
    assert clear.log_loss < BEST_LOSS + 0.04
    assert clear.mean_prediction == pytest.approx(clear.positive_rate, abs=0.02)


def test_a_loss_against_randomized_labels_is_debiased(tmp_path):
    columns, model = ('age = {method = "hash"}', LIKED), tmp_path / "model"
    hideleaf.train(release_of(PEOPLE, tmp_path, *columns, label="liked", key=SECRET), output=model)
    later = visitors(20_000, seed=4)
    release = release_of(later, tmp_path, *columns, label="liked", seed=1, key=SECRET)
    debiased, true = hideleaf.evaluate(model, release), hideleaf.evaluate(model, later, key=SECRET)
    assert debiased.labels == "debiased"
    for figure in ("log_loss", "accuracy", "auc"):
        low, high = debiased.intervals[figure]
        assert low < getattr(true, figure) < high < low + 0.15


def test_a_randomized_feature_counts_beside_hashed_ones(tmp_path):
    columns = AGE, 'pet = {method = "hash"}', KEPT_LIKED
    release = release_of(PEOPLE, tmp_path, *columns, label="liked", key=SECRET)
    assert hideleaf.train(release, output=tmp_path / "model").model == "linear"
    assert hideleaf.evaluate(tmp_path / "model", LATER, key=SECRET).log_loss < BEST_LOSS + 0.04


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"model": "bayes", "method": "local"}, "goes with `model='tree'`"),
        ({"model": "boost", "passes": 2}, "`passes=` goes with"),
        ({"method": "forest"}, "must be one of"),
    ],
)
def test_flags_of_another_model_are_refused(release, tmp_path, asked, message):
    with pytest.raises(hideleaf.HideleafError, match=message):
        hideleaf.train(release, output=tmp_path / "model", **asked)


def test_synthetic_rows_teach_another_tool(release, tmp_path, cli):
    result = cli("synthesize", release, "--rows", 5000, "-o", tmp_path / "rows.csv", "--json").json
    rows, later = pd.read_csv(tmp_path / "rows.csv"), LATER.to_pandas()
    assert len(rows) == result["rows"] == 5000
    assert set(rows["pet"]) <= set(PETS)
    assert rows["age"].between(18, 80).all()
    assert rows["age"].corr(rows["hours"]) > 0.7
    tree = DecisionTreeClassifier(max_depth=2).fit(rows[["age"]], rows["liked"])
    assert tree.score(later[["age"]], later["liked"]) > BEST_ACCURACY - 0.03


def test_clusters_are_found_through_noise_that_merges_them(tmp_path, cli):
    release = release_of(PEOPLE, tmp_path, noisy("age", 18, 80, 1.5), noisy("hours", 0, 50, 1))
    found = cli("cluster", release, "-k", 2, "--json").json
    assert found["shares"] == pytest.approx([0.6, 0.4], abs=0.05)
    assert found["centers"] == [
        pytest.approx({"age": age, "hours": age / 2}, abs=3) for age in (60, 28)
    ]


@pytest.mark.parametrize("model", ["tree", "bayes", "boost", "linear"])
def test_frozen_models_give_the_same_scores(model):
    expected = pd.read_csv(FROZEN / "scores.csv")[model].tolist()
    scored = hideleaf.predict(FROZEN / f"{model}.safetensors", FROZEN / "table.csv")
    assert scored.table["p_yes"].to_pylist() == pytest.approx(expected, abs=1e-4)


def test_a_frozen_release_gives_the_same_shares_and_fits_its_plan(tmp_path):
    shares = [b.share for b in hideleaf.reconstruct(FROZEN / "release.parquet", column="pet").bins]
    assert shares == pytest.approx([0.3337, 0.2719, 0.0969, 0.0385, 0.0626, 0.1964], abs=1e-3)
    hideleaf.protect(FROZEN / "table.csv", plan=FROZEN / "plan.toml", output=tmp_path / "fresh")
    both = [FROZEN / "release.parquet", tmp_path / "fresh"]
    assert hideleaf.evaluate(FROZEN / "boost.safetensors", both).rows == 1020


def test_a_tree_that_loops_is_refused(tmp_path):
    file = ModelFile.read(FROZEN / "tree.safetensors")
    tensors = {**file.tensors, "forest.left": np.zeros_like(file.tensors["forest.left"])}
    dataclasses.replace(file, tensors=tensors).write(tmp_path / "model")
    with pytest.raises(hideleaf.StoredFileError, match="wrong shape"):
        hideleaf.predict(tmp_path / "model", LATER)
