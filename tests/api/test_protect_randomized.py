import logging
import tomllib

import numpy as np
import pyarrow.parquet as pq
import pytest
from samples import customers, write_csv

import hideleaf
from hideleaf.core.mechanisms import randomness
from hideleaf.core.methods.randomized import true_field
from hideleaf.core.plans import parse_plan
from hideleaf.owner.protecting import ProtectedTable
from hideleaf.owner.sources import Source, open_plan

PLAN = """
format = 1
label = "liked"
[columns]
liked = {method = "randomize", values = ["no", "yes"], epsilon = 0.1}
age = {method = "randomize", range = [17, 90], epsilon = 0.2, domain = "data"}
day = {method = "randomize", values = [1, 2, 3, 4, 5, 6, 7], epsilon = 1, other = true}
pay = {method = "noise", range = [0, 1000], noise = "gaussian", privacy = 1.0}
town = {method = "keep"}
"""
ROW = {"liked": "Yes", "age": "40", "day": "3.0", "pay": "500", "town": "Oban"}


@pytest.fixture(autouse=True)
def in_a_folder_with_the_plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "plan.toml").write_text(PLAN)
    with randomness._seeded(0):
        yield


def protect(rows, **options):
    return hideleaf.protect(rows, plan="plan.toml", output="r.parquet", **options)


def test_the_total_and_what_it_leaves_out(cli, tmp_path):
    write_csv(tmp_path / "t.csv", [ROW] * 3)
    command = "protect", "t.csv", "--plan", "plan.toml", "-o", "r.parquet"
    result = cli(*command, "--json").json
    assert (result["epsilon"], result["uncovered"]) == (1.3, ["pay", "town"])
    assert result["noise_epsilons"]["pay"] == pytest.approx(23.7, abs=0.3)
    assert result["domains_from_data"] == ["age"]
    said = cli(*command).out
    assert "local epsilon 1.3 for one row" in said
    assert "It does not cover pay, town" in said
    assert "Hashed" not in said
    assert cli(*command, "--no-label", "--json").json["epsilon"] == 1.2


def test_reports_lie_on_a_grid_in_the_columns_own_units():
    protect([ROW] * 20_000)
    release = pq.read_table("r.parquet")
    assert set(release["liked"].to_pylist()) == {"no", "yes"}
    assert (release["age"].to_numpy() % 1 == 0).all()
    pay = release["pay"].to_numpy()
    assert (pay * 256 / 1000 % 1 == 0.5).all()
    assert (pay.mean(), pay.std()) == pytest.approx((500, 1000 / 3.92), rel=0.02)


def test_odd_cells_are_counted_and_leave_no_trace(caplog):
    odd = {"liked": "", "age": "400", "day": "9", "pay": "NA", "town": "Oban"}
    result = protect([odd] * 4000 + [{**ROW, "age": "old"}], skip_bad_rows=True)
    assert (result.rows, result.skipped) == (4001, 0)
    assert result.odd_cells == {
        "liked": {"missing": 4000},
        "age": {"out_of_range": 4000, "unreadable": 1},
        "day": {"unlisted": 4000},
        "pay": {"missing": 4000},
    }
    assert "replaced by a random value" in caplog.text
    release = pq.read_table("r.parquet")
    assert release["liked"].to_pylist().count("yes") == pytest.approx(2000, abs=160)
    assert np.isfinite(release["pay"].to_numpy()).all()
    assert release["age"].to_numpy().max() < 130
    assert b"4000" not in pq.read_metadata("r.parquet").metadata[b"hideleaf"]


def test_a_word_among_numbers_stops_the_release(tmp_path):
    with pytest.raises(hideleaf.TableError, match="not a number"):
        protect([ROW, {**ROW, "age": "old"}])
    assert not (tmp_path / "r.parquet").exists()


@pytest.mark.parametrize("place", [0, 1, 2])
def test_a_blank_row_is_not_dropped_in_silence(tmp_path, caplog, place):
    write_csv(tmp_path / "t.csv", [*[ROW] * place, dict.fromkeys(ROW, ""), *[ROW] * (2 - place)])
    assert protect("t.csv").rows == 2
    assert "1 blank row(s) have no report" in caplog.text
    caplog.clear()
    protect(write_csv(tmp_path / "t.csv", [ROW]))
    assert "blank" not in caplog.text


