"""A real process is killed under load, again and again."""

import contextlib
import itertools
import json
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pyarrow.parquet as pq
import pytest
from collector_samples import NUMBERED, THOROUGH, bearer, numbered, submission

import hideleaf
from hideleaf.core.model_file import ModelFile

KILLS = 20 if THOROUGH else 2


@contextlib.contextmanager
def serving(plan, store, *flags):
    command = sys.executable, "-m", "hideleaf", "serve", "--plan", plan, "--store", store
    flags = "--port", "0", "--json", *flags
    with subprocess.Popen([*command, *flags], stdout=subprocess.PIPE) as process:
        try:
            yield process, json.loads(process.stdout.readline())
        finally:
            process.kill()


class Source:
    """Sends request after request. One with no answer is sent again in the next round."""

    def __init__(self, bodies):
        self.bodies, self.pending, self.acknowledged = bodies, None, []

    def run(self, url, token, go_on=True):
        headers = {"Content-Type": "application/json", **bearer(token)}
        with (
            httpx.Client(headers=headers, trust_env=False, verify=False, timeout=120) as http,
            contextlib.suppress(httpx.TransportError),
        ):
            while self.pending or go_on:
                self.pending = self.pending or next(self.bodies)
                http.post(f"{url}/v1/reports", content=self.pending).raise_for_status()
                self.acknowledged.append(self.pending)
                self.pending = None


def kill_under_load(sources, *command):
    chance, token = random.Random(0), None
    for _ in range(KILLS):
        with ThreadPoolExecutor(len(sources)) as pool, serving(*command) as (process, started):
            token = token or started["new_tokens"]["sender"]
            before = len(sources[0].acknowledged)
            runs = [pool.submit(source.run, started["url"], token) for source in sources]
            while len(sources[0].acknowledged) == before and not runs[0].done():
                time.sleep(0.01)
            time.sleep(chance.uniform(0, 0.3))
            process.kill()
        assert [run.exception() for run in runs] == [None] * len(sources)
        assert all(source.pending for source in sources)
    with serving(*command) as (process, started):
        for source in sources:
            source.run(started["url"], token, go_on=False)
        process.terminate()
        assert process.wait() == 0


@pytest.mark.slow
def test_no_acknowledged_report_is_lost_and_none_counts_twice(place, tmp_path):
    (plan := tmp_path / "plan.toml").write_text(NUMBERED)

    def bodies(first, size):
        return (numbered(range(start, start + size)) for start in itertools.count(first, size))

    sizes = [1, 1, 1, 1, 7, 60, 300, 1000]
    sources = [Source(bodies(number * 10**9, size)) for number, size in enumerate(sizes)]
    kill_under_load(sources, plan, place)
    acknowledged = [
        report["values"]["serial"]
        for source in sources
        for body in source.acknowledged
        for report in json.loads(body)["reports"]
    ]
    hideleaf.export(store=place, output=tmp_path / "release.parquet")
    assert sorted(pq.read_table(tmp_path / "release.parquet")[0].to_pylist()) == sorted(
        acknowledged
    )


@pytest.mark.skipif(not THOROUGH, reason="slow; .ci/check-collector runs it")
def test_a_model_is_the_same_as_if_it_had_never_been_killed(
    place, shop, public_plan, start, tmp_path
):
    rows = pq.read_table(shop.release).to_pylist()
    fingerprint = json.loads(public_plan.read_text())["plan"]["public"]["fingerprint"]

    def body(first):
        reports = [{"id": f"{n:032x}", "values": rows[n % 4000]} for n in range(first, first + 30)]
        return json.dumps(submission(reports, fingerprint)).encode()

    source = Source(map(body, itertools.count(0, 30)))
    kill_under_load([source], public_plan, place, "--learn")
    steady = start(public_plan, tmp_path / "steady", learn=True)
    headers = {"Content-Type": "application/json", **steady.sender}
    for content in source.acknowledged:
        steady.http.post("reports", content=content, headers=headers)
    tables = []
    for store in (place, tmp_path / "steady"):
        result = hideleaf.export(store=store, output=tmp_path / f"model{len(tables)}")
        assert result.rows == 30 * len(source.acknowledged)
        tables.append(ModelFile.read(result.output).tensors["table"])
    assert np.array_equal(*tables)
