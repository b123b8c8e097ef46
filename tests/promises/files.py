"""Make a small stored file of each kind. Each maker fills the working folder."""

import contextlib
import csv
import datetime
import json
import os
import random
import shutil
from functools import partial
from pathlib import Path
from unittest import mock

import hideleaf
from promises.spellings import ATTRIBUTES, CELLS, UNITS

KEY = bytes(range(32))
TOWNS = ["Zürich", "São Paulo", "Kraków", "Wellington"]
WORDS = ["invoice", "delivery", "cancel", "thanks", "refund", "question", "upgrade", "password"]
PETS = ["cat", "dog", "fish", "bird", "horse", "newt", "goat", "frog", "none"]
ITEMS = ["tea", "scones", "jam", "butter", "eggs", "rye bread", "milk", "Äpfel", "salt", "rice"]

HASHED = """
town = { method = "hash" }
branch = { method = "hash", digits = true, bits = 40 }
spend = { method = "hash", as = "number", edges = [25, 50, 75, 100, 150, 200, 300, 400, 600] }
joined = { method = "hash", as = "date" }
note = { method = "hash", as = "words" }
"""
KEPT = "".join(
    f'{name} = {{ method = "keep" }}\n' for name in ("town", "branch", "spend", "joined", "note")
)
RANDOMIZED = f"""
age = {{ method = "randomize", range = [18, 80], bins = 6, epsilon = 3, missing = true }}
hours = {{ method = "noise", noise = "gaussian", range = [0, 50], privacy = 0.5, bins = 5 }}
spend = {{ method = "noise", noise = "uniform", range = [0, 600], privacy = 0.3, bins = 4 }}
pet = {{ method = "randomize", values = {PETS}, epsilon = 2, subset = 3, missing = true }}
town = {{ method = "randomize", values = {TOWNS[:3]}, epsilon = 3, other = true, missing = true }}
"""
NOISY_LABEL = '{ method = "randomize", values = ["no", "yes"], epsilon = 2 }'
BASKETS = {
    "select-a-size": "epsilon = 6, threshold = 2, rho = 0.1",
    "cut-and-paste": 'operator = "cut-and-paste", epsilon = 9, cutoff = 5, rho = 0.12',
    "mask": 'operator = "mask", epsilon = 20, rho = 0.05',
    "breach": 'operator = "cut-and-paste", breach = 0.9, cutoffs = [3,4,5], rhos = [0.1,0.1,0.2]',
}

MAKERS = {}


def maker(make):
    MAKERS[make.__name__] = make
    return make


def people(count, seed):
    draw = random.Random(seed)
    for _ in range(count):
        town, age, hours = draw.randrange(4), draw.randint(18, 80), draw.randint(0, 50)
        note, spend = draw.sample(WORDS, 2), round(draw.lognormvariate(5, 0.8), 2)
        score = town - 1.5 + (age - 49) / 12 + (hours - 25) / 15 + 2 * ("cancel" in note) - 0.5
        score += draw.gauss(0, 0.7)
        yield {
            "town": TOWNS[town],
            "branch": 71_000 + int(draw.expovariate(0.2)),
            "spend": spend,
            "joined": datetime.date(2023, 1, 1) + datetime.timedelta(draw.randrange(700)),
            "note": " ".join(note),
            "age": age,
            "hours": hours,
            "pet": draw.choice(PETS),
            "share": draw.randint(1, 5),
            "left": "yes" if score > 0 else "no",
            "tier": "gold" if score > 1 else "silver" if score > -1 else "bronze",
            "value": round(100 + 20 * score, 1),
        }


def write_table(name, rows):
    rows = list(rows)
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def write_people(count):
    """Write rows to learn from, and a few later ones with gaps, new values and a long note."""
    write_table("table.csv", people(count, seed=1))
    later = list(people(8, seed=2))
    later[0]["note"] = " ".join(f"w{number}" for number in range(80))
    later[1] |= dict.fromkeys(["town", "branch", "spend", "joined", "note", "age", "pet"], "")
    later[2] |= {"town": "Ur", "branch": 72_000, "spend": 9000, "age": 99}
    write_table("later.csv", later)


