"""Tables as surveys, statistics offices and spreadsheets lay them out."""

import csv
import io

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import read_rows

import hideleaf
from hideleaf import TableError
from hideleaf.core.tables import Table, _delimited, _input

HEADER = "port,boats,catch\n"
LINES = [f"{port},{3 + n * 7 % 11},{n}.5\n" for n, port in enumerate(["Ayr", "Bude", "Cobh"] * 4)]
BODY = "".join(LINES)
ROWS = list(csv.DictReader(io.StringIO(HEADER + BODY)))


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        return tmp_path / "t.csv"

    return save


@pytest.fixture
def sheet(tmp_path):
    def save(rows, merged=()):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for area in merged:
            book.active.merge_cells(area)
        book.save(tmp_path / "t.xlsx")
        return tmp_path / "t.xlsx"

    return save


def cells_of(text):
    return [[cell or None for cell in row] for row in csv.reader(io.StringIO(text))]


AROUND = {
    "questions": (HEADER + "Which port?,How many?,How much?\n" + BODY, "rows 1 to 2"),
    "questions and keys": (HEADER + "Port,Boats,Tonnes\n{p},{b},{c}\n" + BODY, "rows 1 to 3"),
    "units": (HEADER + ",,t\n" + BODY, "rows 1 to 2"),
    "title, then units": ("Landings\n\n" + HEADER + ",count,t\n" + BODY, "rows 3 to 4"),
    "wide notes": ("Series,Landings,Annual\nBy,Port,Harbour office\n\n" + HEADER + BODY, "2 line"),
    "dated notes": ("Printed,2026-03-01,Page one\n,,\n" + HEADER + BODY, "1 line"),
    "notes with no gap": ("Source:,Harbour office,Yearbook\n" + HEADER + BODY, "1 line"),
    "footnotes": (HEADER + BODY + ",,\nKey,,\n(a) Estimated,,\n", "row 15 on"),
    "bare footnotes": (
        HEADER + BODY + "Source: ports, harbours, piers, quays\n* Revised",
        "row 14",
    ),
    "a sentence": (HEADER + BODY + "Figures are rounded to half a tonne.,,\n", "row 14 on"),
    "a line, then notes": (HEADER + BODY + "________\n© Harbour office\n", "row 14 on"),
    "a count of rows": (HEADER + BODY + "(12 rows)\n", "row 14 on"),
    "a rule": (HEADER + "---,---,---\n" + BODY, "rows 1 to 2"),
    "a remark below a gap": (HEADER + BODY + ",,\nProvisional figures,,\n", "row 15 on"),
    "wide footnotes": (HEADER + BODY + "\nSource:,Ports,Yearbook\nOslo,Lima,Riga\n", "row 15 on"),
    "numbered notes": (HEADER + BODY + "\n1,Boats of ten metres or more,\n", "row 15 on"),
}


@pytest.mark.parametrize("columns", [None, ["port", "boats", "catch"]], ids=["all", "named"])
@pytest.mark.parametrize("form", AROUND)
def test_what_stands_around_the_rows_is_left_out_with_a_notice(saved, sheet, caplog, form, columns):
    text, notice = AROUND[form]
    assert read_rows(saved(text), columns) == ROWS
    assert notice in caplog.text
    if form != "bare footnotes":
        assert read_rows(sheet(cells_of(text)), columns) == ROWS


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "Deal,unknown,n/a\n" + BODY,
        HEADER + "Deal,,\n" + BODY + "\nEden,,\n",
        HEADER + BODY + "Total,4,2.5\nAyr,1,1.5\nTotal,5,9.5\n" + BODY,
        HEADER + BODY + "Total Recall,4,2.5\n" + BODY,
        "id,remark,fate\n" + "1,fine,\n" * 150 + "2,Note: call me back,\n3,fine,\n",
        HEADER + BODY + "\nNew Quay,4,2.5\n",
        "item,price\nlamp,1999\n" + "".join(f"pin{n},{n}\n" for n in range(9)),
        "name,pet\nAnn,cat\n\nBob,dog\n\nCy,eel\n",
        (HEADER + "Deal,pending,\n" + BODY).replace("\n", "\n\n"),
        HEADER + "Deal,pending,\n" + BODY,
        HEADER + "-,-,-\n" + BODY,
        HEADER + BODY + "Note pad,,\n",
        HEADER + BODY + "Source Code,4,\n",
        HEADER + BODY + "Ayr: North Quay,4,\n",
        HEADER + BODY + "Saint Mary in Marsh,,\n",
        "id,remark,fate\n" + "1,fine,kept\n" * 9 + "2,I did not like it at all,\n",
        "n,a,b\nw,1,1\nx,1,1\ny,2,2\nz,4,4\n",
    ],
)
def test_odd_rows_of_data_stay_rows(saved, caplog, text):
    assert read_rows(saved(text)) == list(csv.DictReader(io.StringIO(text)))
    assert not caplog.text


