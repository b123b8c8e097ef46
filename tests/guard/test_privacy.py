"""The argument of docs/guard-accounting.md, replayed on neighbouring tables."""

import math
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest

pytest.importorskip("sqlglot")

import guard_neighbours as audit

from hideleaf import HideleafError
from hideleaf.core.ledger import open_ledger
from hideleaf.guard import _bounding, _noise, _quantiles, _totals

PANEL = 'unit = "person"\nperson = "id"\nrows_per_person = 3\nbudget = 99'
COLUMNS = """[columns]
g = { values = [0, 1, 2, 3, 4] }
x = { range = [-5, 10] }
y = { range = [0, 2] }
text = {}
"""


@pytest.fixture
def draws(monkeypatch):
    """Record each draw's exact input, sensitivity and epsilon."""
    seen = []

    def watching(make):
        def watched(sensitivity, epsilon):
            measurement, scale = make(sensitivity, epsilon)
            seen.append((inputs := [], sensitivity, epsilon))
            return lambda exact: inputs.append(exact) or measurement(exact), scale

        return watched

    monkeypatch.setattr(_noise, "laplace", watching(_noise.laplace))
    monkeypatch.setattr(_quantiles, "exponential", watching(_noise.exponential))
    monkeypatch.setattr(_quantiles, "MOST_POINTS", 100)
    return seen


@pytest.mark.parametrize("aggregate", ["count(x)", "sum(x)", *audit.AGGREGATES[:-2]])
def test_one_person_moves_the_inputs_by_no_more_than_was_paid_for(office, draws, aggregate):
    office.rule(PANEL, COLUMNS)
    others = [{"id": n % 14, "g": n % 5, "x": n / 4, "y": n % 3, "text": ""} for n in range(42)]
    # One value to a group, so that no choice of rows cancels out.
    odd = [1e300, -1e300, 9.99, 2.5, 1e300]
    extreme = [{"id": "big", "g": n % 5, "x": odd[n % 5], "y": n, "text": ""} for n in range(50)]
    runs = []
    for rows in (others, extreme + others):
        office.ask(f"SELECT {aggregate} FROM t GROUP BY g", rows, epsilon=0.01)
        office.ledger.unlink()
        runs.append(draws.copy())
        draws.clear()
    loss = 0
    for (before, sensitivity, epsilon), (after, *same) in zip(*runs, strict=True):
        assert same == [sensitivity, epsilon]
        moved = np.abs(np.subtract(before, after))
        # One Laplace draw covers all groups. The exponential mechanism draws in each.
        loss += epsilon * int(moved.sum() if len(moved) == 1 else moved.max(1).sum()) / sensitivity
    assert Fraction(1, 600) < loss <= Fraction(1, 100)


@pytest.mark.parametrize(
    ("rows_each", "epsilon", "delta"), [(1, 1, 1e-6), (8, 0.1, 1e-9), (3, 50, 1e-3)]
)
def test_the_threshold_is_the_least_that_keeps_to_delta(rows_each, epsilon, delta):
    from scipy.stats import dlaplace

    least = _totals.threshold(rows_each, rows_each / epsilon, delta)
    passing = rows_each * dlaplace(epsilon / rows_each).sf(least - rows_each - np.array([1, 2]))
    assert passing[0] <= delta < passing[1]


def test_found_groups_tell_nothing_of_the_rows_order_or_spelling(office):
    office.rule("budget = 999", '[columns.text]\n[columns.x]\nas = "number"')
    table = {"text": ["ZED", "Quentin", *["zed"] * 5, *["abe"] * 5], "x": ["-0.0", *["0"] * 11]}
    result = office.ask("SELECT count(*) FROM t GROUP BY text, x", table, epsilon=100)
    assert [tuple(each.by.values()) for each in result.groups] == [("abe", "0"), ("zed", "0")]
    assert b"uentin" not in office.ledger.read_bytes()


