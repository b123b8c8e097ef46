"""Twenty researchers spend their budgets at once, while the server is killed again and again."""

import contextlib
import itertools
import json
import random
import sqlite3
import subprocess
import sys
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import hideleaf

NAMES = [f"r{number}" for number in range(20)]
PRICE = Fraction(1, 100)


def start(folder):
    command = [sys.executable, "-m", "hideleaf", "guard", "serve", "t.csv", "--policy", "p.toml"]
    return subprocess.Popen(
        [*command, "--port", "0", "--json"], cwd=folder, stdout=subprocess.PIPE, text=True
    )


def spend_it_all(folder, queries_each, replies_between_kills):
    """Return what each was told, the number of kills, and the number of replies that were lost.

    Each may pay for `queries_each` queries, and the table for nine tenths of them all. Every
    third query is one that the others ask too.
    """
    own = 2 * PRICE * queries_each
    (folder / "t.csv").write_text("x\n" + "".join(f"{n % 100}\n" for n in range(5000)))
    (folder / "p.toml").write_text(
        f'format = 1\nunit = "row"\nbudget = {float(own * 18)}\nepsilon = {float(PRICE)}\n'
        "columns.x.range = [0, 100]\n"
        + "".join(f"researchers.{name} = {float(own)}\n" for name in NAMES)
    )
    told, lost, running, address = [], [], threading.Event(), {}

    def research(name):
        for number in itertools.count():
            other = NAMES.index(name) + 1 if number % 3 else 0
            sql = f"SELECT count(*), sum(x) FROM t WHERE x > -{number}.{other:02}1"
            while True:
                assert running.wait(300)
                token = (folder / "p.tokens" / f"{name}.token").read_text()
                try:
                    told.append((name, sql, hideleaf.guard.ask(sql, **address, token=token)))
                    break
                except hideleaf.HideleafError as error:
                    if "the budget has" in str(error):
                        return
                    assert "broke off" in str(error)
                    lost.append(sql)

    with ThreadPoolExecutor(len(NAMES)) as pool:
        working, chance = [pool.submit(research, name) for name in NAMES], random.Random(0)
        kills = 0
        while not all(each.done() for each in working):
            with start(folder) as server:
                try:
                    address["server"] = json.loads(server.stdout.readline())["url"]
                    enough = len(told) + chance.randint(1, 2 * replies_between_kills)
                    running.set()
                    while len(told) < enough and not all(each.done() for each in working):
                        time.sleep(0.005)
                    time.sleep(chance.random() / 20)
                    running.clear()
                finally:
                    server.kill()
            kills += 1
    for each in working:
        each.result()
    # The last kill came when all were done.
    return told, kills - 1, len(lost)


def check(folder, queries_each, told):
    """Compare what was told with the ledger's own rows. Return how many queries were charged."""
    with contextlib.closing(sqlite3.connect(folder / "p.ledger")) as database:
        entries = [json.loads(text) for (text,) in database.execute("SELECT header FROM entries")]
        head = json.loads(database.execute("SELECT header FROM head").fetchone()[0])
    stored, charged, billed = defaultdict(list), Counter(), Counter()
    for entry in entries:
        stored[entry["query"]].append(entry["answers"][0][0])
        charged[entry["researcher"]] += Fraction(entry["epsilon"])
    for name, sql, result in told:
        assert [each.value for each in result.groups[0].answers.values()] == stored[sql]
        billed[name] += Fraction(str(result.cost))
    own = 2 * PRICE * queries_each
    for name in NAMES:
        assert billed[name] <= charged[name] == Fraction(head["researchers"].get(name, 0)) <= own
    assert Fraction(head["spent"]) == 2 * PRICE * len(stored) == own * 18
    # Nothing that was paid for was lost, either.
    assert {sql for _, sql, _ in told} == stored.keys()
    return len(stored)
