import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pyarrow.parquet as pq
import pytest
from collector_samples import NUMBERED, SURVEY, visitors
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import stats

import hideleaf
from hideleaf.client import link
from hideleaf.client.outbox import bodies_of, count_outbox, read_outbox, write_outbox
from hideleaf.core.mechanisms import randomness
from hideleaf.service.wire import MAX_BODY_BYTES
from hideleaf.spec.headers import write_header

FROZEN = Path(__file__).parents[1] / "frozen" / "collector-1"
PERSON = {"age": 41, "visits": "every WEEK", "order": ["Tea"]}


class Relay(BaseHTTPRequestHandler):
    """Passes requests on to a collector. Each post meets the next of its server's `faults`."""

    def do_GET(self):
        self.reply(200, self.server.http.get(self.path).content)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.bodies.append(body)
        fault = self.server.faults.pop(0) if self.server.faults else None
        if isinstance(fault, int):
            self.reply(fault, b"<html>")
            return
        response = self.server.http.post(self.path, content=body, headers=dict(self.headers))
        if fault != "lose the answer":
            self.reply(response.status_code, response.content)

    def reply(self, status, content):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def relay(start, monkeypatch):
    monkeypatch.setattr(link, "_FIRST_WAIT", 0.001)
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        server.http = httpx.Client(base_url=start().url, trust_env=False, verify=False)
        server.url, server.faults, server.bodies = f"http://127.0.0.1:{server.server_port}", [], []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def stored(tmp_path):
    def stored():
        hideleaf.export(store=tmp_path / "store", output=tmp_path / "release.parquet")
        return pq.read_table(tmp_path / "release.parquet")

    return stored


def test_faults_on_the_way_lose_nothing_and_double_nothing(relay, stored):
    relay.faults = ["lose the answer", 503, None, 429, 502, None, "lose the answer"]
    result = hideleaf.send(visitors(25), server=relay.url, batch_size=10)
    assert (result.rows, result.duplicates, result.epsilon, len(stored())) == (25, 15, 6, 25)
    assert len(set(relay.bodies)) == 3, "a retry must not randomize again"
    assert not any(b"Tea" in body or b"days" in body for body in relay.bodies)


def test_send_warns_of_people_who_have_several_rows(start, caplog):
    url = start().url
    for people in (600, 200):
        hideleaf.send([PERSON | {"user_id": row % people} for row in range(600)], server=url)
        assert ("such a person has 18" in caplog.text) == (people == 200)


@pytest.mark.parametrize("through", ["send", "Sender"])
def test_the_order_of_what_is_sent_says_nothing_of_a_sorted_table(relay, through):
    table = visitors(1000).sort_by("age")
    with randomness._seeded(0):
        if through == "send":
            hideleaf.send(table, server=relay.url, batch_size=100)
        else:
            with hideleaf.Sender(relay.url, batch_size=100) as sender:
                sender.add_many(table)
    ages = [each["values"]["age"] for body in relay.bodies for each in json.loads(body)["reports"]]
    assert stats.kendalltau(ages, range(1000)).pvalue > 1e-6


def test_an_outbox_lets_a_failed_run_be_finished(relay, stored, tmp_path):
    options = {"server": relay.url, "batch_size": 10, "patience": 0, "outbox": tmp_path / "outbox"}
    relay.faults = [None, "lose the answer"]
    with pytest.raises(hideleaf.HideleafError, match=r"first 10 of 25 .* will finish the job"):
        hideleaf.send(visitors(25), **options)
    result = hideleaf.send(visitors(25), **options)
    assert (result.resumed, result.duplicates, len(stored())) == (True, 20, 25)
    assert len(set(relay.bodies)) == 3 and not options["outbox"].exists()


def test_an_outbox_goes_only_to_a_collector_of_its_plan(relay, tmp_path):
    write_outbox(outbox := tmp_path / "outbox", bodies_of("another plan", [{"serial": "7"}]))
    with pytest.raises(hideleaf.MismatchError, match="made under another plan"):
        hideleaf.send([PERSON], server=relay.url, outbox=outbox)
    assert outbox.exists() and not relay.bodies


def test_someone_who_answers_nothing_has_a_report(relay, stored):
    with hideleaf.Sender(relay.url) as sender:
        sender.add(dict.fromkeys(PERSON))
    assert len(stored()) == 1


def test_a_collector_cannot_choose_the_rows_that_have_a_report(start, tmp_path):
    server = start(
        'format = 1\n[columns.order]\nmethod = "basket"\nitems = ["Tea", "Soup"]\nsize = 1\n'
        'epsilon = 0.1\ngroup = "id"\nitem = "drink"\nquantity = "fines"'
    ).url
    rows = [{"id": 1, "drink": "Tea", "fines": 2}]
    with pytest.raises(hideleaf.HideleafError, match="decide which rows have a report"):
        hideleaf.send(rows, server=server)
    assert hideleaf.send(rows, server=server, plan=tmp_path / "served.toml").rows == 1


def test_another_page_with_status_200_is_no_acknowledgement(relay):
    relay.faults = [200]
    with pytest.raises(hideleaf.HideleafError, match="does not answer as a collector"):
        hideleaf.send([PERSON], server=relay.url)


