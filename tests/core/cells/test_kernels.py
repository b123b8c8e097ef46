"""Each compiled path beside its plain twin, or beside an independent oracle."""

import math

import pyarrow as pa
import pytest
from cryptography.hazmat.primitives.ciphers.algorithms import AES
from cryptography.hazmat.primitives.cmac import CMAC
from hypothesis import given
from hypothesis import strategies as st
from samples import SECRET, batch_of

from hideleaf import TableError
from hideleaf.core.cells.cmac import BatchCmac
from hideleaf.core.cells.distinct import distinct
from hideleaf.core.cells.numbers import read_numbers
from hideleaf.core.cells.text import fold_cells
from hideleaf.core.cells.tokens import Tokenizer
from hideleaf.spec.canonical import fold
from hideleaf.spec.keys import Key
from hideleaf.spec.numbers import read_amount
from hideleaf.spec.tokens import HashedColumn

TEXTS = st.lists(
    st.text(max_size=100)
    | st.text("aZ09.+- \t\x1f,", max_size=20)
    | st.text(st.characters(max_codepoint=127)),
    min_size=1,
)


def library_cmac(subkey, message, bits):
    mac = CMAC(AES(subkey))
    mac.update(message)
    return int.from_bytes(mac.finalize(), "big") >> (128 - bits)


@given(TEXTS, st.binary(min_size=16, max_size=16), st.integers(1, 64))
def test_batched_cmac_equals_the_librarys(texts, subkey, bits):
    tokens = BatchCmac(subkey).tokens(pa.array(["sliced off", *texts])[1:], bits)
    assert tokens.tolist() == [library_cmac(subkey, text.encode(), bits) for text in texts]


@pytest.mark.parametrize("letter", ["a", "é", "€", "🍃"])
def test_batched_cmac_at_every_length(letter):
    texts = [letter * length for length in [*range(101), 511, 512, 513, 5000]]
    tokens = BatchCmac(SECRET[:16]).tokens(pa.array(texts), 64)
    assert tokens.tolist() == [library_cmac(SECRET[:16], text.encode(), 64) for text in texts]


@given(st.lists(st.text("ab\0é", max_size=8), min_size=1, max_size=6))
def test_numbering_distinct_cells_equals_a_dict(values):
    cells, places = distinct(pa.array(["x", *values * 16_000])[1:])
    assert cells == list(dict.fromkeys(values))
    assert places.tolist() == [cells.index(value) for value in values] * 16_000


@given(TEXTS)
def test_folding_equals_its_twin(texts):
    assert fold_cells(pa.array(["x", *texts])[1:]).to_pylist() == [fold(text) for text in texts]


@given(
    st.lists(st.text("0123456789", max_size=18) | st.text("019.,- e:/", max_size=9), min_size=1),
    st.sampled_from(".,"),
)
def test_number_parsing_equals_its_twin(cells, decimal):
    batch = batch_of(cells, decimal=decimal, skip_bad_rows=True)
    for cell, number, skipped in zip(cells, read_numbers(batch, "x"), batch.skipped, strict=True):
        try:
            expected = read_amount(fold(cell), decimal)[0]
        except ValueError:
            assert skipped
        else:
            assert not skipped
            assert number == expected or (math.isnan(number) and math.isnan(expected))


@pytest.mark.parametrize(
    ("cells", "usual_size"),
    [
        (["950", "1.200", "77.516"], 0),
        (["1.234", "2,5"], 0),
        (["1.234", "7.516"], 5000),
        (["1,234"], 0),
    ],
)
def test_an_ambiguous_mark_is_never_guessed_or_skipped(cells, usual_size):
    with pytest.raises(TableError, match="`decimal="):
        read_numbers(batch_of(cells, skip_bad_rows=True), "x", usual_size)


def test_three_decimal_places_are_ordinary():
    assert read_numbers(batch_of(["4.857", "1.405", "5"]), "x", 4).tolist() == [4.857, 1.405, 5]


NUMBERS = st.integers(-10, 5000) | st.floats(-1e9, 1e9).map(lambda number: round(number, 2))
SHOWN = st.sampled_from(["9:30 PM", "1.5E+03", "#N/A", "None", "Not stated", "[c]", "€5", "00"])
EDGES = [-5, 0, 0.5, *range(1, 20), 4095, 4096, 4097.5, 1e6]


@pytest.mark.parametrize(
    ("settings", "cells"),
    [
        ({}, TEXTS),
        ({"bits": 64}, TEXTS),
        ({"digits": True}, st.lists(st.integers(0, 10**9).map("{:,}".format), min_size=1)),
        (
            {"by_value": True},
            st.lists(SHOWN | st.text("0019.,:%$e+-( apm", max_size=7), min_size=1),
        ),
        ({"by_value": True, "digits": True}, st.lists(st.text("0015", max_size=4), min_size=1)),
        ({"as": "words", "bits": 3}, TEXTS),
        ({"as": "words"}, TEXTS),
        (
            {"as": "number", "edges": EDGES, "exact": True},
            st.lists((NUMBERS | st.sampled_from([*EDGES, "", "NA"])).map(str), min_size=1),
        ),
        (
            {"as": "date", "parts": ["year", "month", "weekday", "day", "hour"]},
            st.lists(st.datetimes().map(str) | st.just(""), min_size=1),
        ),
    ],
)
@given(data=st.data())
def test_a_columns_tokens_equal_their_twin(settings, cells, data):
    column, cells = HashedColumn(Key(SECRET), "", "x", settings), data.draw(cells)
    fields = [field.to_pylist() for field in Tokenizer("x", column)(batch_of(cells)).values()]
    for row, cell in enumerate(cells):
        found = [field[row] if column.kind == "words" else [field[row]] for field in fields]
        assert found == column.tokens(cell)
