"""What is read from each stored file. pin.py records the results, and the tests repeat them.

Only the meaning of stored bytes belongs here. Tuning, drafting and smoothing may improve.
"""

import contextlib
import csv
import dataclasses
import json
import shutil
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq

import hideleaf
from promises import needs
from promises.files import BASKETS, KEY

READINGS = {}


def read(release, name):
    """Take the reading `folder/what` in the working folder, on a copy of that folder's files."""
    shutil.copytree(release / name.partition("/")[0], ".", dirs_exist_ok=True)
    return plain(READINGS[name]())


def plain(value):
    if dataclasses.is_dataclass(value):
        return plain({each.name: getattr(value, each.name) for each in dataclasses.fields(value)})
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return float(f"{value:.7g}") if isinstance(value, float) else value


def reading(folder, *cases):
    """Register a function, once for each case."""

    def register(take):
        name = f"{folder}/{take.__name__}"
        named = {f"{name}-{case}": partial(take, case) for case in cases}
        READINGS.update(named or {name: take})
        return take

    return register


def records(table):
    with Path(table).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def header(release):
    return json.loads(pq.read_metadata(release).metadata[b"hideleaf"])


def scores(model, source="later.csv"):
    return hideleaf.predict(f"{model}.safetensors", source, key=KEY).table.to_pydict()


DENSE = ("linear", "pairs", "named-pairs", "multiclass", "regression", "weighted", "min-count")
DENSE += ("kept", "edge")
FINISHED = (*DENSE, "l1", "ffm")
CHECKPOINTS = ("checkpoint", "checkpoint-l1")
PLAN_OF_MODEL = {
    **dict.fromkeys(["tree-mixture", "tree-global", "tree-byclass", "tree-local"], "survey"),
    **dict.fromkeys(["bayes", "effects"], "survey"),
    **dict.fromkeys(["mixed-bayes", "mixed-tree", "mixed-ffm"], "mixed"),
    **{name: name for name in ("fine", "noisy-label", "noisy-number")},
}


@reading("online", *FINISHED, *CHECKPOINTS)
@reading("randomized", *PLAN_OF_MODEL)
def predict(model):
    return scores(model)


@reading("randomized", *PLAN_OF_MODEL)
def predict_reports(model):
    return scores(model, f"{PLAN_OF_MODEL[model]}.parquet")


@reading("online", "pairs", "ffm", "regression", "weighted")
@reading("randomized", "tree-mixture", "noisy-label")
def evaluate(model):
    result = hideleaf.evaluate(f"{model}.safetensors", "table.csv", key=KEY)
    return {name: getattr(result, name) for name in ("rows", "log_loss", "accuracy", "rmse", "mae")}


@reading("online", "pairs", "ffm", "regression", "min-count", "kept")
def explain(model):
    result = hideleaf.explain(f"{model}.safetensors", "table.csv", key=KEY, row=3, top=3)
    return {
        "prediction": result.prediction,
        "probability": result.probability,
        "features": [[each.column, each.weight] for each in result.features],
    }


@reading("online", *FINISHED)
def resume(model):
    hideleaf.train("later.csv", resume=f"{model}.safetensors", key=KEY, output="on.safetensors")
    return scores("on")


@reading("online", *CHECKPOINTS)
def resume_checkpoint(model):
    hideleaf.train("table.csv", resume=f"{model}.safetensors", key=KEY, output="on.safetensors")
    return scores("on")


@reading("randomized", "noisy-label")
def resume_reports(model):
    hideleaf.train(f"{model}.parquet", resume=f"{model}.safetensors", output="on.safetensors")
    return scores("on")


@reading("online")
def ordered_pass():
    """With the rate and the size given, nothing is left to tune."""
    options = {"passes": 1, "rate": 0.2, "bits": 8}
    hideleaf.train("min-count.parquet", output="new.safetensors", **options)
    return scores("new")


@reading("online", *DENSE, "l1", "checkpoint")
def edge_predict(model):
    device = hideleaf.edge.Model(f"{model}.safetensors", key=KEY)
    return [device.predict(record) for record in records("later.csv")]


@reading("online", *DENSE)
def edge_learn(model):
    device = hideleaf.edge.Model(f"{model}.safetensors", key=KEY)
    for record in records("later.csv"):
        device.learn(record)
    device.save("on.safetensors")
    return scores("on")


@reading("online", "min-count.parquet", "min-count.safetensors", "public.json", "binary.toml")
def tokens(plan):
    hideleaf.protect("later.csv", plan=plan, key=KEY, output="new.parquet")
    return pq.read_table("new.parquet").slice(1, 3).to_pydict()


@reading("online", "binary", "regression", "weighted", "min-count", "kept")
@reading("randomized", *sorted(set(PLAN_OF_MODEL.values())))
def public_plan(plan):
    """A plan file keeps its fingerprint, or its new releases would not go with its old ones."""
    result = hideleaf.protect("table.csv", plan=f"{plan}.toml", key=KEY, output="new.parquet")
    schema = pq.read_schema("new.parquet")
    return {
        "public": header("new.parquet")["plan"]["public"],
        "fields": [[field.name, str(field.type)] for field in schema],
        "epsilon": result.epsilon,
        "noise_epsilons": result.noise_epsilons,
    }


@reading("baskets", *BASKETS)
def supports(operator):
    mined = hideleaf.mine(f"{operator}.parquet", min_support=0.15, max_size=2)
    return {" ".join(each.items): [each.support, each.sigma] for each in mined.itemsets}


@reading("baskets", *BASKETS)
def basket_plan(operator):
    hideleaf.protect("baskets.txt", plan=f"{operator}.toml", output="new.parquet")
    return header("new.parquet")["plan"]["public"]


@reading("baskets")
def recommend():
    return [hideleaf.recommend("rules.json", [item]).items for item in ("Scones", "tea", "salt")]


@reading("pir", "xor", "qr", "phi")
def update_and_get(scheme):
    needs("pir")
    hideleaf.pir.update(f"{scheme}.pir", {"b": b"third"}, key="test.key")
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(hideleaf.pir.serve(f"{scheme}.pir", port=0)).url
            for _ in range(2 if scheme == "xor" else 1)
        ]
        got = hideleaf.pir.get(["é"], server=servers, cache="cache")
    return [got.version, got.publisher, got.documents["é"].decode()]
