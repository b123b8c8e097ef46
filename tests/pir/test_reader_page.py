"""The reader's page, as a reader uses it."""

import re
from pathlib import Path

import pytest
from browsers import firefox_at_a_site
from collector_samples import THOROUGH
from page_samples import another_site, faults_of_access, fits_a_phone
from pir_samples import flipped, shelf
from playwright.sync_api import expect

import hideleaf
from hideleaf import HideleafError

HOSTILE = '<img src=x onerror="document.title=1"></li><script>document.title=1</script>\u202e'
BOOKS = shelf(40) | {
    "novels/emma.txt": b"Emma\n\nA young matchmaker of Highbury",
    HOSTILE: f"{HOSTILE}\nhostile {'W' * 300}".encode(),
    "wide": "Café\nmenu".encode("utf-16"),
    "scan.pdf": b"%PDF-1.7 \xff",
    "tome": b"Tome\n" + b"page " * 50_000,
}
SEARCHABLE = {"search": True, "size_classes": True}
KEPT = """async () => {
  const cache = await caches.open("hideleaf-pir-1"), kept = {};
  for (const key of await cache.keys()) {
    const content = await (await cache.match(key)).arrayBuffer();
    kept[key.url] = String(new Uint8Array(await crypto.subtle.digest("SHA-256", content)));
  }
  return [kept, location.href, history.length, document.title, localStorage.length];
}"""


def search(page, query):
    page.get_by_label("Words to search for").fill(query)
    page.get_by_role("button", name="Search").click()
    expect(page.get_by_role("status")).to_contain_text("Sent")


def open_hit(page, query):
    search(page, query)
    page.get_by_role("listitem").first.get_by_role("button").click()
    expect(page.get_by_role("article")).to_be_visible()


def saved(page):
    with page.expect_download() as waiting:
        page.get_by_role("link", name="Save").click()
    return waiting.value.suggested_filename, Path(waiting.value.path()).read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("width", [360, pytest.param(1280, marks=pytest.mark.slow)])
def test_search_read_and_save_with_hostile_titles_staying_text(served, page, width):
    library = served(BOOKS, **SEARCHABLE)
    page.set_viewport_size({"width": width, "height": 700})
    page.goto(library.urls[0])
    expect(page.get_by_text("you are trusting the library")).to_be_visible()
    expect(page.locator("#publisher")).to_have_text(library.built.publisher)

    open_hit(page, "MATCHMAKER zebra")
    expect(page.locator("pre")).to_contain_text("of Highbury")
    assert saved(page) == ("emma.txt", BOOKS["novels/emma.txt"])
    kept = page.evaluate(KEPT)
    page.get_by_role("button", name="Back to the hits").click()
    expect(page.get_by_text("No document has: zebra.")).to_be_visible()

    open_hit(page, "hostile")
    assert page.locator("li button").text_content() == page.locator("h2").text_content() == HOSTILE
    assert page.locator("pre").text_content() == BOOKS[HOSTILE].decode()
    assert page.locator("main img, main script").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.get_by_role("button", name="Back to the hits").click()
    assert fits_a_phone(page) and page.evaluate(KEPT) == kept


@pytest.mark.slow
def test_documents_that_are_long_absent_or_not_plain_text(served, page):
    page.goto(served(BOOKS, **SEARCHABLE).urls[0])
    status = page.get_by_role("status")
    open_hit(page, "cafe")
    assert page.locator("pre").text_content() == "Café\nmenu"
    open_hit(page, "scan")
    expect(page.get_by_text("not plain text")).to_be_visible()
    assert saved(page) == ("scan.pdf", BOOKS["scan.pdf"])
    open_hit(page, "tome")
    expect(status).to_contain_text("a long document, one of 1 in its size class")
    expect(page.get_by_text("Only its start is shown")).to_be_visible()
    assert saved(page) == ("tome.txt", BOOKS["tome"])
    traffic = re.search("Sent.*", status.text_content())[0]

    page.get_by_label("Hide the length").check()
    page.get_by_text("Open a document by its id").click()
    page.get_by_label("Id", exact=True).fill("absent")
    page.get_by_role("button", name="Open").click()
    expect(status).to_have_text(f"The library has no such document. {traffic}")
    expect(page.get_by_role("article")).to_be_hidden()


@pytest.mark.slow
def test_the_first_download_shows_progress_and_is_kept_until_forgotten(served, page):
    url, held, parts = served(BOOKS, **SEARCHABLE).urls[0], [], []
    page.on("request", lambda sent: "/parts/" in sent.url and parts.append(sent))
    page.goto(url)
    page.route("**/parts/*", lambda route: held.append(route), times=1)
    page.get_by_label("Words to search for").fill("emma")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("Downloading")
    expect(page.get_by_role("progressbar")).to_be_visible()
    while not held:
        page.wait_for_timeout(10)
    held[0].continue_()
    expect(page.get_by_role("status")).to_contain_text("1 hit.")
    page.goto(url)
    search(page, "emma")
    assert len(parts) == 2
    page.get_by_text("About this library").click()
    with page.expect_navigation():
        page.get_by_role("button", name="Forget").click()
    search(page, "emma")
    assert len(parts) == 4


@pytest.mark.slow
def test_a_browser_that_keeps_nothing_still_reads_and_a_lie_shows_nothing(served, page):
    page.add_init_script("caches.open = async () => { throw new DOMException('blocked') }")
    page.goto(served(BOOKS, **SEARCHABLE).urls[0])
    open_hit(page, "emma")
    expect(page.get_by_text("would not keep")).to_be_visible()
    page.route("**/search", lambda to: to.fulfill(body=flipped(to.fetch().body(), -1)))
    page.get_by_role("button", name="Search").click()
    expect(page.get_by_role("alert")).to_contain_text("not what the publisher signed")
    assert page.locator("li").count() == 0 and page.get_by_role("article").is_hidden()


