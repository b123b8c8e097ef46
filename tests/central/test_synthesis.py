"""`synthesize --epsilon`, and its report."""

import datetime
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from central_samples import TRADES
from collector_samples import require
from scipy import stats
from sklearn.metrics import roc_auc_score

import hideleaf

pytestmark = pytest.mark.usefixtures("seeded")


def test_columns_keep_their_types_and_shares(staff):
    made, real = pq.read_table(staff.synthetic), staff.rows
    assert made.column_names == real.column_names
    assert len(made) == pytest.approx(12_000, abs=300)
    assert staff.made.empty == ["number", "name"]
    assert made["name"].null_count == made["number"].null_count == len(made)
    types = [made.schema.field(name).type for name in ("age", "bonus", "hired", "floor")]
    assert types == [pa.int64(), pa.float64(), pa.date32(), pa.int64()]
    assert set(made["trade"].to_pylist()) == set(TRADES)
    assert np.mean(made["bonus"].to_numpy() == 0) == pytest.approx(0.8, abs=0.02)
    assert made["floor"].null_count / len(made) == pytest.approx(0.25, abs=0.02)
    assert min(made["hired"].to_pylist()) > datetime.date(2014, 6, 1)
    for name in ("age", "bonus", "pay", "hired"):
        sides = (each[name].to_numpy().astype(float) for each in (made, real))
        assert stats.ks_2samp(*sides).statistic < 0.04


def test_links_between_columns_are_kept(staff):
    figures = []
    for table in (pq.read_table(staff.synthetic).to_pandas(), staff.rows.to_pandas()):
        pay = table.groupby("trade")["pay"].mean()
        auc = roc_auc_score(table["insured"], table["age"])
        figures.append([table["age"].corr(table["pay"]), auc, pay["Nurse"] / pay["Baker"]])
    assert figures[0] == pytest.approx(figures[1], abs=0.06)


def test_the_command_writes_the_rows_that_are_asked_for(staff, cli, tmp_path):
    flags = "--epsilon", "1", "--rows", "77", "--columns", "age", "-o", tmp_path / "made.csv"
    assert cli("synthesize", staff.table, *flags, "--json").json["privacy"]["epsilon"] == 1
    lines = (tmp_path / "made.csv").read_text().splitlines()
    assert (len(lines), all(line.isdigit() for line in lines[1:])) == (78, True)
    assert "--epsilon" in cli("synthesize", staff.table, "-o", tmp_path / "no.csv", status=2).err


def test_another_spelling_of_the_file_gives_the_same_table(staff, tmp_path):
    frame = staff.rows.select(["bonus", "hired"]).to_pandas(date_as_object=False)
    frame["pay"] = [f"{each:,.0f}".replace(",", ".") for each in staff.rows["pay"].to_pylist()]
    frame.to_csv(tmp_path / "de.csv", sep=";", decimal=",", date_format="%d.%m.%Y", index=False)
    made = hideleaf.synthesize(tmp_path / "de.csv", epsilon=2).table
    for name in frame:
        sides = (each[name].to_numpy().astype(float) for each in (made, staff.rows))
        assert stats.ks_2samp(*sides).statistic < 0.03


def test_one_row_neither_names_a_column_nor_takes_others_with_it(tmp_path):
    records = [{"town": "Leeds", "clinic_ref": 7}] + [{"town": "York"}] * 2000
    assert hideleaf.synthesize(records, epsilon=2).columns == ["town"]
    path = tmp_path / "towns.csv"
    path.write_text("age,town\n30,Leeds,UK\n" + "31,York,\n" * 2000)
    made = hideleaf.synthesize(path, epsilon=2)
    assert (made.columns, made.rows) == (["age", "town"], pytest.approx(2000, abs=200))
    path.write_text('age,town,x\n30,"Leeds,a\n' + "31,York,a\n" * 2000 + '32,"Hull",a,b\n')
    assert hideleaf.synthesize(path, epsilon=2).rows == pytest.approx(2000, abs=200)


@pytest.mark.slow
def test_the_pages_in_a_browser(staff, tmp_path):
    sync_playwright = pytest.importorskip("playwright.sync_api").sync_playwright
    markup = "<img src=x onerror=alert(1)>"
    rows = {markup: [markup, "plain"] * 2000, "size": [1, 2, 3, 4] * 1000}
    hideleaf.synthesize(rows, epsilon=2, html=tmp_path / "odd.html")
    sides = {"original": staff.table, "holdout": staff.holdout}
    hideleaf.audit(staff.model, html=tmp_path / "audit.html", **sides)
    pages = {
        staff.page: "Log loss",
        tmp_path / "odd.html": markup,
        tmp_path / "audit.html": "ε = 2",
    }
    program = require(shutil.which("chromium"), "Debian's chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        page = browser.new_page(viewport={"width": 375, "height": 700})
        for path, text in pages.items():
            page.goto(path.as_uri())
            assert text in page.inner_text("body")
            assert not page.locator("img").count()
            assert page.evaluate("document.documentElement.scrollWidth") <= 375
