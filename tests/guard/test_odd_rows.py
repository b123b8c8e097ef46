"""No one row makes a query fail, or changes how the others are read."""

import datetime
import decimal
import json
from dataclasses import astuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

pytest.importorskip("sqlglot")

from hideleaf import MismatchError
from hideleaf.core.tables import _isolating
from hideleaf.guard._policy import read_policy
from hideleaf.guard._snapshot import take_snapshot

COLUMNS = '[columns.name]\n[columns.x]\nrange = [0, 9]\n[columns.day]\nas = "date"'
EXACT = 'method = "classical"\nmin_set = 1'
SQL = "SELECT count(*), count(x), sum(x), avg(x) FROM t WHERE day > '2020-01-01' OR name <> 'z'"
PLAIN = [b"p%d,%d.250,2024-01-%02d" % (n, n, n) for n in range(1, 7)]
QUOTED = [b'"p1, jr",1,2024-01-01', b'"p2\n,3,",2,""', b'"p3 ""x""","3",', b'p4,4,"2024-01-04"']
ODD_ROWS = [
    b"odd,1,01/02/2024",
    b'odd,"1,234",2024-13-45',
    b'odd,"3,5",9999-12-31 23:59-23:00',
    b"odd,5,0001-01-01 00:00+23:00",
    b"odd,1e999,0000-00-00",
    b"odd,-1e308,",
    b"odd," + b"9" * 300_000 + b"x," + b"1/" * 100_000,
    b"odd,1",
    b"odd,1,,extra",
    b'"odd,1,',
    b'odd,1,"',
    b'odd, "1,',
    b'od"d,1","x"y"',
    b'\xef\xbb\xbf"odd,1,',
    b"odd\xff\xfe,\xc3,\xe2\x82",
    b"\0odd\0,\0,\x1b",
    b"name,x,day",
    b"Total,1e308,",
    b"odd;1;2;3;4;5;6",
]


@pytest.fixture
def read(office, tmp_path):
    """Return the rows that a query would see."""
    office.rule("budget = 1000", COLUMNS)

    def read(source, **options):
        if isinstance(source, bytes):
            (tmp_path / "table").write_bytes(source)
            source = tmp_path / "table"
        columns = take_snapshot(source, read_policy(office.policy), options).columns
        return list(zip(*(cells.to_pylist() for cells in columns.values()), strict=True))

    return read


def as_csv(rows, end=b"\n"):
    return end.join([b"name,x,day", *rows])


def adds_at_most_itself(with_it, without, at):
    return without in (with_it, with_it[:at] + with_it[at + 1 :])


