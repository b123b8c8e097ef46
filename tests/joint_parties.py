"""Parties on loopback, and the plain trees that joint ones must equal. Benchmarks use these."""

import decimal
import math
import socket
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np

import hideleaf.joint
from hideleaf.joint._cart import CartBuilder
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


def pooled_edges(rows, name):
    """The edges that docs/joint.md describes, in decimal arithmetic."""
    for digits in range(2, 7):
        floor = decimal.Context(digits, decimal.ROUND_FLOOR).create_decimal
        bands = sorted({float(floor(str(row[name]))) for row in rows if row[name] != ""})
        if len(bands) > 16:
            break
    return [bands[n * len(bands) // 32] for n in range(32)] if len(bands) > 32 else bands


def pooled_cart(rows, columns, label, depth, edges, min_rows=20):
    """The Gini tree of the clear rows, in exact fractions. `edges` has those of each number."""
    classes = sorted({row[label] for row in rows}, key=str.casefold)
    labels, tests = np.array([classes.index(row[label]) for row in rows]), []
    for name in columns:
        if name in edges:
            cells = np.array([-math.inf if row[name] == "" else float(row[name]) for row in rows])
            tests += [({"column": name, "below": edge}, cells < edge) for edge in edges[name]]
        else:
            cells = np.array([row[name] for row in rows])
            values = sorted(set(cells.tolist()), key=str.casefold)
            tests += [({"column": name, "equals": value}, cells == value) for value in values]

    def impurity(*parts):
        sides = [np.bincount(labels[part]).tolist() for part in parts]
        return sum(Fraction(n * (sum(side) - n), sum(side)) for side in sides for n in side)

    def grow(here, depth):
        splits = [(test, here[passes[here]], here[~passes[here]]) for test, passes in tests]
        splits = [each for each in splits if depth and min(map(len, each[1:])) >= min_rows]
        best = min(splits, key=lambda each: impurity(*each[1:]), default=None)
        if best and impurity(*best[1:]) < impurity(here):
            return {**best[0], "yes": grow(best[1], depth - 1), "no": grow(best[2], depth - 1)}
        percents = 100 * np.bincount(labels[here], minlength=len(classes)) // len(here)
        weights = percents + 1 / len(classes)
        chances = dict(zip(classes, (weights / weights.sum()).tolist(), strict=True))
        return {"class": classes[percents.argmax()], "probabilities": chances}

    return grow(np.arange(len(rows)), depth)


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


async def cart_openings(roster, copies):
    """Split 8 rows of each owner, as if each came so many times. Return what the builder opened."""
    opened, size = [], 8 * (roster.pid < 2)
    cells = {"poor": "00110011", "good": "00001111", "y": "00101110"}
    codes = {name: np.array(list(text[:size]), int) for name, text in cells.items()}

    class Magnified(CartBuilder):
        def _pooled(self, own):
            return super()._pooled(own * copies)

    async def grow(mpc):
        output = mpc.output

        def watched(secret, **options):
            result = output(secret, **options)
            if sys._getframe(1).f_globals["__name__"].startswith("hideleaf.joint._cart"):
                opened.append(result)
            return result

        mpc.output = watched
        return await Magnified(mpc, [0, 1], codes, dict.fromkeys(cells, "ny"), {}, 1).grow(1)

    async with connect(roster) as links:
        tree = await compute(links, roster.pid, grow)
    return tree, [each.result().ravel().tolist() for each in opened]