def write_plan(name, columns, label=None, method='{ method = "keep" }', top=""):
    if label:
        top, columns = f'label = "{label}"\n{top}', f"{label} = {method}\n{columns.lstrip()}"
    text = f"format = 1\n{top}\n[columns]\n{columns.lstrip()}"
    Path(f"{name}.toml").write_text(text, "utf-8", newline="\n")


def protect(name, table="table.csv"):
    hideleaf.protect(table, plan=f"{name}.toml", key=KEY, output=f"{name}.parquet")


def train(name, plan, **options):
    output = f"{name}.safetensors"
    hideleaf.train("table.csv", plan=f"{plan}.toml", key=KEY, output=output, **options)


@contextlib.contextmanager
def stopped_after_one_file():
    """Interrupt a run once it has put a file in place."""
    replace = os.replace

    def replace_and_stop(source, target):
        replace(source, target)
        raise KeyboardInterrupt

    with mock.patch("os.replace", replace_and_stop), contextlib.suppress(KeyboardInterrupt):
        yield


def checkpoint(name, plan, **options):
    with stopped_after_one_file():
        train(name, plan, checkpoint_every=70, bits=8, **options)


@maker
def online():
    write_people(120)
    write_plan("binary", HASHED, "left", top='scope = "pinned"')
    write_plan("multiclass", HASHED, "tier")
    write_plan("regression", HASHED, "value", top='task = "regress"')
    write_plan("weighted", HASHED + 'share = { method = "keep" }\n', "left", top='weight = "share"')
    write_plan("min-count", HASHED.replace('"hash"', '"hash", min_count = 8'), "left")
    write_plan("kept", KEPT, "left")
    for plan in ("multiclass", "regression", "weighted", "min-count", "kept"):
        train(plan, plan, bits=8)
    train("linear", "binary", bits=8)
    train("pairs", "binary", model="pairs", bits=8)
    train("named-pairs", "regression", pairs="town:note,spend:joined", bits=8)
    train("ffm", "multiclass", model="ffm", bits=8)
    train("l1", "binary", model="pairs", l1=1.0, bits=8)
    checkpoint("checkpoint", "multiclass", model="pairs")
    checkpoint("checkpoint-l1", "binary", l1=1.0)
    device = hideleaf.edge.Model("pairs.safetensors", key=KEY)
    for record in people(10, seed=3):
        device.learn(record)
    device.save("edge.safetensors")
    protect("min-count")
    hideleaf.plan("binary.toml", public=True, key=KEY, output="public.json")


@maker
def randomized():
    write_people(400)
    mixed = """
        age = { method = "randomize", range = [18, 80], bins = 6, epsilon = 3 }
        hours = { method = "keep" }
        pet = { method = "keep" }
        town = { method = "hash" }
    """.replace("    ", "")
    noisy_number = '{ method = "randomize", range = [0, 200], bins = 16, epsilon = 4 }'
    write_plan("survey", RANDOMIZED, "left")
    write_plan("mixed", mixed, "tier")
    write_plan("fine", 'hours = { method = "randomize", range = [0, 50.5], epsilon = 4 }\n', "left")
    write_plan("noisy-label", KEPT, "left", NOISY_LABEL)
    write_plan("noisy-number", mixed, "value", noisy_number, top='task = "regress"')
    for method in ("mixture", "global", "byclass", "local"):
        train(f"tree-{method}", "survey", model="tree", method=method)
    train("bayes", "survey", model="bayes")
    train("effects", "survey", model="linear", bits=8)
    train("mixed-bayes", "mixed", model="bayes")
    train("mixed-tree", "mixed", model="tree")
    train("mixed-ffm", "mixed", model="ffm", bits=8)
    train("fine", "fine", model="bayes")
    train("noisy-label", "noisy-label", model="linear", bits=8)
    train("noisy-number", "noisy-number", model="linear", bits=8)
    for plan in ("survey", "mixed", "fine", "noisy-label", "noisy-number"):
        protect(plan, "later.csv")
    write_table("table.csv", people(120, seed=1))


