"""What is read from each stored file. pin.py records the results, and the tests repeat them.

Only the meaning of stored bytes belongs here. Tuning, drafting and smoothing may improve.
"""

import contextlib
import csv
import dataclasses
import datetime
import decimal
import itertools
import json
import shutil
import sqlite3
import zlib
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq

import hideleaf
from promises import FROZEN, needs
from promises.files import BASKETS, KEY, QUERIES
from promises.spellings import CELLS, MISSING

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


@reading("randomized")
def predict_reports_by_boosting():
    folder = FROZEN / "randomized-1"
    scored = hideleaf.predict(folder / "boost.safetensors", folder / "release.parquet")
    return scored.table.slice(0, 8).to_pydict()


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


@reading("plans", "defaults", "long", *BASKETS)
def completed(plan):
    """A store refuses its own plan file if the settings that it leaves out are filled otherwise."""
    hideleaf.plan(f"{plan}.toml", public=True, key=KEY, output="public.json")
    stored = json.loads(Path("public.json").read_text())["plan"]
    return {"public": stored["public"], "sealed_length": len(stored["sealed"] or "")}


@reading("plans")
def values_on_edges():
    """At this epsilon a report is its true bin, but for a chance of under one in 10^14."""
    rows = [{"x": tenth / 10} for tenth in range(11)]
    hideleaf.protect(rows, plan="tenths.toml", output="new.parquet")
    return sorted(pq.read_table("new.parquet")["x"].to_pylist())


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


@reading("pir", "xor", "qr")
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


@reading("pir")
def update_and_serve_phi():
    """A query takes seconds to make. `frozen/pir-1` has one, with its answer."""
    needs("pir")
    hideleaf.pir.update("phi.pir", {"b": b"third"}, key="test.key")
    with hideleaf.pir.serve("phi.pir", port=0) as server:
        return [server.scheme, server.version, server.publisher]


@reading("reader")
def refuses_an_earlier_version():
    needs("pir")
    with hideleaf.pir.serve("first.pir", port=0) as server:
        try:
            return hideleaf.pir.get(["a"], server=server.url, cache="cache").version
        except hideleaf.MismatchError:
            return "refused"


def checksum(tokens):
    return zlib.crc32(json.dumps(tokens, sort_keys=True).encode())


def rows_of_cells(column):
    spellings = json.loads(Path("cells.json").read_text())
    empty = dict.fromkeys(spellings, "") | {"left": 1}
    return [empty | {column: cell, "id": at} for at, cell in enumerate(spellings[column])]


@reading("cells", *CELLS)
def batch_tokens(column):
    """Return a checksum of each cell's tokens, by its place. A cell that is refused has none."""
    options = {"plan": "cells.safetensors", "key": KEY, "skip_bad_rows": True, "shuffle": False}
    hideleaf.protect(rows_of_cells(column), output="new.parquet", **options)
    return {row["id"]: checksum(row) for row in pq.read_table("new.parquet").to_pylist()}


@reading("cells", *CELLS)
def edge_tokens(column):
    device, found = hideleaf.edge.Model("cells.safetensors", key=KEY), {}
    for row in rows_of_cells(column):
        with contextlib.suppress(hideleaf.TableError):
            found[str(row["id"])] = checksum(device.tokens(row))
    return found


@reading("cells")
def default_scale():
    return scores("cells", rows_of_cells("day-first"))


@reading("cells")
def typed_values():
    moment = datetime.datetime(2024, 2, 1, 13, 5)
    zoned = moment.replace(microsecond=50, tzinfo=datetime.timezone(datetime.timedelta(hours=2)))
    values = [True, False, 7, 7.0, 1e21, 1.5e-7, -0.0, float("nan"), decimal.Decimal("1.50")]
    values += [moment, zoned, moment.date(), moment.time(), datetime.datetime(2024, 2, 1)]
    values += [datetime.timedelta(minutes=1.5), b"bytes"]
    device, row = hideleaf.edge.Model("cells.safetensors", key=KEY), rows_of_cells("text")[0]
    return [checksum(device.tokens(row | {"text": value})) for value in values]


@reading("online")
def spellings_of_a_class():
    rows = [records("later.csv")[3] | {"left": label} for label in ("YES.", " No ", "yes")]
    return hideleaf.evaluate("linear.safetensors", rows, key=KEY).log_loss


@reading("online")
def spellings_of_a_missing_label():
    rows = [records("later.csv")[3] | {"left": label} for label in MISSING]
    hideleaf.protect(rows, plan="kept.toml", skip_bad_rows=True, output="new.parquet")
    return sorted(pq.read_table("new.parquet")["left"].to_pylist())