@pytest.mark.parametrize("odd", ODD_ROWS, ids=range(len(ODD_ROWS)))
def test_one_line_of_a_csv_file(read, odd, caplog):
    for rows, end in ((PLAIN, b"\n"), (QUOTED, b"\r\n"), ([], b"\r")):
        without = read(as_csv(rows, end))
        assert len(without) == len(rows)
        for at in {0, len(rows) // 2, len(rows)}:
            assert adds_at_most_itself(
                read(as_csv([*rows[:at], odd, *rows[at:]], end)), without, at
            )
    assert "odd" not in " ".join(caplog.messages).replace("odd_rows", "")


@pytest.mark.slow
def test_random_lines_wherever_the_chunks_end(read, monkeypatch):
    monkeypatch.setattr(_isolating, "CHUNK_BYTES", 7)
    generator, rows = np.random.default_rng(0), QUOTED + PLAIN
    signs = [b'"', b'"', b",", b",", b" ", b"1", b".", b"a", b"\xff", b"\0", b"/"]
    without = read(as_csv(rows))
    for _ in range(150):
        odd = b"".join(signs[k] for k in generator.integers(len(signs), size=generator.integers(9)))
        at = generator.integers(len(rows) + 1)
        assert adds_at_most_itself(read(as_csv([*rows[:at], odd, *rows[at:]])), without, at), odd


def test_an_oversized_row_is_left_out_with_all_its_lines(read, caplog):
    without = read(as_csv(PLAIN))
    for cell in (b"a" * (17 << 20), b'"' + (b"a" * 1000 + b",1,\n") * 17_000 + b'"'):
        assert read(as_csv([PLAIN[0], cell + b",1,", *PLAIN[1:]])) == without
    lines = [json.dumps({"name": name, "x": 1, "day": ""}) for name in ("a" * (19 << 20), "b")]
    assert read("\n".join(lines).encode()) == [("b", 1, None)]
    assert caplog.text.count("1 row(s) have a stray quote, or are over 16 MiB") == 3


def test_a_stray_quote_far_from_the_next(read):
    rows = [b"a" * 200 + b",1,"] * 15_000
    assert len(read(as_csv([b'"odd,1,', *rows, b'"b",2,']))) == 15_001


def test_a_row_that_spells_the_given_names(read):
    assert len(read(b"\n".join([*PLAIN, b"name,x,day", *PLAIN]), names="name,x,day")) == 13


def test_bad_bytes_in_a_named_encoding(read):
    assert read(as_csv([b"\x81,1,", b"\xe9,2,"]), encoding="cp1252")[1] == ("é", 2, None)


def test_one_line_of_json(read):
    lines = [json.dumps({"name": f"p{n}", "x": n, "day": None}).encode() for n in range(4)]
    without = read(b"\n".join(lines))
    cells = [b"[1]", b'{"a": 1}', b'"\\ud800"', b'"\xff"', b"1e999", b"9" * 5000, b"[" * 5000]
    for odd in [
        b'{"name": "cut',
        *(b'{"name": %b, "x": %b, "day": %b}' % (c, c, c) for c in cells),
    ]:
        assert adds_at_most_itself(read(b"\n".join([odd, *lines])), without, 0)


@pytest.mark.parametrize("form", [list, "DataFrame"])
def test_one_value_in_memory(read, form):
    form = list if form is list else pytest.importorskip("pandas").DataFrame
    rows = [{"name": b"p", "x": decimal.Decimal("1.5"), "day": datetime.date(2024, 1, 1)}] * 3
    early = datetime.datetime(1, 1, 1, tzinfo=datetime.timezone(datetime.timedelta(hours=1)))
    for odd in ([1, 2], {}, b"\xff", "\ud800", 10**5000, decimal.Decimal("sNaN"), early, object()):
        assert read(form([*rows, dict.fromkeys(rows[0], odd)]))[:3] == read(form(rows))


def test_one_value_in_parquet(read, tmp_path):
    name = pa.array([b"a", b"\xff", b"c"])
    day = pa.array([86_400, 10**12, 0], pa.timestamp("s"))
    for text in (name, name.view(pa.string())):
        pq.write_table(pa.table({"name": text, "x": [1.0, np.inf, 3], "day": day}), tmp_path / "t")
        assert read(tmp_path / "t") == [("a", 1, 86_400), ("\ufffd", None, None), ("c", 3, 0)]


@pytest.mark.parametrize("settings", ["budget = 1000", EXACT, f"{EXACT}\nsample = 0.9"])
def test_each_method_answers_on_huge_numbers_and_on_no_rows(office, settings, tmp_path):
    office.rule(settings, COLUMNS)
    for rows in ([], [b"odd,1e308,"] * 30 + PLAIN):
        (tmp_path / "t.csv").write_bytes(as_csv(rows))
        answers = office.ask(SQL, tmp_path / "t.csv").groups[0].answers
        assert (answers["count(x)"].value is None) == ("classical" in settings and not rows)
        office.ledger.unlink()


def test_the_owner_can_say_how_to_read_before_spending(office, caplog):
    office.rule(EXACT, COLUMNS)
    table = [{"name": "a", "x": "1,234", "day": "01/02/2024"}]
    sql = "SELECT sum(x) FROM t WHERE day = '2024-02-01'"
    office.ask(sql, table, cost=True)
    assert "`day_first=True`" in caplog.text
    assert "`decimal=','`" in caplog.text
    assert office.one(sql, table, day_first=True, decimal=".").value == 1234
    with pytest.raises(MismatchError, match="read as it was then"):
        office.ask(sql, table)


@pytest.mark.filterwarnings("error")
def test_no_row_upsets_an_expression_or_changes_another_rows_value(office):
    from hideleaf.guard._rows import ClearRows
    from hideleaf.guard._sql import parse

    office.rule("budget = 1e5", COLUMNS)
    policy = read_policy(office.policy)
    plain = [{"name": f"a{n}", "x": n / 3, "day": f"2024-0{n}-01"} for n in range(1, 8)]
    numbers = [0, -0.0, -1, 5e-324, 1e308, -1e308, "inf", "nan", "1e999", None]
    days = ["0001-01-01 00:00+23:00", "9999-12-31 23:59-23:00"]
    odd = [{"name": "a" * 10**5, "x": x, "day": days[n % 2]} for n, x in enumerate(numbers)]
    tables = [ClearRows(take_snapshot(rows, policy, {})) for rows in (plain, odd + plain)]
    terms = ["1 / x", "x % x", "1 // x", "x * x * x", "x * x - x * x", "CAST(x AS TINYINT)"]
    terms += ["ln(x)", "sqrt(x)", "exp(x)", "power(x, x)", "round(x, 15)", "year(day) + month(day)"]
    terms += ["day - DATE '2024-01-01'", f"name LIKE '{'%a' * 90}%b'"]
    for term in terms:
        [counted] = parse(f"SELECT count({term}) FROM t", policy, {}, []).aggregates
        alone, beside = (each.values(counted.arguments[0]) for each in tables)
        np.testing.assert_array_equal(alone, beside[len(odd) :])
        assert not np.isinf(beside).any()
    kinds = "sum", "stddev", "median", "count"
    sql = f"SELECT {', '.join(f'{kind}(x * x)' for kind in kinds)}, corr(x, -x) FROM t GROUP BY "
    for groups in ("day", "name", "x * x", "floor(x)"):
        json.dumps(astuple(office.ask(sql + groups, odd * 3 + plain, epsilon=99)), allow_nan=False)
