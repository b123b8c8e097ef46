"""The JavaScript samplers, run in Chromium, against the channels that Python reconstructs through.

Each check draws 40,000 whole reports, with a false-alarm rate of one in a million. A seeded
generator stands in for `crypto.getRandomValues`.
"""

import itertools
import json
import math

import numpy as np
import pytest
from basket_samples import column as basket
from collector_samples import SURVEY
from sampled_samples import (
    PADDED,
    ROWS,
    follows,
    follows_prefix_hashing,
    report_chances,
    small_plan,
)
from scipy import stats

import hideleaf
from hideleaf.core.methods.randomize import Randomize
from hideleaf.owner.sealing import KeyedPlan
from hideleaf.spec.canonical import fold

DRAWS, FALSE_ALARM = 40_000, 1e-6
SEEDED = """
let state = 1;
crypto.getRandomValues = (words) => {
  for (let place = 0; place < words.length; place++) {
    let mixed = (state = (state + 0x9e3779b9) | 0);
    mixed = Math.imul(mixed ^ (mixed >>> 16), 0x85ebca6b);
    mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
    words[place] = mixed ^ (mixed >>> 16);
  }
  return words;
};
Math.random = () => { throw new Error("this is not cryptographic"); };
"""
TALLY = """async ([column, answer, draws]) => {
  const randomizer = (await import("/v1/client.js")).unguardedRandomizer(column);
  const seen = {};
  for (let draw = 0; draw < draws; draw++) {
    const report = String(randomizer.sample(answer));
    seen[report] = (seen[report] ?? 0) + 1;
  }
  return JSON.stringify([seen, randomizer.epsilon]);
}"""


@pytest.fixture(scope="module")
def seeded_page(browser, tmp_path_factory):
    with hideleaf.serve(plan=SURVEY, store=tmp_path_factory.mktemp("store"), port=0) as served:
        page = browser.new_page()
        page.add_init_script(SEEDED)
        page.goto(served.url)
        yield page


@pytest.fixture(scope="module")
def tally(seeded_page):
    return lambda column, answer, draws=DRAWS: json.loads(
        seeded_page.evaluate(TALLY, [column, answer, draws])
    )


def fits(seen, reports, chances):
    observed = np.array([seen.get(",".join(map(str, report)), 0) for report in reports])
    assert observed.sum() == DRAWS, "a report is impossible"
    due = np.asarray(chances) * DRAWS
    cells = np.where(due < 10, due.argmax(), np.arange(len(due)))
    observed, due = (np.bincount(cells, each)[np.unique(cells)] for each in (observed, due))
    return stats.chisquare(observed, due).pvalue > FALSE_ALARM


def whole_channel(column):
    mechanism = column.channel().mechanism
    reports = np.array(list(itertools.combinations(range(mechanism.outputs), mechanism.set_size)))
    chances = mechanism.likelihoods(mechanism.from_members(reports))
    return reports, chances / chances.sum(axis=0)


# Each answer comes with its state; None is a state drawn at random.
@pytest.mark.parametrize("epsilon", [0.3, 1, 4])
@pytest.mark.parametrize(
    ("settings", "answers"),
    [
        ({"range": [15, 89]}, [(15, 0), ("41", 26), (41.5, 27), (200, 74), (None, None)]),
        ({"range": [-1, 1], "bins": 20, "missing": True}, [(-0.7, 3), (1, 19), ("", 20)]),
        ({"values": ["no", "yes"]}, [("no", 0), (" YES ", 1), ("maybe", None), (None, None)]),
        (
            {"values": list("abcdefgh"), "other": True, "missing": True},
            [("c", 2), ("z", 8), ("N/A", 9)],
        ),
    ],
    ids=["whole number", "fraction", "yes or no", "ten values"],
)
def test_a_sampler_matches_its_matrix(tally, settings, answers, epsilon):
    column = Randomize(method="randomize", epsilon=epsilon, **settings)
    reports, chances = whole_channel(column)
    for answer, state in answers:
        seen, _ = tally(column.stored(), answer)
        assert fits(seen, reports, chances.mean(axis=1) if state is None else chances[:, state])


def test_the_check_notices_a_tenth_more_epsilon(tally):
    column = Randomize(method="randomize", epsilon=1, values=["no", "yes"])
    reports, chances = whole_channel(column)
    assert not fits(tally(column.stored() | {"epsilon": 1.1}, "no")[0], reports, chances[:, 0])


def basket_chance(report, held, column):
    """The chance of a whole report, from the operator's p and rho alone."""
    operator, m = column.operators()[0], column.size
    padded = [*held, *range(-1, len(held) - m - 1, -1)]
    cuts, total = list(itertools.combinations(padded, m)), 0.0
    for slots in cuts:
        real = {item for item in slots if item >= 0}
        kept, false, dummies = len(real & {*report}), len({*report} - real), m - len(real)
        noise = operator.rho**false * (1 - operator.rho) ** (len(column.items) - len(real) - false)
        for more in range(dummies + 1):
            ways = math.comb(dummies, more) / math.comb(m, kept + more)
            total += noise * operator.p[kept + more] * ways / len(cuts)
    return total


