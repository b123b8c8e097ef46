"""The collector's durable rate on loopback, and the dashboard's delay, under the template survey.

python benchmarks/collector.py --store DIR [--fill 10000000]

With --fill it only adds that many reports to the store. Otherwise it measures, beside a plain
FastAPI route that checks nothing and commits each request to SQLite.
"""

import argparse
import asyncio
import contextlib
import json
import secrets
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np
import psutil
import pyarrow.parquet as pq
from fastapi.responses import JSONResponse

import hideleaf
from hideleaf.client.outbox import bodies_of
from hideleaf.core.serving import Server, bare_app
from hideleaf.owner.public_plans import open_without_key
from hideleaf.service.store import RowKeeper, Store
from hideleaf.service.wire import Arrival, Wire, as_batch

SURVEY = Path(__file__).parents[1] / "examples" / "survey.toml"
PLAN = open_without_key(SURVEY)
FINGERPRINT = PLAN.sealed.public.fingerprint


def randomized_visitors(count):
    young = np.random.default_rng(0).random(count) < 0.6
    people = [
        {"age": 25, "visits": "Most days", "order": ["Coffee", "Croissant"]},
        {"age": 65, "visits": "Now and then", "order": ["Tea"]},
    ]
    with tempfile.TemporaryDirectory() as folder:
        release = Path(folder, "release.parquet")
        hideleaf.protect([people[not each] for each in young], plan=SURVEY, output=release)
        return pq.read_table(release).combine_chunks().to_batches()[0]


def fill(place, count):
    store, rows = Store.start(place, PLAN), randomized_visitors(100_000)
    for first in range(0, count, 1000):
        start = secrets.token_bytes(8)
        ids = [start + number.to_bytes(8) for number in range(1000)]
        store.add([Arrival(ids, rows.slice(first % len(rows), 1000))], RowKeeper(store), 100)
    store.database.close()


def serve_plainly(folder):
    database = sqlite3.connect(Path(folder, "plain.sqlite"), check_same_thread=False)
    database.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
        "CREATE TABLE reports (id TEXT PRIMARY KEY, report TEXT)"
    )

    async def reports(request):
        found = (await request.json())["reports"]
        with database:
            rows = [(each["id"], json.dumps(each["values"])) for each in found]
            added = database.executemany("INSERT OR IGNORE INTO reports VALUES (?, ?)", rows)
        return JSONResponse({"accepted": added.rowcount})

    app = bare_app()
    app.add_route("/v1/reports", reports, ["POST"])
    server = Server(app, "127.0.0.1", 0)
    print(json.dumps({"url": server.url}), flush=True)
    server.wait()


@contextlib.contextmanager
def running(*arguments):
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.PIPE
    ) as process:
        try:
            yield json.loads(process.stdout.readline()) | {"process": psutil.Process(process.pid)}
        finally:
            process.terminate()


async def rate(server, bodies, connections):
    """Return acknowledged reports a second, and the server's CPU microseconds for each.

    Bare sockets leave the processors to the server.
    """
    port, times = httpx.URL(server["url"]).port, server["process"].cpu_times
    head = b"POST /v1/reports HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\n"
    requests = iter([b"%bContent-Length: %d\r\n\r\n%b" % (head, len(b), b) for b in bodies])

    async def send_some():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        accepted = 0
        for request in requests:
            writer.write(request)
            await reader.readuntil(b"\r\n\r\n")
            accepted += json.loads(await reader.readuntil(b"}"))["accepted"]
        writer.close()
        return accepted

    started, used = time.perf_counter(), sum(times()[:2])
    accepted = sum(await asyncio.gather(*(send_some() for _ in range(connections))))
    return accepted / (time.perf_counter() - started), 1e6 * (sum(times()[:2]) - used) / accepted


def loads(values):
    def with_random_ids(rows):
        reports = [{"id": secrets.token_hex(16), "values": each} for each in rows]
        return json.dumps({"format": 1, "plan": FINGERPRINT, "reports": reports}).encode()

    return {
        "batches of 1,000": ([next(bodies_of(FINGERPRINT, values))[1] for _ in range(300)], 4),
        "batches of 1,000, unrelated ids": ([with_random_ids(values) for _ in range(300)], 4),
        "singly, 64 connections": ([with_random_ids([each]) for each in values * 10], 64),
    }


def watch_dashboard(url, token):
    delays, started, updating = [], time.perf_counter(), True
    with httpx.Client(headers={"Authorization": f"Bearer {token}"}, trust_env=False) as http:
        while updating:
            response = http.get(f"{url}/v1/dashboard")
            delays.append(response.elapsed.total_seconds())
            updating = response.json()["updating"]
        caught_up = time.perf_counter() - started
        rest = http.get(f"{url}/v1/dashboard").elapsed.total_seconds()
    print(
        f"dashboard of {response.json()['reports']:,} reports: {rest:.3f} s at rest, "
        f"at most {max(delays):.2f} s while catching up, which took {caught_up:.1f} s"
    )


def measure(place):
    values = Wire(PLAN.sealed.public).values_of(as_batch(randomized_visitors(1000)))
    flags = "--port", 0, "--rate-limit", 10**9, "--new-tokens", "--json"
    with (
        tempfile.TemporaryDirectory() as folder,
        running(__file__, "--store", folder, "--plain") as plain,
        running("-m", "hideleaf", "serve", "--plan", SURVEY, "--store", place, *flags) as ours,
    ):
        for name, load in loads(values).items():
            own, peer = (asyncio.run(rate(each, *load)) for each in (ours, plain))
            print(
                f"{name}: {own[0]:,.0f} a second; plain route {peer[0]:,.0f}; ratio "
                f"{own[0] / peer[0]:.1f}; CPU µs a report {own[1]:,.1f} and {peer[1]:,.1f}"
            )
        watch_dashboard(ours["url"], ours["new_tokens"]["analyst"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", required=True, help="a scratch store; its tokens are replaced")
    parser.add_argument("--fill", type=int)
    parser.add_argument("--plain", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.plain:
        serve_plainly(options.store)
    elif options.fill:
        fill(options.store, options.fill)
    else:
        measure(options.store)
