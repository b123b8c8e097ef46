"""SPSS and Stata files."""

import importlib.util

import pandas as pd
import pytest
from samples import read_rows

from hideleaf import TableError

SURVEY = pd.DataFrame(
    {
        "tenure": [1, 2, 2, 1, None],
        "age": [31, 99, 47, 52, 68],
        "trust": [0, 3, 5, 7, 10],
        "town": ["Åre", "Ayr", "", "Ayr", "Bude"],
    }
)
LABELS = {
    "tenure": {1: "Owns", 2: "Rents"},
    "age": {99: "Refused"},
    "trust": {0: "Not at all", 10: "Fully"},
}


@pytest.fixture(params=["sav", "dta"])
def survey(request, tmp_path):
    write = getattr(pytest.importorskip("pyreadstat"), f"write_{request.param}")
    write(SURVEY, str(tmp_path / "survey"), variable_value_labels=LABELS)
    return tmp_path / "survey"


def test_categories_come_with_their_labels_and_quantities_as_numbers(survey, caplog):
    assert pd.DataFrame(read_rows(survey)).to_dict("list") == {
        "tenure": ["Owns", "Rents", "Rents", "Owns", ""],
        "age": ["31", "", "47", "52", "68"],
        "trust": ["0", "3", "5", "7", "10"],
        "town": SURVEY["town"].tolist(),
    }
    assert ["'trust' has labels" in record.message for record in caplog.records] == [True]


def test_a_pipe_is_read_too(survey, cli, tmp_path):
    drafted = cli("plan", "-", "-o", tmp_path / "plan", "--json", stdin=survey.read_bytes())
    assert list(drafted.json["columns"]) == list(SURVEY)


def test_an_old_stata_file_is_read(tmp_path):
    pytest.importorskip("pyreadstat")
    frame = pd.DataFrame({"tenure": pd.Categorical(["Owns", "Rents"]), "rooms": [3, 4]})
    frame.to_stata(tmp_path / "old", version=114, write_index=False)
    assert read_rows(tmp_path / "old") == frame.astype(str).to_dict("records")


def test_a_fault_names_the_program(survey, monkeypatch):
    survey.write_bytes(survey.read_bytes()[:300])
    with pytest.raises(TableError, match=r"(SPSS|Stata) file is cut off"):
        read_rows(survey)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(TableError, match=r"file of (SPSS|Stata); .*\[stats\]"):
        read_rows(survey)
