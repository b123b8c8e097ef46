"""The collector in Firefox, and behind nginx with TLS. Only .ci/check-collector runs these."""

import contextlib
import os
import re
import shutil
import socket
import ssl
import subprocess
import time
from pathlib import Path

import httpx
import pyarrow.parquet as pq
import pytest
from browsers import firefox_at_a_site, running
from collector_samples import THOROUGH, report, require, submission, visitors
from page_samples import TEXT, fill_in, finish
from playwright.sync_api import expect

import hideleaf

pytestmark = pytest.mark.skipif(not THOROUGH, reason="slow; .ci/check-collector runs it")

# Firefox needs no driver: the page fills the survey in by itself, reloads, and tells its own site.
RESPONDENT = """
const tell = (what) => fetch("/", {method: "POST", body: JSON.stringify(what)});
onerror = (message) => tell({error: message});
onunhandledrejection = ({reason}) => tell({error: String(reason)});
async function find(selector) {
  for (;;) {
    const [found, alert] = [selector, ".alert"].map((each) => document.querySelector(each));
    if (alert) throw new Error(alert.textContent);
    if (found) return found;
    await new Promise((done) => setTimeout(done, 20));
  }
}
const cells = (which) => [...document.querySelectorAll(which)].map((each) => each.textContent);
const first = !sessionStorage.answered;
if (first) {
  (await find("input[type=text]")).value = "41,5";
  for (const value of ["Every week", "Tea"]) (await find(`[value="${value}"]`)).click();
  (await find("button")).click();
  (await find("table ~ div button")).click();
}
await find(".done");
await tell({truth: cells("td:nth-child(2)"), sent: cells("td strong")});
sessionStorage.answered = true;
if (first) location.reload();
"""


def test_firefox_takes_a_weekly_survey_on_another_site_and_remembers_it(start, tmp_path):
    with firefox_at_a_site(tmp_path) as (origin, visit):
        plan = TEXT.replace("format = 1", 'format = 1\nperiod = "week"')
        collector = start(plan, allow_origin=origin, min_batch=1)
        (tmp_path / "index.html").write_text(
            '<meta charset="utf-8"><div data-hideleaf-max-epsilon="6"></div>'
            f'<script type="module" src="{collector.url}/v1/survey.js"></script>'
            f'<script type="module">{RESPONDENT}</script>'
        )
        with visit() as told:
            first = told.get(timeout=180)
            assert first.get("truth") == ["41.5", "Every week", "Tea"], first
            assert told.get(timeout=60) == first | {"truth": ["(not shown)"] * 3}
    hideleaf.export(store=tmp_path / "store", output=tmp_path / "release.parquet")
    (row,) = pq.read_table(tmp_path / "release.parquet").to_pylist()
    assert first["sent"][:2] == [f"{row['age']:.0f}", row["visits"]]
    assert re.fullmatch(r"\d{4}-W\d\d", row["period"])


@contextlib.contextmanager
def behind_nginx(collector, folder):
    """Run the manual's own settings, on loopback. Yield the address and its certificate."""
    nginx = require(shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin"), "nginx")
    certificate, key = folder / "survey.pem", folder / "survey.key"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=survey -addext"
    files = "-out", certificate, "-keyout", key
    subprocess.run([*make.split(), "subjectAltName=IP:127.0.0.1", *files], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    manual = (Path(__file__).parents[2] / "docs" / "collector.md").read_text("utf-8")
    server = re.search(r"```nginx\n(.*?)```", manual, re.S)[1]
    for shown, own in [
        ("listen 443", f"listen 127.0.0.1:{port}"),
        ("http://127.0.0.1:8000", collector.url),
        ("/etc/ssl", str(folder)),
    ]:
        assert shown in server
        server = server.replace(shown, own)
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    scratch = "".join(f"{kind}_temp_path {folder / kind};" for kind in kinds)
    (settings := folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder / 'pid'}; {'user root;' * (not os.geteuid())}"
        f"events {{}} http {{ {scratch} {server} }}"
    )
    with running(nginx, "-c", settings, "-e", "stderr") as process:
        while not (folder / "pid").exists():
            assert process.poll() is None
            time.sleep(0.02)
        yield f"https://127.0.0.1:{port}", certificate


def test_the_whole_path_behind_nginx_with_tls(browser, place, start, tmp_path, monkeypatch):
    collector = start(store=place, min_batch=1, trust_proxy="127.0.0.1", rate_limit=8)
    with (
        behind_nginx(collector, tmp_path) as (url, certificate),
        browser.new_context(ignore_https_errors=True) as context,
    ):
        with pytest.raises(hideleaf.HideleafError, match="certificate"):
            hideleaf.send(visitors(1), server=url)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert hideleaf.send(visitors(10_000), server=url, batch_size=10_000).rows == 10_000
        (page := context.new_page()).goto(url)
        fill_in(page)
        finish(page)
        page.goto(f"{url}/dashboard/#token={collector.served.analyst_token}")
        expect(page.locator(".headline").first).to_have_text("10,001")
        expect(page.get_by_text("Coffee → Croissant")).to_be_visible()
        with page.expect_download() as download:
            page.get_by_role("button", name="Download").click()
        assert len(pq.read_table(download.value.path())) == 10_001

        def status_for(visitor, forged):
            trusting = ssl.create_default_context(cafile=certificate)
            transport = httpx.HTTPTransport(verify=trusting, local_address=visitor)
            with httpx.Client(transport=transport, headers={"X-Forwarded-For": forged}) as http:
                return http.post(f"{url}/v1/reports", json=submission([report()])).status_code

        assert 429 in [status_for("127.0.0.2", f"192.0.2.{number}") for number in range(16)]
        assert status_for("127.0.0.3", "192.0.2.1") == 200
