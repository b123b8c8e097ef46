import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hideleaf import TableError
from hideleaf.core.tables import Parts, Request, Span, Table, cut_table
from hideleaf.core.tables._delimited import Grammar
from hideleaf.core.tables._row_ends import CELL_START, DONE, count_rows

PLACES = [0.2, 0.2, 0.41, 0.6, 0.83]


@pytest.fixture(autouse=True)
def short_heads(monkeypatch):
    for module in ("_spans", "_input", "_delimited"):
        monkeypatch.setattr(f"hideleaf.core.tables.{module}.HEAD_BYTES", 4096)


def numbered_rows(parts, options):
    """Each part is opened by itself, as a worker would."""
    rows = []
    for part in parts:
        if not isinstance(part, Span) or part.start < part.stop:
            for batch in Table(Parts([part]), options).batches():
                cells = (column.to_pylist() for column in batch.columns.values())
                rows += zip(batch.rows.tolist(), batch.skipped.tolist(), *cells, strict=True)
    return rows


def lines(count, cells):
    generator = random.Random(0)
    return [f"{number};{generator.choice(cells)};x" for number in range(count)]


def cut(path, **options):
    return cut_table(str(path), PLACES, Request(options, (), True))


@pytest.mark.parametrize("delimiter", ", ")
def test_counting_rows_agrees_with_the_grammar(delimiter):
    generator, grammar = random.Random(0), Grammar(delimiter)
    for _ in range(300):
        odds = [8, 2, 2, 1, 1, generator.choice([0, 0.05, 2])]
        text = "".join(generator.choices('a, \n\r"', odds, k=500)).encode() + b"\n"
        ends = [row.end() for row in grammar.row.finditer(grammar.rows.match(text)[0])]
        enough, split = generator.randrange(1, 500), generator.randrange(500)
        used, rows, state = 0, 0, CELL_START
        for piece in (text[:split], text[split:]):
            if state != DONE:
                piece = np.frombuffer(bytearray(piece), np.uint8)
                more, found, state = count_rows(piece, ord(delimiter), state, enough - used)
                used, rows = used + more, rows + found
        last = next((end for end in ends if end >= enough and text[end - 1] == 10), None)
        assert (used, rows) == ((last, ends.index(last) + 1) if last else (len(text), len(ends)))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (["plain", "é"], {}),
        (['"one\n2;two;x\n3;three;x\n"', '5" disk', ' "a;""b"""'], {}),
        (["plain"] * 9 + ["too;many"], {"skip_bad_rows": True}),
        (["then a gap;x" + "\n" * 20 + "1;b"], {"blank_rows": "keep"}),
    ],
)
def test_the_spans_of_text_hold_the_rows_of_the_whole(tmp_path, end, cells, options):
    path, above = tmp_path / "rows.csv", ['\ufeff"Sales\nby day"', "", "id;what;mark"]
    path.write_bytes(end.join([*above, *lines(3000, cells), "", "Source: our own books."]).encode())
    spans = cut(path, **options)
    assert end == "\r" or sum(span.start < span.stop for span in spans) == 5
    assert numbered_rows(spans, options) == numbered_rows([path], options)


@pytest.mark.parametrize(("row", "line"), [(2000, "1;2;3;4;5"), (3000, "Total;;")])
def test_a_fault_in_a_span_has_its_row_in_the_file(tmp_path, row, line):
    path, rows = tmp_path / "rows.csv", lines(3000, ["plain"])
    path.write_text("\n".join(["id;what;mark", *rows[:row], line, *rows[row:]]))
    with pytest.raises(TableError, match=f"row {row + 2}:"):
        numbered_rows(cut(path), {})


def test_parquet_is_cut_between_row_groups(tmp_path):
    path = tmp_path / "rows.parquet"
    pq.write_table(pa.table({"a": range(1000), "b": range(1000)}), path, row_group_size=70)
    assert [span.first_row for span in cut(path)] == [1, 211, 211, 421, 631, 841]
    assert numbered_rows(cut(path), {}) == numbered_rows([path], {})


def test_what_must_be_read_from_its_start_stays_whole(tmp_path):
    plain, packed, records = (tmp_path / name for name in ("plain", "packed", "records"))
    plain.write_text("\n".join(["id;what;mark", *lines(20_000, ["plain"])]))
    packed.write_bytes(pa.compress(plain.read_bytes(), "gzip", asbytes=True))
    records.write_text('{"a": 1}\n' * 5000)
    for path, options in [
        (packed, {}),
        (records, {}),
        (plain, {"encoding": "cp1252"}),
        (plain, {"totals": "drop"}),
    ]:
        assert cut(path, **options) == [str(path)]
