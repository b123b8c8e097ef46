import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

import hideleaf
from hideleaf import Guarantee
from hideleaf.core.guarantee import composed, statement

PLAN = """
format = 1
label = "churned"
columns.churned = {method = "randomize", values = ["yes", "no"], epsilon = 0.2}
columns.monthly_spend = {method = "randomize", range = [0, 900], epsilon = 0.1, domain = "data"}
columns.hometown.method = "keep"
"""


@given(st.lists(st.floats(1e-6, 50), min_size=1, max_size=8))
def test_a_sum_is_never_below_its_parts_and_within_rounding_of_them(epsilons):
    total = composed(Guarantee("local", each) for each in epsilons).epsilon
    assert Fraction(repr(total)) >= sum(Fraction(repr(each)) for each in epsilons)
    assert total == pytest.approx(math.fsum(epsilons), rel=1e-14)


def test_a_sum_has_the_weaker_kind_and_unit():
    local = Guarantee("local", 0.1, uncovered=["a"])
    central = Guarantee("central", 0.2, 1e-6, "person", ["a", "b"])
    assert local + central == Guarantee("central", 0.3, 1e-6, "row", ["a", "b"])
    assert central * 3 == central + central + central
    assert composed([None]) is None


def test_it_words_its_kind_unit_and_gaps_without_rounding_down():
    assert statement(Guarantee("central", 1.0000004, 1e-6, "person", ["column names"])) == (
        "Differential privacy: central epsilon 1.0000004 and delta 1e-06 for one person. "
        "It does not cover column names."
    )


def test_every_result_states_the_same_guarantee(cli, shop, tmp_path):
    plan, release = tmp_path / "plan.toml", tmp_path / "release.parquet"
    plan.write_text(PLAN)
    uncovered = ["hometown", "the ranges and lists that were read from the data"]
    expected = {"kind": "local", "epsilon": 0.3, "delta": 0, "unit": "row", "uncovered": uncovered}
    for command in (
        ["protect", shop.table, "--plan", plan, "--shuffle", "-o", release],
        ["plan", plan, "--public", "-o", tmp_path / "public.json"],
        ["audit", release],
        ["train", release, "--model", "bayes", "-o", tmp_path / "model"],
        ["synthesize", release, "--rows", 5, "-o", tmp_path / "rows.csv"],
    ):
        assert cli(*command, "--json").json["privacy"] == expected
    packed = hideleaf.ocean.pack(release, output=tmp_path / "offer").privacy
    assert {name: getattr(packed, name) for name in expected} == expected
    assert hideleaf.train(shop.release, output=tmp_path / "model").privacy is None
