"""The grid and the fused tokenizer beside the general reader, which splits with Arrow."""

import csv
import io
import logging
import os
import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import SECRET

from hideleaf import HideleafError
from hideleaf.core.cells import fused
from hideleaf.core.cells.tokens import Tokenizer
from hideleaf.core.plans import parse_plan
from hideleaf.core.tables import Batch, Grid, GridColumns, Table, _delimited, _grid, _input
from hideleaf.owner import protecting
from hideleaf.owner.sealing import KeyedPlan
from hideleaf.spec.keys import Key
from hideleaf.spec.tokens import HashedColumn

FILES = int(os.environ.get("FUZZED_FILES", "60"))
EDGES = [-5, 0, 0.5, *range(1, 20), 4095, 4096, 4097.5, 1e6]
SETTINGS = [
    {},
    {"bits": 7},
    {"digits": True},
    {"by_value": True},
    {"by_value": True, "digits": True},
    {"as": "number", "edges": EDGES},
    {"as": "number", "edges": [1, 10], "bits": 20},
    {"as": "number", "edges": EDGES, "exact": True, "percent": True},
]


def grid_of(text, width, delimiter=","):
    buffer = np.frombuffer(bytearray(text + b"\n" * _grid.PADDING), np.uint8)
    return Grid(buffer, len(text), ord(delimiter), width)


