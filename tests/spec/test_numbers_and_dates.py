import datetime as dt
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hideleaf.spec.canonical import fold
from hideleaf.spec.dates import read_date
from hideleaf.spec.numbers import read_number


@pytest.mark.parametrize(
    ("text", "decimal", "expected"),
    [
        ("1234.5", None, 1234.5),
        ("1234,5", None, 1234.5),
        ("0,125", None, 0.125),
        ("1,234.5", None, 1234.5),
        ("1.234,5", None, 1234.5),
        ("1,234,567", None, 1234567),
        ("1.234.567", None, 1234567),
        ("12,34,567", None, 1234567),
        ("1\u202f234", None, 1234),
        ("1'234.5", None, 1234.5),
        ("1,234", ".", 1234),
        ("1,234", ",", 1.234),
        ("1.234", ",", 1234),
        ("\u22125", None, -5),
        ("(5)", None, -5),
        ("5-", None, -5),
        ("-$5.25", None, -5.25),
        ("1E3", None, 1000),
    ],
)
def test_number_spellings(text, decimal, expected):
    assert read_number(fold(text), decimal)[0] == expected


@pytest.mark.parametrize("text", ["", "NA", "n/a", "?", "NULL"])
def test_missing_numbers(text):
    assert math.isnan(read_number(fold(text))[0])


@pytest.mark.parametrize(
    ("text", "decimal", "cause"),
    [
        ("1,234", None, "`decimal="),
        ("1.5", ",", "decimal mark"),
        ("1,5", ".", "decimal mark"),
        ("12 kg", None, "not a number"),
        ("1,2,3", None, "not a number"),
        ("--5", None, "not a number"),
        ("inf", None, "not a number"),
        ("1e999", None, "too large"),
    ],
)
def test_refused_numbers(text, decimal, cause):
    with pytest.raises(ValueError, match=cause):
        read_number(fold(text), decimal)


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("2024-02-01", {}),
        ("2024/2/1", {}),
        ("01.02.2024", {}),
        ("1 Feb 2024", {}),
        ("01-Feb-24", {}),
        ("Thursday, February 1st, 2024", {}),
        ("2024-02-01T02:00:00+02:00", {}),
        ("2024-02-01 12:00 AM", {}),
        ("01/02/2024", {"day_first": True}),
        ("2/1/24", {"day_first": False}),
        ("01/02/2024", {"date_format": "%d/%m/%Y"}),
        ("02/01/2024", {"date_format": "%d/%m/%Y", "day_first": False}),
        ("2024-02-01", {"date_format": "%d/%m/%Y"}),
        ("20240201", {"date_format": "%Y%m%d"}),
    ],
)
def test_date_spellings(text, settings):
    assert read_date(fold(text), **settings) == dt.datetime(2024, 2, 1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("01/02/2024", "`day_first=True`"), ("2024-02-30", "calendar"), ("45323", "not a date")],
)
def test_refused_dates(text, cause):
    with pytest.raises(ValueError, match=cause):
        read_date(text, "%Y-%m-%d")


def jumbles(*pieces):
    digits = st.text("0123456789", min_size=1, max_size=5)
    piece = digits | st.sampled_from(pieces) | st.characters()
    return st.lists(piece, max_size=12).map("".join).map(fold)


@settings(max_examples=500)
@given(jumbles(*",.-+()e '$%", "e999"), st.sampled_from([None, ".", ","]))
def test_any_text_is_a_finite_number_or_refused_unquoted(text, decimal):
    try:
        assert not math.isinf(read_number(text, decimal)[0])
    except ValueError as error:
        assert not any(map(str.isdigit, str(error))) and "float" not in str(error)


@settings(max_examples=500)
@given(
    st.sampled_from(["", "0001-01-01", "9999-12-31", "29 feb ", "31/12/"]),
    jumbles(*"/-.:, tz", "t23:59", " 00:00", "+14:00", "-99:99", "pm", "march"),
    st.sampled_from([None, True, False]),
)
def test_any_text_is_a_date_or_refused_unquoted(start, rest, day_first):
    try:
        assert isinstance(read_date(fold(start + rest), None, day_first), dt.datetime | None)
    except ValueError as error:
        assert str(error).startswith("this ")


@given(st.datetimes(dt.datetime(1000, 1, 1)), st.floats(allow_nan=False, allow_infinity=False))
def test_what_python_writes_is_read_back(moment, number):
    moment = moment.replace(microsecond=0)
    assert read_date(fold(moment.isoformat())) == moment
    assert read_date(fold(f"{moment:%d/%m/%Y %H:%M:%S}"), None, True) == moment
    assert read_number(fold(repr(number)), ".")[0] == number
