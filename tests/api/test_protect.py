import base64
import json
import re

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from safetensors import safe_open
from samples import TOWNS, WORDS, customers, write_csv

import hideleaf

ROWS = customers(300, seed=3)
ROWS[5]["branch_office"] = None
ROWS[6]["hometown"] = "007"
ROWS[7]["hometown"] = None


def as_workbook(folder):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    for row in [["Customers"], [], list(ROWS[0]), *(list(row.values()) for row in ROWS)]:
        sheet.append(row)
    book.save(folder / "t.xlsx")
    return folder / "t.xlsx"


def as_json_lines(folder):
    present = ({name: cell for name, cell in row.items() if cell is not None} for row in ROWS)
    (folder / "t.jsonl").write_text("\n".join(json.dumps(row, default=str) for row in present))
    return folder / "t.jsonl"


def as_parquet(folder):
    pd.DataFrame(ROWS).set_index("hometown").to_parquet(folder / "t.parquet")
    return folder / "t.parquet"


def as_categories(folder):
    frame = pd.DataFrame(ROWS).astype({"hometown": "category", "churned": "category"})
    frame["churned"] = frame["churned"].cat.add_categories("Wellington")
    frame["joined_on"] = pd.to_datetime(frame["joined_on"])
    return frame


def as_typed_by_hand(folder):
    rows = [
        {
            f" {name.upper()}": f" {str(cell or '').upper()}  "
            for name, cell in reversed(row.items())
        }
        | {" CHURNED": row["churned"], "extra": "a\nb"}
        for row in ROWS
    ]
    return write_csv(folder / "typed.csv", rows, delimiter=";")


def as_european(folder):
    rows = [
        row
        | {
            "monthly_spend": str(row["monthly_spend"] or "").replace(".", ","),
            "branch_office": row["branch_office"] and f"{row['branch_office']:,}".replace(",", "."),
            "joined_on": f"{row['joined_on']:%d.%m.%Y}",
        }
        for row in ROWS
    ]
    return write_csv(folder / "european.csv", rows, delimiter=";")


FORMS = {
    "dicts": lambda folder: iter(ROWS),
    "pandas": lambda folder: pd.DataFrame(ROWS),
    "pandas with an index": lambda folder: pd.DataFrame(ROWS).set_index("hometown"),
    "pandas categories": as_categories,
    "polars": lambda folder: pl.DataFrame(ROWS),
    "arrow": lambda folder: pa.Table.from_pylist(ROWS),
    "xlsx": as_workbook,
    "jsonl": as_json_lines,
    "parquet": as_parquet,
    "typed by hand": as_typed_by_hand,
    "european": as_european,
    "two files": lambda folder: [
        write_csv(folder / "a.csv", ROWS[:100]),
        write_csv(
            folder / "b.tsv", [dict(reversed(row.items())) for row in ROWS[100:]], delimiter="\t"
        ),
    ],
}


@pytest.fixture
def release_of(shop, tmp_path):
    def protect(table, **options):
        options = {"plan": shop.plan, "key": shop.key, "output": tmp_path / "r.parquet", **options}
        return hideleaf.protect(table, **options).output

    return protect


@pytest.mark.parametrize("form", FORMS)
def test_every_kind_of_table_gives_the_same_tokens(release_of, tmp_path, form):
    clean = pq.read_table(release_of(write_csv(tmp_path / "clean.csv", ROWS)))
    assert pq.read_table(release_of(FORMS[form](tmp_path))).equals(clean)


@pytest.mark.parametrize("form", FORMS)
def test_no_hashed_name_or_value_rides_along(release_of, tmp_path, form):
    release = release_of(FORMS[form](tmp_path))
    model = hideleaf.train(release, output=tmp_path / "model", passes=1, bits=10).output
    metadata = pq.read_metadata(release)
    with safe_open(model, "numpy") as stored:
        headers = [
            json.loads(stored.metadata()["hideleaf"]),
            json.loads(metadata.metadata[b"hideleaf"]),
        ]
    assert list(metadata.metadata) == [b"hideleaf"]
    seals = b"".join(base64.b64decode(header["plan"].pop("sealed")) for header in headers)
    decoded = repr([headers, metadata.to_dict(), pq.read_table(release).to_pydict()]).encode()
    everything = (release.read_bytes() + model.read_bytes() + seals + decoded).lower()
    hashed = [name for name in ROWS[0] if name != "churned"]
    for secret in [*hashed, *TOWNS, *WORDS, "2023-", "edges"]:
        assert secret.lower().encode() not in everything
    assert not re.search(rb"\b%d\b" % ROWS[0]["branch_office"], everything)


