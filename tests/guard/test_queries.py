"""What a query may say, and that it means what it means in SQL."""

import csv
import sqlite3
from pathlib import Path

import pytest

import hideleaf
from hideleaf import HideleafError, PlanError
from hideleaf.guard._policy import read_policy
from hideleaf.guard._snapshot import take_snapshot

EXACT = 'method = "classical"\nmin_set = 1'


@pytest.mark.parametrize(
    "condition",
    [
        "age > 40",
        "40 >= age AND sex <> 'm'",
        "NOT (income < 60000 OR region = 'North')",
        "age NOT BETWEEN 30 AND 50 OR age IN (31, 32, -1)",
        "(income IS NULL OR age < 60) AND region NOT IN ('East')",
        "income IS NOT NULL AND t.joined >= '2024-06-15'",
        "name <> 'x''; DROP TABLE t; --'",
    ],
)
def test_answers_agree_with_sqlite(office, condition):
    office.rule(EXACT)
    oracle = sqlite3.connect(":memory:")
    oracle.execute("CREATE TABLE t (name, age, income, region, sex, joined)")
    oracle.executemany("INSERT INTO t VALUES (?,?,?,?,?,?)", [[*r.values()] for r in office.rows])
    sql = f"""SELECT sex, region, count(*), count(income), sum(age), avg(income) AS mean
        FROM t WHERE {condition} GROUP BY 1, region;"""
    found = {
        tuple(group.by.values()): [answer.value for answer in group.answers.values()]
        for group in office.ask(sql).groups
        if group.answers["count(*)"].note != "withheld"
    }
    assert found == {row[:2]: pytest.approx(list(row[2:])) for row in oracle.execute(sql)}


@pytest.mark.parametrize(
    "sql",
    [
        "",
        "SELEKT",
        "SELECT count(* FROM t",
        "SELECT * FROM t",
        "SELECT name FROM t",
        "SELECT name, count(*) FROM t",
        "SELECT max(age) FROM t",
        "SELECT sum(name) FROM t",
        "SELECT count(*) OVER () FROM t",
        "SELECT count(*), count(*) FROM t",
        "SELECT count(*)",
        "SELECT count(*) FROM 'staff.csv'",
        "SELECT count(*) FROM read_csv('staff.csv')",
        "SELECT count(*) FROM t, t",
        "SELECT count(*) FROM t TABLESAMPLE 1",
        "SELECT count(*) FROM (SELECT * FROM t) t",
        "WITH t AS (SELECT 1) SELECT count(*) FROM t",
        "SELECT count(*) FROM t UNION SELECT count(*) FROM t",
        "SELECT count(*) FROM t; SELECT count(*) FROM t",
        "SELECT count(*) FROM t WHERE CAST(name AS INT) = 1",
        "SELECT count(*) FROM t WHERE age IN (SELECT age FROM t)",
        "SELECT count(*) FROM t WHERE name > 'p'",
        "SELECT count(*) FROM t WHERE age = 'nan'",
        "SELECT count(*) FROM t WHERE joined > 'soon'",
        "SELECT count(*) FROM t WHERE salary = 1",
        "SELECT count(*) FROM t GROUP BY ROLLUP (sex)",
        "COPY t TO 'out.csv'",
        pytest.param(f"SELECT count(*) FROM t WHERE {'(' * 3000}age = 1{')' * 3000}", id="deep"),
        pytest.param("SELECT count(*) FROM t" + " " * 10_000, id="long"),
    ],
)
def test_anything_else_is_refused_before_the_table_is_opened(office, sql):
    with pytest.raises(HideleafError, match="the query is refused"):
        office.ask(sql, "no such table.csv")


@pytest.mark.parametrize(
    "rest",
    [
        "sum(CASE WHEN name = 'person 7' THEN income ELSE 0 END) FROM t",
        "count(*) FILTER (name = 'person 7') FROM t",
        "median(age) FROM t",
        "count(*) FROM t GROUP BY age > 40",
        "count(*) FROM t GROUP BY name",
    ],
)
def test_the_classical_controls_refuse_what_would_slip_past_them(office, rest):
    office.rule(EXACT)
    with pytest.raises(HideleafError, match=r'needs (method = "noise"|the `values`)'):
        office.ask(f"SELECT {rest}")


def test_a_long_list_is_answered(office):
    office.rule(EXACT)
    ages = ",".join(map(str, range(40, 2000)))
    count = office.one(f"SELECT count(*) FROM t WHERE age IN ({ages})").value
    assert count == sum(row["age"] >= 40 for row in office.rows)


