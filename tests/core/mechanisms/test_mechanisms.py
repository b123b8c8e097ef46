"""Each sampler is checked against its matrix, and each matrix against its epsilon.

A check draws 40,000 reports from each of three states, with a false-alarm rate of one in a million.
"""

import itertools
import math

import numpy as np
import pytest
from scipy import optimize, stats

from hideleaf.core.mechanisms import randomness
from hideleaf.core.mechanisms.noise import DELTA, AdditiveNoise
from hideleaf.core.mechanisms.square_wave import RandomizedResponse, SquareWave, best_reach
from hideleaf.core.mechanisms.subset import SubsetSelection, best_size

DRAWS, FALSE_ALARM = 40_000, 1e-6


@pytest.fixture(autouse=True)
def seeded():
    with randomness._seeded(0):
        yield


def whole_channel(mechanism):
    """Return every possible report's members, and its chance from each state."""
    members = np.array(list(itertools.combinations(range(mechanism.outputs), mechanism.set_size)))
    chances = mechanism.likelihoods(mechanism.from_members(members))
    return members, chances / chances[:, 0].sum()


def check_epsilon(mechanism, epsilon):
    _, chances = whole_channel(mechanism)
    assert np.allclose(chances.sum(axis=0), 1)
    derived = np.log(chances.max(axis=1) / chances.min(axis=1)).max()
    assert derived <= epsilon, "the matrix leaks more than its epsilon"
    assert derived > epsilon * (1 - 1e-6)


def check_sampler(mechanism):
    members, chances = whole_channel(mechanism)
    places = {tuple(report): place for place, report in enumerate(members.tolist())}
    for state in {0, mechanism.states // 2, mechanism.states - 1}:
        reports = mechanism.members(mechanism.sample(np.full(DRAWS, state))).tolist()
        seen = np.bincount([places[tuple(report)] for report in reports], minlength=len(members))
        due = chances[:, state] * DRAWS
        assert not seen[due == 0].any(), "the sampler strays from its matrix"
        cells = np.where(due < 10, due.argmax(), np.arange(len(due)))
        seen, due = (np.bincount(cells, each)[np.unique(cells)] for each in (seen, due))
        assert stats.chisquare(seen, due).pvalue > FALSE_ALARM, "the sampler strays from its matrix"


PRIVATE = {
    "yes or no": lambda epsilon: RandomizedResponse(2, epsilon),
    "seven values": lambda epsilon: RandomizedResponse(7, epsilon),
    "subset": lambda epsilon: SubsetSelection(10, 3, epsilon),
    "large subset": lambda epsilon: SubsetSelection(8, 7, epsilon),
    "number": lambda epsilon: SquareWave(40, best_reach(40, epsilon), epsilon),
    "number or missing": lambda epsilon: SquareWave(20, best_reach(20, epsilon), epsilon, True),
}


@pytest.mark.parametrize("epsilon", [0.001, 0.5, 1, 4, 15])
@pytest.mark.parametrize("kind", PRIVATE)
def test_the_matrix_has_the_stated_epsilon(kind, epsilon):
    check_epsilon(PRIVATE[kind](epsilon), epsilon)


@pytest.mark.parametrize("kind", PRIVATE)
def test_the_greatest_epsilon_still_hides_something(kind):
    assert whole_channel(PRIVATE[kind](50))[1].min() > math.exp(-50)


@pytest.mark.parametrize("epsilon", [0.5, 3])
@pytest.mark.parametrize("kind", PRIVATE)
def test_the_sampler_follows_the_matrix(kind, epsilon):
    check_sampler(PRIVATE[kind](epsilon))


@pytest.mark.parametrize("noise", ["gaussian", "uniform"])
@pytest.mark.parametrize("spread", [0.4, 9.3])
def test_noise_follows_its_matrix(noise, spread):
    mechanism = AdditiveNoise(10, 3, noise, spread)
    assert np.allclose(mechanism.matrix().sum(axis=0), 1)
    check_sampler(mechanism)


def test_a_sampler_that_tells_the_truth_too_often_is_caught():
    class Careless(RandomizedResponse):
        def sample(self, states):
            return np.where(randomness.chances(0.05, len(states)), states, super().sample(states))

    with pytest.raises(AssertionError, match="strays"):
        check_sampler(Careless(4, 1))


def test_a_subset_that_favours_the_truths_neighbour_is_caught():
    class Neighbourly(SubsetSelection):
        def sample(self, states):
            masks, again = super().sample(states), super().sample((states + 1) % self.states)
            return np.where(randomness.chances(0.1, len(states))[:, None], again, masks)

    with pytest.raises(AssertionError, match="strays"):
        check_sampler(Neighbourly(6, 2, 1))


def test_a_missing_value_that_bypasses_the_mechanism_is_caught():
    class Bypassed(SquareWave):
        def matrix(self):
            matrix = super().matrix()
            matrix[:, -1] = 0.5 * matrix[:, -1] + 0.5 * (
                np.arange(self.outputs) == self.outputs - 1
            )
            return matrix

    with pytest.raises(AssertionError, match="leaks"):
        check_epsilon(Bypassed(20, 5, 1, missing=True), 1)


def test_a_subsets_tally_and_matrix_agree_with_its_whole_reports():
    mechanism = SubsetSelection(11, 4, 1)
    members, chances = whole_channel(mechanism)
    holds = np.array([(members == state).any(axis=1) for state in range(11)])
    assert np.allclose(holds @ chances, 4 * mechanism.matrix())
    reports = mechanism.sample(np.arange(500) % 11)
    assert (mechanism.tally(reports) == np.bincount(mechanism.members(reports).ravel())).all()


def test_parameters_follow_the_papers():
    assert best_reach(1000, 1) == 256
    assert [best_size(16, epsilon) for epsilon in (0.01, 1, 2, 3)] == [8, 4, 2, 1]
    assert best_size(2, 0.1) == 1


@pytest.mark.parametrize("members", [[[1]], [[1, 1]], [[2, 1]], [[0, 6]], [[-1, 0]], [[0.0, 1.0]]])
def test_an_impossible_report_is_refused(members):
    with pytest.raises(ValueError, match="report"):
        SubsetSelection(6, 2, 1).from_members(np.array(members))


@pytest.mark.parametrize("sigmas", [1, 3.92, 15.68])
def test_gaussian_noise_has_the_analytic_epsilon(sigmas):
    """The oracle is Balle and Wang's (2018) exact curve for a shift of `sigmas`."""

    def excess(epsilon):
        near, far = (stats.norm.logcdf(sign * sigmas / 2 - epsilon / sigmas) for sign in (1, -1))
        return math.exp(near) - math.exp(epsilon + far) - DELTA

    found = AdditiveNoise(256, 1, "gaussian", 255 / sigmas).equivalent_epsilon()
    assert found == pytest.approx(optimize.brentq(excess, 0, 500), rel=0.04)


def test_uniform_noise_has_no_epsilon():
    assert AdditiveNoise(128, 1, "uniform", 200).equivalent_epsilon() is None
