"""One table gives the same tokens however it was saved, or a notice says that it may not."""

import csv
import datetime
import tomllib
from decimal import Decimal

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from samples import SECRET

import hideleaf
from hideleaf.sklearn import TokenTransformer
from hideleaf.spec.canonical import fold
from hideleaf.spec.dates import read_moment

MINUTES = st.integers(0, 59)
FORMATS = {
    "0%": (st.integers(0, 150).map(lambda n: n / 100), "{:.0%}".format),
    "0.0%": (st.integers(-999, 999).map(lambda n: n / 1000), "{:.1%}".format),
    "0.00": (st.integers(0, 1), "{:.2f}".format),
    "00000": (st.integers(1, 20_000), "{:05}".format),
    "#,##0.00": (st.integers(0, 10**8).map(lambda n: n / 100), "{:,.2f}".format),
    "$0.00": (st.integers(1, 40), "${:.2f}".format),
    "0.00E+00": (st.integers(1, 999).map(lambda n: n * 100), "{:.2E}".format),
    "h:mm": (st.builds(datetime.time, st.integers(0, 23), MINUTES), "{0.hour}:{0:%M}".format),
    "hh:mm AM/PM": (st.builds(datetime.time, st.integers(0, 23)), "{:%I:%M %p}".format),
    "d mmm yyyy": (st.dates(datetime.date(1950, 1, 1)), "{0.day} {0:%b %Y}".format),
    "General": (st.booleans(), lambda value: str(value).upper()),
    "@": (st.sampled_from(["Ayr", "Bude", "007", "7"]), str),
    "000-0000": (st.integers(10**6, 10**7 - 1), lambda n: f"{n // 10**4}-{n % 10**4:04}"),
}  # fmt: skip
# No reading of the stored number can give this one's text.
UNREADABLE = "000-0000"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save_three_ways(columns):
    """`columns` has each column's values under its number format."""
    names = [f"x{place}" for place in range(len(columns))]
    book, rows = openpyxl.Workbook(), list(zip(*columns.values(), strict=True))
    book.active.append(["row", *names])
    with open("t.csv", "w", newline="") as file:  # noqa: PTH123
        csv.writer(file).writerow(["row", *names])
        for number, row in enumerate(rows):
            book.active.append([f"r{number}", *row])
            shown = [f"r{number}"]
            for cell, form, value in zip(book.active[number + 2][1:], columns, row, strict=True):
                cell.number_format = form
                shown.append("" if value is None else FORMATS[form][1](value))
            csv.writer(file).writerow(shown)
    book.save("t.xlsx")
    typed = dict(zip(names, columns.values(), strict=True))
    pq.write_table(pa.table({"row": [f"r{n}" for n in range(len(rows))], **typed}), "t.parquet")
    return ["t.csv", "t.xlsx", "t.parquet"]


def tokens(source, plan="plan.toml", **options):
    hideleaf.protect(source, plan=plan, key=SECRET, output="r.parquet", shuffle=False, **options)
    return pq.read_table("r.parquet").to_pydict()


def drafted(cells, **options):
    plan = hideleaf.plan({"x": cells}, output="plan.toml", **options)
    column = tomllib.loads(plan.text)["columns"]["x"]
    return {name: value for name, value in column.items() if name not in ("method", "edges")}


@settings(
    max_examples=30,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.data())
def test_a_typed_table_gives_equal_tokens_from_every_file_or_a_notice(caplog, data):
    count = data.draw(st.integers(3, 25))
    forms = data.draw(st.lists(st.sampled_from(list(FORMATS)), min_size=1, max_size=5, unique=True))
    columns = {
        form: [
            *data.draw(st.lists(FORMATS[form][0], min_size=count, max_size=count)),
            data.draw(st.none() | FORMATS[form][0]),
        ]
        for form in forms
    }
    files = save_three_ways(columns)
    first = data.draw(st.sampled_from(files))
    hideleaf.plan(first, output="plan.toml")
    expected = tokens(first)
    for other in files:
        caplog.clear()
        try:
            said = "" if tokens(other) == expected else caplog.text or "nothing"
        except hideleaf.TableError as error:
            said = str(error)
        assert not said or (UNREADABLE in forms and f"'x{forms.index(UNREADABLE)}'" in said)


