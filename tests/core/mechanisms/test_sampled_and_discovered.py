"""The epsilon of sampled questions and of `discover`, by listing every report.

The chances come from the definitions, and the samplers are checked against them on 30,000 draws,
with a false-alarm rate of one in a million.
"""

import itertools

import numpy as np
import pyarrow as pa
import pytest
from sampled_samples import (
    PADDED,
    PRIME,
    ROWS,
    SMALL,
    follows,
    follows_prefix_hashing,
    loss_of,
    report_chances,
    slot_chances,
    small_plan,
)

import hideleaf
from hideleaf.core.mechanisms import randomness
from hideleaf.core.mechanisms.prefix_hashing import PrefixHashing
from hideleaf.core.mechanisms.questions import FIELD_TYPE, Questions
from hideleaf.core.methods.discover import Discover
from hideleaf.core.methods.sampling import Interviewer
from hideleaf.core.plans import read_plan
from hideleaf.core.tables import Batch
from hideleaf.owner.sealing import KeyedPlan

DRAWS = 30_000


@pytest.fixture(autouse=True)
def seeded():
    with randomness._seeded(0):
        yield


def copies(row):
    cells = {name: pa.repeat(cell, DRAWS) for name, cell in row.items()}
    return Batch(cells, np.arange(DRAWS), "the table", {})


def answers_of(plan, row):
    return Interviewer(plan.questionnaire, plan.columns)(copies(row))["(answers)"].to_pylist()


@pytest.mark.parametrize("answers", [1, 2, 3])
@pytest.mark.parametrize("epsilon", [0.01, 1, 12])
def test_all_the_questions_together_have_the_stated_epsilon(epsilon, answers):
    table = [list(report_chances(row, epsilon, answers).values()) for row in ROWS]
    assert loss_of(table) == pytest.approx(epsilon)
    plan = small_plan(epsilon, answers)
    assert plan.guarantee.epsilon == epsilon and not plan.guarantee.uncovered
    for mechanism in plan.questionnaire.mechanism.mechanisms:
        sets = np.array(list(itertools.combinations(range(mechanism.outputs), mechanism.set_size)))
        chances = mechanism.likelihoods(mechanism.from_members(sets)).T
        assert loss_of(chances / chances[0].sum()) <= epsilon / answers


@pytest.mark.parametrize("answers", [1, 2])
def test_the_interviewer_draws_reports_with_those_chances(answers):
    for row in ROWS[::5]:
        assert follows(answers_of(small_plan(2, answers), row), report_chances(row, 2, answers))


def test_answers_that_each_take_the_whole_epsilon_are_caught():
    assert not follows(answers_of(small_plan(2, 2), ROWS[0]), report_chances(ROWS[0], 1, 2))


def test_a_question_that_is_drawn_more_often_than_for_others_is_caught(monkeypatch):
    fair = Questions.pick
    monkeypatch.setattr(
        Questions, "pick", lambda *given: np.append(fair(*given)[600:], [[4]] * 600, 0)
    )
    assert not follows(answers_of(small_plan(1, 1), ROWS[0]), report_chances(ROWS[0], 1, 1))


@pytest.mark.parametrize(
    "report", [[], [0], [0, 1], [0, 5], [5, 6, 0], [0, 5, 5], [0, 24], [0, 5, 6, 16], [0, None]]
)
def test_an_impossible_report_is_refused(report):
    questions = small_plan(1, 2).questionnaire.mechanism
    questions.read(pa.array([[0, 5, 6], [4, 23]], FIELD_TYPE))
    with pytest.raises(ValueError, match="a report"):
        questions.read(pa.array([[0, 5, 6], report], FIELD_TYPE))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('["c"]', '["d"]', "names different columns"),
        ('["c"]', '["c", "C"]', "names different columns"),
        ("answers = 1", "answers = 6", "from `answers` to"),
        ("epsilon = 1", "epsilon = 51", "for each answer"),
        ("edges = [2]", "edges = [0]", "must rise"),
        ('common = ["b"]', 'common = ["z"]', "`common` names"),
        ("subset = 1", "subset = 8", "below its answers"),
        ("[sampling]", "[sampled]", "not a known setting"),
    ],
)
def test_a_faulty_plan_is_refused(old, new, cause):
    with pytest.raises(hideleaf.PlanError, match=cause):
        read_plan(SMALL.format(epsilon=1, answers=1).replace(old, new).encode(), "plan.toml")


def test_the_fingerprint_covers_the_questions_and_survives_a_release():
    sealed = [KeyedPlan(small_plan(*each), None).sealed for each in [(1, 1), (2, 1), (1, 2)]]
    assert len({each.public.fingerprint for each in sealed}) == 3
    reopened = KeyedPlan.of_sealed(sealed[2], None, "the release").plan
    assert KeyedPlan(reopened, None).sealed.stored == sealed[2].stored


@pytest.mark.parametrize("epsilon", [0.001, 1, 4, 50])
def test_a_slot_has_the_stated_epsilon_whatever_two_texts_hash_to(epsilon):
    mechanism = Discover(method="discover", epsilon=epsilon).mechanism()
    rate, window = mechanism.noise_rate, mechanism.window
    chances = rate / PRIME + (np.arange(PRIME) < window) * (1 - rate) / window
    assert loss_of([np.roll(chances, hashed) for hashed in range(PRIME)]) <= epsilon
    assert chances == pytest.approx(slot_chances(epsilon, window), abs=1e-9)


def strings_of(text, epsilon=2):
    column = Discover(method="discover", epsilon=epsilon, max_bytes=3, window=30)
    fields = column.protector("page", False)(copies({"page": text}))
    return column.reports(Batch(fields, np.arange(DRAWS), "the release", {}), "page")


@pytest.mark.parametrize("text", PADDED, ids=ascii)
def test_a_text_is_reported_with_those_chances(text):
    assert follows_prefix_hashing(strings_of(text), PADDED[text], 2, 30)


def test_a_tenth_more_epsilon_and_a_length_that_follows_the_text_are_caught(monkeypatch):
    assert not follows_prefix_hashing(strings_of("abcd", 2.2), PADDED["abcd"], 2, 30)
    fair = PrefixHashing.sample

    def never_past_the_end(mechanism, symbols):
        reports = fair(mechanism, symbols)
        return np.resize(reports[reports[:, 0] != 3], reports.shape)

    monkeypatch.setattr(PrefixHashing, "sample", never_past_the_end)
    assert not follows_prefix_hashing(strings_of(" Ab "), PADDED[" Ab "], 2, 30)
