"""The dashboard as an analyst meets it."""

import json
import re

import numpy as np
import pyarrow.parquet as pq
import pytest
from collector_samples import WEEKLY, answers, report, submission, visitors
from page_samples import faults_of_access, fits_a_phone, open_dashboard
from playwright.sync_api import expect

import hideleaf
from hideleaf.core.mechanisms import randomness

TEA, CAKE = "שלום", "قهوة"
WIDE = f"""format = 1
[columns]
town = {{method = "randomize", epsilon = 6, values = {json.dumps([f"t{n}" for n in range(60)])}}}
depth = {{method = "randomize", epsilon = 6, range = [1000, 1001], bins = 10}}
[columns.order]
method = "basket"
epsilon = 8
size = 2
items = {json.dumps([TEA, CAKE, *(f"i{n}" for n in range(18))])}
"""


@pytest.fixture
def wide(page, start):
    collector, generator = start(WIDE, max_epsilon=20), np.random.default_rng(0)
    people = [
        {"town": f"t{n % 60}", "depth": 1000 + depth, "order": [TEA, CAKE] if n % 2 else ["i3"]}
        for n, depth in enumerate(generator.random(900).tolist())
    ]
    with randomness._seeded(0):
        hideleaf.send(people, server=collector.url, max_epsilon=20)
    collector.figures()
    open_dashboard(page, collector)
    return collector


@pytest.mark.slow
def test_every_value_can_be_seen_and_told_apart_and_arrows_point_forward(page, wide):
    town, depth, order = (
        page.locator(".card", has_text=f"{n} ·") for n in ("town", "depth", "order")
    )
    expect(order.locator(".bar")).to_have_count(20)
    expect(town.locator(".bar")).to_have_count(30)
    town.get_by_role("button", name="Show all 60").click()
    expect(town.locator(".bar")).to_have_count(60)
    assert depth.locator(".bars > bdi").all_inner_texts()[:2] == [
        "1,000 to 1,000.1",
        "1,000.1 to 1,000.2",
    ]
    mean = depth.get_by_text("Mean").inner_text().replace(",", "")
    value, low, high = map(float, re.findall(r"[\d.]+", mean))
    assert low < value < high
    rule = page.locator("th", has_text=f"{TEA} → {CAKE}")
    given, then = (rule.get_by_text(name).bounding_box()["x"] for name in (TEA, CAKE))
    assert given < then and fits_a_phone(page)
    lines = """(cell) => {
      const text = new Range();
      text.selectNodeContents(cell);
      return text.getClientRects().length;
    }"""
    assert page.get_by_role("columnheader", name="Confidence").evaluate(lines) == 1

    more = [{"town": "t1", "depth": 1000, "order": ["i3"]}] * 100
    hideleaf.send(more, server=wide.url, max_epsilon=20)
    expect(page.locator(".headline").first).to_have_text("1,000")
    expect(town.locator(".bar")).to_have_count(60)
    expect(town.get_by_role("button")).to_be_focused()
    assert faults_of_access(page) == []


def test_with_no_reports_it_says_what_to_do_next(page, start):
    collector = start()
    page.goto(f"{collector.url}/dashboard/#token={collector.served.analyst_token}")
    expect(page.get_by_role("link")).to_have_attribute("href", f"{collector.url}/")
    expect(page.locator("td", has_text=re.compile(r"About [\d,]+"))).to_have_count(3)
    assert page.url == f"{collector.url}/dashboard" and fits_a_phone(page)


def test_the_people_needed_give_the_margin_that_was_promised(start):
    collector = start(min_batch=1)
    needed = collector.figures()["columns"][1]["people_needed"]
    visits = ["Most days", "Every week", "Now and then"]
    people = [{"age": 40, "visits": visits[n % 3], "order": ["Tea"]} for n in range(needed)]
    with randomness._seeded(0):
        hideleaf.send(people, server=collector.url)
    low, high = collector.figures()["columns"][1]["estimate"]["bins"][0]["interval"]
    assert (high - low) / 2 == pytest.approx(0.05, abs=0.005)


def test_every_kind_of_question_says_how_many_people_it_needs(start):
    plan = """format = 1
    sampling = {epsilon = 2, questions = [{columns = ["*"]}, {columns = ["*", "*"]}]}
    [columns]
    age = {method = "sample", range = [15, 89], missing = true}
    visits = {method = "sample", values = ["Most days", "Now and then"]}
    page = {method = "discover", epsilon = 0.01}
    pay = {method = "noise", range = [0, 1], noise = "uniform", privacy = 1}
    order = {method = "basket", epsilon = 0.01, size = 2, items = ["Tea", "Jam", "Egg"]}
    """
    figures = start(plan).figures()
    needed = {each["name"]: each["people_needed"] for each in figures["columns"]}
    assert not figures["survey"] and min(needed["page"], needed["order"]) > 10**6
    assert all(100 < needed[name] < 10**5 for name in ("age", "visits", "pay")), needed


@pytest.mark.slow
def test_a_download_shows_that_it_is_busy_and_explains_a_failure(page, start):
    collector, waiting = start(min_batch=1), []
    collector.http.post("reports", json=submission([report()]))
    open_dashboard(page, collector)
    page.route("**/export", lambda route: waiting.append(route))
    save = page.get_by_role("button", name="Download")
    for fail, said in [
        (lambda route: route.fulfill(status=502, body="<html>"), "could not make the file"),
        (lambda route: route.abort(), "was cut off"),
    ]:
        with page.expect_request("**/export"):
            save.click()
        expect(page.get_by_text("Preparing the file")).to_be_visible()
        expect(save).to_be_disabled()
        fail(waiting.pop())
        expect(page.get_by_role("alert")).to_contain_text(said)
        expect(save).to_be_focused()


@pytest.mark.slow
def test_a_trend_and_each_period_can_be_seen(page, place, start, clock):
    collector = start(WEEKLY, place)
    with randomness._seeded(0):
        for share in (0.2, 0.2, 0.6):
            clock.pass_days(7)
            hideleaf.send(answers(2000, share), server=collector.url)
    open_dashboard(page, collector)
    expect(page.get_by_role("heading", name="Reports in 2027-W02")).to_be_visible()
    page.get_by_label("Trend of").select_option("yes")
    expect(page.locator("svg circle")).to_have_count(3)
    first, second, third = (float(dot.get_attribute("cy")) for dot in page.locator("circle").all())
    assert first - third > 5 * abs(first - second) and page.locator("svg .interval").count() == 3
    page.get_by_role("button", name="Show as a table").click()
    expect(page.locator("tbody th")).to_have_text(["2026-W53", "2027-W01", "2027-W02"])
    page.get_by_label("Period").select_option("2026-W53")
    expect(page.get_by_role("heading", name="Reports in 2026-W53")).to_be_visible()
    expect(page.locator(".bars .estimate").last).to_have_text(re.compile(r"^(1[7-9]|2[0-2])\."))
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert len(pq.read_table(download.value.path())) == 6000
    assert fits_a_phone(page) and faults_of_access(page) == []


@pytest.mark.slow
def test_axe_finds_nothing_from_the_token_to_the_groups(page, start):
    collector = start()
    page.goto(f"{collector.url}/dashboard#token=wrong")
    expect(page.get_by_role("alert")).to_be_visible()
    assert faults_of_access(page) == []
    open_dashboard(page, collector)
    expect(page.get_by_text("People needed")).to_be_visible()
    assert faults_of_access(page) == []
    hideleaf.send(visitors(1000), server=collector.url)
    expect(page.get_by_text("Group 1")).to_be_visible()
    assert faults_of_access(page) == []