def test_searches_together_keep_to_the_policys_delta(office):
    def search(age):
        return office.ask(f"SELECT count(*) FROM t WHERE age > {age} GROUP BY name", epsilon=1)

    office.rule("budget = 3\ndelta = 6e-7")
    assert [search(age).privacy.delta for age in (1, 2, 2, 3)] == [2e-7] * 4
    with open_ledger(office.ledger, {"method": "noise", "person": None}, {}) as ledger:
        assert (ledger.spent, ledger.delta) == (3, Fraction(6, 10**7))
    with pytest.raises(HideleafError, match="budget has 0 left"):
        search(4)
    office.rule("budget = 4\ndelta = 6e-7")
    with pytest.raises(HideleafError, match="`delta` is spent"):
        search(4)
    office.rule("budget = 4\ndelta = 0")
    with pytest.raises(HideleafError, match="needs the `values` of 'name'"):
        search(4)


def test_each_of_a_persons_chosen_rows_is_as_likely_to_be_kept():
    # Five standard errors, for each of three rows: 2 failures in 10^6.
    person, chosen = np.arange(12_000) // 4, np.arange(12_000) % 4 > 0
    kept = _bounding.at_most(2, person, chosen).reshape(-1, 4)
    assert set(kept.sum(axis=1)) == {2}
    assert kept.sum(axis=0) == pytest.approx([0, 2000, 2000, 2000], abs=5 * math.sqrt(3000 * 2 / 9))


YEARS = "[columns]\nyear = { as = 'number', values = [0, 1, 2, 3, 4, 5, 6, 7] }\nx.range = [0, 1]"
EIGHT_YEARS = pa.table({"id": np.arange(4360) // 8, "year": np.arange(4360) % 8, "x": [0.5] * 4360})


def test_the_researcher_is_told_when_the_cap_cuts_much(office):
    office.rule(PANEL.replace("= 3", "= 1"), YEARS)
    result = office.ask("SELECT year, count(*) FROM t GROUP BY year", EIGHT_YEARS, epsilon=5)
    for group in result.groups:
        assert group.answers["count(*)"].value == pytest.approx(545 / 8, abs=45)
        assert group.answers["count(*)"].note == "capped"
    assert "of people have more rows than the 1 that may count" in result.notes[0]


def test_one_year_does_not_pay_for_eight(office, draws):
    def rows_paid_for(aggregate, where):
        office.ask(f"SELECT {aggregate} FROM t WHERE {where}", EIGHT_YEARS, epsilon=4)
        return draws[-1][1] / (_noise.STEPS if aggregate == "avg(x)" else 1), draws[-1][2]

    # The noisy survey of people misses this cliff once in 10^10 times.
    office.rule(PANEL.replace("= 3", "= 8"), YEARS)
    assert rows_paid_for("avg(x)", "year = 7") == (1, Fraction(18, 5))
    assert rows_paid_for("avg(x)", "year >= 0") == (8, Fraction(18, 5))
    assert rows_paid_for("count(DISTINCT id)", "year >= 0") == (1, 4)
    office.rule(PANEL.replace("= 3", "= 8") + '\none_row_per = ["year"]', YEARS)
    assert rows_paid_for("avg(x)", "year = 7 AND x > 0") == (1, 4)
    assert rows_paid_for("count(*)", "year IN (1, 2)") == (2, 4)
    assert rows_paid_for("count(*)", "year > 4") == (3, 4)
    assert rows_paid_for("count(*)", "year = 7 OR x > 0") == (8, 4)


@pytest.mark.slow
@pytest.mark.parametrize("aggregate", audit.AGGREGATES)
def test_neighbours_prove_no_more_than_the_claim_and_catch_a_fault(aggregate):
    assert audit.proven_epsilon(aggregate, 400) <= audit.EPSILON
    with audit.fault_for(aggregate):
        assert audit.proven_epsilon(aggregate, 400) > audit.EPSILON
