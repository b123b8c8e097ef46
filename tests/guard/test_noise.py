"""OpenDP takes no seed, so each test here states how rarely it fails by chance."""

import math
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest

GROUPS = 2000
MANY = f"[columns.g]\nvalues = {list(range(GROUPS))}\n[columns.x]\nrange = [-5, 10]"


def tracked_income(office):
    """Denning, Denning and Schwartz's general tracker, with T = (sex = 'f')."""

    def total(condition):
        return office.one(f"SELECT sum(income) FROM t WHERE {condition}").value

    target = "name = 'person 7'"
    both = total(f"{target} OR sex = 'f'") + total(f"{target} OR NOT sex = 'f'")
    return both - total("sex = 'f'") - total("NOT sex = 'f'")


def test_a_tracker_beats_the_size_limit_alone(office):
    office.rule('method = "classical"\nmin_set = 50')
    for condition in ("name = 'person 7'", "name <> 'person 7'"):
        assert office.one(f"SELECT sum(income) FROM t WHERE {condition}").note == "withheld"
    assert tracked_income(office) == office.rows[7]["income"]


def test_a_tracker_fails_under_the_default_policy(office):
    # One try lands within the column's whole width 3.2% of the time; 7 of 13 do so 5 times in 10^8.
    errors = []
    for attempt in range(13):
        office.rule(f'budget = 0.4\nledger = "{attempt}.ledger"')
        errors.append(abs(tracked_income(office) - office.rows[7]["income"]))
    assert np.median(errors) > 200_000


@pytest.mark.parametrize("epsilon", ["0.0001", "0.1", "0.3", "1000000"])
@pytest.mark.parametrize("sensitivity", [1, 7, 1000 << 30])
def test_the_scale_is_the_closed_form_rounded_up(office, epsilon, sensitivity):
    from hideleaf.guard._noise import laplace

    exact = sensitivity / Fraction(epsilon)
    assert exact <= laplace(sensitivity, Fraction(epsilon))[1] <= exact * (1 + 1e-14)


def test_noise_has_its_stated_size_and_intervals_cover(office):
    # Each bound is at least 5 standard errors out, over 2,000 groups: under 3 failures in 10^6.
    office.rule('unit = "person"\nperson = "id"\nrows_per_person = 2\nbudget = 9', MANY)
    numbers = np.arange(GROUPS * 60)
    table = {"id": numbers // 2, "g": numbers % GROUPS, "x": np.where(numbers < 60_000, 3, 99)}
    sql = "SELECT count(*), sum(x), avg(x) FROM t GROUP BY g"
    groups = office.ask(sql, pa.table(table), epsilon=0.5).groups
    unit = 2 / (0.5 * 0.9)
    for name, truth, scale in [
        ("count(*)", 60, unit),
        ("sum(x)", 390, 10 * unit),
        ("avg(x)", 6.5, 0),
    ]:
        answers = [group.answers[name] for group in groups]
        assert np.mean([each.interval[0] <= truth <= each.interval[1] for each in answers]) > 0.92
        if scale:
            error = np.mean([abs(each.value - truth) for each in answers])
            assert error == pytest.approx(scale, rel=0.13)


@pytest.mark.parametrize(
    ("aggregate", "exact"),
    [
        ("avg(x)", lambda x, y: x.mean()),
        ("weighted_avg(x, y)", lambda x, y: np.average(x, weights=y)),
        ("stddev(x)", lambda x, y: x.std(ddof=1)),
        ("regr_slope(y, x)", lambda x, y: np.polyfit(x, y, 1)[0]),
        ("corr(y, x)", lambda x, y: np.corrcoef(x, y)[0, 1]),
        ("quantile(x, 0.3)", lambda x, y: np.quantile(x, 0.3)),
        ("sum(x * y) / sum(y)", lambda x, y: np.average(x, weights=y)),
    ],
)
def test_intervals_cover_and_are_about_as_wide_as_forecast(office, aggregate, exact):
    # At 95%, 18 misses in 80 groups come under once in 10^7 times.
    columns = f"[columns]\ng.values = {list(range(80))}\nx.range = [0, 10]\ny.range = [0, 1]"
    office.rule("budget = 9", columns)
    x, y = np.linspace(0, 10, 1000), (np.arange(1000) % 10 + np.linspace(0, 3, 1000)) / 12
    table = pa.table({"g": np.arange(80_000) // 1000, "x": np.tile(x, 80), "y": np.tile(y, 80)})
    result = office.ask(f"SELECT {aggregate} AS a FROM t GROUP BY g", table, epsilon=1)
    low, high = np.array([group.answers["a"].interval for group in result.groups]).T
    assert ((low <= exact(x, y)) & (exact(x, y) <= high)).sum() > 62
    if "/" not in aggregate:
        [expected] = result.expected.values()
        assert expected.rows == 1000
        assert 0.5 < np.mean(high - low) / 2 / expected.margin < 2


def test_an_empty_group_is_answered_like_any_other(office):
    *_, nowhere = office.ask("SELECT count(*), avg(age) FROM t GROUP BY region").groups
    assert nowhere.by == {"region": "Nowhere"}
    assert 0 <= nowhere.answers["count(*)"].value < 10 * math.log(1e7)
    assert nowhere.answers["avg(age)"].interval