def test_flags_overrule_the_guesses(saved):
    assert len(read_rows(saved(AROUND["questions"][0]), header_rows=1)) == len(ROWS) + 1
    assert read_rows(saved(HEADER + "Ayr,1,1\n" + BODY), header_rows=2) == ROWS
    assert len(read_rows(saved(AROUND["footnotes"][0]), totals="keep")) == len(ROWS) + 2
    with pytest.raises(TableError, match="row 2: this row is blank"):
        read_rows(saved("Landings\n\n" + HEADER + BODY), header_row=2)


def test_notes_are_found_across_pieces(saved, monkeypatch):
    monkeypatch.setattr(_delimited, "PIECE_BYTES", 2000)
    monkeypatch.setattr(_input, "HEAD_BYTES", 2000)
    monkeypatch.setattr(_delimited, "HEAD_BYTES", 2000)
    assert read_rows(saved(HEADER + BODY * 60 + "\nSource: ports\nNote: none")) == ROWS * 60


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("port,,catch\n", ["port", "column 2", "catch"]),
        (",boats,catch\n", ["column 1", "boats", "catch"]),
        ("Why?,boats,why?\n", ["Why? (1)", "boats", "why? (2)"]),
        ("port,2019,2020\n", ["port", "2019", "2020"]),
        ("port,2019/20,2020/21\n", ["port", "2019/20", "2020/21"]),
        ("port,1/22/20,1/23/20\n", ["port", "1/22/20", "1/23/20"]),
        ("port,Fleet,Fleet\n,boats,catch\n", ["port", "Fleet boats", "Fleet catch"]),
    ],
)
def test_every_column_with_data_gets_a_name_of_its_own(saved, header, names):
    expected = [dict(zip(names, row.values(), strict=True)) for row in ROWS]
    assert read_rows(saved(header + BODY)) == read_rows(saved(header + BODY), names) == expected


def test_a_heading_stands_over_the_columns_of_its_choices(saved):
    rows = "".join(f"{n},{20 + n},{'Oars' * (n % 2)},{'Sail' * (n % 3 > 0)}\n" for n in range(9))
    path = saved("id,Age,Gear,\n,Years,Oars,Sail\n" + rows)
    assert Table(path).names == ["id", "Age", "Gear Oars", "Gear Sail"]
    assert len(read_rows(path, ["gear"])) == 9


def test_a_header_that_names_few_columns_is_no_title(saved):
    with pytest.raises(TableError, match=r"row 1: .*title, or a header"):
        Table(saved("port,,\n" + BODY))
    path = saved("port,,catch,\n" + BODY.replace("\n", ",1\n"))
    assert Table(path).names == ["port", "column 2", "catch", "column 4"]
    with pytest.raises(TableError, match=r"row 1: .*title, or a header"):
        Table(saved("name,,\nAnn,cat,red\nBob,dog,blue\n"), guess=False)


def test_rows_of_years_are_no_header(saved):
    assert (
        Table(saved("port,2020\n" + "".join(f"P{n},{n}.5\n" for n in range(9)))).names[1] == "2020"
    )
    with pytest.raises(TableError, match="no header"):
        read_rows(saved("".join(f"Ayr,{1990 + n},{1995 + n}\n" for n in range(9))))


