"""Whatever is typed gives hits or a clear refusal."""

import dataclasses
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hideleaf import HideleafError, catalog

PIECES = [
    *"0159 .,-+/~xkMupe$\"'Ω½٣<>=:;()*_\\%\0\ud800İß长",
    *["  ", " to ", "between ", " and ", "under ", "1/2", "1,000", "4k7", "e99", "e-99", "9" * 15],
    *["GB", "°F", "kg", "ram", "Na", "Weight (kg)", "a*(b", " NEAR ", " OR "],
    *[" or ", " not ", " -", "no ", " or more", "lightest ", "most ", "sorted by ", " desc"],
]


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    rows = {
        "text": ["16GB RAM, -40°C~85°C, 0V", "i5-7200U 4k7 1e99", "x"],
        "Na": [1, 0, None],
        "Weight (kg)": ["1.5", "2 lbs", "1-2"],
        "a*(b": [5, 5, 5],
        "İß": [9, 9, 9],
    }
    path = tmp_path_factory.mktemp("query") / "index"
    catalog.index(rows, output=path, columns=list(rows)[1:])
    with catalog.Index(path) as opened:
        yield opened


@settings(max_examples=500)
@given(
    st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.text(max_size=20),
    st.sampled_from([1, 16]),
)
def test_any_query_is_answered_or_refused(index, query, p):
    try:
        result = index.search(query, p=p)
    except HideleafError as error:
        assert "no number and no word" in str(error)
        return
    json.dumps(dataclasses.asdict(result), allow_nan=False)
    for hit in result.hits:
        costs = [match.cost for match in hit.matches if match.found]
        norm = 1 if result.order else p
        assert hit.distance == pytest.approx(sum(cost**norm for cost in costs) ** (1 / norm))


def test_a_long_query_is_refused(index):
    with pytest.raises(HideleafError, match="2,000 characters"):
        index.search("a" * 2001)


PARTS = ["3.3nF", "3.3uF", "3.3pF", "220nF", "220pF", "12.5nH", "3.3Ω", "3.3kΩ", "3.3MΩ", "6P8"]


@pytest.mark.parametrize(
    ("query", "part"),
    [
        *zip(["3N3", "3U3", "3P3F", "220N", "220P", "12n5"], PARTS, strict=False),
        *zip(["3.3 kilohm", "3.3MEG", "6.8pF"], PARTS[-3:], strict=True),
        ("3.3 Meg Ohms", "3.3MΩ"),
        ("opto 4N35", "opto 4N35"),
    ],
)
def test_parts_as_engineers_spell_them(tmp_path, query, part):
    texts = [*PARTS, "opto 4N35", "opto 4N25", "4.35nF"]
    catalog.index({"id": texts, "text": texts}, output=tmp_path / "index")
    first, *others = catalog.search(tmp_path / "index", query).hits
    assert (first.id, first.distance) == (part, pytest.approx(0, abs=1e-12))
    assert all(other.distance > 0.01 for other in others)


def test_a_capital_n_is_newtons_where_the_index_has_forces(tmp_path):
    catalog.index({"id": ["a", "b"], "text": ["100nF", "spring 0.1kN"]}, output=tmp_path / "index")
    assert catalog.search(tmp_path / "index", "100N").hits[0].id == "b"
