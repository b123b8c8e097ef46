import logging
import socket
import sqlite3
import stat

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlalchemy as sql
from collector_samples import SURVEY, VISITS, bearer, report, submission, visitors

import hideleaf
from hideleaf.core.mechanisms import randomness
from hideleaf.service import analysis, health
from hideleaf.service.database import blocks
from hideleaf.service.wire import MAX_BODY_BYTES

JSON = {"Content-Type": "application/json"}


def post(collector, count=1, **options):
    reports = [report() for _ in range(count)]
    return collector.http.post("reports", json=submission(reports), **options)


def test_reports_are_acknowledged_and_a_retry_counts_once(start, place):
    collector, body = start(store=place, min_batch=2), submission([report(), report()])
    assert collector.http.get("health").json() == {"status": "ok"}
    assert collector.http.post("reports", json=body).json() == {"accepted": 2, "duplicates": 0}
    assert collector.http.post("reports", json=body).json() == {"accepted": 0, "duplicates": 2}
    assert collector.figures()["reports"] == 2


def test_the_analysts_routes_need_the_analysts_token(start, tmp_path):
    collector = start()
    routes = [("GET", "dashboard"), ("GET", "export"), ("GET", "model"), ("POST", "predict")]
    for method, route in routes:
        for headers in ({}, collector.sender, bearer("0" * 64), {"Authorization": b"Bearer \xff"}):
            assert collector.http.request(method, route, headers=headers).status_code == 401
        assert collector.http.request(method, route, headers=collector.analyst).status_code != 401
    for file in (tmp_path / "store").iterdir():
        assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_senders_only_shuts_out_everyone_else(start):
    collector = start(senders_only=True)
    tried = [{}, collector.analyst, collector.sender]
    assert [post(collector, headers=each).status_code for each in tried] == [401, 401, 200]


def test_nothing_that_is_served_moves_with_one_report(start):
    collector = start(min_batch=20)

    def all_that_is_served():
        release = collector.http.get("export", headers=collector.analyst).content
        texts = [collector.http.get(route).text for route in ("health", "plan")]
        return collector.figures(), len(pq.read_table(pa.BufferReader(release))), texts

    post(collector, 19)
    assert collector.figures()["reports"] == 0
    assert collector.http.get("export", headers=collector.analyst).status_code == 409
    post(collector)
    before = all_that_is_served()
    for _ in range(19):
        post(collector)
    assert all_that_is_served() == before
    post(collector)
    figures, exported, _ = all_that_is_served()
    assert figures["reports"] == exported == 40


def test_a_faulty_request_gets_its_status_and_stores_nothing(start):
    collector = start(min_batch=1)
    chunks = (b" " * (1 << 20) for _ in range(5))
    for status, request in [
        (413, {"content": b" " * (MAX_BODY_BYTES + 1), "headers": JSON}),
        (413, {"content": chunks, "headers": JSON}),
        (413, {"json": submission([report()] * 10_001)}),
        (415, {"content": b"{}", "headers": {"Content-Type": "text/plain"}}),
        (422, {"content": b"[" * 100_000, "headers": JSON}),
        (422, {"json": submission([report(), report(visits=3)])}),
        (409, {"json": submission([report()], plan="other")}),
    ]:
        response = collector.http.post("reports", **request)
        assert (response.status_code, list(response.json())) == (status, ["detail"])
    assert collector.figures()["reports"] == 0


def test_an_address_without_a_token_is_limited(start):
    collector = start(rate_limit=3)
    forged = [{"X-Forwarded-For": f"192.0.2.{number}"} for number in range(4)]
    responses = [post(collector, headers=headers) for headers in forged]
    assert [response.status_code for response in responses] == [200, 200, 200, 429]
    assert 0 < int(responses[-1].headers["Retry-After"]) <= 20
    assert collector.http.get("dashboard", headers=bearer("guess")).status_code == 429
    assert post(collector, headers=collector.sender).status_code == 200


def test_behind_a_trusted_proxy_each_visitor_has_a_limit(start):
    collector = start(rate_limit=1, trust_proxy="127.0.0.1")
    forwarded = [{"X-Forwarded-For": f"192.0.2.{number}"} for number in (1, 2, 1)]
    assert [post(collector, headers=each).status_code for each in forwarded] == [200, 200, 429]


