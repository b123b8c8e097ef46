"""`train --epsilon`, and everything that takes its model."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from central_samples import TRADES, workers
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.metrics import log_loss

import hideleaf
from hideleaf.core.cells.bins import Binner
from hideleaf.edge import Model
from hideleaf.models import open_model
from hideleaf.sklearn import PrivateClassifier, PrivateRegressor
from hideleaf.spec.binning import Binning

pytestmark = pytest.mark.usefixtures("seeded")
FROZEN = Path(__file__).parents[1] / "frozen" / "central-1"


def test_the_model_is_near_the_true_one_and_knows_its_loss(staff):
    best = log_loss(staff.later["insured"], 1 / (1 + np.exp(-staff.margins)))
    scored = hideleaf.evaluate(staff.model, staff.holdout)
    assert scored.log_loss < best + 0.015
    assert staff.trained.log_loss == pytest.approx(scored.log_loss, abs=0.03)
    assert staff.trained.privacy == hideleaf.Guarantee("central", 2, 1e-6, "row", ["column names"])
    assert staff.trained.rows != 12_000
    assert not {"name", "number"} & open_model(staff.model).binnings.keys()


def test_many_classes_and_numbers(staff, tmp_path):
    path = tmp_path / "model"
    assert hideleaf.train(staff.table, label="trade", epsilon=2, output=path).classes == TRADES
    assert hideleaf.evaluate(path, staff.holdout).log_loss < 0.8 * np.log(4)
    trained = hideleaf.train(staff.table, label="pay", epsilon=2, output=path)
    rmse = hideleaf.evaluate(path, staff.holdout).rmse
    assert rmse < 2400
    assert trained.details["interval"][0] < 1.1 * rmse < 1.2 * trained.details["interval"][1]
    records = staff.later.slice(0, 20).to_pylist()
    wanted = hideleaf.predict(path, records).table["prediction"].to_pylist()
    assert [Model(path).predict(each) for each in records] == pytest.approx(wanted, rel=1e-5)


@pytest.mark.slow
def test_the_command_with_the_real_noise(staff, cli, tmp_path):
    arguments = ["train", staff.table, "--label", "insured", "--epsilon", "2", "-o", tmp_path / "m"]
    run = subprocess.run(
        [sys.executable, "-m", "hideleaf", *arguments], capture_output=True, text=True
    )
    said = " ".join((run.stdout + run.stderr).split())
    assert "central epsilon 2 and delta 1e-06 for one row" in said
    assert "Only the column names are public" in said
    assert "they add up" in said
    assert cli("evaluate", tmp_path / "m", staff.holdout, "--json").json["auc"] > 0.75


@pytest.mark.parametrize("label", ["insured", "pay"])
def test_odd_cells_stop_nothing_and_never_come_out(staff, tmp_path, label):
    lines = staff.table.read_text().splitlines()
    odd = ["Zebulon", "987654321e30", "-inf", "31/31/2031", "1,234", "x" * 5000, "", "NaN"]
    lines += [",".join([f'"{cell}"'] * 9) for cell in odd] + ["Total,1", "1," * 20]
    (table := tmp_path / "odd.csv").write_text("\n".join(lines))
    result = hideleaf.train(table, label=label, epsilon=2, output=tmp_path / "model")
    made = hideleaf.synthesize(table, label=label, epsilon=2).table
    shown = f"{(tmp_path / 'model').read_bytes()} {result} {made.to_pydict()}".lower()
    assert not [each for each in ("zebulon", "987654321", "9.87654", "xxxx") if each in shown]
    assert made["pay"].to_numpy().max() < 1e6
    assert hideleaf.predict(tmp_path / "model", table, skip_bad_rows=True).rows >= 12_000


@pytest.mark.parametrize("share", [1, 0.1])
def test_a_long_tailed_label_keeps_its_mean_and_gets_a_word(tmp_path, caplog, share):
    generator = np.random.default_rng(2)
    x = generator.normal(size=30_000).round(2)
    y = generator.lognormal(7 + x / 2, 1).round(2) * (generator.random(len(x)) < share)
    hideleaf.train(rows := pa.table({"x": x, "y": y}), label="y", epsilon=1, output=tmp_path / "m")
    predicted = hideleaf.predict(tmp_path / "m", rows).table["prediction"].to_numpy()
    assert predicted.mean() == pytest.approx(y.mean(), rel=0.2)
    assert "long tail" in caplog.text


def test_an_amount_that_decides_the_label_is_neither_an_id_nor_forgotten(tmp_path):
    generator = np.random.default_rng(3)
    for _ in range(5):
        pay = generator.normal(20_000, 4000, 4000).round().astype(int)
        rows = {name: generator.choice(["a", "b"], 4000) for name in "cdefgh"}
        rows = pa.table(rows | {"pay": pay, "rich": pay > 20_000})
        assert hideleaf.train(rows, label="rich", epsilon=1, output=tmp_path / "m").log_loss < 0.2


def test_a_model_of_noise_says_so(tmp_path, caplog):
    rows = workers(5000, 4)[0].select(["age", "trade"])
    rows = rows.append_column("coin", pa.array(np.random.default_rng(1).choice(["a", "b"], 5000)))
    hideleaf.train(rows, label="coin", epsilon=1, output=tmp_path / "model")
    assert "cannot be told from a constant" in caplog.text
    assert hideleaf.evaluate(tmp_path / "model", rows).log_loss < 1.01 * np.log(2)


def test_a_plans_public_values_are_named_however_rare(staff, tmp_path):
    hideleaf.train(staff.table, plan=FROZEN / "plan.toml", epsilon=1, output=tmp_path / "model")
    binnings = open_model(tmp_path / "model").binnings
    assert (list(binnings), binnings["trade"].values) == (["age", "trade"], [*TRADES, "Pilot"])
    with pytest.raises(hideleaf.HideleafError, match="never released"):
        hideleaf.protect(staff.table, plan=FROZEN / "plan.toml", output=tmp_path / "r.parquet")


def test_people_with_several_rows(staff, tmp_path, caplog):
    rows = staff.rows.drop(["name", "number"])
    rows = rows.append_column("customer_id", pa.array([f"c{n // 3}" for n in range(12_000)]))
    options = {"label": "insured", "epsilon": 4, "output": tmp_path / "model"}
    hideleaf.train(rows, **options)
    assert "customer_id may be a repeated id" in caplog.text
    result = hideleaf.train(rows, person="Customer_ID", **options)
    assert result.privacy.unit == "person"
    assert "at most 3 row(s) of each person" in " ".join(result.details["notes"])
    assert hideleaf.evaluate(tmp_path / "model", staff.holdout).auc > 0.78


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--epsilon", "0"], "positive number"),
        (["--epsilon", "-1"], "positive number"),
        (["--epsilon", "nan"], "positive number"),
        (["--epsilon", "1", "--delta", "0.5"], "--delta"),
        (["--epsilon", "1", "--person", "nobody"], "nobody"),
        (["--epsilon", "1", "--passes", "2"], "goes with"),
        (["--epsilon", "1", "--weight", "age"], "no row weights"),
    ],
)
def test_bad_terms_spend_nothing(staff, cli, tmp_path, flags, message):
    rest = "--label", "insured", "--ledger", tmp_path / "ledger", "-o", tmp_path / "model"
    assert message in " ".join(cli("train", staff.table, *flags, *rest, status=2).err.split())
    assert not list(tmp_path.iterdir())


def test_explain_needs_no_rows(staff, tmp_path):
    result = hideleaf.explain(staff.model, plot=tmp_path / "effects.svg")
    assert {each.columns[0] for each in result.columns[:2]} == {"age", "trade"}
    assert "Nurse" in (tmp_path / "effects.svg").read_text()


def test_a_device_scores_as_predict_does(staff):
    records, model = staff.later.slice(0, 50).to_pylist(), Model(staff.model)
    records[0] |= {"age": "old", "trade": "Pilot", "hired": None}
    wanted = hideleaf.predict(
        staff.model, [{k: v and str(v) for k, v in r.items()} for r in records]
    )
    chances = [model.predict(each)["yes"] for each in records]
    assert chances == pytest.approx(wanted.table["p_yes"].to_pylist(), abs=1e-6)
    with pytest.raises(hideleaf.HideleafError, match="only predicts"):
        model.learn(records[1])


@given(
    st.sampled_from(["text", "number", "date"]),
    st.sampled_from([None, ".", ","]),
    st.lists(
        st.text("0123456789.,-e/ Na", max_size=10)
        | st.sampled_from(["Unknown.", "2.5", "2,5", "1970-01-03", "-0", "1e999"]),
        min_size=1,
    ),
)
def test_whole_columns_are_binned_as_single_cells_are(kind, decimal, cells):
    places = ([0.0, 2.5], [-1.0, 2.0, 2.5, 100.0]) if kind != "text" else ([], [])
    binning = Binning(kind, ["unknown", "N"], *places, decimal, True)
    assert Binner(binning)(pa.array(cells)).tolist() == list(map(binning.bin_of, cells))


def test_the_estimators(staff, tmp_path):
    frame = staff.rows.to_pandas()
    X, y = frame[["name", "age", "trade"]], (frame["insured"] == "yes").astype(int)
    y = y.where(y.index > 0).mask(y.index == 1, 77)
    fitted = clone(PrivateClassifier(2)).fit(X, y)
    assert repr(fitted.classes_.tolist()) == "[0, 1]"
    assert fitted.score(X[2:], y[2:]) > 0.72
    stored = pickle.dumps(fitted)
    assert b"person 1-" not in stored
    fitted.save(tmp_path / "model")
    for other in (pickle.loads(stored), PrivateClassifier.load(tmp_path / "model")):
        assert other.predict_proba(X) == pytest.approx(fitted.predict_proba(X), abs=1e-6)
    assert PrivateRegressor(2).fit(X, frame["pay"]).score(X, frame["pay"]) > 0.9
    with pytest.raises(hideleaf.HideleafError, match="can regress"):
        PrivateRegressor.load(staff.model)


def test_the_forecast_holds_and_grows_with_the_rows(staff, cli):
    small, large = (hideleaf.forecast(epsilon=1, rows=n, columns=5).central for n in (1500, 10**6))
    assert 0.5 <= small.auc < large.auc == pytest.approx(large.best_auc, abs=0.01)
    assert small.share_error > 100 * large.share_error
    rarely, surely = small.rows_of_a_value
    cells = ["rare"] * rarely + ["common"] * surely + ["usual"] * (1500 - rarely - surely)
    made = hideleaf.synthesize(dict.fromkeys("abcde", cells), epsilon=1).table
    assert {"rare", "common"} & set(made["a"].to_pylist()) == {"common"}
    assert "too few" in cli("forecast", staff.holdout, "--epsilon", "0.01").out


def test_frozen_files_still_open():
    expected = json.loads((FROZEN / "expected.json").read_text())
    records, model = expected["records"], FROZEN / "model.safetensors"
    chances = hideleaf.predict(model, records).table["p_yes"].to_pylist()
    assert chances == pytest.approx(expected["p_yes"], abs=1e-6)
    assert [Model(model).predict(each)["yes"] for each in records] == pytest.approx(
        chances, abs=1e-6
    )
    tables = {"original": workers(50, 1)[0], "holdout": workers(50, 2)[0]}
    assert hideleaf.audit(FROZEN / "synthetic.parquet", **tables).epsilon == 2
