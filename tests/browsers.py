"""Real browsers, which reach nothing but loopback. A conftest.py imports the fixtures."""

import contextlib
import json
import os
import queue
import shutil
import subprocess
from http.server import SimpleHTTPRequestHandler

import pytest
from collector_samples import require
from page_samples import another_site
from playwright.sync_api import sync_playwright

OFFLINE_CHROMIUM = [
    "--disable-background-networking",
    "--disable-breakpad",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--metrics-recording-only",
    "--no-pings",
    "--no-proxy-server",
]
OFF = """
app.normandy.enabled app.shield.optoutstudies.enabled app.update.auto app.update.enabled
browser.aboutwelcome.enabled browser.newtabpage.enabled browser.preonboarding.enabled
browser.region.update.enabled browser.safebrowsing.blockedURIs.enabled
browser.safebrowsing.downloads.enabled browser.safebrowsing.malware.enabled
browser.safebrowsing.phishing.enabled browser.search.update browser.shell.checkDefaultBrowser
browser.topsites.contile.enabled datareporting.healthreport.uploadEnabled
datareporting.policy.dataSubmissionEnabled datareporting.usage.uploadEnabled
dom.push.connection.enabled extensions.blocklist.enabled extensions.getAddons.cache.enabled
extensions.systemAddon.update.enabled extensions.update.enabled media.gmp-manager.updateEnabled
network.captive-portal-service.enabled network.connectivity-service.enabled
toolkit.telemetry.enabled toolkit.telemetry.unified
"""
OFFLINE_FIREFOX = dict.fromkeys(OFF.split(), False) | {
    "browser.region.network.url": "",
    "browser.startup.homepage_override.mstone": "ignore",
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}


# Playwright runs an event loop in this thread, which must be gone before other modules' tests.
@pytest.fixture(scope="module")
def browser():
    program = require(shutil.which("chromium"), "Debian's chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE_CHROMIUM)


@pytest.fixture
def page(browser):
    """A page in a browser that remembers nothing. `page.posts` has what it posted."""
    with browser.new_context() as context:
        page, errors = context.new_page(), []
        page.posts = []
        context.on("request", lambda sent: sent.method == "POST" and page.posts.append(sent))
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def firefox_at_a_site(folder):
    """Serve a folder. Yield its origin, and `visit`, which yields a queue of the page's posts."""
    firefox, told = require(shutil.which("firefox-esr"), "Debian's firefox-esr"), queue.Queue()

    class Listening(SimpleHTTPRequestHandler):
        def do_POST(self):
            told.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    @contextlib.contextmanager
    def visit():
        flags = "--headless", "--no-remote", "--profile", profile
        with running(firefox, *flags, origin, env=environment):
            yield told

    (profile := folder / "profile").mkdir()
    settings = (f"user_pref({json.dumps(pair)[1:-1]});\n" for pair in OFFLINE_FIREFOX.items())
    (profile / "user.js").write_text("".join(settings))
    quiet = {"MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1", "MOZ_CRASHREPORTER_DISABLE": "1"}
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), **quiet}
    with another_site(folder, Listening) as origin:
        yield origin, visit