def test_only_listed_sites_may_send_and_none_may_read_the_dashboard(start):
    collector = start(allow_origin=["HTTPS://Shop.example:443/"])

    def allowed(origin, route, method):
        headers = {"Origin": origin, "Access-Control-Request-Method": method}
        response = collector.http.options(route, headers=headers)
        return response.headers.get("Access-Control-Allow-Origin") == origin

    assert allowed("https://shop.example", "reports", "POST")
    assert not allowed("https://other.example", "reports", "POST")
    assert not allowed("https://shop.example", "dashboard", "GET")


def test_no_address_or_agent_is_stored_or_logged(start, tmp_path, caplog, capfd):
    collector = start(min_batch=1, trust_proxy="127.0.0.1")
    set_size = {"User-Agent": "Telltale/1", "X-Forwarded-For": "192.0.2.77", "Cookie": "Telltale=1"}
    with caplog.at_level(logging.DEBUG):
        assert post(collector, headers=set_size).status_code == 200
        collector.http.post("reports", json=submission([report(age="Telltale")]), headers=set_size)
    traces = [file.read_bytes().decode("latin-1") for file in (tmp_path / "store").iterdir()]
    traces += [each.getMessage() for each in caplog.records if not each.name.startswith("http")]
    for trace in [*traces, *capfd.readouterr()]:
        assert not any(mark in trace for mark in ("Telltale", "192.0.2.77", "127.0.0.1"))


def test_a_failing_store_acknowledges_nothing_and_recovers(start, place, caplog):
    collector, body = start(store=place), submission([report()])
    database = collector.served._collector.store.database
    with database.writing() as connection:
        blocks.drop(connection)
    assert collector.http.post("reports", json=body).status_code == 503
    assert "cannot be used" in caplog.text and "INSERT" not in caplog.text
    with database.writing() as connection:
        blocks.create(connection)
    assert collector.http.post("reports", json=body).json()["accepted"] == 1


def test_health_fails_for_as_long_as_a_full_disk_refuses_reports(start, monkeypatch):
    monkeypatch.setattr(health, "_FRESH_SECONDS", 0)
    collector, room = start(), [1]

    @sql.event.listens_for(collector.served._collector.store.database._engine, "checkout")
    def limit(connection, *_):
        connection.execute(f"PRAGMA max_page_count = {room[0]}")

    def status():
        return collector.http.get("health").status_code

    assert (status(), post(collector, 5000).status_code) == (503, 503)
    # A small write fits again, but not the reports that were refused.
    room[0] = 100
    assert (post(collector, 5000).status_code, status()) == (503, 503)
    room[0] = 10**6
    assert (status(), post(collector, 5000).json()["accepted"]) == (200, 5000)


def test_no_statement_passes_an_old_sqlites_limit(start, shop, public_plan, tmp_path, monkeypatch):
    def connect(*arguments, usual=sqlite3.connect, **options):
        connection = usual(*arguments, **options)
        connection.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 999)
        return connection

    monkeypatch.setattr(sqlite3, "connect", connect)
    collector = start()
    assert post(collector, 2500).json()["accepted"] == 2500
    learner = start(public_plan, tmp_path / "model", learn=True, bits=22)
    options = {"key": shop.key, "token": learner.served.sender_token, "patience": 0}
    assert hideleaf.send(shop.table, server=learner.url, batch_size=4000, **options).rows == 4000


