"""A new model or column method is one module and one registration."""

import json
import shutil
from collections import Counter

import pyarrow.parquet as pq
import pytest
from extending import toy_method
from samples import read_rows

import hideleaf
from hideleaf.core.methods import METHODS
from hideleaf.models import KINDS
from hideleaf.owner.sources import open_release
from hideleaf.service.wire import Wire, as_batch

PLAN = """
format = 1
label = "churned"
columns.churned.method = "keep"
columns.hometown = {method = "prefix", letters = 2}
columns.branch_office.method = "hash"
"""


def test_a_new_model(cli, shop, tmp_path, monkeypatch):
    monkeypatch.setitem(KINDS, "shares", "extending.toy_model:Shares")
    model, labels = tmp_path / "model", Counter(row["churned"] for row in read_rows(shop.table))
    share = labels["yes"] / labels.total()

    assert "A toy." in cli("train", shop.release, "--model", "shares", "-o", model).out
    trained = hideleaf.train(shop.table, plan=shop.plan, key=shop.key, model="shares", output=model)
    assert trained.details == {"commonest": pytest.approx(1 - share)}
    scores = hideleaf.predict(model, shop.test_table, key=shop.key).table
    assert scores["p_yes"].to_pylist() == pytest.approx([share] * 2000)
    assert hideleaf.evaluate(model, shop.release).log_loss == pytest.approx(trained.log_loss)
    hideleaf.protect(shop.table, plan=model, key=shop.key, output=tmp_path / "again")
    assert hideleaf.audit(tmp_path / "again").rows == 4000

    refused = cli("train", shop.release, "--model", "shares", "--bits", 9, "-o", model, status=2)
    assert "--bits goes with --model linear" in refused.err
    assert "--model linear" in cli("explain", model, shop.table, status=2).err

    (tmp_path / "inputs").mkdir()
    shutil.copy(shop.release, tmp_path / "inputs")
    (tmp_path / "inputs" / "algoCustomData.json").write_text(json.dumps({"model": "shares"}))
    assert hideleaf.ocean.run(tmp_path).model == "shares"


def test_a_model_of_an_unknown_kind_asks_for_a_newer_version(shop, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(KINDS, "shares", "extending.toy_model:Shares")
        hideleaf.train(shop.release, model="shares", output=tmp_path / "model")
    with pytest.raises(hideleaf.StoredFileError, match=r"'shares' model.*newer"):
        hideleaf.predict(tmp_path / "model", shop.release)


def test_a_new_column_method(cli, shop, tmp_path, monkeypatch):
    plan, release, model = (tmp_path / name for name in ("plan.toml", "release", "model"))
    plan.write_text(PLAN)
    protect = "protect", shop.table, "--plan", plan, "--key", shop.key, "-o", release
    assert "`method` must be one of" in cli(*protect, status=2).err
    monkeypatch.setitem(METHODS, "prefix", toy_method.Prefix)

    assert "Cut short: hometown (2 letter(s))." in cli(*protect).out
    rows = pq.read_table(release)
    assert set(rows["hometown"].to_pylist()) == {"Zü", "Sã", "Kr", "Re", "We"}
    hideleaf.train(release, output=model)
    from_clear = hideleaf.predict(model, shop.table, key=shop.key).table
    assert from_clear.equals(hideleaf.predict(model, release).table)
    by_town = rows.append_column("p", from_clear["p_yes"]).group_by("hometown")
    means = {
        row["hometown"]: row["p_mean"] for row in by_town.aggregate([("p", "mean")]).to_pylist()
    }
    assert means["Zü"] < means["Kr"] - 0.05 < means["We"] - 0.1

    audit = hideleaf.audit(release, original=shop.table, key=shop.key)
    assert [each.kind for each in audit.findings if each.column == "hometown"] == ["prefix"]
    assert "hometown" in audit.uncovered

    wire = Wire(open_release(release).plan.public)
    assert (
        wire.values_of(as_batch(rows.to_batches()[0]))[0]["hometown"] == rows["hometown"][0].as_py()
    )
