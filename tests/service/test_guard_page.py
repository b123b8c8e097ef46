"""The page of `guard serve`, in a browser."""

import pytest
from page_samples import faults_of_access, fits_a_phone
from playwright.sync_api import expect

from hideleaf import guard

pytest.importorskip("sqlglot")
pytestmark = pytest.mark.slow

MARKUP = "</textarea><b>x"
SQL = f"SELECT town, count(*) FROM t WHERE town <> '{MARKUP}\"' GROUP BY town"
POLICY = """format = 1
unit = "row"
budget = 9
researchers.ann = 1.5
columns.town = {}
"""


@pytest.fixture
def server(tmp_path):
    (tmp_path / "policy.toml").write_text(POLICY)
    with guard.serve(
        {"town": [MARKUP, "ayr"] * 500}, policy=tmp_path / "policy.toml", port=0
    ) as up:
        yield up


def enter(page, server, token):
    page.goto(server.url)
    page.get_by_label("Your token").fill(token)
    page.get_by_role("button", name="Open").click()


def price(page, sql, epsilon="1"):
    page.get_by_label("Query").fill(sql)
    page.get_by_label("Epsilon for each").fill(epsilon)
    page.get_by_role("button", name="See the price").click()


def test_a_researcher_prices_then_spends_and_the_owner_sees_it(page, server):
    enter(page, server, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("needs a token")
    enter(page, server, server.tokens["ann"])
    price(page, "SELECT max(town) FROM t")
    expect(page.get_by_role("alert")).to_contain_text("one person's value")
    price(page, SQL, "2")
    expect(page.get_by_text("not enough")).to_be_visible()
    expect(page.get_by_role("button", name="Spend")).to_have_count(0)
    price(page, SQL)
    expect(page.get_by_role("cell", name="±3")).to_be_visible()
    assert guard.status(server=server.url, token=server.tokens["ann"]).remaining == 9
    page.get_by_label("Query").fill("SELECT count(*) FROM t")
    page.get_by_role("button", name="Spend 1 and answer").click()
    expect(page.get_by_role("cell", name=MARKUP, exact=True)).to_be_visible()
    expect(page.get_by_label("Query")).to_have_value(SQL)
    page.reload()
    expect(page.get_by_text("Answered before, so free; 0.5 is left")).to_be_visible()
    assert fits_a_phone(page)
    enter(page, server, server.tokens["owner"])
    expect(page.get_by_role("row", name="ann 1.5 1 0.5")).to_be_visible()
    expect(page.get_by_role("cell", name=SQL)).to_be_visible()


def test_the_page_can_be_used_by_all(page, server):
    page.goto(server.url)
    assert faults_of_access(page) == []
    enter(page, server, server.tokens["ann"])
    price(page, SQL)
    expect(page.get_by_role("button", name="Spend")).to_be_visible()
    assert faults_of_access(page) == []
