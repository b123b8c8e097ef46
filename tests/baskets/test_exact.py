"""Exact mining against plain counting and against mlxtend; limits; empty results."""

import re

import numpy as np
import pytest
from basket_samples import plain_supports, shopping, supports
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import hideleaf
from hideleaf.analyst.baskets import counting, exact, lattice, rules

BASKETS = shopping(500)


@given(
    st.lists(st.lists(st.sampled_from("abcdefg"), max_size=7), min_size=1, max_size=80),
    st.sampled_from([0.01, 0.1, 0.25, 1 / 3, 0.5, 1]),
)
def test_itemsets_and_rules_equal_plain_counting(baskets, min_support):
    result = hideleaf.mine(baskets, min_support=min_support, min_confidence=0)
    truth = plain_supports(baskets, min_support)
    assert supports(result) == truth
    assert len(result.rules) == sum(2 ** len(itemset) - 2 for itemset in truth)
    for rule in result.rules:
        left, right = frozenset(rule.antecedent), frozenset(rule.consequent)
        assert abs(rule.confidence - truth[left | right] / truth[left]) < 1e-12
        assert abs(rule.lift - rule.confidence / truth[right]) < 1e-9


def test_the_same_itemsets_as_mlxtend():
    patterns = pytest.importorskip("mlxtend.frequent_patterns")
    pd = pytest.importorskip("pandas")
    marks = np.random.default_rng(0).random((3000, 80)) < np.linspace(0.5, 0.01, 80) ** 2
    frame = pd.DataFrame(marks, columns=[f"p{code}" for code in range(80)])
    theirs = patterns.fpgrowth(frame, 0.005, use_colnames=True)
    expected = dict(zip(theirs["itemsets"], theirs["support"], strict=True))
    assert supports(hideleaf.mine(frame, min_support=0.005)) == approx(expected)


def test_working_in_small_pieces_changes_nothing(monkeypatch):
    monkeypatch.setattr(exact, "_PAIRS_AT_ONCE", 16)
    monkeypatch.setattr(lattice, "_JOINS_AT_ONCE", 3)
    monkeypatch.setattr(counting, "_WORDS_AT_ONCE", 8)
    assert supports(hideleaf.mine(BASKETS, min_support=0.004)) == plain_supports(BASKETS, 0.004)


@pytest.mark.parametrize(
    "thresholds",
    [{"min_support": 0.9}, {"min_support": 0.3}, {"min_support": 0.15, "min_confidence": 0.99}],
)
def test_an_empty_result_suggests_thresholds_that_lead_to_rules(thresholds):
    assert not hideleaf.mine(BASKETS, **thresholds).rules
    for _ in range(3):
        if (result := hideleaf.mine(BASKETS, **thresholds)).rules:
            break
        flag, value = re.search(r"try `min_(\w+)=([\d.]+)`\.$", result.notes[0]).groups()
        thresholds = {**thresholds, f"min_{flag}": float(value)}
    assert result.rules


def test_a_size_limit_is_reported_only_if_it_stopped_something():
    limited = hideleaf.mine(BASKETS, min_support=0.02, max_size=2)
    assert limited.limits == ["max_size"] and "`max_size=`" in limited.notes[0]
    assert max(len(itemset.items) for itemset in limited.itemsets) == 2
    assert hideleaf.mine(BASKETS, min_support=0.02, max_size=9).limits == []


@pytest.mark.parametrize(
    ("module", "limit", "name"),
    [
        (lattice, "MAX_CANDIDATES", "candidates"),
        (lattice, "MAX_JOINS", "candidates"),
        (exact, "MAX_ITEMSETS", "itemsets"),
        (rules, "MAX_RULES", "rules"),
    ],
)
def test_other_limits_are_reported_with_what_was_found(monkeypatch, module, limit, name):
    monkeypatch.setattr(module, limit, 100)
    result = hideleaf.mine([list("abcdefghij")] * 3, min_support=1)
    assert result.limits == [name] and "limit" in result.notes[0]
    assert len(result.itemsets) >= 55 and len(result.rules) >= 90


@pytest.mark.parametrize(
    "settings",
    [
        {"min_support": 0},
        {"min_support": 5},
        {"min_support": float("nan")},
        {"min_support": 0.1, "min_confidence": 50},
        {"min_support": 0.1, "max_size": 0},
    ],
)
def test_impossible_thresholds_are_refused(settings):
    with pytest.raises(hideleaf.HideleafError, match="`m"):
        hideleaf.mine(BASKETS, **settings)
