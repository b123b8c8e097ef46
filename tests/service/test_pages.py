"""The survey, the client and the dashboard, in headless Chromium."""

import json
import re
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from basket_samples import GOODS, shopping
from collector_samples import FINGERPRINT, NUMBERED, VISITS, visitors
from page_samples import ANSWERS, TEXT, another_site, client, fill_in, fits_a_phone, send
from playwright.sync_api import Error, expect

import hideleaf
from hideleaf.core.mechanisms import randomness

MARKUP = '<img src=x onerror="document.title=1">'


def test_the_survey_sends_just_what_it_shows_and_a_reload_sends_nothing(page, start, tmp_path):
    page.goto(start().url)
    expect(page.get_by_role("heading")).to_have_text("Who comes to our café?")
    assert fits_a_phone(page)
    fill_in(page)
    expect(page.locator("td:nth-child(2)")).to_have_text(["41", "Every week", "Tea, Scone"])
    shown = page.locator("td strong").all_inner_texts()
    assert not page.posts and fits_a_phone(page)
    page.get_by_role("button", name="Send").click()
    expect(page.get_by_role("status")).to_contain_text("received")

    (request,) = page.posts
    values = r'{"age":\d+,"visits":\d,"order":\[[\d,]*\]}'
    report = f'{{"id":"[0-9a-f]{{32}}","values":{values}}}'
    whole = rf'{{"format":1,"plan":"{FINGERPRINT}","reports":\[{report}\]}}'
    assert re.fullmatch(whole, request.post_data)
    assert not {"cookie", "referer"} & {*request.all_headers()}
    hideleaf.export(store=tmp_path / "store", output=tmp_path / "release.parquet")
    (row,) = pq.read_table(tmp_path / "release.parquet").to_pylist()
    assert shown[:2] == [f"{row['age']:.0f}", row["visits"]]

    page.reload()
    expect(page.get_by_role("status")).to_contain_text("received")
    expect(page.locator("td strong")).to_have_text(shown)
    assert send(page, ANSWERS | {"age": 20}) is False and len(page.posts) == 1


def test_a_retry_a_reload_and_racing_calls_all_send_the_first_report(page, start):
    collector = start(min_batch=1)
    page.goto(collector.url)

    def lose_the_answer(route):
        route.fetch()
        route.abort()

    page.route("**/reports", lose_the_answer)
    with pytest.raises(Error, match="cannot be reached"):
        send(page, tries=2)
    page.unroute("**/reports")
    page.reload()
    racing = '[20, 80].map(async (age) => (await client.connect("/", {maxEpsilon: 6})).send({age}))'
    client(page, f"Promise.all({racing})")
    assert len(page.posts) >= 3 and len({request.post_data for request in page.posts}) == 1
    assert collector.figures()["reports"] == 1


def test_edited_plans_reuse_answers_and_never_pass_the_cap(page, in_turn):
    page.goto(in_turn(TEXT).url)
    send(page)
    in_turn(TEXT.replace("89]", "99]"))
    assert send(page) is True
    first, second = (request.post_data_json["reports"][0] for request in page.posts)
    assert first["id"] != second["id"]
    assert all(first["values"][name] == second["values"][name] for name in ("visits", "order"))
    in_turn(TEXT.replace("89]", "79]"))
    with pytest.raises(Error, match=r"spent epsilon 7\.5 here, and 1\.5 more would pass"):
        send(page)
    assert len(page.posts) == 2


@pytest.mark.parametrize(
    ("plan", "options", "cause"),
    [
        (TEXT, {"max_epsilon": 5.9}, "epsilon 6, over this page's cap of 5.9"),
        (NUMBERED, {}, '"keep" column'),
        (None, {}, '"hash" column'),
        (
            'format = 1\ncolumns.x = {method="noise", range=[0,1], noise="uniform", privacy=1}',
            {},
            "has no bound",
        ),
    ],
    ids=["cap", "keep", "hash", "noise"],
)
def test_the_client_refuses_a_plan(page, start, shop, tmp_path, plan, options, cause):
    if plan is None:
        (tmp_path / "plan.toml").write_text('format = 1\ncolumns.x.method = "hash"')
        plan = tmp_path / "public.json"
        hideleaf.plan(tmp_path / "plan.toml", public=True, key=shop.key, output=plan)
    page.goto(start(plan, **options).url)
    expect(page.get_by_role("alert")).to_contain_text(cause)
    expect(page.locator("form")).to_have_count(0)


def test_a_browser_that_cannot_remember_sends_nothing(page, start):
    page.add_init_script("indexedDB.open = () => { throw new Error('blocked') }")
    page.goto(start().url)
    with pytest.raises(Error, match="stores no site data"):
        send(page)
    assert not page.posts


@pytest.mark.slow
def test_the_manuals_snippet_works_on_an_allowed_site_only(page, start, tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "collector.md").read_text("utf-8")
    snippets = re.findall(r"```html\n(.*?)```", manual, re.S)
    with another_site(tmp_path) as origin:

        def visit(snippet, collector):
            html = snippet.replace("https://survey.example", collector.url)
            (tmp_path / "index.html").write_text(f'<meta charset="utf-8">{html}', "utf-8")
            page.goto(f"{origin}/?{collector.url}")

        visit(snippets[0], start(store=tmp_path / "closed"))
        expect(page.locator("form")).to_have_count(0)
        collector = start(allow_origin=origin, min_batch=1)
        visit(snippets[0], collector)
        fill_in(page)
        page.get_by_role("button", name="Send").click()
        expect(page.get_by_role("status")).to_contain_text("received")

        page.goto(f"{origin}/served")
        page.evaluate(
            "new Promise((done) => (indexedDB.deleteDatabase('hideleaf').onsuccess = done))"
        )
        with page.expect_response(lambda response: response.request.method == "POST"):
            visit(snippets[1], collector)
    assert collector.figures()["reports"] == 2


