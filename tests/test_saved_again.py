"""`send` and `joint` give the same result, or a message, for a table saved another way."""

import functools
import importlib.util
import itertools

import openpyxl
import pyarrow.parquet as pq
import pytest
from joint_parties import NO_PSI, agree, pooled_id3, together
from samples import SECRET, read_rows

import hideleaf
from hideleaf import HideleafError
from hideleaf.joint._mine import _read
from hideleaf.joint._tree import TREE_FORMAT, TREE_KIND, _require_one_form
from hideleaf.spec.headers import write_header

FORMATS = {"id": "0", "share": "0%", "price": "#,##0.00", "item": "@", "kind": "@"}
ROWS = [
    dict(zip(FORMATS, (1001 + n // 2, share, price, item, "ab"[share > 0.3]), strict=True))
    for n, (share, price, item) in enumerate(
        itertools.product([0.25, 0.5], [1.5, 2, 1234.5], ["tea", "jam"])
    )
]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved_ways(folder, rows=ROWS):
    """Return a plain CSV, a German spreadsheet's CSV, and the spreadsheet; both have a title."""
    lines = [list(FORMATS), *(list(row.values()) for row in rows)]
    (folder / "plain.csv").write_text("".join(",".join(map(str, x)) + "\n" for x in lines))
    text = "Sales\n\n" + ";".join(FORMATS) + "\n"
    for row in rows:
        shown = "{id};{share:.0%};{price:,.2f};{item};{kind}\n".format(**row)
        text += shown.translate(str.maketrans(",.", ".,"))
    (folder / "german.csv").write_text(text)
    book = openpyxl.Workbook()
    for line in [["Sales"], [], *lines]:
        book.active.append(line)
    for cells, form in zip(book.active.columns, FORMATS.values(), strict=True):
        for cell in cells:
            cell.number_format = form
    book.save(folder / "sheet.xlsx")
    return "plain.csv", "german.csv", "sheet.xlsx"


def test_send_gives_the_same_reports(tmp_path):
    pytest.importorskip("fastapi")
    files = saved_ways(tmp_path)
    hideleaf.plan(files[0], output="plan.toml")
    hideleaf.plan("plan.toml", public=True, key=SECRET, output="public.json")
    with hideleaf.serve(plan="public.json", store="store", port=0) as served:
        for file in files:
            hideleaf.send(file, server=served.url, key=SECRET, token=served.sender_token)
    hideleaf.export(store="store", output="sent.parquet")
    hideleaf.protect(files[0], plan="plan.toml", key=SECRET, output="own.parquet")
    sent, own = (pq.read_table(name).to_pylist() for name in ("sent.parquet", "own.parquet"))
    assert sorted(map(repr, sent)) == sorted(map(repr, own * 3))


def test_joint_mine_finds_the_same_customers(tmp_path):
    pytest.importorskip("private_set_intersection", reason=NO_PSI)
    _, german, sheet = saved_ways(tmp_path)
    agreement = agree(tmp_path, "[mine]\nmin_support = 0.4\nmin_confidence = 0.6")
    mine = functools.partial(hideleaf.joint.mine, agreement=agreement)
    ours, _ = together(
        lambda: mine(german, key="north.key"), lambda: mine(sheet, key="south.key", item="kind")
    )
    baskets = [{"id": row["id"], "item": row[name]} for row in ROWS for name in ("item", "kind")]
    pooled = hideleaf.mine(baskets, group="id", item="item", min_support=0.4)
    assert ours.common == ours.baskets == pooled.baskets
    assert len(ours.itemsets) == len(pooled.itemsets)


@pytest.mark.parametrize("form", ["1.001", "1,001", "1\u00a0001", "1001,00", "01001"])
def test_joint_mine_names_ids_in_a_number_format(caplog, form):
    _read([{"id": form, "item": "tea"}], "id", "item", {})
    assert "ids in column 'id'" in caplog.text


@pytest.mark.slow
def test_joint_tree_is_the_same_and_names_a_column_in_another_form(tmp_path, caplog):
    if not importlib.util.find_spec("mpyc"):
        pytest.skip('needs mpyc; run pip install -e ".[test]"')
    plain, _, sheet = saved_ways(tmp_path)
    terms = '[tree]\nlabel = "kind"\ncolumns = ["price", "share"]\ndepth = 1\nshare_values = true'
    grow = functools.partial(hideleaf.joint.tree, agreement=agree(tmp_path, terms))
    in_words = [row | {"price": f"EUR {row['price']}"} for row in read_rows(plain)]
    tables = {"north.key": in_words, "south.key": sheet, "notary.key": None}
    ours, *_ = together(*(functools.partial(grow, rows, key=key) for key, rows in tables.items()))
    assert ours.tree == pooled_id3(read_rows(plain) + in_words, ["price", "share"], "kind", 1)
    assert "share no value of 'price'" in caplog.text
    assert "'share'" not in caplog.text


@pytest.mark.parametrize(
    ("one", "other"),
    [("1.234,50", "1234.5"), ("1,250", "1250"), ("1,250", "1.25"), ("1.250", "1250")],
)
def test_joint_tree_knows_a_number_with_other_marks(one, other):
    with pytest.raises(HideleafError, match="different forms"):
        _require_one_form("price", {one: one}, {other: other})


def test_joint_predict_gives_the_same_classes_or_names_the_column(tmp_path, caplog):
    def predicted(table):
        hideleaf.joint.predict("tree.json", table, output="out.csv")
        return (tmp_path / "out.csv").read_text()

    rows = [row | {"kind": f"{row['share']} at {row['price']}"} for row in ROWS]
    files = saved_ways(tmp_path, rows)
    tree = pooled_id3(read_rows(files[0]), ["price", "share"], "kind", 2)
    (tmp_path / "tree.json").write_text(
        write_header(TREE_KIND, TREE_FORMAT, {"label": "kind", "tree": tree})
    )
    (text,) = set(map(predicted, files))
    assert text.replace('"', "").splitlines()[1:] == [row["kind"] for row in rows]
    assert "no branch" not in caplog.text
    predicted([{"price": "1,235", "share": 0.25}])
    assert "column 'price' has values with no branch" in caplog.text
