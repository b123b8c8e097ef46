"""The survey page as people meet it: slips, second tabs, new surveys and poor networks."""

import json
import re
import shutil
from pathlib import Path

import pytest
from page_samples import (
    ANSWERS,
    HURRIED,
    TEXT,
    another_site,
    client,
    faults_of_access,
    fill_in,
    finish,
    posted,
    send,
    survey,
)
from playwright.sync_api import Error, expect

FROZEN = Path(__file__).parents[1] / "frozen" / "collector-1"
YES_OR_NO = """format = 1
title = "{title}"
[columns]
answer = {{method = "randomize", epsilon = 3, values = ["no", "yes"], question = "{question}"}}
"""
TRUE_ANSWERS = "td:nth-child(2)"


def test_a_number_is_taken_as_meant_or_questioned_before_anything_is_drawn(page, start):
    page.goto(start().url)
    age, fault = page.get_by_label("How old are you?"), page.locator(".fault").first
    fill_in(page, "4o")
    expect(fault).to_contain_text("not a number")
    expect(age).to_be_focused()
    expect(age).to_have_accessible_description(re.compile("not a number"))
    for typed, said in [("415", "give 89"), ("-3", "give 15"), ("41,500", "41500 or 41.5000")]:
        age.fill(typed)
        age.press("Enter")
        expect(fault).to_contain_text(said)
    age.fill("41,5")
    age.press("Enter")
    page.get_by_label("Every week").press("Enter")
    expect(fault).to_be_empty()
    assert survey(page, "status()")["spent"] == 0
    page.get_by_role("button", name="Randomize").click()
    expect(page.locator(TRUE_ANSWERS).first).to_have_text("41.5")


def test_the_client_reads_a_typed_number_and_takes_an_unlisted_value_as_missing(page, start):
    page.goto(start().url)
    exact = {"method": "randomize", "epsilon": 50, "missing": True}
    sampled = "given[1].map((answer) => client.unguardedRandomizer(given[0]).sample(answer))"
    number = exact | {"range": [0, 1023], "bins": 1024, "reach": 0}
    typed = {"41,4": 41, " ４２ ": 42, "٤٣": 43, "1 001": 1001, "1,002.2": 1002, "1.003,2": 1003}
    typed |= dict.fromkeys(["4o", "1,004", "4,1,5", "4 1", ","], 1024)
    assert client(page, sampled, [number, list(typed)]) == list(typed.values())
    category = exact | {"values": ["no", "yes"], "subset": 1}
    assert client(page, sampled, [category, ["maybe"] * 30]) == [2] * 30
    assert client(page, sampled, [category | {"other": True}, ["maybe", ""]]) == [2, 3]


@pytest.mark.slow
@pytest.mark.parametrize(
    "surveys",
    [
        [("Poll", "Do you smoke?"), ("Poll", "Do you cycle?"), ("Poll", "Do you sing?")],
        [("Tea", "Like it?"), ("Cake", "Like it?"), ("Soup", "Like it?")],
        [("", "Like it?")] * 3,
    ],
    ids=["question", "title", "untitled"],
)
def test_a_new_survey_is_asked_anew_and_refused_at_once_past_the_cap(page, in_turn, surveys):
    plans = [YES_OR_NO.format(title=title, question=question) for title, question in surveys]
    for plan, spent in zip(plans, (3, 6), strict=False):
        page.goto(in_turn(plan).url)
        page.get_by_label("yes").check()
        page.get_by_role("button", name="Randomize").click()
        finish(page)
        expect(page.locator("main")).to_contain_text(f"spent epsilon {spent} of")
    page.goto(in_turn(plans[2]).url)
    expect(page.get_by_role("alert")).to_contain_text("spent epsilon 6 of this site's cap of 8")
    expect(page.locator("form")).to_have_count(0)


@pytest.mark.slow
def test_a_reworded_question_is_not_asked_twice_or_shown_beside_the_old_report(page, in_turn):
    page.goto(in_turn(YES_OR_NO.format(title="Poll", question="Smoke?"), "same").url)
    send(page, {"answer": "yes"})
    page.goto(in_turn(YES_OR_NO.format(title="Poll", question="Cycle?"), "same").url)
    expect(page.get_by_role("status")).to_contain_text("received")
    assert send(page, {"answer": "no"}) is False and not page.locator("table").count()
    assert survey(page, "status()")["spent"] == 3


