"""The same baskets give the same supports, however they are laid out."""

import csv
import gzip
import json
import random

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from basket_samples import GOODS, plain_supports, shopping, supports, write_lines

import hideleaf
from hideleaf.core.tables import Table, _delimited, _input

BASKETS = shopping(200)
TRUTH = plain_supports(BASKETS)
PADDED = [basket + [""] * (4 - len(basket)) for basket in BASKETS]
LONG = [(f"T{number}", item) for number, basket in enumerate(BASKETS) for item in basket]
MARKS = pd.DataFrame([{good: good in basket for good in GOODS} for basket in BASKETS])
LISTS = pd.DataFrame({"id": range(len(BASKETS)), "bought": BASKETS})


def mined(source, **options):
    return supports(hideleaf.mine(source, min_support=1e-9, **options))


def write_rows(path, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows(rows)


def as_cells(spelling):
    return lambda path: LISTS.assign(bought=LISTS["bought"].map(spelling)).to_csv(path, index=False)


FILES = {
    "commas": lambda path: write_lines(path, BASKETS),
    "commas and spaces, CRLF": lambda path: write_lines(path, BASKETS, ", ", "\r\n"),
    "semicolons, blank lines": lambda path: write_lines(path, BASKETS, ";", ";\n\n"),
    "tabs, CR": lambda path: write_lines(path, BASKETS, "\t", "\r"),
    "repeats": lambda path: write_lines(path, [[*b, b[0].upper()] for b in BASKETS], "|"),
    "quoted": lambda path: write_rows(path, BASKETS, quoting=csv.QUOTE_ALL),
    "quoted at spaces": lambda path: write_rows(path, BASKETS, delimiter=" "),
    "padded": lambda path: write_rows(path, PADDED),
    "headed": lambda path: write_rows(path, [[f"Item {n}" for n in range(1, 5)], *PADDED]),
    "titled": lambda path: write_rows(path, [["Sales in May"], [], *BASKETS]),
    "remarks": lambda path: write_rows(path, [["sep=", ""], ["Made:", "today"], *BASKETS]),
    "from pandas": lambda path: pd.DataFrame(PADDED).to_csv(path, index=False),
    "gzip": lambda path: path.write_bytes(gzip.compress(write_lines(path, BASKETS).read_bytes())),
    "sheet": lambda path: pd.DataFrame(PADDED).to_excel(
        path, engine="openpyxl", header=False, index=False
    ),
    "Parquet lists": lambda path: pq.write_table(pa.Table.from_pandas(LISTS), path),
    "JSON lists": lambda path: LISTS.to_json(path, orient="records", lines=True),
    "Python lists as text": as_cells(str),
    "JSON lists as text": as_cells(json.dumps),
    "NumPy lists as text": as_cells(lambda basket: str(np.array(basket))),
    "PostgreSQL lists": as_cells(lambda basket: "{" + ",".join(basket) + "}"),
    "true and false": lambda path: MARKS.to_csv(path),
    "ones, with ids": lambda path: MARKS.astype(int).rename_axis("id").to_csv(path),
    "Parquet marks": lambda path: MARKS.to_parquet(path),
    "sheet of marks": lambda path: MARKS.to_excel(path, engine="openpyxl", index=False),
}


@pytest.mark.parametrize("form", FILES)
def test_files_that_need_no_flags(tmp_path, cli, form):
    path = tmp_path / "baskets.xlsx"
    FILES[form](path)
    assert mined(path) == TRUTH
    piped = cli("mine", "-", "--min-support", 1e-9, "--json", stdin=path.read_bytes()).json
    assert len(piped["itemsets"]) == len(TRUTH)
    hideleaf.plan(path, baskets=True, epsilon=4, output=tmp_path / "plan")
    release = hideleaf.protect(path, plan=tmp_path / "plan", output=tmp_path / "release")
    assert (release.rows, release.unlisted_items) == (len(BASKETS), 0)


OBJECTS = {
    "lists": lambda: BASKETS,
    "generator of sets": lambda: map(set, BASKETS),
    "dicts": lambda: ({"items": tuple(basket)} for basket in BASKETS),
    "pandas": lambda: LISTS,
    "pandas series": lambda: LISTS["bought"],
    "pandas sparse": lambda: MARKS.astype(pd.SparseDtype(bool, False)),
    "Polars": lambda: pl.DataFrame({"bought": BASKETS}),
    "Arrow": lambda: pa.array(BASKETS),
}


@pytest.mark.parametrize("form", OBJECTS)
def test_objects_in_memory(form):
    assert mined(OBJECTS[form]()) == TRUTH


def test_numbers_at_spaces_in_many_pieces_and_files(tmp_path, monkeypatch):
    monkeypatch.setattr(_delimited, "PIECE_BYTES", 50)
    monkeypatch.setattr(_input, "HEAD_BYTES", 100)
    numbered = [list("0123"), *([str(GOODS.index(item)) for item in b] for b in BASKETS)]
    first = write_lines(tmp_path / "a", numbered[:90], " ", " \r\n")
    second = write_lines(tmp_path / "b", numbered[90:], "  ")
    assert mined([first, second]) == plain_supports(numbered)


@pytest.mark.parametrize(
    ("rows", "doubt"),
    [
        ([["first", "second"], *BASKETS], "`header_row=`"),
        ([[f"T{number}", *basket] for number, basket in enumerate(BASKETS)], "an id"),
    ],
)
def test_what_may_not_be_items_is_mentioned(tmp_path, caplog, rows, doubt):
    mined(write_lines(tmp_path / "t", rows))
    assert doubt in caplog.text


def test_a_column_of_separated_text(tmp_path):
    as_cells("; ".join)(tmp_path / "t")
    assert mined(tmp_path / "t", item="Bought") == TRUTH


def test_long_form_in_any_order_with_repeats_returns_and_labels(tmp_path):
    rows = [(group, item, item.upper(), "1,000") for group, item in LONG * 2]
    rows += [("C1", "tea", "damaged", "-1"), ("T0", "caviar", "", "0")]
    random.Random(0).shuffle(rows)
    header = ("Invoice", "Code", "Name", "Count")
    write_rows(tmp_path / "a", [header, *rows[:300]])
    write_rows(tmp_path / "b", [header, *rows[300:]])
    layout = {"group": "invoice", "item": "code", "quantity": "count", "item_name": "name"}
    result = hideleaf.mine([tmp_path / "a", tmp_path / "b"], min_support=1e-9, **layout)
    assert supports(result) == TRUTH
    assert (result.returns, result.names["tea"]) == (2, "TEA")


def test_empty_baskets_count_where_a_layout_can_show_them():
    assert mined([["a"], [], ["a", None], []]) == {frozenset("a"): 0.5}
    assert mined({"a": [1, 0, 1, 0], "b": [0, 0, 0, 0]}) == {frozenset("a"): 0.5}
    assert mined({"a": [3, 0, 1, 0], "b": [0] * 4}, layout="one-hot") == {frozenset("a"): 0.5}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("order,sku\n" + "".join(f"{g},{i}\n" for g, i in LONG), {}, "pass `group=` and `item=`"),
        ('id,items\n1,"a,secret"\n2,"b,c"\n', {}, "`item=` for a column of lists"),
        ('items\n"a,secret"\n"b,c"\n', {}, "`item=` for a column of lists"),
        ('["a","secret"]\n["b"]\n', {}, "brackets"),
        ('a,b\nc,"secret\n', {}, "row 2: .*never closed"),
        ("\n \n,,\n", {}, "no baskets"),
        ("", {}, "no baskets"),
        ("g,i\n1,a\n,secret\n", {"group": "g", "item": "i"}, "row 3, column 'g'"),
        ("g,i,q\n1,a,1\n1,b,secret\n", {"group": "g", "item": "i", "quantity": "q"}, "row 3"),
        ("g,i\n1,a\n", {"group": "g"}, "both `group=` and `item=`"),
        ("g,i\n1,a\n", {"quantity": "i"}, "go with `group=`"),
        ("a,b\n1,0\n0,secret\n", {"layout": "one-hot"}, "row 3, column 'b'"),
        ('{"i": [["secret"]]}\n', {"item": "i"}, "flatten"),
        ("a\n", {"layout": "wide"}, "`layout=` must be"),
    ],
)
def test_unclear_or_broken_files_name_the_cause(tmp_path, content, options, message):
    (tmp_path / "t").write_text(content, encoding="utf-8")
    with pytest.raises(hideleaf.HideleafError, match=message) as caught:
        mined(tmp_path / "t", **options)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("g,i\n1,a\n,b\n2,a\n3,a,b\n", {"group": "g", "item": "i"}),
        ("a,b\n1,0\nmaybe,0\n1,0\n1\n", {"layout": "one-hot"}),
    ],
)
def test_bad_rows_can_be_skipped_and_counted(tmp_path, content, options):
    (tmp_path / "t").write_text(content)
    result = hideleaf.mine(tmp_path / "t", min_support=0.1, skip_bad_rows=True, **options)
    assert (result.baskets, result.skipped, supports(result)) == (2, 2, {frozenset("a"): 1})


