"""What a device reports over time, and what it pays: in a `Sender`, and in a browser."""

import contextlib
import itertools
import math
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import numpy as np
import pyarrow.parquet as pq
import pytest
from collector_samples import WEEKLY, answers, published
from page_samples import finish, posted, survey
from playwright.sync_api import expect

import hideleaf
from hideleaf.client.accounting import Account, Response
from hideleaf.client.link import Link
from hideleaf.core import periods
from hideleaf.core.mechanisms import randomness
from hideleaf.core.plans import SealedPlan

# At these epsilons a report is its truth, but for the string's random coefficients.
EXACT = """format = 1
period = "week"
sampling = {epsilon = 50, questions = [{columns = ["a"], weight = 100000}, {columns = ["b"]}]}
[columns]
age = {method = "randomize", epsilon = 40, range = [0, 100], bins = 10, reach = 0}
order = {method = "basket", epsilon = 30, size = 2, items = ["tea", "jam", "egg"]}
word = {method = "discover", epsilon = 20, max_bytes = 8}
a = {method = "sample", values = ["x", "y"]}
b = {method = "sample", values = ["x", "y"]}
"""
FIRST = {"age": 41, "order": ["tea", "jam"], "word": "breakfast", "a": "x", "b": "x"}
CAP = 250
# Each week's departure from FIRST, all that is then spent, and the fields that differ from week 1.
WEEKS = [
    ({}, 140, set()),
    ({"age": 49, "order": ["JAM", "tea", "ham"], "word": "breakfasts", "b": "y"}, 140, set()),
    ({"word": "lunch", "a": "y"}, 210, {"word", "(answers)"}),
    ({}, 210, set()),
    ({"age": 70}, 250, {"age"}),
    ({"age": 20, "order": ["egg"], "word": "lunch"}, 250, {"age", "word"}),
]


def check_history(reports, spent):
    assert spent == [total for _, total, _ in WEEKS]
    for own, (_, _, differing) in zip(reports, WEEKS, strict=True):
        assert {name for name in own if own[name] != reports[0][name]} - {"period"} == differing
    # The last week's new age was held back, and its word had been paid for.
    assert (reports[5]["age"], reports[5]["word"]) == (reports[4]["age"], reports[2]["word"])
    assert len({own["period"] for own in reports}) == len(WEEKS)


def stored(tmp_path, *order):
    hideleaf.export(store=tmp_path / "store", output=tmp_path / "release.parquet")
    table = pq.read_table(tmp_path / "release.parquet")
    return table.sort_by([(name, "ascending") for name in order])


def test_a_sender_pays_only_for_new_answers_and_never_passes_the_cap(
    start, clock, tmp_path, caplog
):
    url, spent = start(EXACT, min_batch=1).url, []
    for change, _, _ in WEEKS:
        clock.pass_days(7)
        with (
            randomness._seeded(len(spent)),
            hideleaf.Sender(url, memory=tmp_path / "memory", max_epsilon=CAP) as sender,
        ):
            sender.add(FIRST | change)
            sender.add(FIRST | {"word": "too late"})
        spent.append(sender.spent)
    check_history(stored(tmp_path, "period").to_pylist(), spent)
    assert "2 changed answer(s) would pass" in caplog.text and "already" in caplog.text
    assert stat.S_IMODE((tmp_path / "memory").stat().st_mode) == 0o600


def test_a_browser_does_the_same(page, start, clock):
    page.goto(start(EXACT).url + "/v1/health")
    spent = []
    for change, _, _ in WEEKS:
        clock.pass_days(7)
        page.clock.set_fixed_time(clock.now)
        held_back = survey(page, "prepare(given)", FIRST | change, CAP)["heldBack"]
        assert survey(page, "send()", cap=CAP) is True
        assert survey(page, "send(given)", FIRST | {"word": "too late"}, CAP) is False
        spent.append(survey(page, "status()", cap=CAP)["spent"])
    check_history([each["values"] for each in posted(page)], spent)
    assert held_back == ["age", "order"] and len({each["id"] for each in posted(page)}) == 6