OLD_PLAN = 'format = 1\n[columns.x0]\nmethod = "hash"\n'


@pytest.mark.parametrize(
    ("form", "values", "setting", "source"),
    [
        ("0%", [0.05, 0.2, 0.3, 0.35, 0.45], 'as = "number"\nedges = [0.1, 0.3]', "t.csv"),
        ("0%", [0.05, 0.2, 0.3, 0.35, 0.45], 'as = "number"\nedges = [10, 30]', "t.xlsx"),
        ("0.00", [0, 1, 1], "digits = true", "t.csv"),
        ("00000", [501, 730], "digits = true", "t.csv"),
        ("00000", [501, 730], "", "t.xlsx"),
        ("h:mm", [datetime.time(9, 30)], "", "t.csv"),
        ("h:mm", [datetime.time(9, 30)], "", "t.xlsx"),
    ],
)
def test_an_older_plan_keeps_forms_apart_and_says_so(
    tmp_path, caplog, form, values, setting, source
):
    save_three_ways({form: values})
    (tmp_path / "plan.toml").write_text(OLD_PLAN + setting)
    found = tokens(source)
    assert "column 'x0'" in caplog.text
    assert found != tokens("t.csv" if source == "t.xlsx" else "t.xlsx")


def test_predict_names_a_column_that_an_older_plan_knew_in_another_form(tmp_path):
    save_three_ways({"0.00": [0, 1] * 40, "@": ["Ayr", "Bude"] * 40})
    plan = OLD_PLAN.replace("\n", '\nlabel = "x1"\n', 1) + "digits = true"
    (tmp_path / "plan.toml").write_text(plan + '\n[columns.x1]\nmethod = "keep"')
    hideleaf.train("t.csv", plan="plan.toml", key=SECRET, output="model")
    assert hideleaf.predict("model", "t.csv", key=SECRET).drifted == []
    assert hideleaf.predict("model", "t.xlsx", key=SECRET).drifted == ["x0"]


@pytest.mark.parametrize(("first", "later"), [("t.csv", "t.xlsx"), ("t.xlsx", "t.csv")])
def test_a_label_in_percent_is_named(caplog, first, later):
    save_three_ways({"0%": [n / 100 for n in range(60)], "@": ["Ayr"] * 30 + ["Bude"] * 30})
    hideleaf.train(first, label="x0", task="regress", key=SECRET, output="model")
    assert ("'x0' is in percent" in caplog.text) == (first == "t.csv")
    hideleaf.evaluate("model", first, key=SECRET)
    assert "hundredfold" not in caplog.text
    hideleaf.evaluate("model", later, key=SECRET)
    assert "'x0' and its predictions differ about a hundredfold" in caplog.text


def test_times_that_may_be_shown_as_minutes_and_seconds_are_named(caplog):
    save_three_ways({"h:mm": [datetime.time(0, n, 30) for n in range(5)] * 2})
    hideleaf.plan("t.xlsx", output="plan.toml")
    tokens("t.xlsx")
    assert "column 'x0' has times under an hour" in caplog.text


def test_a_clean_table_gets_no_notice(shop, caplog):
    tokens(shop.test_table, shop.plan)
    assert not caplog.text


def test_codes_that_differ_only_in_their_padding_stay_apart():
    assert drafted(["007", "7", "012"]) == {}
    assert drafted(["007", "8", "012"]) == {"by_value": True}


def test_a_randomized_plan_finds_a_listed_value_in_another_form(tmp_path, caplog):
    column = 'method = "randomize"\nepsilon = 50\n'
    plan = f'format = 1\n[columns.x]\n{column}values = ["0.00", "1.00"]\nother = true\n'
    (tmp_path / "plan.toml").write_text(f"{plan}[columns.y]\n{column}range = [0, 60]")
    assert tokens({"x": [1] * 5, "y": [0.1, 0.2, 0.3, 0.4, 0.5]})["x"] == ["1.00"] * 5
    assert "column 'y' are far smaller" in caplog.text