def written(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue().encode()


@given(
    st.integers(2, 5),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(",;\t "),
    st.data(),
)
def test_a_grid_takes_all_that_the_csv_module_writes(width, quoting, delimiter, data):
    row = st.lists(st.text('ab ,é"\r\n', max_size=40), min_size=width, max_size=width)
    rows = data.draw(st.lists(row, min_size=1, max_size=8)) * data.draw(st.sampled_from([1, 400]))
    text = written(rows, quoting=quoting, delimiter=delimiter)
    grid = grid_of(text, width, delimiter)
    assert (grid.rows, grid.end) == (len(rows), len(text))
    assert [cells.to_pylist() for cells in grid] == list(map(list, zip(*rows, strict=True)))
    chosen = data.draw(st.lists(st.integers(0, len(rows) - 1), max_size=9))
    for some in (chosen, sorted(chosen)):
        taken = GridColumns(grid, {"b": 1, "a": 0}).take(np.array(some, np.int64))
        assert [each.to_pylist() for each in taken.values()] == [
            [rows[row][column] for row in some] for column in (1, 0)
        ]


PARTS = st.sampled_from([b"a", b",", b",", b"\n", b"\r\n", b"\r", b'"', b'""', b" ", b'"a",b\n'])


@given(st.integers(0, 70), st.lists(PARTS, max_size=30).map(b"".join), st.integers(1, 3))
def test_the_rows_that_a_grid_takes_of_any_text_are_arrows(shift, text, width):
    text, grammar = b"x" * shift + b"," * (width - 1) + b"\n" + text, _delimited.Grammar(",")
    grid = grid_of(text, width)
    taken = bytearray(text[: grid.end])
    assert grammar.end_of_rows(taken) == grid.end > shift
    columns, misfits = _delimited._split(taken, grammar, width)
    assert (list(grid), {}) == (columns, misfits)
    rows = zip(*(cells.to_pylist() for cells in columns), strict=True)
    assert grid.may_have_blank_rows or all("".join(row).strip() for row in rows)


CELL = (
    st.text("019aZm .-", max_size=18)
    | st.text("0159", max_size=9)
    | st.text("019.- ", max_size=6)
    | st.text(st.characters(max_codepoint=130), max_size=3)
    | st.sampled_from([*map(str, EDGES), "5.0", "+5.0", "9pm", "NA", "1e+5", "12E3", "1.234"])
)


@pytest.mark.parametrize("settings", SETTINGS)
@given(cell=CELL)
def test_a_cell_gets_its_plain_twins_tokens_or_is_handed_over(settings, cell):
    column = HashedColumn(Key(SECRET), "", "x", settings)
    tokenizer, grid = Tokenizer("x", column), grid_of(written([[cell, "y"], ["", "y"]]), 2)
    tokenizer._sources.add("t")
    batch = Batch(GridColumns(grid, {"x": 0}), np.arange(2), "t", {})
    if fields := fused.FusedTokenizer([tokenizer])(batch).get(tokenizer):
        for row, own in enumerate([cell, ""]):
            assert [[level[row].as_py()] for level in fields.values()] == column.tokens(own)
    else:
        assert not (cell.isascii() and cell.isdecimal() and len(cell) < 16)


ODD_CELLS = [
    *["NA", "n/a", " ", "-", "5.0", "-3.0", "1.234", "1,234", "2,5", "25%", "1e3", "007", "9pm"],
    *["é", "ＡＢ", "a  b", " a ", "a\tb", "x" * 16, "x" * 17, 'say "hi"', "a\nb", "\0", "Total"],
    *["9" * 15, "9" * 16, "01/02/2024", "-0", "3."],
]
ODD_BYTES = [b'"', b' "', b"\r", b"\n", b"\n\n", b",", b"\xff", b"\xed\xa0\x80", b"\xef\xbb\xbf"]


def random_file(chance):
    """Return a table as people save them, the settings of its columns, and how to read it."""
    others = [{"as": "words"}, {"bits": 40}, {"as": "date"}, None]
    settings = chance.choices(SETTINGS * 3 + others, k=chance.randint(1, 6))
    options = {"skip_bad_rows": chance.random() < 0.6}
    for name, values in {
        "decimal": ".,",
        "missing": ["NA,7"],
        "totals": ["drop", "keep"],
        "blank_rows": ["drop", "keep"],
    }.items():
        if chance.random() < 0.15:
            options[name] = chance.choice(values)

    def usual_cell(own):
        kind = (own or {}).get("as")
        if kind == "date":
            return f"2024-02-{chance.randint(10, 28)}"
        whole = str(int(chance.lognormvariate(3, 4)))
        if kind == "number":
            fraction = f"{chance.gauss(0, 50):.{chance.choice([1, 2, 3])}f}"
            return chance.choice([whole, whole, fraction.replace(".", options.get("decimal", "."))])
        return chance.choice([whole, f"{chance.getrandbits(32):08X}", "New York"][: 2 + (not own)])

    odd, empty = chance.choice([0, 0, 0.002, 0.02]), chance.choice([0, 0.2])
    names = [f"c{at}" for at in range(len(settings))]
    rows = [
        [
            chance.choice(ODD_CELLS) if chance.random() < odd else usual_cell(own) * (roll > empty)
            for own in settings
            for roll in [chance.random()]
        ]
        for _ in range(chance.randint(60, 400))
    ]
    odd_rows = [names, [], [""] * len(names), [" "] * len(names), ["1"], [*rows[0], "x"]]
    for row in odd_rows:
        if chance.random() < 0.08:
            rows.insert(chance.randrange(len(rows)), row)
    for row in (["Total", *["5"] * (len(names) - 1)], [], ["Source: a survey of our own."]):
        rows += [row] * (chance.random() < 0.08)
    rows = [row + [""] * padded for padded in [chance.random() < 0.05] for row in rows]
    text = bytearray(
        written(
            [["A title"]] * (chance.random() < 0.1) + [names, *rows],
            delimiter=chance.choice(",,;\t"),
            lineterminator=chance.choice(["\n", "\n", "\r\n"]),
            quoting=chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        )
    )
    while chance.random() < 0.25:
        at = chance.randrange(len(text) // 2, len(text))
        text[at : at + chance.randint(0, 1)] = chance.choice(ODD_BYTES)
    columns = {
        name: {"method": "keep"} if own is None else {"method": "hash", **own}
        for name, own in zip(names, settings, strict=True)
    }
    return bytes(text[: len(text) - chance.choice([0, 0, 0, 1, 3])]), columns, options


def outcome(path, columns, options, guess, caplog):
    caplog.clear()
    keyed, seen = KeyedPlan(parse_plan({"format": 1, "columns": columns}, "plan"), Key(SECRET)), []
    try:
        table = Table(path, options, list(columns), guess=guess, blanks="places")
        for batch in protecting.ProtectedTable(table, keyed).map(lambda batch: batch):
            fields = {name: cells.to_pylist() for name, cells in batch.columns.items()}
            seen.append((fields, batch.rows.tolist(), batch.skipped.tolist()))
        seen.append(table.blank_rows)
    except HideleafError as error:
        seen.append(repr(error))
    # A reader that is further ahead gives its notices sooner.
    return seen, sorted(caplog.messages)


def test_files_give_the_general_readers_tokens_notices_and_errors(tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.WARNING)
    for module in (_input, _delimited):
        monkeypatch.setattr(module, "HEAD_BYTES", 600)
    monkeypatch.setattr(_grid, "_TILE_CELLS", 16)
    monkeypatch.setattr(fused, "BLOCKS_IN_A_RUN", 1)
    monkeypatch.setattr(fused, "PAUSE", 1)
    # One thread keeps the notices in order.
    monkeypatch.setattr(protecting, "ordered_map", lambda function, items, _: map(function, items))
    met, call, whole_rows = Counter(), fused.FusedTokenizer.__call__, _delimited.whole_rows

    def counted(self, batch):
        met["fused"] += len(fields := call(self, batch))
        return fields

    monkeypatch.setattr(fused.FusedTokenizer, "__call__", counted)
    for seed in range(FILES):
        chance = random.Random(seed)
        text, *reading = random_file(chance)
        (path := tmp_path / "table.csv").write_bytes(text)
        monkeypatch.setattr(_delimited, "PIECE_BYTES", chance.randint(200, 1500))
        found = outcome(path, *reading, guess := chance.random() < 0.8, caplog)
        with monkeypatch.context() as general:
            general.setattr(_delimited, "whole_rows", lambda *given: whole_rows(*given[:3]))
            assert found == outcome(path, *reading, guess, caplog), seed
        met.update(errors=isinstance(found[0][-1], str), notices=bool(found[1]))
    assert met["fused"] > 3 * FILES
    assert FILES / 10 < min(met["errors"], met["notices"]) <= met["errors"] < FILES * 0.7
