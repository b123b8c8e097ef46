"""A year of weekly collection, through `send` and a collector, on a clock that is moved by hand.

python benchmarks/periods.py [--devices 50000]

In week 27, five in a hundred devices change their answer from no to yes. The plan also keeps each
device's id, so that an attacker can link all of its reports.
"""

import argparse
import math
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import hideleaf

EPSILON, WEEKS, STEP_AFTER, SHARES = 2, 52, 26, (0.30, 0.35)
PLAN = f"""format = 1
period = "week"
[columns]
id = {{method = "keep"}}
smokes = {{method = "randomize", values = ["no", "yes"], epsilon = {EPSILON}}}
"""


def collect(folder, truths):
    (plan := folder / "plan.toml").write_text(PLAN)
    ids, started = np.arange(truths.shape[1]), time.process_time()
    with hideleaf.serve(plan=plan, store=folder / "store", port=0) as collector:
        options = {"server": collector.url, "token": collector.sender_token, "plan": plan}
        for week, truth in enumerate(truths):
            now = datetime(2027, 1, 6, tzinfo=UTC) + timedelta(weeks=week)
            table = pa.table({"id": ids, "smokes": np.where(truth, "yes", "no")})
            with mock.patch("hideleaf.core.periods.now", return_value=now):
                sent = hideleaf.send(table, memory=folder / "memory", person="id", **options)
    rate = truths.size / (time.process_time() - started)
    print(f"{rate:,.0f} reports a CPU second, both sides; the most spent is {sent.spent:g}")
    return hideleaf.export(store=folder / "store", output=folder / "release.parquet").output


def attack(release, truths):
    """A vote over a device's reports is the best guess, if both answers are as likely."""
    table, said = pq.read_table(release), np.zeros(truths.shape[1])
    np.add.at(said, table["id"].cast(pa.int64()).to_numpy(), table["smokes"].to_numpy() == "yes")
    unchanged, bound = truths[0] == truths[-1], 1 / (1 + math.exp(-EPSILON))
    right = ((said > WEEKS / 2) == truths[0])[unchanged]
    margin = 1.96 * math.sqrt(bound * (1 - bound) / len(right))
    print(f"unchanged answers guessed: {right.mean():.2%} ± {margin:.2%}; the bound is {bound:.2%}")
    seen = (said % WEEKS > 0)[~unchanged]
    print(f"changed answers whose change shows in their reports: {seen.mean():.1%}")


def trend(release, truths):
    weeks = [
        each.bins[1] for each in hideleaf.reconstruct(release, column="smokes", by="period").groups
    ]
    for week in (STEP_AFTER - 1, STEP_AFTER):
        share, (low, high) = weeks[week].share, weeks[week].interval
        truth = truths[week].mean()
        print(f"week {week + 1}: {share:.2%} ({low:.2%} to {high:.2%}); truly {truth:.2%}")
    apart = [n + 1 for n in range(1, WEEKS) if weeks[n].interval[0] > weeks[n - 1].interval[1]]
    print(f"weeks whose interval lies above the week before's: {apart}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", type=int, default=50_000)
    devices = parser.parse_args().devices
    shares = np.repeat(SHARES, [STEP_AFTER, WEEKS - STEP_AFTER])
    truths = np.arange(devices) < shares[:, None] * devices
    with tempfile.TemporaryDirectory() as folder:
        release = collect(Path(folder), truths)
        attack(release, truths)
        trend(release, truths)