def test_an_additive_model_names_a_column_in_another_form(caplog):
    rows = [{"x": f"0050{n % 2}", "share": f"{n % 50}%", "y": "ab"[n % 2]} for n in range(3000)]
    hideleaf.train(rows, label="y", epsilon=8, output="model")
    hideleaf.predict("model", {"x": [501] * 5, "share": [0.1, 0.2, 0.3, 0.4, 0.5]})
    assert "column 'x'" in caplog.text
    assert "column 'share'" in caplog.text


@pytest.mark.parametrize("spelling", ["{} kg", "{}km/h", "{} sq. ft", "EUR {}", "{} °C", "{} days"])
def test_amounts_with_a_unit_are_numbers(spelling):
    numbers = [1, 2.5, 7, 12, 30, 45, 80]
    assert drafted([spelling.format(n) for n in numbers])["as"] == "number"
    assert tokens({"x": [spelling.format(n) for n in numbers]}) == tokens({"x": numbers})


@pytest.mark.parametrize(
    ("cells", "kind", "notice"),
    [
        ([f"{n} {'kg' if n % 2 else 'lb'}" for n in range(9)], None, "numbers with units"),
        (["5k", "7k", "9k", *map(str, range(900, 909))], None, "numbers with units"),
        (["5 kg", *map(str, range(9))], "number", "a unit on some"),
        ([*map(str, range(30)), *"xxxcccc"], None, "`missing=`"),
        ([f"2024/02/0{n} 3:04 PM IST" for n in range(1, 9)], None, "`format`"),
        (["1,3", "2", "3", "1,2", "2,3", "1"], "words", "lists of choices"),
        (["1,3,4", "2", "4,1"], "words", None),
        (["1,5", "2", "2,5", "3,5", "5"], "number", None),
        (["1,3", "2,2", "3,1", "2"], "number", None),
    ],
)
def test_a_draft_says_what_it_doubts(caplog, cells, kind, notice):
    assert drafted(cells).get("as") == kind
    assert notice in caplog.text if notice else not caplog.text


def test_a_decimal_comma_that_is_named_is_no_list():
    assert drafted(["1,3", "2", "3", "1,2", "2,3"], decimal=",")["as"] == "number"


@pytest.mark.parametrize(
    "cells", [[Decimal(n) / 4 for n in range(9)], [501, 730] * 4, ["2024-02-01"] * 4]
)
def test_marks_among_numbers_and_dates_are_missing(cells):
    marks = ["..", "…", "***", ":", "[c]", "Suppressed", "Not Applicable", "n.a.", "#DIV/0!"]
    drafted([*cells, *marks])
    emptied = tokens({"x": [*cells, *[None] * len(marks)]})
    assert tokens({"x": [*cells, *marks]}) == emptied
    assert tokens({"x": [*cells, " Hidden", *[-99] * 8]}, missing="hidden,-99") == emptied


def test_an_unknown_mark_is_offered_a_flag_that_costs_no_row():
    drafted([0.5, 1.5])
    with pytest.raises(hideleaf.TableError, match="`missing=`"):
        tokens({"x": [0.5, "hidden"]})


@pytest.mark.parametrize(
    "stamp",
    [
        "2024/02/01 3:04:05 PM GMT+1",
        "2024/02/01 7:34:05 p.m. GMT+5:30",
        "2024/02/01 9:04:05 AM EST",
        "Feb 1, 2024 at 6:04:05 AM UTC-8",
        "Thu Feb 01 2024 15:04:05 GMT+0100 (Central European Standard Time)",
        "Thu Feb 01 14:04:05 +0000 2024",
    ],
)
def test_timestamps_of_forms_and_logs(stamp):
    assert read_moment(fold(stamp)) == datetime.datetime(2024, 2, 1, 14, 4, 5)


@pytest.mark.parametrize("library", [pd, pl])
def test_a_series_is_a_table_of_one_column(library):
    frame = library.DataFrame({"port": ["Ayr", "Bude", None, "Ayr"]})
    one, whole = (TokenTransformer(SECRET).fit_transform(x) for x in (frame["port"], frame))
    assert (one != whole).nnz == 0