def test_what_the_first_release_stored_still_counts_and_is_reused(page, in_turn, tmp_path):
    """browser.json is what that client kept once it had prepared a report for the frozen store."""
    shutil.copytree(FROZEN / "rows", tmp_path / "frozen")
    plan, stored = (FROZEN / "plan.toml").read_text("utf-8"), (FROZEN / "browser.json").read_text()
    collector = in_turn(plan, "frozen")
    page.goto(f"{collector.url}/v1/health")
    page.evaluate(
        """({reports, receipts, ...rest}) => new Promise((done) => {
          const opening = indexedDB.open("hideleaf", 1);
          const memory = {...rest, reports: new Map(reports), receipts: new Map(receipts)};
          opening.onupgradeneeded = () =>
            opening.result.createObjectStore("memory").put(memory, "site");
          opening.onsuccess = () => done(opening.result.close());
        })""",
        memory := json.loads(stored.replace("http://collector", collector.url)),
    )
    page.goto(collector.url)
    finish(page)
    values = {json.loads(key)[1]: report for key, report in memory["reports"]}
    assert posted(page) == [{"id": memory["receipts"][0][1]["id"], "values": values}]
    assert survey(page, "status()")["spent"] == memory["spent"] == 4
    in_turn(plan.replace("format = 1", 'format = 1\ntitle = "Another"'))
    with pytest.raises(Error, match="spent epsilon 4 here, and 4 more"):
        send(page, cap=7)


@pytest.mark.slow
def test_a_second_tab_does_not_show_its_answers_beside_the_first_ones_report(page, start):
    page.goto(url := start().url)
    (second := page.context.new_page()).goto(url)
    expect(second.locator("form")).to_be_visible()
    fill_in(page, "20")
    expect(page.locator(TRUE_ANSWERS).first).to_have_text("20")
    fill_in(second, "80")
    expect(second.locator(".caution")).to_contain_text("were not used")
    expect(second.locator(TRUE_ANSWERS)).to_have_text(["(not shown)"] * 3)
    expect(second.locator("td strong")).to_have_text(page.locator("td strong").all_inner_texts())


@pytest.mark.slow
def test_a_collector_that_hangs_is_said_to_and_the_focus_is_never_lost(page, start):
    page.add_init_script(HURRIED)
    page.route("**/plan", lambda _: None)
    page.goto(f"{(url := start().url)}#hurried", wait_until="commit")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.unroute("**/plan")
    page.goto(url)
    fill_in(page)
    expect(page.get_by_role("heading", name="ready to send")).to_be_focused()
    page.route("**/reports", lambda _: None)
    page.evaluate("hurried = true")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_text(re.compile("Sending…|Try . of 3"))).to_be_visible()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(page.get_by_role("button", name="Send")).to_be_focused()
    page.unroute("**/reports")
    page.evaluate("hurried = false")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_be_focused()


@pytest.mark.slow
def test_a_site_that_is_not_allowed_is_told_the_flag(page, start, tmp_path):
    script = f'<script type="module" src="{start().url}/v1/survey.js"></script>'
    (tmp_path / "index.html").write_text(f'<div data-hideleaf-max-epsilon="6"></div>{script}')
    logged = []
    page.on("console", lambda message: logged.append(message.text))
    with another_site(tmp_path) as origin:
        page.goto(origin)
        expect(page.get_by_role("alert")).to_contain_text(f"--allow-origin {origin}")
    assert any("--allow-origin" in text for text in logged)


@pytest.mark.slow
def test_a_site_needs_copies_of_just_two_scripts(page, start, tmp_path):
    with another_site(tmp_path) as origin:
        collector = start(allow_origin=origin)
        for name in ("client.js", "survey.js"):
            (tmp_path / name).write_bytes(collector.http.get(name).content)
        (tmp_path / "index.html").write_text(
            f'<div data-hideleaf-max-epsilon="6" data-hideleaf-server="{collector.url}"></div>'
            '<script type="module" src="survey.js"></script>'
        )
        page.goto(origin)
        fill_in(page)
        finish(page)
    assert posted(page)[0]["values"].keys() == ANSWERS.keys()


@pytest.mark.slow
def test_axe_finds_nothing_at_any_step(page, start):
    many = json.dumps([f"v{number}" for number in range(50)])
    more = f"""
    [columns.town]
    method = "randomize"
    values = {many}
    missing = true
    epsilon = 1
    [columns.word]
    method = "discover"
    epsilon = 1
    """
    plan = re.sub(r'items = \["Coffee"', f"items = {many[:-1]}", TEXT) + more
    page.goto(start(plan.replace("format = 1", 'format = 1\nperiod = "week"')).url)
    page.get_by_role("button", name="Randomize").click()
    expect(page.locator(".fault").first).not_to_be_empty()
    assert faults_of_access(page) == []
    fill_in(page)
    expect(page.locator("table")).to_be_visible()
    assert faults_of_access(page) == []
    finish(page)
    assert faults_of_access(page) == []