@reading("randomized")
def spellings_of_a_state():
    row = records("later.csv")[3]
    rows = [row | {"town": town} for town in (*MISSING, "ZÜRICH.")]
    rows += [row | {"age": age} for age in (17, 28.3, 28.4, 49, 80, 81)]
    return scores("bayes", rows)["p_yes"]


@reading("catalog")
def exact_answers():
    """Return the documents that no longer answer their own text at no cost."""
    with hideleaf.catalog.Index("units.index") as index:

        def is_found(document):
            hits = index.search(document["text"], k=3).hits
            return any(hit.id == document["id"] and hit.distance < 1e-12 for hit in hits)

        return [each["text"] for each in records("documents.csv") if not is_found(each)]


@reading("catalog")
def arrays():
    """A search passes over lists and words that it does not know, so look at the bytes too."""
    hideleaf.catalog.index("documents.csv", output="new.index")
    content = bytearray(Path("new.index").read_bytes())
    end = len(content) - 16 - int.from_bytes(content[-16:-8], "little")
    places = json.loads(content[end:-16])["arrays"]
    # Format 1 has only the lowest bit of a slot's last byte.
    first, count = places["slots"]
    for last_byte in range(first + 42, first + 43 * count, 43):
        content[last_byte] &= 1
    starts = sorted((start, name) for name, (start, _) in places.items())
    return {
        name: zlib.crc32(content[start:stop].rstrip(b"\0"))
        for (start, name), (stop, _) in itertools.pairwise([*starts, (end, "")])
        if name.endswith(("slots", "hints", "keys"))
    }


@reading("catalog")
def other_words():
    queries = ["250 V", ">290 V", "run shoe", "cafe", "7200", "0.5 kg", "1 ft", "100 °F"]
    with hideleaf.catalog.Index("units.index") as index:
        best = {query: index.search(query, k=1).hits[0] for query in queries}
    return {
        query: [hit.id, *([match.found, match.found_value] for match in hit.matches)]
        for query, hit in best.items()
    }


@reading("guard", *QUERIES)
def answers(policy):
    """What a ledger has answered stays free and the same, and so does a sample of the same rows."""
    needs("guard")
    queries = QUERIES[policy] + ["SELECT avg(age) FROM t WHERE age > 30"] * (policy == "sample")
    found = []
    for sql in queries:
        result = hideleaf.guard.query("table.csv", sql, policy=f"{policy}.toml")
        values = [answer.value for group in result.groups for answer in group.answers.values()]
        found.append([result.cost, result.remaining, values])
    with contextlib.closing(sqlite3.connect(f"{policy}.ledger")) as ledger:
        return [found, ledger.execute("SELECT count(*) FROM entries").fetchone()]


@reading("collector", "rows", "model")
def send_the_outbox(store):
    """Start the store again, send it the outbox twice under its old token, and export it."""
    needs("serve")
    token = Path(store, "sender.token").read_text().strip()
    options = {"plan": f"{store}.json", "store": store, "learn": store == "model"}
    with hideleaf.serve(port=0, min_batch=4, **options) as server:
        where = {"server": server.url, "token": token, "key": KEY, "max_epsilon": 50, "patience": 5}
        sent = [
            hideleaf.send([], outbox=shutil.copy(f"{store}.outbox", "outbox"), **where)
            for _ in range(2)
        ]
    rows = hideleaf.export(store=store, output=f"new.{store}").rows
    if store == "model":
        kept = hideleaf.predict("new.model", "table.csv", key=KEY).table.to_pydict()
    else:
        kept = sorted(map(repr, map(plain, pq.read_table("new.rows").to_pylist())))
    return [[each.duplicates for each in sent], server.analyst_token is not None, rows, kept]


@reading("collector")
def model_at_the_last_step():
    needs("serve")
    import httpx

    with hideleaf.serve(plan="model.json", store="model", learn=True, port=0) as server:
        headers = {"Authorization": f"Bearer {server.analyst_token}"}
        answer = httpx.get(f"{server.url}/v1/model", headers=headers, trust_env=False)
    Path("shown.safetensors").write_bytes(answer.content)
    return scores("shown", "table.csv")


@reading("keywords")
def second_match():
    needs("pir")
    serve = partial(hideleaf.pir.serve, "xor.pir", port=0)
    with serve() as one, serve() as other:
        servers = [one.url, other.url]
        return hideleaf.pir.get(["fruit"], server=servers, keyword=True, matches=2, cache="c").found
