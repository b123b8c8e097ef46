"""`guard serve`, through its client, its command line and plain HTTP."""

import asyncio
import contextlib
import json
import shutil
import threading
from pathlib import Path

import pytest

pytest.importorskip("sqlglot")
pytest.importorskip("fastapi")

import guard_crashes
import httpx

from hideleaf import HideleafError, MismatchError, StoredFileError, guard
from hideleaf.guard import _reception

TEAM = "budget = 1\nepsilon = 0.25\nresearchers = { ann = 0.75, bo = 0.5 }"
SQL = "SELECT sex, avg(age) FROM staff GROUP BY sex"
FROZEN = Path(__file__).parents[1] / "frozen/guard-2"


@pytest.fixture
def start(office, monkeypatch):
    monkeypatch.delenv("HIDELEAF_TOKEN", raising=False)
    office.rule(TEAM)
    with contextlib.ExitStack() as stack:
        yield lambda table=office.table, policy=office.policy: stack.enter_context(
            guard.serve(table, policy=policy, port=0)
        )


def as_(server, name):
    return {"server": server.url, "token": server.tokens[name]}


def older_than(age):
    return f"SELECT count(*) FROM t WHERE age > {age}"


def test_the_price_comes_first_and_a_repeat_is_free(office, start):
    server = start()
    priced = guard.ask(SQL, cost=True, **as_(server, "ann"))
    assert (priced.groups, priced.cost, priced.remaining) == ([], 0.25, 0.75)
    assert priced.expected["avg(age)"].margin > 0
    first = guard.ask(SQL, **as_(server, "ann"))
    assert (first.cost, first.remaining, first.privacy.epsilon) == (0.25, 0.5, 0.25)
    server.close()
    again = start()
    assert again.tokens == server.tokens
    for result in (*(guard.ask(SQL, **as_(again, n)) for n in ("ann", "bo")), office.ask(SQL)):
        assert (result.groups, result.cost) == (first.groups, 0)


def test_each_budget_holds_inside_the_tables(office, start):
    server = start()
    for age in (1, 2):
        guard.ask(older_than(age), **as_(server, "bo"))
    with pytest.raises(HideleafError, match="budget has 0 left"):
        guard.ask(older_than(3), **as_(server, "bo"))
    office.ask(older_than(4))
    with pytest.raises(HideleafError, match=r"costs epsilon 0\.5, and the budget has 0\.25 left"):
        guard.ask(older_than(5), epsilon=0.5, **as_(server, "ann"))
    # The owner lowers the total under the running server.
    office.rule(TEAM.replace("budget = 1", "budget = 0.75"))
    office.ask(older_than(4))
    with pytest.raises(HideleafError, match="budget has 0 left"):
        guard.ask(older_than(5), **as_(server, "ann"))


def test_the_owner_sees_everyones_spending_and_a_researcher_their_own(office, start):
    server, both = start(), "SELECT count(*), sum(age) FROM t"
    guard.ask(both, **as_(server, "bo"))
    office.ask(SQL)
    view = guard.status(**as_(server, "owner"))
    assert [(x.name, x.budget, x.spent, x.remaining) for x in view.accounts] == [
        ("ann", 0.75, 0, 0.25),
        ("bo", 0.5, 0.5, 0),
        ("owner", 1, 0.25, 0.25),
    ]
    assert [(x.name, x.query, x.epsilon) for x in view.charges] == [
        ("owner", SQL, 0.25),
        ("bo", both, 0.5),
    ]
    assert (view.privacy.epsilon, view.privacy.delta) == (1, 1e-6)
    anns = guard.status(**as_(server, "ann"))
    assert (anns.accounts, anns.charges, anns.table) == (view.accounts[:1], [], "staff")
    assert anns.columns[1] == guard.ColumnSchema("age", "number", [0, 100], None)
    with pytest.raises(HideleafError, match="only shows who spent what"):
        guard.ask(SQL, **as_(server, "owner"))


def test_a_token_is_replaced_or_withdrawn_and_its_spending_stays(office, start):
    old = start()
    guard.ask(SQL, **as_(old, "ann"))
    guard.ask(older_than(1), **as_(old, "bo"))
    assert old.token_files["ann"].stat().st_mode & 0o077 == 0
    old.token_files["ann"].unlink()
    office.rule(TEAM.replace(", bo = 0.5", ""))
    new = start()
    for name in ("ann", "bo"):
        with pytest.raises(HideleafError, match="needs a token"):
            guard.status(server=new.url, token=old.tokens[name])
    assert [each.spent for each in guard.status(**as_(new, "owner")).accounts] == [0.25, 0.25, 0]
    for text in ("", new.tokens["owner"]):
        new.token_files["ann"].write_text(text)
        with pytest.raises(StoredFileError, match="no token of its own"):
            start()


