"""`protect` notices an order that tells, and repeated people, under every randomizing method."""

import numpy as np
import pandas as pd
import pytest
from samples import SECRET

import hideleaf
from hideleaf.core.tables import Batch
from hideleaf.owner import pooling
from hideleaf.owner.grouped_sample import KEY_FIELD, RunSample
from hideleaf.owner.repeats import named_as_person

ROWS = 3000
GENERATOR = np.random.default_rng(0)
VALUES = GENERATOR.choice(["10", "50", "90"], ROWS)
METHODS = {
    "values": 'method = "randomize", epsilon = 1, values = ["10", "50", "90"]',
    "range": 'method = "randomize", epsilon = 1, range = [0, 100]',
    "noise": 'method = "noise", range = [0, 100], noise = "gaussian", privacy = 1',
    "sample": 'method = "sample", values = ["10", "50", "90"]',
    "discover": 'method = "discover", epsilon = 1',
    "basket": 'method = "basket", epsilon = 1, size = 1, items = ["10", "50", "90"]',
}
SAMPLING = 'sampling = { epsilon = 1, questions = [{ columns = ["x"] }] }\n'


@pytest.fixture
def protected(tmp_path, caplog):
    def protect(table, method="values", more="", **options):
        head = "format = 1\n" + SAMPLING * (method == "sample")
        (tmp_path / "plan").write_text(f"{head}[columns]\nx = {{ {METHODS[method]} }}\n{more}")
        caplog.clear()
        result = hideleaf.protect(
            pd.DataFrame(table),
            plan=tmp_path / "plan",
            key=SECRET,
            output=tmp_path / "r",
            **options,
        )
        return result, caplog.text

    return protect


@pytest.mark.parametrize("method", METHODS)
def test_a_sorted_table_is_noticed_unless_it_is_shuffled(protected, method):
    result, said = protected({"x": np.sort(VALUES)}, method)
    assert "the order of the rows tells of x" in said and "`shuffle=True`" in said
    assert method == "noise" or result.privacy.uncovered == [pooling.ROW_ORDER]
    for table, shuffle in ((np.sort(VALUES), True), (VALUES, False)):
        result, said = protected({"x": table}, method, shuffle=shuffle)
        assert "order" not in said
        assert method == "noise" or result.privacy.uncovered == []


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(VALUES[:1000].repeat(3), id="short-runs"),
        pytest.param(np.tile(["10", "50", "90"], 1000), id="in-turn"),
        pytest.param(np.append(np.where(VALUES == "90", "10", VALUES), ["90"] * 30), id="rare"),
    ],
)
def test_other_orders_that_tell(protected, values):
    assert "the epsilon does not hold" in protected({"x": values})[1]


def test_baskets_in_long_form_that_is_sorted_by_item(protected):
    table = pd.DataFrame({"order": GENERATOR.integers(0, 2000, ROWS), "item": VALUES})
    layout = {"group": "order", "item": "item"}
    assert "does not hold" in protected(table.sort_values("item"), "basket", **layout)[1]
    assert "does not hold" not in protected(table.sort_values("order"), "basket", **layout)[1]


@pytest.mark.parametrize("method", METHODS)
def test_an_id_of_any_name_is_known_by_its_steady_answers(protected, method):
    ids, more = GENERATOR.integers(0, 500, ROWS), 'ref = { method = "hash" }'
    said = protected({"x": VALUES[ids], "ref": ids}, method, more, shuffle=True)[1]
    assert "'ref' looks like the id of people who have several rows" in said
    assert "looks like" not in protected({"x": VALUES, "ref": ids}, method, more)[1]


@pytest.mark.parametrize("more", ['patient = { method = "hash" }', 'patient.method = "keep"', ""])
def test_an_id_is_known_by_its_name_even_if_it_is_left_out(protected, more):
    blank = [""] * 1000
    repeated, single = ([f"p{n % people}" for n in range(2000)] for people in (500, 2000))
    said = protected({"x": VALUES, "patient": repeated + blank}, more=more)[1]
    assert "some 4 or more. Epsilon 1 is for one row, so such a person has 4." in said
    assert "looks like" not in protected({"x": VALUES, "patient": single + blank}, more=more)[1]


def test_short_tokens_and_nested_ids_raise_nothing(protected):
    table = {"x": VALUES, "user": np.arange(ROWS).astype(str), "customer": [[1]] * ROWS}
    assert not protected(table, more='user = { method = "hash", bits = 10 }')[1]


def test_names_of_people():
    assert all(map(named_as_person, ["id", "PatientID", "customer_no", "e-mail address", "user"]))
    assert not any(map(named_as_person, ["product_id", "customer_age", "name", "user_agent", "7"]))


def test_runs_are_whole_and_spread_over_a_long_stream():
    sample = RunSample(1024, 4)
    for start in range(0, 100_000, 7000):
        sample.extend(Batch({}, np.arange(start, start + 7000), "", {}))
    positions = sample.rows()[KEY_FIELD].to_numpy().astype(int)
    assert 500 <= len(positions) <= 1024
    assert (positions == sample.rows().rows).all()
    assert set(np.unique(positions >> 4, return_counts=True)[1][:-1]) == {16}
    assert np.diff([0, *positions, 105_000]).max() < 105_000 / 10