@maker
def baskets():
    draw = random.Random(1)
    rows = [[*ITEMS[: draw.randrange(3)], draw.choice(ITEMS)] for _ in range(300)]
    Path("baskets.txt").write_text("".join(",".join(row) + "\n" for row in rows), "utf-8")
    for name, settings in BASKETS.items():
        column = f'basket = {{ method = "basket", size = 3, {settings}, items = {ITEMS} }}\n'
        write_plan(name, column)
        protect(name, "baskets.txt")
    hideleaf.mine("baskets.txt", min_support=0.1, min_confidence=0.3, output="rules.json")


@maker
def pir():
    for scheme in ("xor", "qr", "phi"):
        documents = {"a": b"first", "é": b"second"}
        hideleaf.pir.build(documents, output=f"{scheme}.pir", scheme=scheme, key="test.key")


@maker
def reader():
    """A reader's cache that has seen the second version of a library, and the first version."""
    hideleaf.pir.build({"a": b"first"}, output="first.pir", scheme="qr", key="test.key")
    shutil.copy("first.pir", "second.pir")
    hideleaf.pir.update("second.pir", {"a": b"second"}, key="test.key")
    with hideleaf.pir.serve("second.pir", port=0) as server:
        hideleaf.pir.get(["a"], server=server.url, cache="cache")
    shutil.rmtree("cache/pir/pins")
    for name in ("second.pir", "test.key"):
        Path(name).unlink()


@maker
def cells():
    columns = f"""
        text = {{ method = "hash" }}
        digits = {{ method = "hash", digits = true }}
        words = {{ method = "hash", as = "words", bits = 16 }}
        number = {{ method = "hash", as = "number", exact = true, edges = {list(range(1, 17))} }}
        date = {{ method = "hash", as = "date", parts = ["weekday", "day", "hour"] }}
        day-first = {{ method = "hash", as = "date", format = "%d/%m/%Y", parts = ["day"] }}
        id = {{ method = "keep" }}
    """.replace("    ", "")
    write_plan("cells", columns, "left", top='task = "regress"')
    # These labels have the default center and scale, which the model's file therefore leaves out.
    rows = [dict.fromkeys([*CELLS, "id"], "") | {"left": label} for label in (-1, 1)]
    hideleaf.train(rows, plan="cells.toml", key=KEY, passes=1, bits=8, output="cells.safetensors")
    Path("cells.json").write_text(json.dumps(CELLS) + "\n")


@maker
def plans():
    """Plans that leave settings to their defaults, and plans with settings that only describe."""
    defaults = f"""
        age = {{ method = "randomize", range = [18, 38], epsilon = 1, question = "Age?" }}
        hours = {{ method = "randomize", range = [0, 19], epsilon = 2, domain = "data" }}
        share = {{ method = "randomize", range = [0, 255], epsilon = 0.5 }}
        value = {{ method = "noise", range = [0, 256], noise = "gaussian", privacy = 1 }}
        pet = {{ method = "randomize", values = {PETS}, epsilon = 0.5 }}
        joined = {{ method = "hash", as = "date", format = "%Y-%m-%d" }}
        spend = {{ method = "hash", as = "number", edges = [1, 2, 3, 4, 5, 6, 7] }}
        branch = {{ method = "hash", as = "number", edges = [1, 2, 3, 4, 5, 6, 7, 8] }}
    """.replace("    ", "")
    write_plan("defaults", defaults, top='title = "A survey"')
    tenths = 'x = { method = "randomize", range = [0, 1], bins = 10, reach = 0, epsilon = 50 }\n'
    write_plan("tenths", tenths)
    long = 'group = "g", item = "i", quantity = "q", item_name = "n", shares = [0.5, 0.3, 0.2]'
    long += f", size = 3, items = {ITEMS}, {BASKETS['breach']}"
    write_plan("long", f'basket = {{ method = "basket", {long} }}\n')
    described = f"""items = {ITEMS}, names = {[*PETS, "yak"]}, survival = [1, 0.9], size = 3"""
    described += ', layout = "list", item = "basket", delimiter = ";", question = "What?"'
    for name, settings in BASKETS.items():
        untuned = (
            settings.partition(", threshold")[0].partition(", cutoff")[0].partition(", rho")[0]
        )
        write_plan(name, f'basket = {{ method = "basket", {untuned}, {described} }}\n')