def test_rows_read_twice_are_randomized_once():
    keyed, table = open_plan("plan.toml", None), [ROW] * 200
    rows = Source(table, {}).protected(keyed)
    first, second = (list(rows.map(lambda batch: batch["age"].to_pylist())) for _ in range(2))
    assert first == second == [rows.head(200)[0]["age"].to_pylist()]
    streamed = ProtectedTable(Source(table, {}).table(), keyed)
    streamed.head(1)
    with pytest.raises(RuntimeError, match="only once"):
        list(streamed.map(len))


def test_the_owner_scores_true_values():
    sealed = open_plan("plan.toml", None).sealed
    (batch,) = Source([ROW], {}).rows_for_model(sealed, "model", None, labelled=True).head(1)
    assert [batch[true_field(name)][0].as_py() for name in ("age", "day")] == [23, 2]
    assert batch["liked"][0].as_py() == "Yes"
    assert "age" not in batch.columns


def test_a_release_serves_as_its_own_plan():
    protect([ROW])
    assert hideleaf.protect([ROW], plan="r.parquet", output="next.parquet").epsilon == 1.3
    assert Source(["r.parquet", "next.parquet"], {}).release.rows == 2


def test_a_question_does_not_change_the_fingerprint_but_an_epsilon_does(tmp_path):
    def fingerprint(text):
        (tmp_path / "p.toml").write_text(text)
        return open_plan("p.toml", None).sealed.public.fingerprint

    assert fingerprint(PLAN) == fingerprint(PLAN.replace('domain = "data"', 'question = "Age?"'))
    assert fingerprint(PLAN) != fingerprint(PLAN.replace("0.2", "0.3"))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "either `range`"),
        ({"range": [5, 1]}, "lower end first"),
        ({"range": [0, 1], "other": True}, "belongs with `values`"),
        ({"range": [0, 1], "epsilon": 0}, "epsilon"),
        ({"range": [0, 1], "epsilon": float("inf")}, "epsilon"),
        ({"range": [0, 1], "epsilom": 1}, "not a known setting"),
        ({"values": ["a"]}, "at least two"),
        ({"values": ["a", " A"]}, "twice"),
        ({"values": ["a", "b"], "subset": 2}, "less than"),
    ],
)
def test_a_faulty_column_is_refused(settings, cause):
    column = {"method": "randomize", "epsilon": 1, **settings}
    with pytest.raises(hideleaf.PlanError, match=cause):
        parse_plan({"format": 1, "columns": {"x": column}}, "plan.toml")


def test_a_label_reports_one_class():
    column = {"method": "randomize", "epsilon": 1, "values": list("abcdefghijkl")}
    plan = parse_plan({"format": 1, "label": "y", "columns": {"x": column, "y": column}}, "plan")
    assert [column.subset for column in plan.columns.values()] == [3, 1]


def test_a_draft_keeps_within_its_total_and_hides_rare_values(caplog, tmp_path):
    rows = customers(1000, seed=1)
    rows[0]["hometown"] = "Tristan da Cunha"
    with caplog.at_level(logging.WARNING):
        drafted = hideleaf.plan(rows, label="churned", epsilon=2, output="plan.toml")
    columns = tomllib.loads(drafted.text)["columns"]
    assert {column["domain"] for column in columns.values()} == {"data"}
    assert "Tristan" not in drafted.text
    assert columns["hometown"]["other"]
    assert columns["monthly_spend"]["missing"]
    low, high = columns["monthly_spend"]["range"]
    assert low == 0
    assert high % 100 == 0
    assert high > max(row["monthly_spend"] or 0 for row in rows)
    assert "makes them public" in caplog.text
    assert "'last_note' is left out" in caplog.text
    result = protect(rows)
    assert 1.99 < result.epsilon == drafted.epsilon <= 2
    assert result.uncovered == []


def test_a_draft_of_named_columns(cli, shop):
    command = "plan", shop.table, "--columns", "Hometown", "-o", "p.toml", "--epsilon"
    assert cli(*command, 3, "--json").json["columns"] == {"hometown": "randomize"}
    assert "--epsilon must be" in cli(*command, "nan", status=2).err