def test_a_sender_batches_and_keeps_what_it_could_not_send(relay, stored):
    with hideleaf.Sender(relay.url, batch_size=3, patience=0) as sender:
        sender.add(PERSON), sender.add(PERSON)
        assert (sender.waiting, relay.bodies) == (2, [])
        relay.faults = ["lose the answer"]
        with pytest.raises(hideleaf.HideleafError, match="cannot be reached"):
            sender.add(PERSON)
        assert (sender.waiting, sender.sent) == (3, 0)
        sender.add_many(visitors(4))
        sender.add(PERSON)
    assert (sender.waiting, sender.sent, len(stored())) == (0, 8, 8)


def test_a_bad_row_anywhere_means_that_nothing_is_sent(relay, tmp_path, cli):
    (table := tmp_path / "people.csv").write_text(
        "age,visits,order\n" + "41,Every week,Tea\n" * 50 + "41,Telltale,Tea,Cake,Soup\n"
    )
    command = "send", table, "--server", relay.url, "--batch-size", 10, "--item", "order"
    error = cli(*command, status=2).err
    assert "row 52" in error and "Telltale" not in error and not relay.bodies
    result = cli(*command, "--skip-bad-rows", "--json").json
    assert (result["rows"], result["skipped"]) == (50, 1)


def test_a_collector_cannot_ask_for_clear_columns_or_a_high_epsilon(start, tmp_path, stored):
    with pytest.raises(hideleaf.HideleafError, match="epsilon 6 for one row, over `max_epsilon=5`"):
        hideleaf.send([PERSON], server=start(store=tmp_path / "other").url, max_epsilon=5)
    collector = start(NUMBERED)
    options = {"server": collector.url, "token": collector.served.sender_token}
    with pytest.raises(hideleaf.HideleafError, match="'serial' with no epsilon"):
        hideleaf.send([{"serial": 7}], **options)
    with pytest.raises(hideleaf.MismatchError, match="another plan"):
        hideleaf.send([PERSON], plan=SURVEY, **options)
    result = hideleaf.send([{"serial": 7}], plan=tmp_path / "served.toml", **options)
    assert (result.uncovered, stored().to_pylist()) == (["serial"], [{"serial": "7"}])


def test_hashed_rows_need_key_and_token_and_export_as_protect_writes_them(
    start, shop, public_plan, tmp_path, cli, stored
):
    command = "send", shop.table, "--server", start(public_plan).url
    token = "--token-file", tmp_path / "store" / "sender.token"
    hideleaf.keygen(tmp_path / "other.key")
    assert "sender's token" in cli(*command, "--key", shop.key, status=2).err
    assert "key" in cli(*command, *token, "--key", tmp_path / "other.key", status=2).err
    assert "not a token" in cli(*command, "--token-file", shop.key, status=2).err
    assert "4,000 row(s)" in cli(*command, *token, "--key", shop.key).out
    direct = pq.read_table(shop.release)
    assert sorted(map(str, stored().to_pylist())) == sorted(map(str, direct.to_pylist()))
    for file in (tmp_path / "store").iterdir():
        assert b"hometown" not in file.read_bytes()
    hideleaf.train(tmp_path / "release.parquet", output=tmp_path / "model", passes=1)
    assert hideleaf.evaluate(tmp_path / "model", shop.test_table, key=shop.key).auc > 0.75


@pytest.mark.parametrize(
    ("server", "cause"),
    [
        ("localhost:8000", "`server=` takes an address"),
        ("ftp://localhost", "`server=` takes an address"),
        ("http://ada:hunter2@localhost", "no password"),
        ("http://survey.invalid", "plain HTTP is for loopback only"),
    ],
)
def test_an_unusable_address_is_refused_before_any_connection(server, cause, monkeypatch):
    monkeypatch.delattr(httpx, "Client")
    with pytest.raises(hideleaf.HideleafError, match=cause):
        hideleaf.send([PERSON], server=server)


def test_a_collector_that_is_down_is_named():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(hideleaf.HideleafError, match="cannot be reached"):
            hideleaf.Sender(f"http://127.0.0.1:{silent.getsockname()[1]}", patience=0)


def test_wide_rows_are_split_into_requests_within_the_limit():
    requests = list(bodies_of("plan", [{"text": "x" * 1_000_000}] * 9))
    assert sum(count for count, _ in requests) == 9
    assert max(len(body) for _, body in requests) <= MAX_BODY_BYTES
    with pytest.raises(hideleaf.HideleafError, match="one row is over"):
        list(bodies_of("plan", [{"text": "x" * MAX_BODY_BYTES}]))


def test_the_frozen_outbox_is_read_and_a_newer_one_refused(tmp_path):
    request = (FROZEN / "request.json").read_bytes()
    assert count_outbox(FROZEN / "outbox") == 3
    assert list(read_outbox(FROZEN / "outbox")) == [(3, request)]
    (tmp_path / "newer").write_text("hideleaf outbox\n" + write_header("outbox", 2, {}))
    with pytest.raises(hideleaf.StoredFileError, match="needs a newer hideleaf"):
        count_outbox(tmp_path / "newer")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(st.integers(0, 200), st.integers(1, 255), st.booleans())
def test_a_cut_or_altered_outbox_is_refused(tmp_path, place_in_file, flip, cut):
    write_outbox(path := tmp_path / "outbox", [(1, b"{}"), (2, b"[]")])
    content = bytearray(path.read_bytes())
    content[place_in_file] ^= flip
    path.write_bytes(content[:place_in_file] if cut else content)
    with pytest.raises(hideleaf.StoredFileError):
        count_outbox(path)