def test_late_data_under_no_name_is_mentioned(saved, caplog):
    read_rows(saved("port,boats,catch,\n" + BODY * 20 + "Ayr,1,1,late\n"))
    assert "column 4 has data but no name" in caplog.text


@given(st.lists(st.sampled_from([0, 2, 5]), min_size=13, max_size=13))
def test_stray_commas_at_the_ends_of_rows_are_nothing(extras):
    lines = zip([HEADER, *LINES], extras, strict=True)
    text = "".join(line.replace("\n", "," * extra + "\n") for line, extra in lines).encode()
    assert read_rows([_input.Text("t", io.BytesIO(), text)]) == ROWS


def test_an_unquoted_comma_is_no_stray_one(saved):
    with pytest.raises(TableError, match=r"row 14.*unquoted comma"):
        read_rows(saved(HEADER + BODY + "Ayr, North,3,\n"))
    assert read_rows(saved(HEADER + BODY * 2 + BODY.replace("\n", ",\n"))) == ROWS * 3


@pytest.mark.parametrize("above", [False, True])
@pytest.mark.parametrize("word", ["Subtotal", "Total", "{} total", "Total for {}"])
def test_subtotals_stop_the_reading_or_are_dropped(saved, word, above):
    text = HEADER
    for start in range(0, 12, 4):
        run, lines = ROWS[start : start + 4], "".join(LINES[start : start + 4])
        sums = [sum(float(row[name]) for row in run) for name in ("boats", "catch")]
        total = f"{word.format(f'Coast{start}')},{sums[0]},{sums[1]}\n"
        text += total + lines if above else lines + total
    text += "" if above else "Grand total,99,99\n\nSource: ports,,\n"
    with pytest.raises(TableError, match=f"row {2 if above else 6}: .*totals"):
        read_rows(saved(text))
    assert read_rows(saved(text), totals="drop") == ROWS


@pytest.mark.parametrize("name", ["All ports", ""])
@pytest.mark.parametrize("layout", ["{}" + BODY, BODY + "{}"], ids=["first", "last"])
def test_a_total_of_any_name_is_known_by_its_sums(saved, caplog, layout, name):
    boats, catch = (sum(float(row[column]) for row in ROWS) for column in ("boats", "catch"))
    with pytest.raises(TableError, match="totals row"):
        read_rows(saved(HEADER + layout.format(f"{name},{boats},{catch}\n")))
    path = saved(HEADER + layout.format(f"{name},{boats},6.1\n"))
    assert len(read_rows(path)) == len(ROWS) + 1
    assert "holds the sum of the other rows" in caplog.text
    assert read_rows(path, totals="drop") == ROWS
    assert sum(map(len, Table(path, {"totals": "drop"}, guess=False).batches())) == len(ROWS) + 1


@pytest.mark.parametrize(
    ("header", "body"),
    [
        ('id,Q1\nReply,Your pet\n"{""key"":1}","{""key"":2}"\n', "a,cat\nb,dog\n"),
        ("Title,Fish\nUnit,%\nRelease,17-01-2024\nRemarks,\n", "1999,1\n2000 Q1,2\n2001,3\n"),
    ],
)
def test_a_header_ends_at_its_keys_or_at_the_first_period(saved, caplog, header, body):
    assert [list(row.values()) for row in read_rows(saved(header + body))] == cells_of(body)
    assert "for the header" in caplog.text


def test_a_header_that_comes_again_is_mentioned(saved, caplog):
    read_rows(saved((HEADER + BODY) * 2))
    assert "row 14 repeats the header" in caplog.text


def test_merged_cells_hold_their_value_in_every_row(sheet):
    rows = [[None, "Landings"], [None, "coast", "port", "boats"], [None, "West", "Ayr", 3]]
    rows += [[None, None, "Bude", 4], [None, "Isles", None, 5], [None, "Source: ports"]]
    path = sheet(rows, ["B1:D1", "B3:B4", "B5:C5", "B6:D6"])
    assert [list(row.values()) for row in read_rows(path)] == [
        ["West", "Ayr", "3"],
        ["West", "Bude", "4"],
        ["Isles", "Isles", "5"],
    ]


