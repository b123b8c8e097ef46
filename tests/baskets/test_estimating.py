"""Estimates from reports against the baskets that gave them."""

import numpy as np
import pytest
from basket_samples import GOODS, coded, column, plain_supports, shopping
from pytest import approx

from hideleaf.analyst.baskets.estimating import mine_reports
from hideleaf.analyst.baskets.rules import list_itemsets, list_rules
from hideleaf.core.baskets.randomizing import randomize
from hideleaf.core.mechanisms import randomness

BASKETS = shopping(20_000)
CODED = coded([[GOODS.index(item) for item in basket] for basket in BASKETS])
TRUTH = plain_supports(BASKETS)
RUNS = 200
OPERATORS = {
    "select-a-size": {"epsilon": 4.0},
    "cut-and-paste": {"operator": "cut-and-paste", "epsilon": 5.0},
    "mask": {"operator": "mask", "epsilon": 12.0},
    "breach": {"operator": "cut-and-paste", "breach": 0.7},
}


def mined(baskets, settings, min_support, max_size=None):
    reports = randomize(baskets, settings)
    blocks = reports[:1000], reports[1000:]
    return mine_reports(lambda count: map(count, blocks), settings, min_support, max_size)


@pytest.mark.parametrize("name", OPERATORS)
@pytest.mark.slow
def test_estimates_are_unbiased_and_intervals_cover(name):
    """200 releases. A mean may stray 5 standard errors; coverage has an error near 1%."""
    settings = column(len(GOODS), size=4, **OPERATORS[name])
    watched = [{"tea"}, {"scones", "jam"}, {"tea", "scones", "jam"}]
    errors, supports, confidences, lifts = [], [], [], []
    with randomness._seeded(3):
        for _ in range(RUNS):
            found = mined(CODED, settings, 0.03, 3)
            itemsets = {frozenset(one.items): one for one in list_itemsets(found, GOODS, [])}
            for items in map(frozenset, watched):
                one = itemsets[items]
                errors.append((one.support - TRUTH[items]) / one.sigma)
                supports.append(one.interval[0] <= TRUTH[items] <= one.interval[1])
            for rule in list_rules(found, GOODS, [], 0).rules:
                given, then = frozenset(rule.antecedent), frozenset(rule.consequent)
                if given | then in watched:
                    confidence = TRUTH[given | then] / TRUTH[given]
                    low, high = rule.confidence_interval
                    confidences.append(low <= confidence <= high)
                    low, high = rule.lift_interval
                    lifts.append(low <= confidence / TRUTH[then] <= high)
    errors = np.reshape(errors, (RUNS, -1))
    assert np.abs(errors.mean(axis=0)).max() < 5 / RUNS**0.5
    assert errors.std(axis=0) == approx([1] * 3, abs=0.2)
    coverage = [np.mean(covered) for covered in (supports, confidences, lifts)]
    assert coverage == approx([0.95] * 3, abs=0.03)


def test_an_estimate_equals_the_mean_weight_of_the_reports():
    settings = column(len(GOODS), size=4, epsilon=4.0)
    reports = randomize(CODED, settings)
    found = mine_reports(lambda count: [count(reports)], settings, 0.02)
    bits = np.unpackbits(reports, axis=1, bitorder="little")
    assert len(found.levels) >= 3
    for level, supports in zip(found.levels, found.supports, strict=True):
        weights = settings.operators()[0].weights(level.size)
        assert supports == approx([weights[bits[:, row].sum(axis=1)].mean() for row in level.items])


def test_candidates_survive_down_to_a_sigma_below_the_threshold():
    settings = column(len(GOODS), size=4, epsilon=4.0)
    reports = randomize(CODED, settings)

    def mine(min_support):
        return mine_reports(lambda count: [count(reports)], settings, min_support)

    first = mine(0.01)
    support, sigma = first.supports[0][0], first.sigmas[0][0]
    assert [0] in mine(support + 0.9 * sigma).levels[0].items.tolist()
    assert [0] not in mine(support + 1.1 * sigma).levels[0].items.tolist()


def test_long_baskets_are_cut_to_a_uniform_subset():
    with randomness._seeded(4):
        found = mined(coded([range(6)] * 50_000), column(6, size=3, epsilon=8.0), 0.01, 2)
    assert found.supports[0] == approx([3 / 6] * 6, abs=0.02)
    assert found.supports[1] == approx([3 / 15] * 15, abs=0.02)