def test_the_database_can_open_no_file(office):
    import duckdb

    from hideleaf.guard._engine import Engine
    from hideleaf.guard._rows import ClearRows

    policy = read_policy(office.policy)
    database = Engine(ClearRows(take_snapshot(office.table, policy, {})), policy).database
    with pytest.raises(duckdb.PermissionException):
        database.execute("SELECT * FROM read_csv(?)", [str(office.table)])
    with pytest.raises(duckdb.InvalidInputException):
        database.execute("SET enable_external_access = true")


def test_no_cell_makes_a_query_fail(office, caplog):
    for row, odd in zip(office.rows, ["secret", "1e999", "1e308", "-1e308", "inf"], strict=False):
        row["income"] = row["joined"] = row["region"] = odd
    sql = "SELECT sum(income), avg(income) FROM t WHERE joined > '2020-01-01' OR age > 0"
    assert office.ask(sql, office.rows).groups
    assert "hold no number" in caplog.text
    assert "secret" not in caplog.text


def test_numbers_and_missing_cells_can_be_groups(office):
    office.rule(EXACT, '[columns.x]\nas = "number"\nvalues = [1, 2.5, ""]')
    result = office.ask("SELECT count(*) FROM t GROUP BY x", {"x": ["1", "1.0", "2.50", "NA", "7"]})
    counts = [(group.by["x"], group.answers["count(*)"].value) for group in result.groups]
    assert counts == [("1", 2), ("2.5", 1), ("", 1)]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("", "`budget` is missing"),
        ("budgit = 1", "`budgit` is not a known setting"),
        ("budget = inf", "finite"),
        ("budget = 1\nmin_set = 5", "no formal guarantee"),
        ('method = "classical"', "at least one"),
        ('method = "classical"\nmin_set = 5\nbudget = 1', "no effect"),
        ('unit = "person"\nbudget = 1', "needs `person`"),
        ('unit = "person"\nperson = "name"\nbudget = 1', "`rows_per_person` is missing"),
        ("budget = 1\n[columns.x]\nrange = [2, 1]", "in column 'x'"),
        ('budget = 1\n[columns.x]\nvalues = ["a", "A"]', "twice"),
        ("budget = ", "not valid TOML"),
    ],
)
def test_a_faulty_policy_is_named(office, settings, cause):
    office.rule(settings)
    with pytest.raises(PlanError, match=cause):
        office.ask("SELECT count(*) FROM t")


def test_the_command_prints_and_writes_the_same_answers(office, cli, tmp_path):
    command = ["guard", "query", office.table, "--policy", office.policy]
    command.append('SELECT sex, count(*) AS "=n" FROM t GROUP BY sex')
    found = cli(*command, "--json", "-o", tmp_path / "answers.csv").json
    assert (found["cost"], found["guarantee"]) == (0.1, "differential privacy")
    with (tmp_path / "answers.csv").open() as file:
        written = [int(row["'=n"]) for row in csv.DictReader(file)]
    assert written == [group["answers"]["=n"]["value"] for group in found["groups"]]
    assert f"{written[0]} [" in cli(*command).out
    assert "is the ledger" in cli(*command, "-o", office.ledger, status=2).err


def test_the_manual_names_all_that_is_public():
    docs = Path(__file__).parents[2] / "docs"
    pages = "".join(page.read_text("utf-8") for page in docs.glob("guard*.md"))
    assert [name for name in hideleaf.guard.__all__ if name not in pages] == []


@pytest.mark.parametrize(
    ("crowd", "one", "options", "total"),
    [(1.125, "3,5", {"decimal": ","}, 12.5), ("1.200.000", 2.5, {}, 9_600_002.5)],
)
def test_one_cell_does_not_change_how_others_are_read(office, crowd, one, options, total):
    office.rule('method = "classical"\nmin_set = 2', '[columns.x]\nas = "number"')
    table = [{"x": crowd}] * 8 + [{"x": one}]
    assert office.one("SELECT sum(x) FROM t", table, **options).value == total


def test_no_row_is_taken_for_a_heading_or_stops_a_query_as_a_total(office, tmp_path, caplog):
    (tmp_path / "t.csv").write_text("town,age\nWhere?,How old?\n" + "Ayr,30\n" * 9 + "Total,270\n")
    office.rule(EXACT, "[columns.age]\nrange = [0, 99]\n")
    assert office.one("SELECT count(*) FROM t", tmp_path / "t.csv").value == 11
    assert "totals row" in caplog.text


def test_a_condition_among_numbers_counts_as_a_number(office):
    office.rule("budget = 1e6")
    total = office.one("SELECT sum(greatest(age > 50, age)) FROM t", epsilon=1e5).value
    assert total == pytest.approx(sum(row["age"] for row in office.rows), abs=1)