def test_blank_rows_keep_their_places_where_they_are_asked_to(saved, caplog):
    def numbers(source, **options):
        batches = Table(source, options, blanks="places").batches()
        return [row for batch in batches for row in batch.rows.tolist()]

    assert numbers(saved("a,b\nx,1\ny,2\n,\n\n")) == [2, 3]
    assert numbers(pa.table({"a": [None, "x", None], "b": [None, 1, None]})) == [1, 2, 3]
    assert not caplog.text
    path = saved("a,b\nx,1\n,\n\ny,2\n,\n\n")
    assert numbers(path) == [2, 5]
    assert "from row 3 on, so positions" in caplog.text
    assert numbers(path, blank_rows="keep") == [2, 3, 4, 5, 6]


def test_predict_gives_a_score_for_each_row_of_a_frame(shop):
    frame = pd.read_csv(shop.test_table, nrows=3).reindex([0, 9, 1, 2])
    assert hideleaf.predict(shop.model, frame, key=shop.key).rows == 4


IDS = [7_000_000_000_000_000_001 + 977 * n for n in range(4)]


def test_ids_that_lost_digits_are_named(saved, sheet, caplog):
    def is_named(source):
        caplog.clear()
        read_rows(source)
        return "column 'account' has numbers that were stored as floats" in caplog.text

    assert is_named(saved("account\n" + "".join(f"{n:.5E}\n" for n in IDS)))
    assert is_named(saved("account\n" + "".join(f"{float(n)}\n" for n in IDS)))
    assert is_named(sheet([["account"], *([n] for n in IDS)]))
    assert is_named(pd.DataFrame({"account": [*IDS, None]}))
    assert is_named(pa.table({"account": pa.array([20_000_001.0, 5.0], pa.float32())}))
    assert not is_named(pa.table({"account": IDS}))
    assert not is_named(pa.table({"account": [1.7e15, 2.5]}))
    assert not is_named(saved("account\n" + "".join(f"{n}\n" for n in IDS)))


ODD_LINES = [
    "Which port?,How many?,How much?",
    ",count,t",
    "Source: ports,,",
    "Subtotal,1,1",
    "Total,78,72",
    "port,boats,catch",
    "Ayr,1,1,extra",
    "Ayr,1,1,,",
    "Ayr,1.2E+18,1",
    "Ayr,2019,2020",
    "Ayr",
    "," * 20_000 + "x",
]


@pytest.mark.parametrize("header", [HEADER, "port,boats,catch,\n"])
@pytest.mark.parametrize("end", ["\n", ",\n"])
def test_without_guesses_no_row_changes_the_names_or_another_row(saved, header, end):
    def read(lines):
        table = Table(saved(header + "".join(lines)), {"skip_bad_rows": True}, guess=False)
        (batch,) = table.batches()
        return table.names, pa.table(batch.columns).to_pylist()

    lines = [line.replace("\n", end) for line in LINES]
    names, rows = read(lines)
    for odd in ODD_LINES:
        for place in (0, 5, len(lines)):
            found_names, found = read([*lines[:place], odd + "\n", *lines[place:]])
            del found[place]
            assert (found_names, found) == (names, rows)


def test_without_guesses_a_row_that_holds_an_expected_name_is_no_header(saved):
    path = saved("port,,catch\nSECRET,x,catch\n" + BODY)
    assert Table(path, expected=["catch"], guess=False).names == ["port", "catch"]


def test_central_privacy_makes_no_guess(saved, sheet):
    path = saved("port,boats,,catch\nSECRET?,How many?,SECRET,How much?\n" + "Ayr,3,x,1\n" * 500)
    assert hideleaf.synthesize(path, epsilon=5, rows=1).table.column_names == list(ROWS[0])
    path = sheet([["coast", "boats"], ["West", 3], [None, 4]], ["A2:A3"])
    assert Table(path, guess=False).head(2)[0]["coast"].to_pylist() == ["West", ""]
