"""Run `joint mine` or `joint tree` on loopback, and compare it with the result on the pooled data.

python benchmarks/joint_pooled.py mine --data DATA [--min-support 0.02]
python benchmarks/joint_pooled.py tree --data DATA [--depth 3]
python benchmarks/joint_pooled.py tree --data DATA --method cart --depth 5
python benchmarks/joint_pooled.py alone --data DATA
"""

import argparse
import csv
import functools
import gzip
import json
import math
import os
import sys
import tempfile
import time
from pathlib import Path

from measuring import hideleaf

import hideleaf as library

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from joint_parties import agree, pooled_cart, pooled_edges, pooled_id3, together
from samples import write_csv

CATEGORIES = [
    *("workclass", "education", "marital_status", "occupation"),
    *("relationship", "race", "sex", "native_country"),
]
NUMBERS = ["age", "fnlwgt", "education_num", "capital_gain", "capital_loss", "hours_per_week"]


def jointly(task, folder, terms, tables):
    """Run each party as a command of its own, and return their results and the longest time."""
    command = functools.partial(hideleaf, "joint", task, "--agreement", agree(folder, terms))
    calls = []
    for name, rows in tables.items():
        table = [write_csv(folder / f"{name}.csv", rows)] if rows else []
        files = "--key", folder / f"{name}.key", "-o", folder / f"{name}.json"
        calls.append(functools.partial(command, *files, *table))
    runs = together(*calls)
    if failed := [run for run in runs if isinstance(run, BaseException)]:
        raise failed[0]
    return [run.result for run in runs], max(run.seconds for run in runs)


def mine(options, folder):
    source = options.data / "baskets/groceries.csv.gz"
    with gzip.open(source, "rt") as file:
        rows = [
            {"id": number, "item": item.strip()}
            for number, basket in enumerate(csv.reader(file))
            for item in basket
        ]
    firsts = set(sorted({row["item"] for row in rows})[::2])
    tables = {
        "north": [row for row in rows if row["item"] in firsts],
        "south": [row for row in rows if row["item"] not in firsts],
    }
    terms = f"[mine]\nmin_support = {options.min_support}\nmin_confidence = 0.25"
    results, seconds = jointly("mine", folder, terms, tables)
    pooled = hideleaf(
        "mine", source, "--min-support", options.min_support, "--min-confidence", 0.25
    )
    itemsets = pooled.result["itemsets"]
    rules = [
        rule
        for rule in pooled.result["rules"]
        if len({item in firsts for item in rule["if"] + rule["then"]}) == 2
    ]
    equal = all((each["itemsets"], each["rules"]) == (itemsets, rules) for each in results)
    return {"itemsets": len(itemsets), "rules": len(rules)}, equal, seconds, pooled.seconds


def tree(options, folder):
    with gzip.open(options.data / "learn/adult_train.csv.gz", "rt") as file:
        rows = list(csv.DictReader(file))
    half = len(rows) // 2
    tables = {"north": rows[:half], "south": rows[half:], "notary": None}
    terms = f'[tree]\nlabel = "income"\ndepth = {options.depth}\nshare_values = true\n'
    columns = CATEGORIES + NUMBERS * (options.method == "cart")
    if options.method == "cart":
        terms += f'method = "cart"\nnumbers = {NUMBERS}\n'
    results, seconds = jointly("tree", folder, f"{terms}columns = {columns}", tables)
    started = time.perf_counter()
    if options.method == "cart":
        edges = {name: pooled_edges(rows, name) for name in NUMBERS}
        pooled = pooled_cart(rows, columns, "income", options.depth, edges)
    else:
        pooled = pooled_id3(rows, columns, "income", options.depth)
    pooled_seconds = time.perf_counter() - started
    sizes = {"splits": str(pooled).count("'column'"), "leaves": str(pooled).count("'class'")}
    test, scores = options.data / "learn/adult_test.csv.gz", folder / "scores.csv"
    hideleaf("joint", "predict", folder / "north.json", test, "--id", "income", "-o", scores)
    with scores.open() as file:
        scored = list(csv.DictReader(file))
    sizes["accuracy"] = round(sum(r["prediction"] == r["income"] for r in scored) / len(scored), 4)
    if options.method == "cart":
        losses = [-math.log(float(row[f"p_{row['income']}"])) for row in scored]
        sizes["log_loss"] = round(sum(losses) / len(losses), 4)
    return sizes, all(each["tree"] == pooled for each in results), seconds, pooled_seconds


def alone(options, folder):
    """The accuracy of one owner's own boosted model, which a joint tree has to beat."""
    with gzip.open(options.data / "learn/adult_train.csv.gz", "rt") as file:
        rows = list(csv.DictReader(file))
    parts = {
        "half": rows[: len(rows) // 2],
        "300_rows": rows[:300],
        "under_25": [row for row in rows if int(row["age"]) < 25],
        "all": rows,
    }
    key, model, found = folder / "owner.key", folder / "model", {}
    library.keygen(key)
    for name, own in parts.items():
        library.train(own, label="income", key=key, model="boost", output=model)
        result = library.evaluate(model, options.data / "learn/adult_test.csv.gz", key=key)
        found[name] = {"accuracy": round(result.accuracy, 4), "log_loss": round(result.log_loss, 4)}
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["mine", "tree", "alone"])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--min-support", type=float, default=0.02)
    parser.add_argument("--depth", type=int, default=3)
    parser.add_argument("--method", choices=["id3", "cart"], default="id3")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.task == "alone":
            print(json.dumps(alone(options, Path(folder))))
            return
        task = {"mine": mine, "tree": tree}[options.task]
        sizes, equal, seconds, pooled_seconds = task(options, Path(folder))
    times = {
        "seconds": seconds,
        "cpu_seconds": os.times().children_user + os.times().children_system,
        "pooled_seconds": pooled_seconds,
        "ratio": seconds / pooled_seconds,
    }
    print(json.dumps({**sizes, "equal": equal, **{k: round(x, 1) for k, x in times.items()}}))
    sys.exit(0 if equal else "the joint result differs from the pooled one")


if __name__ == "__main__":
    main()