@pytest.mark.parametrize("epsilon", [1.5, 4.0])
@pytest.mark.parametrize("operator", ["select-a-size", "cut-and-paste", "mask"])
def test_a_basket_sampler_matches_its_operator(tally, operator, epsilon):
    column = basket(6, size=3, epsilon=epsilon, operator=operator)
    reports = [each for size in range(7) for each in itertools.combinations(range(6), size)]
    for held in ([], [4], [0, 2, 5], [0, 1, 2, 3, 5]):
        seen, charged = tally(column.stored(), [f"I{item}" for item in held * 2] + ["unlisted"])
        assert fits(seen, reports, [basket_chance(report, held, column) for report in reports])
        assert charged == pytest.approx(epsilon)


@pytest.mark.parametrize("operator", ["cut-and-paste", "mask"])
def test_the_client_works_out_an_epsilon_that_a_plan_understates(tally, operator):
    column = basket(6, size=3, epsilon=9.0, operator=operator)
    _, charged = tally(column.stored() | {"epsilon": 0.1}, [], 0)
    assert charged == pytest.approx(column.operators()[0].epsilon) and charged > 1


def test_a_range_too_narrow_to_divide_is_refused(tally):
    column = {"method": "randomize", "epsilon": 1, "range": [0, 1], "bins": 2, "reach": 1024}
    assert tally(column, 0, 1)[1] == 1
    with pytest.raises(Exception, match="Refusal"):
        tally(column | {"range": [0, 5e-324]}, 0, 1)


def test_an_answer_matches_the_value_that_it_would_in_python(tally):
    values = ["Straße", "ΟΔΟΣ", "5", "ＡＢ c", "É", "true", "ıs", "is", "None"]
    column = Randomize(method="randomize", epsilon=50, values=values, other=True)
    states = {fold(value): state for state, value in enumerate(values)}
    answers = ["STRASSE", "STRAẞE", "οδοσ", "5.0", "05", " ab\tC ", "e\u0301", True, "IS", "none"]
    for answer in answers:
        expected = states.get(fold(str(answer)), len(values))
        assert tally(column.stored(), answer, 1)[0] == {str(expected): 1}, answer


DRAW = """async ([plan, answers, draws]) => {
  const client = await import("/v1/client.js");
  const { sampling, columns } = plan;
  const sampler = sampling
    ? client.unguardedQuestions(sampling, columns)
    : client.unguardedRandomizer(plan);
  const given = sampling ? (name) => answers[name] : answers;
  const reports = Array.from({ length: draws }, () => sampler.sample(given));
  return JSON.stringify([reports, sampler.epsilon]);
}"""


@pytest.fixture(scope="module")
def draw(seeded_page):
    return lambda plan, answers, draws=DRAWS // 2: json.loads(
        seeded_page.evaluate(DRAW, [plan, answers, draws])
    )


def offered(epsilon, answers):
    return KeyedPlan(small_plan(epsilon, answers), None).sealed.stored["public"]


@pytest.mark.parametrize("answers", [1, 2])
def test_sampled_questions_have_the_chances_whose_epsilon_was_enumerated(draw, answers):
    for row in ROWS[::5]:
        reports, charged = draw(offered(2, answers), row)
        assert follows(reports, report_chances(row, 2, answers)) and charged == 2


def test_the_check_notices_answers_that_take_too_much_epsilon(draw):
    assert not follows(draw(offered(2, 2), ROWS[0])[0], report_chances(ROWS[0], 1, 2))


@pytest.mark.parametrize(
    "change",
    [
        {"answers": 0.5},
        {"answers": 6},
        {"epsilon": "1"},
        {"questions": [{"columns": ["c"], "subset": 3}]},
        {"questions": [{"columns": ["c"], "subset": 1, "weight": -1}]},
        {"questions": [{"columns": ["constructor"], "subset": 1}]},
    ],
)
def test_questions_that_are_not_valid_are_refused(draw, change):
    plan = offered(1, 1)
    with pytest.raises(Exception, match="Refusal"):
        draw(plan | {"sampling": plan["sampling"] | change}, ROWS[0], 1)


def test_a_text_has_the_chances_whose_epsilon_was_enumerated(draw):
    column = {"method": "discover", "epsilon": 2, "max_bytes": 3, "window": 30}
    for text, symbols in PADDED.items():
        reports, charged = draw(column, text)
        assert follows_prefix_hashing(reports, symbols, 2, 30) and charged == 2
    assert not follows_prefix_hashing(draw(column | {"epsilon": 2.2}, "")[0], PADDED[""], 2, 30)