@pytest.mark.slow
def test_the_page_asks_again_in_each_period_and_says_what_the_cap_held_back(page, start, clock):
    url = start(WEEKLY, max_epsilon=3).url
    for answer, shown in [("no", "no"), ("no", "no"), ("yes", "(not shown)")]:
        clock.pass_days(7)
        page.clock.set_fixed_time(clock.now)
        page.goto(url)
        expect(page.locator(".caution")).to_contain_text("see when an answer changes")
        page.get_by_label(answer, exact=True).check()
        page.get_by_role("button", name="Randomize").click()
        expect(page.locator("td").first).to_have_text(shown)
        expect(page.get_by_text("would have passed the cap")).to_have_count(int(answer == "yes"))
        finish(page)
    assert len({each["values"]["smokes"] for each in posted(page)}) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "column",
    [
        'method = "randomize", values = ["no", "yes"], question = "Q"',
        'method = "basket", size = 1, items = ["no", "yes"], names = ["Neither", "Q"]',
    ],
    ids=["question", "item"],
)
def test_a_reworded_question_is_drawn_and_paid_for_anew(page, in_turn, clock, column):
    plan = f'format = 1\nperiod = "week"\ncolumns.answer = {{epsilon = 2, {column}}}'
    for question, spent in [("Human?", 2), ("Smoke?", 4), ("Smoke?", 4)]:
        clock.pass_days(7)
        page.clock.set_fixed_time(clock.now)
        page.goto(in_turn(plan.replace("Q", question), "same").url + "/v1/health")
        assert survey(page, "prepare(given)", {"answer": "yes"})["spent"] == spent


@pytest.mark.slow
@pytest.mark.parametrize("period", ["day", "week", "month"])
def test_a_browser_names_a_period_as_the_collector_does(page, start, period):
    page.goto(start(WEEKLY.replace("week", period)).url + "/v1/health")
    for year, shift in itertools.product((2021, 2025, 2027), (-3, -1, 0, 2, 3)):
        day = date(year, 1, 1) + timedelta(shift)
        page.clock.set_fixed_time(f"{day}T23:59:00Z")
        assert survey(page, "status()")["period"] == periods.label_of(day, period)


@pytest.mark.parametrize("cap", [1, 2, 3])
def test_histories_that_change_alike_are_within_the_cap_of_each_other(cap):
    """Enumerate every history of four answers among three, and every draw, at epsilon 1."""
    chance = (np.eye(3) * (math.e - 1) + 1) / (math.e + 2)
    by_pattern = {}
    for history in itertools.product(range(3), repeat=4):
        outcomes = np.zeros([3] * 4)
        for draws in itertools.product(range(3), repeat=4):
            account, reports = Account(None, "survey"), []
            account.join(1, cap, [])
            for period, (answer, draw) in enumerate(zip(history, draws, strict=True)):
                account.answer(str(period), [Response("q", 1, str(answer), draw)], cap)
                reports.append(account.report("q"))
            outcomes[tuple(reports)] += chance[history, draws].prod()
        assert account.record["spent"] == min(cap, len(set(history)))
        by_pattern.setdefault(tuple(map(history.index, history)), []).append(outcomes)
    for pattern, outcomes in by_pattern.items():
        most, least = np.max(outcomes, axis=0), np.min(outcomes, axis=0)
        loss = np.log(most[most > 0] / least[most > 0]).max()
        assert loss == pytest.approx(min(cap, len(set(pattern))))


@pytest.mark.slow
def test_linking_a_year_of_reports_tells_no_more_than_one(start, clock, tmp_path):
    """With 600 devices, four standard errors give a false alarm once in 30,000."""
    collector = start(f'{WEEKLY}id = {{method = "keep"}}\n')
    people, bound = answers(600, 0.5), 1 / (1 + math.exp(-2))
    options = {"plan": tmp_path / "served.toml", "token": collector.served.sender_token}
    with (
        randomness._seeded(0),
        hideleaf.Sender(collector.url, memory=tmp_path / "m", person="id", **options) as sender,
    ):
        for _ in range(52):
            clock.pass_days(7)
            sender.add_many(people)
            sender.flush()
    said = stored(tmp_path, "id", "period")["smokes"].to_numpy().reshape(600, 52) == "yes"
    right = (said.mean(axis=1) > 0.5) == (people.sort_by("id")["smokes"].to_numpy() == "yes")
    assert sender.spent == 2 and (said == said[:, :1]).all()
    assert right.mean() == pytest.approx(bound, abs=4 * math.sqrt(bound * (1 - bound) / 600))


@pytest.mark.slow
def test_a_step_of_five_points_shows_in_its_week(start, clock, tmp_path):
    url = start(WEEKLY).url
    with randomness._seeded(0):
        for share in (0.3, 0.35):
            clock.pass_days(7)
            hideleaf.send(answers(50_000, share), server=url, memory=tmp_path / "m", person="id")
    hideleaf.export(store=tmp_path / "store", output=tmp_path / "release.parquet")
    trend = hideleaf.reconstruct(tmp_path / "release.parquet", column="smokes", by="period")
    before, after = (each.bins[1] for each in trend.groups)
    assert after.interval[0] - before.interval[1] > 0.03
    assert after.share - before.share == pytest.approx(0.05, abs=0.004)


