"""What the tests in a browser have in common."""

import contextlib
import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from collector_samples import SURVEY, require
from playwright.sync_api import expect

TEXT = SURVEY.read_text("utf-8")
ANSWERS = {"age": 41, "visits": "Every week", "order": ["Tea", "Scone"]}
expect.set_options(timeout=30_000)

# While `hurried` is true, the page's own limits on waiting pass twenty times as fast.
HURRIED = """{
  window.hurried = location.hash === "#hurried";
  const [later, timeout] = [setTimeout, AbortSignal.timeout];
  window.setTimeout = (work, delay) => later(work, hurried && delay >= 10000 ? delay / 20 : delay);
  AbortSignal.timeout = (delay) => timeout.call(AbortSignal, hurried ? delay / 20 : delay);
}"""


def client(page, code, argument=None):
    """Run an expression that has the module as `client`, and `given`."""
    loaded = f'async (given) => {{ const client = await import("/v1/client.js"); return {code} }}'
    return page.evaluate(loaded, argument)


def survey(page, call, given=None, cap=8):
    return client(page, f'(await client.connect("/", {{maxEpsilon: {cap}}})).{call}', given)


def send(page, answers=ANSWERS, cap=8, tries=5):
    return survey(page, f"send(given, {{tries: {tries}}})", answers, cap)


def posted(page):
    return [request.post_data_json["reports"][0] for request in page.posts]


def fill_in(page, age="41"):
    page.get_by_label("How old are you?").fill(age)
    for choice in ("Every week", "Tea", "Scone"):
        page.get_by_label(choice).check()
    page.get_by_role("button", name="Randomize").click()


def finish(page):
    page.get_by_role("button", name="Send").click()
    expect(page.get_by_role("status")).to_contain_text("received")


def open_dashboard(page, collector):
    page.goto(f"{collector.url}/dashboard#token={collector.served.analyst_token}")


def fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    return page.evaluate("document.documentElement.scrollWidth") <= 360


def faults_of_access(page):
    """Return what axe-core finds, of any weight, at a desktop's width and at a phone's."""
    axe = Path(require(os.environ.get("HIDELEAF_TEST_AXE"), "axe-core")).read_text("utf-8")
    page.evaluate(f"() => {{ {axe} }}")
    found = []
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        faults = page.evaluate("axe.run()")["violations"]
        found += [(each["id"], each["impact"], each["nodes"][0]["html"]) for each in faults]
    return found


@contextlib.contextmanager
def another_site(folder, handler=SimpleHTTPRequestHandler):
    """Serve a folder on loopback, and yield its origin."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=folder)) as site:
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{site.server_port}"
        finally:
            site.shutdown()