@pytest.mark.slow
def test_the_reader_confirms_the_second_server_once(served, page):
    first, closed = served(BOOKS, scheme="dpf", **SEARCHABLE).urls
    asked = []
    page.on("request", lambda sent: asked.append(sent.url))
    page.goto(f"{first}/#server={closed}")
    expect(page.get_by_label("second server")).to_have_value(closed)
    assert not [url for url in asked if url.startswith(closed)]
    page.get_by_role("button", name="Connect").click()
    expect(page.get_by_role("alert")).to_contain_text(f"--allow-origin {first}")
    with hideleaf.pir.serve("library.pir", port=0, allow_origin=first) as second:
        page.get_by_label("second server").fill(second.url)
        page.get_by_role("button", name="Connect").click()
        search(page, "emma")
        page.reload()
        expect(page.get_by_text(f"{second.url} share what they receive")).to_be_visible()
        open_hit(page, "emma")


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["lwe", "dpf"])
def test_a_copy_on_another_site_reads_only_its_publisher(served, page, cli, tmp_path, scheme):
    with another_site(tmp_path) as origin:
        library = served(BOOKS, {"allow_origin": origin}, scheme=scheme, **SEARCHABLE)
        servers = [part for url in library.urls for part in ("--server", url)]
        cli("pir", "page", *servers, "--publisher", library.built.publisher, "-o", "site")
        page.goto(f"{origin}/site/")
        expect(
            page.get_by_text(f"You are trusting {origin.removeprefix('http://')}")
        ).to_be_visible()
        open_hit(page, "emma")
        assert page.evaluate("fetch('/').then(() => 'sent', () => 'blocked')") == "blocked"
        hideleaf.pir.page(server=library.urls, publisher="0" * 64, output="other")
        page.goto(f"{origin}/other/")
        expect(page.get_by_role("alert")).to_contain_text("not by the publisher that this page")
        expect(page.get_by_role("search")).to_be_hidden()


def test_writing_the_page_destroys_no_other(needs_extra):
    good = {"server": "https://books.example/a'\"<b>", "publisher": "0" * 64, "output": "site"}
    for _ in range(2):
        hideleaf.pir.page(**good)
    assert "<b>" not in Path("site/index.html").read_text("utf-8")
    Path("index.html").write_text("mine")
    for bad, message in [
        ({"output": "."}, "another page"),
        ({"output": "index.html"}, "must be a folder"),
        ({"output": "no/such"}, "must be a folder"),
        ({"publisher": "abc"}, "64 hexadecimal"),
        ({"server": "http://books.example"}, "plain HTTP"),
        ({"server": "http://[::1]:8000"}, "IPv6"),
    ]:
        with pytest.raises(HideleafError, match=message):
            hideleaf.pir.page(**good | bad)
    assert sorted(map(str, Path().iterdir())) == ["index.html", "site"]
    assert Path("index.html").read_text() == "mine"


@pytest.mark.skipif(not THOROUGH, reason="slow; .ci/check-collector runs it")
def test_axe_finds_nothing_at_any_step(served, page):
    first, second = served(BOOKS, {"allow_origin": "*"}, scheme="dpf", **SEARCHABLE).urls
    page.goto(first)
    page.get_by_label("second server").fill(second)
    assert faults_of_access(page) == []
    page.get_by_role("button", name="Connect").click()
    search(page, "w0 zebra")
    for summary in page.locator("summary").all():
        summary.click()
    assert faults_of_access(page) == []
    open_hit(page, "emma")
    assert faults_of_access(page) == []


# Firefox needs no driver: the page searches and reads by itself, and tells its own site.
READER = """
const tell = (what) => fetch("/", {method: "POST", body: JSON.stringify(what)});
async function find(selector) {
  for (;;) {
    const alert = document.querySelector("#alert").textContent;
    if (alert) throw await tell({alert});
    const found = document.querySelector("#bar[hidden]") && document.querySelector(selector);
    if (found) return found;
    await new Promise((done) => setTimeout(done, 20));
  }
}
(await find("#library:not([hidden]) #query")).value = "matchmaker";
(await find("#searching button")).click();
(await find("li button")).click();
const text = (await find("#document:not([hidden]) pre")).textContent;
await tell({text, kept: document.querySelector("#unkept").hidden});
"""


@pytest.mark.skipif(not THOROUGH, reason="slow; .ci/check-collector runs it")
@pytest.mark.parametrize("scheme", ["lwe", "dpf"])
def test_firefox_searches_and_reads(served, tmp_path, scheme):
    with firefox_at_a_site(tmp_path) as (origin, visit):
        library = served(BOOKS, {"allow_origin": origin}, scheme=scheme, **SEARCHABLE)
        hideleaf.pir.page(server=library.urls, publisher=library.built.publisher, output=tmp_path)
        Path("drive.js").write_text(READER)
        html = Path("index.html").read_text("utf-8").replace("connect-src", "connect-src 'self'")
        Path("index.html").write_text(
            f'{html}<script type="module" src="drive.js"></script>', "utf-8"
        )
        with visit() as told:
            assert told.get(timeout=180) == {
                "text": BOOKS["novels/emma.txt"].decode(),
                "kept": True,
            }