@maker
def catalog():
    """Each document has a number of its own, so its own text is a query that it answers exactly."""
    texts = [*UNITS.split(), *ATTRIBUTES.split(), "widgets", "gas", "ram ssd cache flash"]
    texts = [f"{11 + place} {text}" for place, text in enumerate(texts)]
    texts += ["200-300 V", "running shoes", "café x9-7200U"]
    write_table("documents.csv", ({"id": at, "text": text} for at, text in enumerate(texts)))
    hideleaf.catalog.index("documents.csv", output="units.index")


POLICY = f"""
[columns]
age = {{ range = [18, 80] }}
hours = {{ as = "number" }}
town = {{ values = {[*TOWNS[:2], ""]} }}
joined = {{ as = "date" }}
"""
QUERIES = {
    "noise": [
        "SELECT count(age), sum(age), avg(age) FROM t GROUP BY town",
        "SELECT count(*) FROM t WHERE age = 1 OR age <> 2 OR age < 3 OR 4 <= age OR NOT age > 5",
        "SELECT count(*) FROM t WHERE hours BETWEEN 1 AND 40 AND town IN ('Kraków', 'ZÜRICH')",
        "SELECT count(*) FROM t WHERE joined >= '2023-06-01' AND NOT town IS NULL",
    ],
    "sample": ["SELECT sum(age) FROM t WHERE age > 30"],
}


@maker
def guard():
    write_table("table.csv", [*people(40, seed=1), dict.fromkeys(next(people(1, 1))) | {"pet": 1}])
    methods = {
        "noise": 'unit = "row"\nbudget = 10',
        "sample": 'unit = "person"\nperson = "Branch"\nmethod = "classical"\nsample = 0.7\n'
        "min_set = 2\nmax_overlap = 30\nsuppress_below = 3",
    }
    for name, method in methods.items():
        Path(f"{name}.toml").write_text(f"format = 1\n{method}\n{POLICY}", "utf-8")
        for sql in QUERIES[name]:
            hideleaf.guard.query("table.csv", sql, policy=f"{name}.toml")


@maker
def collector():
    """Two stores, each with one whole step and some reports that wait, and an outbox."""
    write_table("table.csv", ({**row, "basket": "tea;jam"} for row in people(6, seed=1)))
    basket = f'{BASKETS["breach"]}, size = 3, items = {ITEMS}, item = "basket", delimiter = ";"'
    columns = f'{RANDOMIZED}basket = {{ method = "basket", {basket} }}\n'
    write_plan("rows", columns + 'note = { method = "hash", as = "words" }\n', "left")
    write_plan("model", HASHED, "tier")
    for name, options in {"rows": {}, "model": {"learn": True, "bits": 11}}.items():
        plan = hideleaf.plan(f"{name}.toml", public=True, key=KEY, output=f"{name}.json").output
        with hideleaf.serve(plan=plan, store=name, port=0, min_batch=4, **options) as server:
            where = {"server": server.url, "token": server.sender_token, "max_epsilon": 50}
            send = partial(hideleaf.send, "table.csv", key=KEY, batch_size=4, **where)
            send()
            with stopped_after_one_file():
                send(outbox=f"{name}.outbox")
        Path(f"{name}.toml").unlink()


@maker
def keywords():
    rows = [{"id": name, "text": name, "shelf": "Fruit"} for name in ("apple", "pear")]
    hideleaf.pir.build(rows, keywords=["shelf"], output="xor.pir", scheme="xor", key="test.key")
    Path("test.key").unlink()