def test_other_commands_still_refuse_a_column_of_lists():
    with pytest.raises(hideleaf.TableError, match="flatten"):
        list(Table(LISTS).batches())


def test_a_blank_row_among_marks_is_an_empty_basket(tmp_path):
    (tmp_path / "t").write_text("a,b\n,\nx,x\n\nx,\n,\n\n")
    assert mined(tmp_path / "t")[frozenset("a")] == 0.5
    assert mined(tmp_path / "t", blank_rows="drop")[frozenset("a")] == 1
    assert mined({"a": ["x", None], "b": ["x", None]})[frozenset("a")] == 0.5
    (tmp_path / "t").write_text("a,b\n1,1\n,\n0,1\n")
    assert mined(tmp_path / "t")[frozenset("a")] == 0.5


def test_blank_lines_are_mentioned_and_can_be_counted(tmp_path):
    (tmp_path / "t").write_text("a,b\n\nb,a,c\n\n")
    assert "1 blank row" in hideleaf.mine(tmp_path / "t", min_support=0.1).notes[0]
    assert mined(tmp_path / "t", blank_rows="keep")[frozenset("a")] == pytest.approx(2 / 3)


@pytest.mark.parametrize("header", ["id,item", "Transaction,Item", "basket,product", "item,till"])
@pytest.mark.parametrize("count", [3, len(BASKETS)])
def test_two_columns_of_ids_and_items_need_no_flags(tmp_path, header, count):
    rows = [(number, item) for number, basket in enumerate(BASKETS[:count]) for item in basket]
    step = -1 if header.startswith("item") else 1
    write_rows(tmp_path / "t", [header.split(","), *(row[::step] for row in rows)])
    assert mined(tmp_path / "t") == plain_supports(BASKETS[:count])


@pytest.mark.parametrize("options", [{}, {"item": "items"}, {"group": "id", "item": "items"}])
@pytest.mark.parametrize("dialect", [{}, {"delimiter": "\t", "quotechar": "'"}, {"delimiter": ";"}])
@pytest.mark.parametrize("baskets", [BASKETS, [["tea"], ["jam"], ["tea", "jam"], ["tea"], ["ham"]]])
def test_a_list_in_a_cell_is_never_one_item(tmp_path, baskets, dialect, options):
    rows = [("id", "items"), *enumerate(map(json.dumps, baskets))]
    for first in (0,) if "group" in options or dialect else (0, 1):
        write_rows(tmp_path / "t", [row[first:] for row in rows], **dialect)
        assert mined(tmp_path / "t", **options) == plain_supports(baskets)
    assert mined({"id": range(len(baskets)), "items": baskets}, **options) == plain_supports(
        baskets
    )