def test_recommendations_match_pythons_and_the_basket_stays_on_the_device(page, start, tmp_path):
    rules = tmp_path / "rules.json"
    hideleaf.mine(shopping(500), min_support=0.01, min_confidence=0.2, output=rules)
    page.goto(start(rules=rules).url, wait_until="networkidle")
    asked = []
    page.on("request", lambda request: asked.append(request.url.rpartition("/")[2]))
    baskets = [[item.upper()] for item in GOODS] + [["tea", "scones"], ["unknown"], []]
    code = 'client.fetchRules("/").then((all) => given.map((one) => client.recommend(all, one, 3)))'
    expected = [hideleaf.recommend(rules, basket, top=3).items for basket in baskets]
    assert client(page, code, baskets) == expected and "jam" in expected[2]
    assert asked == ["rules"]
    fill_in(page)
    page.get_by_role("button", name="Send").click()
    expect(page.get_by_text("You may also like")).to_be_visible()


@pytest.mark.slow
def test_the_dashboard_asks_for_its_token_draws_and_keeps_up(page, place, start):
    collector = start(store=place)
    page.goto(f"{collector.url}/dashboard#token=wrong")
    expect(page.get_by_role("alert")).to_contain_text("not the analyst's token")
    with randomness._seeded(0):
        hideleaf.send(visitors(6000), server=collector.url)
    page.get_by_label("token").fill(collector.served.analyst_token)
    page.get_by_role("button").click()
    expect(page.locator(".headline")).to_have_text(["6,000", "ε = 6"])
    expect(page.get_by_text("Group 1")).to_be_visible()
    expect(page.get_by_text("Coffee → Croissant")).to_be_visible()
    card = page.locator(".card", has_text="How often do you come?")
    expect(card).to_contain_text(re.compile(".*".join(VISITS)))
    most, none, fewer = (bar.bounding_box()["width"] for bar in card.locator(".bar").all())
    assert fewer / most == pytest.approx(0.4 / 0.6, abs=0.12) and none < most / 10
    assert card.locator(".whisker").count() == 3 and fits_a_phone(page)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert len(pq.read_table(download.value.path())) == 6000
    assert "token" not in page.url


def test_markup_in_a_plan_shows_as_text(page, start):
    def marked(text):
        return json.dumps(MARKUP + text)

    plan = f"""
    format = 1
    title = {marked("title")}
    [columns]
    {marked("name")} = {{method = "randomize", epsilon = 2, values = [{marked("value")}, "b"]}}
    __proto__ = {{method = "randomize", epsilon = 2, range = [0, 9], question = {marked("ask")}}}
    goods = {{method = "basket", epsilon = 4, size = 1, items = [{marked("item")}, "tea"]}}
    """
    collector = start(plan)
    page.goto(collector.url)
    page.get_by_label(MARKUP + "value").check()
    page.get_by_label(MARKUP + "item").check()
    page.get_by_label(MARKUP + "ask").fill("3")
    page.get_by_role("button").click()
    page.get_by_role("button", name="Send").click()
    expect(page.get_by_role("status")).to_contain_text("received")
    rows = [{MARKUP + "name": MARKUP + "value", "__proto__": 3, "goods": [MARKUP + "item"]}] * 1000
    hideleaf.send(rows, server=collector.url)

    def shows_only_text():
        for text in ("title", "name", "value", "ask", "item"):
            expect(page.locator("main")).to_contain_text(MARKUP + text)
        return page.locator("img").count() == 0

    assert shows_only_text()
    page.goto(f"{collector.url}/dashboard#token={collector.served.analyst_token}")
    expect(page.get_by_text("Group 1")).to_be_visible()
    assert shows_only_text()


SAMPLED = """format = 1
[sampling]
epsilon = 4
questions = [{columns = ["*"]}, {columns = ["*", "*"], weight = 2}]
[columns]
age = {method = "sample", range = [15, 89], edges = [30, 50], missing = true}
visits = {method = "sample", values = ["Most days", "Now and then"]}
page = {method = "discover", epsilon = 4, max_bytes = 6}
"""


def test_sampled_questions_and_strings_go_from_the_page_to_the_dashboard(page, start):
    collector = start(SAMPLED, min_batch=1)
    page.goto(collector.url)
    page.get_by_label("page").fill("<b>hi")
    page.get_by_role("button", name="Randomize").click()
    # A question with no `missing` state cannot be skipped.
    expect(page.locator(".fault")).to_have_text(["", "Please answer this question.", ""])
    page.get_by_label("Most days").check()
    page.get_by_role("button", name="Randomize").click()
    expect(page.locator("td:nth-child(2)")).to_have_text(["(nothing)", "Most days", "<b>hi"])
    page.get_by_role("button", name="Send").click()
    expect(page.get_by_role("status")).to_contain_text("received")
    (request,) = page.posts
    assert set(request.post_data_json["reports"][0]["values"]) == {"(answers)", "page"}
    assert send(page, {"age": 20}) is False

    crowd = visitors(3000).append_column("page", [["<b>hi", "news"] * 1500])
    with randomness._seeded(0):
        assert hideleaf.send(crowd, server=collector.url).epsilon == 8
    figures = collector.figures()
    _, visits, pages = (each["estimate"]["bins"] for each in figures["columns"])
    assert visits[0]["share"] == pytest.approx(0.6, abs=0.05) and figures["groups"]
    assert {each["value"] for each in pages} == {"<b>hi", "news"}
    page.goto(f"{collector.url}/dashboard#token={collector.served.analyst_token}")
    expect(page.get_by_text("<b>hi")).to_be_visible()
