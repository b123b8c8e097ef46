"""Parties on loopback, and the plain ID3 that a joint tree must equal. Benchmarks use these too."""

import math
import socket
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import hideleaf.joint
from hideleaf.joint._links import connect
from hideleaf.joint._sharing import compute

NAMES = ("north", "south", "notary")
NO_PSI = 'needs openmined-psi; run pip install -e ".[joint]" on a platform in docs/joint.md'


def agree(folder, terms, names=NAMES):
    """Write keys and an agreement, with ports that were free a moment ago."""
    text = "format = 1\n"
    probes = [socket.create_server(("127.0.0.1", 0)) for _ in names]
    for name, probe in zip(names, probes, strict=True):
        if not (folder / f"{name}.key").exists():
            hideleaf.joint.keygen(folder / f"{name}.key")
        text += f'[parties.{name}]\ncertificate = "{name}.crt"\n'
        text += f'address = "127.0.0.1:{probe.getsockname()[1]}"\n'
        text += "data = false\n" * (name == "notary")
        probe.close()
    (folder / "agreement.toml").write_text(text + terms)
    return folder / "agreement.toml"


def together(*calls):
    """Run the calls at once, and return each one's result or error."""
    with ThreadPoolExecutor(len(calls)) as pool:
        return [run.exception() or run.result() for run in [pool.submit(call) for call in calls]]


def pooled_id3(rows, columns, label, depth):
    values = {name: sorted({r[name] for r in rows}, key=str.casefold) for name in [*columns, label]}

    def split(rows, column):
        parts = defaultdict(list)
        for row in rows:
            parts[row[column]].append(row)
        return parts

    def entropy(rows, column):
        parts = [Counter(row[label] for row in part) for part in split(rows, column).values()]
        terms = (n * math.log(part.total() / n) for part in parts for n in part.values())
        return round(math.fsum(terms) / len(rows), 11)

    def grow(rows, columns, depth, parent):
        counts = Counter(row[label] for row in rows)
        if len(counts) < 2 or not depth or not columns:
            return {"class": max(values[label], key=lambda name: (counts[name], parent[name]))}
        best = min(columns, key=lambda column: entropy(rows, column))
        parts, rest = split(rows, best), [column for column in columns if column != best]
        branches = {value: grow(parts[value], rest, depth - 1, counts) for value in values[best]}
        return {"column": best, "branches": branches}

    return grow(rows, columns, depth, Counter())


async def openings(roster, patched=True):
    """Compare two secrets, and return the smaller's place and who opened a product of shares."""
    openers = set()

    async def compare(mpc):
        output = mpc.output
        if not patched:
            del mpc.np_is_zero_public

        def watched(*secrets, threshold=None, **options):
            if threshold == 2:
                openers.add(sys._getframe(1).f_code.co_name)
            return output(*secrets, threshold=threshold, **options)

        mpc.output = watched
        secrets = mpc.input(mpc.SecInt(50).array(np.array([7, 3, 5])), senders=0)
        return int(await mpc.output(mpc.np_argmin(secrets)))

    async with connect(roster) as links:
        return await compute(links, roster.pid, compare), openers
