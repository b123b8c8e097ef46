import bz2
import csv
import gzip
import io
import lzma

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import read_rows

from hideleaf import TableError
from hideleaf.core.tables import Table, _delimited, even_sample, likeliest_separator

CLEAN = "town,age,paid\nOslo,31,yes\nLima,007,no\nOslo,,no\nRiga,58,yes\n"
ROWS = list(csv.DictReader(io.StringIO(CLEAN)))
NAMES = ["town", "age", "paid"]


@pytest.fixture
def read(tmp_path):
    def read_content(content, columns=None, **options):
        (tmp_path / "t.csv").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        return read_rows(tmp_path / "t.csv", columns, **options)

    return read_content


AS_SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "empty lines": CLEAN.replace("\n", "\n\n"),
    "rows of empty cells": CLEAN.replace("\n", "\n,,\n"),
    "lines of spaces": CLEAN.replace("\n", "\n  \n"),
    "short empty rows": CLEAN.replace("\n", "\n,\n"),
    "a comma after every line": CLEAN.replace("\n", ",\n"),
    "byte order mark": "\ufeff" + CLEAN,
    "no last line break": CLEAN.rstrip(),
    "a comma after every row": CLEAN.replace("yes\n", "yes,\n").replace("no\n", "no,\n"),
    "quotes": CLEAN.replace("Lima", '"Lima"').replace("007", ' "007"'),
    "a title": "Customers, as of May\n\n" + CLEAN,
    "a padded title": "Customers,,\nExported:,2024-05-01,\n,,\n" + CLEAN,
    "a sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode(), 3),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "lz4": pa.compress(CLEAN.encode(), "lz4", asbytes=True),
}


@pytest.mark.parametrize("columns", [None, NAMES], ids=["all columns", "named columns"])
@pytest.mark.parametrize("form", AS_SAVED)
def test_a_file_as_saved_reads_like_a_clean_one(read, form, columns):
    assert read(AS_SAVED[form], columns) == ROWS


def test_names_are_found_in_any_case_and_order(read):
    assert read("note, AGE ,Cafe\u0301\nx,1,y\n", ["café", "age"]) == [{"café": "y", "age": "1"}]


def test_options_settle_what_a_file_leaves_open(read):
    body = CLEAN.split("\n", 1)[1]
    assert read(body, names="town,age,paid") == ROWS
    assert read("|1x3 stray line\n" + body, names=NAMES) == ROWS
    assert read(CLEAN, names=NAMES) == ROWS
    assert read(CLEAN.encode("utf-16"), encoding="utf-16") == ROWS
    assert read(CLEAN.replace(",", "^"), delimiter="^") == ROWS
    assert read(CLEAN + "Total,96,\n", totals="drop") == ROWS
    assert len(read(CLEAN + "Total,96,\n", totals="keep")) == 5
    assert read("2019,2020\n1,2\n", header_row=1) == [{"2019": "1", "2020": "2"}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("\n , \n", "empty"),
        ("town,age,paid\n", "no rows"),
        (CLEAN.split("\n", 1)[1], "no header.*`names=`"),
        (CLEAN.replace("age", "years"), "no column 'age'"),
        (CLEAN.replace("paid", "AGE"), "two columns"),
        (CLEAN.replace("Lima,", "Lima,SECRET,"), "row 3: this row has 4 cell"),
        (CLEAN + "\nSECRET,4", "row 7: this row has 2 cell.*cut off"),
        (CLEAN + 'Oslo,4,"SECRET\nOslo,5,no\n', "row 6: a quote"),
        (CLEAN + "Oslo,1,no\n" * 300 + 'Oslo,4,"SECRET\nOslo,5,no\n', "row 306.*quote"),
        (CLEAN + "TOTAL,96,2\n", "row 6.*totals row"),
        pytest.param(gzip.compress(CLEAN.encode())[:-9], "cut off", id="cut gzip"),
        pytest.param(
            pa.compress(CLEAN.encode(), "zstd", asbytes=True)[:-9], "cut off", id="cut zstd"
        ),
        pytest.param(CLEAN.replace("Lima", "SECRETé").encode("cp1252"), "`encoding=", id="cp1252"),
        pytest.param(CLEAN.encode("utf-16-le"), "`encoding=", id="UTF-16"),
        ("a," * 20_000 + "\n", "limit"),
        ('{"town": "SECRET", "age": 1, "paid": 1}\n{"town": "SECRET', "row 2.*JSON"),
    ],
)
def test_a_fault_is_named_and_no_cell_is_quoted(read, content, message):
    with pytest.raises(TableError, match=message) as caught:
        read(content, NAMES)
    assert not any(cell in str(caught.value) for cell in ("SECRET", "Oslo", "Lima"))


def test_a_row_over_the_limit_is_refused(read):
    with pytest.raises(TableError, match="16 MiB"):
        read(CLEAN + "x" * (30 << 20) + ",1,no\n")


def test_bad_rows_keep_their_place_when_skipped(tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN.replace("Lima,", "\nLima,extra,"))
    (batch,) = Table(tmp_path / "t.csv", {"skip_bad_rows": True}).batches()
    assert batch.rows.tolist() == [2, 4, 5, 6]
    assert batch.skipped.tolist() == [False, True, False, False]


CELLS = st.text('ab ,"\r\né', max_size=6)


@given(
    st.lists(st.tuples(CELLS, CELLS), min_size=1),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.integers(1, 40),
)
def test_any_cut_into_pieces_equals_the_csv_module(rows, line_end, piece_bytes):
    text = io.StringIO()
    csv.writer(text, lineterminator=line_end, quoting=csv.QUOTE_ALL).writerows(rows)
    grammar = _delimited.Grammar(",")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_delimited, "PIECE_BYTES", piece_bytes)
        pieces = _delimited.whole_rows(io.BytesIO(text.getvalue().encode()), b"", grammar)
        blocks = list(_delimited._blocks("t", pieces, grammar, _delimited.Widths(2, 2, 2), 1))
    found = [row for b in blocks for row in zip(*(c.to_pylist() for c in b.columns), strict=True)]
    assert found[: len(rows)] == rows
    assert found[len(rows) :] in ([], [("", "")])


def test_a_long_file_reads_whole_and_samples_evenly(tmp_path):
    count = 700_000
    lines = [f"{number},{'x' * (number % 23)}\n" for number in range(count)]
    (tmp_path / "t.csv").write_text("n,pad\n" + "".join(lines))
    table = Table(tmp_path / "t.csv")
    assert sum(map(len, table.head(400_000))) == 400_000
    numbers = pa.concat_arrays([batch["n"] for batch in table.batches()]).cast("int64")
    assert numbers.to_pylist() == list(range(count))
    sampled = [
        int(n) for batch in even_sample(table.batches(), 1000) for n in batch["n"].to_pylist()
    ]
    assert sampled == list(range(0, count, 1024))


def test_a_table_wants_even_rows_and_ragged_lines_want_most_lines_split():
    lines = ["tea;milk, whole", "tea;jam;eggs, large", "tea;jam;ham;eggs, small", "tea;jam"]
    assert likeliest_separator(lines) == ";"
    assert likeliest_separator(lambda mark: [line.split(mark) for line in lines]) == ","
