"""Accuracy of `catalog merge` on pairs of real catalogues.

python benchmarks/catalog_merge.py --data DIR [--tasks NAME...] [--parts methods paper ...]

DIR/catalog/NAME/ holds master, incoming and truth, each a .csv.gz.
"""

import argparse
import logging
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from hideleaf import catalog

LABELS = 100


def accuracy(result, truth):
    filed = result.table.to_pandas().set_index("id").category
    return 100 * (filed[truth.id].to_numpy() == truth.category.to_numpy()).mean()


def methods(master, incoming, truth):
    started = time.perf_counter()
    default = catalog.merge(master, incoming)
    yield "default, seconds", time.perf_counter() - started
    yield "default", accuracy(default, truth)
    sure = default.table.to_pandas().query("confidence >= 0.9").id
    yield "default, where confidence >= 0.9", accuracy(default, truth[truth.id.isin(sure)])
    yield "plain SVM (w = 0)", accuracy(catalog.merge(master, incoming, w=0), truth)
    shuffled = incoming.assign(category=np.random.default_rng(0).permutation(incoming.category))
    yield "default, categories shuffled", accuracy(catalog.merge(master, shuffled), truth)


def paper(master, incoming, truth):
    """The paper's 80-20: an incoming category holds 80% of one true category and 20% of another."""
    yield "nb", accuracy(catalog.merge(master, incoming, method="nb"), truth)
    yield "enb, w = 10", accuracy(catalog.merge(master, incoming, method="enb", w=10), truth)
    generator = np.random.default_rng(0)
    true, names = pd.factorize(truth.category)
    groups = (true + (generator.random(len(true)) < 0.2)) % len(names)
    synthetic = incoming.set_index("id").loc[truth.id].reset_index().assign(category=groups)
    tuning = truth.sample(50, random_state=0)
    rest = truth.drop(tuning.index)
    plain, enhanced = (
        accuracy(catalog.merge(master, synthetic, method=method, labels=tuning), rest)
        for method in ("nb", "enb")
    )
    yield "80-20: nb", plain
    yield "80-20: enb, w tuned on 50 labels", enhanced
    yield "80-20: fewer errors, %", 100 * (enhanced - plain) / (100 - plain)


def labels(master, incoming, truth):
    """Review can be scored only on items whose truth is known, so the first of those are used."""
    before = catalog.merge(master, incoming, review=len(incoming))
    listed = pd.Series([doubt.id for doubt in before.review])
    reviewed = truth[truth.id.isin(listed[listed.isin(truth.id)][:LABELS])]
    yield f"right among the first {LABELS} to review", accuracy(before, reviewed)
    for name, given in [("reviewed", reviewed), ("random", truth.sample(LABELS, random_state=0))]:
        after, rest = catalog.merge(master, incoming, labels=given), truth.drop(given.index)
        yield (
            f"{LABELS} {name} labels: gain on the rest",
            accuracy(after, rest) - accuracy(before, rest),
        )


def trees(master, incoming, truth):
    for model in DecisionTreeClassifier(random_state=0), RandomForestClassifier(30, random_state=0):
        for w in (0, 1):
            result = catalog.merge(master, incoming, classifier=model, w=w)
            yield f"{result.method}, w = {w}", accuracy(result, truth)


def nowhere(master, incoming, truth, data):
    """Add real offers from another department to the incoming catalogue."""
    offers = read(data / "catalog" / "specs" / "wdc_offers.csv.gz")[["id", "text", "category"]]
    for name in ("Jewelry", "Grocery And Gourmet Food", "Home And Garden"):
        strange = offers[offers.category == name].assign(id=lambda rows: "offer " + rows.id)
        both = pd.concat([incoming, strange])
        for case, table in ((name, both), (f"{name[:7]}, no categories", both[["id", "text"]])):
            aside = catalog.merge(master, table).table["fits_nowhere"].to_numpy()
            yield f"set aside: {case}", 100 * aside[len(incoming) :].mean()
            yield "  and of the others", 100 * aside[: len(incoming)].mean()


def duplicates(master, incoming, truth, whole):
    """`whole` is the master with its twins of incoming items put back."""
    marks = catalog.merge(whole, incoming).table.to_pandas().dropna(subset="duplicate_of")
    listed = marks.id.isin(truth.id) & ~marks.duplicate_of.isin(master.id)
    yield "duplicates marked, count", len(marks)
    yield "  that the data lists as twins", 100 * listed.mean()
    yield "  twins found", 100 * listed.sum() / len(truth)


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def main():
    parts = {part.__name__: part for part in (methods, paper, labels, trees, nowhere, duplicates)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--tasks", nargs="+")
    parser.add_argument("--parts", nargs="+", choices=parts, default=["methods", "paper", "labels"])
    options = parser.parse_args()
    logging.getLogger("hideleaf").setLevel(logging.ERROR)
    for task in sorted((options.data / "catalog").glob("*_to_*")):
        if options.tasks and task.name not in options.tasks:
            continue
        tables = [read(task / f"{name}.csv.gz") for name in ("master", "incoming", "truth")]
        reverse = task.with_name("_to_".join(task.name.split("_to_")[::-1])) / "incoming.csv.gz"
        more = {"nowhere": [options.data]}
        if reverse.exists():
            more["duplicates"] = [read(reverse)]
        for part in options.parts:
            if part == "duplicates" and part not in more:
                continue
            for name, figure in parts[part](*tables, *more.get(part, [])):
                print(f"{task.name:24}{name:44}{figure:6.1f}", flush=True)


if __name__ == "__main__":
    main()