def test_a_release_holds_only_planned_columns_in_hashed_order(shop, release_of):
    result = hideleaf.protect(
        [row | {"passport": "X1"} for row in ROWS],
        plan=shop.plan,
        key=shop.key,
        output=release_of(ROWS),
    )
    assert (result.rows, result.epsilon, result.left_out, result.clear) == (
        300,
        None,
        1,
        ["churned"],
    )
    assert sorted(result.uncovered) == sorted(ROWS[0])
    *hashed, label = pq.read_schema(result.output).names
    assert label == "churned"
    assert hashed == sorted(hashed)
    assert all(re.fullmatch(r"h_[0-9a-f]{16}(_\d)?", name) for name in hashed)


@pytest.mark.parametrize("home", ["release", "model"])
def test_a_release_or_a_model_serves_as_the_plan(shop, release_of, home):
    expected = pq.read_table(release_of(ROWS))
    assert pq.read_table(release_of(ROWS, plan=getattr(shop, home))).equals(expected)
    with pytest.raises(hideleaf.MismatchError, match="not the key"):
        release_of(ROWS, plan=getattr(shop, home), key=bytes(32))


def test_another_scope_shares_no_name_token_or_check(shop, release_of, tmp_path):
    def visible(path):
        public = json.loads(pq.read_metadata(path).metadata[b"hideleaf"])["plan"]["public"]
        table = pq.read_table(path).drop_columns("churned")
        return {public["key_check"], *table.column_names, *map(str, table.to_pylist()[0].values())}

    (tmp_path / "scoped.toml").write_text('scope = "b"\n' + shop.plan.read_text())
    assert not visible(release_of(ROWS)) & visible(release_of(ROWS, plan=tmp_path / "scoped.toml"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"monthly_spend": "SECRET"}, "row 11, column 'monthly_spend': this cell is not a number"),
        ({"monthly_spend": "1,234"}, "row 11.*`decimal="),
        ({"joined_on": "SECRET"}, "row 11, column 'joined_on'.*not a date"),
        ({"joined_on": "01/02/2024"}, "row 11.*`day_first=True`"),
        ({"churned": ""}, "row 11.*label is missing"),
        ({"churned": "Y"}, "row 11.*spelled two ways"),
        ({"churned": "yes!"}, "row 11.*spelled two ways"),
        ({"hometown": ["SECRET"]}, "'hometown'.*single values"),
    ],
)
def test_a_bad_cell_is_located_and_leaves_no_output(release_of, tmp_path, change, message):
    with pytest.raises(hideleaf.TableError, match=message) as caught:
        release_of([*ROWS[:10], ROWS[10] | change])
    assert "SECRET" not in str(caught.value)
    assert not list(tmp_path.iterdir())


def test_skipped_rows_are_counted(shop, tmp_path):
    rows = [*ROWS, ROWS[0] | {"monthly_spend": "x", "churned": ""}, ROWS[0] | {"churned": "NA"}]
    result = hideleaf.protect(
        rows, plan=shop.plan, key=shop.key, output=tmp_path / "r", skip_bad_rows=True
    )
    assert (result.rows, result.skipped, pq.read_metadata(result.output).num_rows) == (300, 2, 300)


def test_an_output_never_destroys_an_input_or_a_key(shop, release_of):
    for output, message in (
        (shop.table, "also an input"),
        (shop.plan, "also an input"),
        (shop.key, "a key"),
    ):
        with pytest.raises(hideleaf.HideleafError, match=message):
            release_of(shop.table, output=output)