def test_senders_that_race_on_one_memory_draw_once(start, clock, tmp_path):
    url = start(EXACT, min_batch=1).url

    def report(word):
        with hideleaf.Sender(url, memory=tmp_path / "memory", max_epsilon=CAP) as sender:
            sender.add(FIRST | {"word": word})
        return sender.spent

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(report, "abcd")) == [140] * 4
    assert len(stored(tmp_path, "period")) == 1


def test_the_cap_counts_every_survey_and_a_refused_table_costs_nothing(start, clock, tmp_path):
    first, second = (start(WEEKLY, tmp_path / name).url for name in ("first", "second"))
    options = {"memory": tmp_path / "memory", "person": "id", "max_epsilon": 3}
    ada, bo = ({"id": name, "smokes": "no"} for name in ("Telltale", "bo"))
    hideleaf.send([ada], server=first, **options)
    with pytest.raises(hideleaf.TableError, match=r"row 2.*spent epsilon 2, and 2 more"):
        hideleaf.send([bo, ada], server=second, **options)
    assert hideleaf.send([bo], server=first, **options).spent == 2
    assert b"elltale" not in options["memory"].read_bytes()


@pytest.mark.parametrize(
    "change",
    [("smokes", "Smokes"), ("smokes", "drinks"), ('"no", "yes"', '"yes", "no"')],
    ids=["letter case", "column", "values"],
)
def test_a_changed_plan_is_paid_for_though_the_collector_keeps_its_fingerprint(
    clock, tmp_path, monkeypatch, change
):
    fingerprint = published(WEEKLY).sealed.public.fingerprint
    monkeypatch.setattr(Link, "post", lambda *_: 1)

    def spent_under(plan):
        public = published(plan).sealed.stored["public"] | {"fingerprint": fingerprint}
        offered = SealedPlan.from_stored({"public": public, "sealed": None}, "the plan")
        monkeypatch.setattr(Link, "plan", lambda _: offered)
        clock.pass_days(7)
        with hideleaf.Sender("http://127.0.0.1", memory=tmp_path / "m", max_epsilon=4) as sender:
            sender.add({"smokes": "yes", "drinks": "no"})
        return sender.spent

    assert spent_under(WEEKLY) == 2
    assert spent_under(WEEKLY.replace("epsilon", 'question = "Smoke?", epsilon')) == 2
    assert spent_under(WEEKLY.replace(*change)) == 4
    with pytest.raises(hideleaf.TableError, match="would pass"):
        spent_under(WEEKLY.replace("smokes", "SMOKES"))


def test_reports_that_missed_their_period_do_not_block_later_ones(start, clock, tmp_path):
    sender = hideleaf.Sender(start(WEEKLY, min_batch=1).url, memory=tmp_path / "memory")
    sender.add({"smokes": "no"})
    clock.pass_days(14)
    sender.add({"smokes": "no"})
    with pytest.raises(hideleaf.HideleafError, match=r"1 report\(s\) were dropped"):
        sender.flush()
    sender.close()
    assert stored(tmp_path, "period")["period"].to_pylist() == ["2027-W01"]


def test_what_cannot_be_remembered_is_refused(start, clock, tmp_path, caplog):
    url, memory, row = start(WEEKLY).url, tmp_path / "memory", {"id": "1", "smokes": "no"}
    with pytest.raises(hideleaf.HideleafError, match="pass `memory=`"):
        hideleaf.Sender(url)
    hideleaf.send([row], server=url)
    assert "averaging reveals" in caplog.text
    for rows, options, cause in [
        ([row], {"person": "id"}, "goes with `memory=`"),
        ([row] * 2, {"memory": memory}, "of one device"),
        ([row] * 2, {"memory": memory, "person": "id"}, "same person"),
        ([row | {"id": " "}], {"memory": memory, "person": "id"}, "whose row"),
        ([row], {"memory": memory, "person": "name"}, "'name'"),
        ([row], {"memory": tmp_path / "served.toml"}, "is not a memory"),
    ]:
        with pytest.raises(hideleaf.HideleafError, match=cause):
            hideleaf.send(rows, server=url, **options)
    hideleaf.send([row], server=url, memory=memory)
    with contextlib.closing(sqlite3.connect(memory)) as file, file:
        file.execute("UPDATE devices SET record = CAST(replace(record, '2.0', '0.0') AS BLOB)")
    with pytest.raises(hideleaf.StoredFileError, match="altered"):
        hideleaf.send([row], server=url, memory=memory)