def test_the_command_line(cli, start, tmp_path, monkeypatch):
    server = start()
    ann = "--server", server.url, "--token-file", server.token_files["ann"]
    assert "would cost epsilon 0.25, of 0.75" in cli("guard", "ask", SQL, *ann, "--cost").out
    asked = cli("guard", "ask", SQL, *ann, "-o", tmp_path / "a.csv", "--json").json
    assert [each["by"] for each in asked["groups"]] == [{"sex": "f"}, {"sex": "m"}]
    assert len((tmp_path / "a.csv").read_text().splitlines()) == 3
    assert "lower --epsilon" in cli("guard", "ask", SQL, *ann, "--epsilon", 9, status=2).err
    assert "--token-file" in cli("guard", "status", *ann[:2], status=2).err
    assert "not a token" in cli("guard", "status", *ann[:3], tmp_path / "a.csv", status=2).err
    monkeypatch.setenv("HIDELEAF_TOKEN", server.tokens["owner"])
    assert SQL in cli("guard", "status", *ann[:2]).out
    assert "guard serve" in cli("guard", "status", "--server", f"{server.url}/x", status=2).err


def test_bad_requests_are_refused_and_cost_nothing(start):
    server = start()
    token = {"Authorization": f"Bearer {server.tokens['ann']}"}
    typed = {"Content-Type": "application/json"}
    with httpx.Client(base_url=server.url, trust_env=False) as http:
        for headers, body, code in [
            (typed, '{"sql": "SELECT count(*) FROM t"}', 401),
            (token, '{"sql": "SELECT count(*) FROM t"}', 415),
            (token | typed, " " * 300_000, 413),
            (token | typed, "[" * 50_000, 422),
            (token | typed, '{"sql": "\\ud800"}', 422),
            (token | typed, '{"sql": "SELECT name FROM t"}', 422),
            (token | typed, '{"sql": "SELECT count(*) FROM t", "researcher": "bo"}', 422),
            *(
                (token | typed, f'{{"sql": "SELECT count(*) FROM t", "epsilon": {price}}}', 422)
                for price in ("0", "-1", "NaN", "1e999", "true", '"1"')
            ),
        ]:
            reply = http.post("/v1/query", headers=headers, content=body)
            assert (reply.status_code, reply.headers["cache-control"]) == (code, "no-store")
            assert reply.json()["detail"]
        assert http.get("/v1/status").status_code == 401
        assert http.post("/", content=b"token=%ff\xff&action=spend").status_code == 401
        form = {"token": server.tokens["ann"], "action": "spend", "sql": SQL}
        for price in ("nan", "0,1", "-1"):
            assert http.post("/", data=form | {"epsilon": price}).status_code == 422
    assert guard.status(**as_(server, "owner")).remaining == 1


def test_no_cell_fails_a_query_or_reaches_a_reply(office, start):
    odd = {**office.rows[0], "name": "Quentin", "age": "1,234", "joined": "01/02/2024"}
    sql = "SELECT name, avg(age) FROM t WHERE joined > '2024-01-01' GROUP BY name"
    plain = start(office.rows)
    expected = guard.ask(sql, cost=True, **as_(plain, "ann")), guard.status(**as_(plain, "ann"))
    server = start([odd, *office.rows])
    ann = as_(server, "ann")
    assert (guard.ask(sql, cost=True, **ann), guard.status(**ann)) == expected
    assert guard.ask(sql, **ann).groups == []


def test_a_damaged_ledger_gives_no_answer_and_names_no_file(office, start, caplog):
    server = start()
    office.ledger.write_bytes(b"x" * 5000)
    with pytest.raises(HideleafError, match=r"^the ledger cannot be used now; tell the table's"):
        guard.ask(SQL, **as_(server, "ann"))
    assert "policy.ledger is cut off" in caplog.text


def test_what_cannot_be_served_is_refused_at_the_start(office, start):
    office.ask(SQL)
    with pytest.raises(MismatchError, match="another snapshot"):
        start(office.rows[1:])
    for settings, cause in [
        ("budget = 1", "nobody"),
        ('method = "classical"\nmin_set = 5', "noise"),
    ]:
        office.rule(settings)
        with pytest.raises(HideleafError, match=cause):
            start()


def test_one_researchers_pile_of_requests_does_not_keep_another_waiting(monkeypatch):
    served, release = [], threading.Event()
    monkeypatch.setattr(_reception, "status_of", lambda _, n: release.wait() and served.append(n))

    async def crowd():
        reception = _reception.Reception(None, None, {})
        calls = [reception.status(name) for name in ["ann"] * (_reception.MAX_WAITING + 1) + ["bo"]]
        asyncio.get_running_loop().call_later(0.05, release.set)
        return await asyncio.gather(*calls, return_exceptions=True)

    assert [each.status_code for each in asyncio.run(crowd()) if each] == [429]
    assert served[:3] == ["ann", "bo", "ann"]


def test_stored_answers_tokens_and_spending_still_hold(start, tmp_path):
    folder = shutil.copytree(FROZEN, tmp_path / "frozen")
    server = start(folder / "panel.csv", folder / "policy.toml")
    ann = {"server": server.url, "token": (FROZEN / "policy.tokens/ann.token").read_text()}
    for sql, expected in json.loads((FROZEN / "answers.json").read_text()).items():
        result = guard.ask(sql, **ann)
        found = [[*x.by.values(), *(a.value for a in x.answers.values())] for x in result.groups]
        assert (found, result.cost) == (expected, 0)
    assert guard.status(**ann).accounts == [guard.Allowance("ann", 100, 80, 20)]


@pytest.mark.slow
def test_twenty_researchers_and_a_server_that_is_killed(tmp_path):
    told, kills, lost = guard_crashes.spend_it_all(tmp_path, 3, 40)
    assert min(kills, lost) > 0
    assert guard_crashes.check(tmp_path, 3, told) == 54