@pytest.mark.slow
def test_the_dashboard_finds_the_truth_and_agrees_with_the_export(start, tmp_path, cli):
    collector, people = start(), visitors(12_000)
    with randomness._seeded(0):
        for part in (people[:5000], people[5000:]):
            hideleaf.send(part, server=collector.url)
            figures = collector.figures()
    assert (figures["reports"], figures["epsilon"], figures["uncovered"]) == (12_000, 6, [])
    age, visits = (column["estimate"] for column in figures["columns"][:2])
    assert age["mean"]["value"] == pytest.approx(41, abs=1.5)
    assert [each["value"] for each in visits["bins"]] == VISITS
    assert [each["share"] for each in visits["bins"]] == pytest.approx([0.6, 0, 0.4], abs=0.03)
    pairs = [{*rule["if"], *rule["then"]} for rule in figures["baskets"]["rules"]]
    assert pairs[0] == {"Coffee", "Croissant"}
    groups = figures["groups"]
    young = sum(groups["shares"][n] for n, each in enumerate(groups["centers"]) if each["age"] < 45)
    assert young == pytest.approx(0.6, abs=0.05)

    release = tmp_path / "release.parquet"
    release.write_bytes(collector.http.get("export", headers=collector.analyst).content)
    found = cli("reconstruct", release, "--column", "visits", "--json").json["bins"]
    for own, shown in zip(found, visits["bins"], strict=True):
        assert own["share"] == pytest.approx(shown["share"])
        assert own["interval"] == pytest.approx(shown["interval"], abs=0.002)
    mined = cli("mine", release, "--min-support", 0.3, "--json").json["itemsets"]
    assert ["Coffee", "Croissant"] in [itemset["items"] for itemset in mined]
    assert cli("audit", release, "--json").json["epsilon"] == 6

    collector.close()
    again = start()
    assert again.http.get("dashboard", headers=again.analyst).json() == figures


def test_a_few_reports_are_marked_as_too_few(start):
    collector = start(min_batch=5)
    post(collector, 5)
    figures = collector.figures()
    assert not any(column["estimate"]["reliable"] for column in figures["columns"][:2])
    assert (figures["failed"], figures["groups"], figures["baskets"]["rules"]) == (False, None, [])


def test_a_failed_estimate_is_shown_and_its_message_is_not_logged(start, monkeypatch, caplog):
    monkeypatch.setattr(analysis, "columns", lambda *_: int("Telltale"))
    collector = start(min_batch=1)
    post(collector)
    assert collector.figures()["failed"]
    assert "ValueError" in caplog.text and "Telltale" not in caplog.text


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--min-batch", 0], "--min-batch must be"),
        (["--rate-limit", 0], "--rate-limit must be"),
        (["--max-epsilon", "nan"], "--max-epsilon must be"),
        (["--allow-origin", "shop.example/page"], "--allow-origin takes a site"),
        (["--learn"], "--learn needs a plan"),
        (["--bits", 20], "--bits goes with --learn"),
        (["--rules", SURVEY], "not a rules file"),
    ],
)
def test_a_bad_flag_is_refused_before_a_store_is_made(cli, tmp_path, flags, cause):
    assert cause in cli("serve", "--plan", SURVEY, "--store", tmp_path / "s", *flags, status=2).err
    assert not (tmp_path / "s").exists()


def test_a_start_that_fails_keeps_the_first_tokens_for_the_next(start):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(hideleaf.HideleafError, match="cannot listen"):
            start(port=port)
    assert set(start().served.new_tokens) == {"analyst", "sender"}


def test_a_collector_takes_no_plan_that_needs_a_key_or_a_count(start, shop, tmp_path, monkeypatch):
    monkeypatch.setenv("HIDELEAF_KEY_FILE", str(shop.key))
    with pytest.raises(hideleaf.PlanError, match="--public --key KEY"):
        start(shop.plan)
    (plan := tmp_path / "plan.toml").write_text(
        'format = 1\n[columns.hometown]\nmethod = "hash"\nmin_count = 5'
    )
    hideleaf.plan(plan, public=True, output=tmp_path / "public.json")
    with pytest.raises(hideleaf.PlanError, match="never sees a whole table"):
        start(tmp_path / "public.json")
    hideleaf.protect(shop.table, plan=plan, output=tmp_path / "counted.parquet")
    collector = start(tmp_path / "counted.parquet")
    rows = [{"hometown": town} for town in ("Zürich", "Ur", "Ys")]
    options = {"server": collector.url, "token": collector.served.sender_token}
    with pytest.raises(hideleaf.HideleafError, match="seal does not cover"):
        hideleaf.send(rows, **options)
    hideleaf.send(rows, plan=tmp_path / "counted.parquet", **options)
    hideleaf.export(store=tmp_path / "store", output=tmp_path / "release.parquet")
    assert len(pq.read_table(tmp_path / "release.parquet")[0].unique()) == 2


def test_each_servers_help_gives_the_unit_of_its_rate_limit(cli):
    for command, unit in [(["serve"], "Requests a minute"), (["pir", "serve"], "Look-ups an hour")]:
        assert unit in " ".join(cli(*command, "--help").out.split())
