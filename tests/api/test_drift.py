import numpy as np
import pyarrow as pa
import pytest
from samples import SECRET, customers

import hideleaf
from hideleaf.analyst.learning import drift
from hideleaf.core.model_file import ModelFile

CHANGES = {
    "hometown": lambda row: row["hometown"][:3],
    "branch_office": lambda row: row["branch_office"] + 1,
    "monthly_spend": lambda row: row["monthly_spend"] and row["monthly_spend"] * 100,
    "joined_on": lambda row: None,
    "last_note": lambda row: row["last_note"][::-1],
}
LATER = customers(400, seed=5)


@pytest.mark.parametrize("column", CHANGES)
def test_a_recoded_column_is_named_and_no_other(shop, caplog, column):
    rows = [row | {column: CHANGES[column](row)} for row in LATER]
    for command in (hideleaf.predict, hideleaf.evaluate):
        assert command(shop.model, rows, key=shop.key).drifted == [column]
    assert f"in column {column!r}" in caplog.text


def test_fresh_rows_raise_no_notice_however_few(shop):
    for size in (1, 3, 10, 30, 100, 400):
        assert hideleaf.predict(shop.model, LATER[-size:], key=shop.key).drifted == []


def test_missing_cells_are_noticed_with_the_key_and_without(shop, cli, tmp_path, caplog):
    rows = [row | {"monthly_spend": None} for row in LATER[:100]] + LATER[100:]
    assert hideleaf.predict(shop.model, rows, key=shop.key).drifted == ["monthly_spend"]
    assert "are missing, against 2% in training" in caplog.text
    hideleaf.protect(rows, plan=shop.plan, key=shop.key, output=tmp_path / "release")
    said = cli("evaluate", shop.model, tmp_path / "release", "--json")
    (name,) = said.json["drifted"]
    assert name in said.err
    assert name in said.json["unseen"]
    assert "monthly_spend" not in said.err


def users(count, seed):
    generator = np.random.default_rng(seed)
    names = [f"u{each}" for each in generator.zipf(1.3, count)]
    return {"user": names, "shade": ["a", "b"] * (count // 2), "y": ["no", "yes"] * (count // 2)}


@pytest.mark.parametrize(
    "options", [{"passes": 1, "bits": 18}, {"model": "boost"}, {"passes": 1, "bits": 11}]
)
def test_the_unseen_share_is_the_true_one(tmp_path, options):
    first, later = users(3000, 1), users(2000, 2)
    hideleaf.train(first, label="y", key=SECRET, output=tmp_path / "model", **options)
    result = hideleaf.predict(tmp_path / "model", later, key=SECRET)
    truth = np.isin(later["user"], first["user"], invert=True).mean()
    assert result.unseen == {"user": pytest.approx(truth, abs=0.015), "shade": 0}
    assert result.drifted == []


@pytest.mark.parametrize("options", [{}, {"l1": 5}])
def test_the_profile_names_only_common_slots_that_have_a_weight(tmp_path, options):
    table = users(3000, 1)
    hideleaf.train(
        table, label="y", key=SECRET, passes=1, bits=18, output=tmp_path / "model", **options
    )
    file = ModelFile.read(tmp_path / "model")
    weighted = file.tensors.get("slots", np.flatnonzero(file.tensors["table"][:, 0]))
    columns = file.model["profile"]["columns"].values()
    assert {slot for column in columns for slot in column["slots"]} <= set(weighted.tolist())
    assert min(share for column in columns for share in column["shares"]) >= 0.003


def test_a_resumed_model_knows_both_months_and_says_when_it_adds_a_class(tmp_path, caplog):
    first, later = users(1000, 1), users(1000, 2) | {"shade": ["c"] * 1000, "y": ["maybe"] * 1000}
    hideleaf.train(first, label="y", key=SECRET, passes=1, bits=16, output=tmp_path / "first")
    resumed = hideleaf.train(later, resume=tmp_path / "first", key=SECRET, output=tmp_path / "both")
    assert resumed.details["added_classes"] == ["maybe"]
    assert "1 new class" in caplog.text
    mixed = {name: first[name] + later[name] for name in first}
    assert hideleaf.predict(tmp_path / "first", mixed, key=SECRET).unseen["shade"] == 0.5
    result = hideleaf.predict(resumed.output, mixed, key=SECRET)
    assert (result.unseen["shade"], result.drifted) == (0, [])


def test_the_end_of_a_long_file_is_watched_in_proportion(tmp_path, monkeypatch):
    monkeypatch.setattr(drift, "ROWS_ALL_WATCHED", 4000)
    monkeypatch.setattr(drift, "SPACING", 4000)
    monkeypatch.setattr("hideleaf.core.tables._typed.BATCH_ROWS", 1000)
    hideleaf.train(
        users(1000, 1), label="y", key=SECRET, passes=1, bits=12, output=tmp_path / "model"
    )
    rows = pa.table({"user": ["u1"] * 40_000, "shade": ["a", "b"] * 14_000 + ["c"] * 12_000})
    result = hideleaf.predict(tmp_path / "model", rows, key=SECRET)
    assert result.unseen["shade"] == pytest.approx(0.3, abs=0.03)


def test_an_old_model_has_no_profile(shop, tmp_path):
    file = ModelFile.read(shop.model)
    del file.model["profile"]
    file.write(tmp_path / "old")
    result = hideleaf.predict(tmp_path / "old", shop.test_release)
    assert (result.rows, result.unseen, result.drifted) == (2000, None, None)
