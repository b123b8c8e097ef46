"""Join two owners' releases: how good the model is, and how fast the join.

python benchmarks/joining.py accuracy --data DATA [--model linear]
python benchmarks/joining.py speed [--rows 10000000] [--folder FOLDER]
"""

import argparse
import contextlib
import csv
import gzip
import json
import multiprocessing
import sys
import tempfile
from pathlib import Path

import measuring

BANK = ["age", "workclass", "fnlwgt", "race", "sex", "native_country", "capital_loss"]
PLAIN_JOIN = """
import duckdb
duckdb.execute('''SET enable_progress_bar = false;
    COPY (FROM 'bank.parquet' JOIN 'shop.parquet' USING ("(link)")) TO 'plain.parquet' ''')
print("{}")
"""


def protected(owner, rows, output):
    import hideleaf

    for key in (f"{owner}.key", "link.key"):
        if not Path(key).exists():
            hideleaf.keygen(key)
    keys = {"key": f"{owner}.key", "link_key": "link.key"}
    return hideleaf.protect(rows, plan=f"{owner}.toml", output=output, **keys).output


def accuracy(options):
    """Each owner has 80% of its people in common with the other, in its own order and case."""
    import numpy as np
    import pyarrow.parquet as pq

    import hideleaf

    generator, shared, exact = np.random.default_rng(options.seed), {}, True
    for part in ("train", "test"):
        with gzip.open(options.data / f"learn/adult_{part}.csv.gz", "rt") as file:
            rows = list(csv.DictReader(file))
        order, sixth = generator.permutation(len(rows)), len(rows) // 6
        of_bank, of_shop = order[:-sixth], generator.permutation(order[sixth:])
        shop_columns = [name for name in rows[0] if name not in (*BANK, "income")]
        tables = {
            "bank": [
                {"email": f"p{n}@example.org"} | {c: rows[n][c] for c in (*BANK, "income")}
                for n in of_bank
            ],
            "shop": [
                {"mail": f"P{n}@Example.org"} | {c: rows[n][c] for c in shop_columns}
                for n in of_shop
            ],
        }
        if part == "train":
            hideleaf.plan(tables["bank"], label="income", link="email", output="bank.toml")
            hideleaf.plan(tables["shop"], link="mail", output="shop.toml")
        releases = [protected(owner, own, f"{owner}.parquet") for owner, own in tables.items()]
        hideleaf.join(releases, output=f"{part}.parquet")
        both, place = pq.read_table(f"{part}.parquet"), {n: at for at, n in enumerate(of_shop)}
        taken = range(sixth, len(of_bank)), [place[n] for n in of_bank[sixth:]]
        for release, wanted in zip(releases, taken, strict=True):
            own = pq.read_table(release).drop_columns("(link)").take(list(wanted))
            exact &= both.select(own.column_names).to_pydict() == own.to_pydict()
        shared[part] = [rows[n] for n in of_bank[sixth:]]

    def alone(columns):
        train, test = ([{c: r[c] for c in (*columns, "income")} for r in shared[p]] for p in shared)
        hideleaf.train(train, label="income", key="bank.key", model=options.model, output="alone")
        result = hideleaf.evaluate("alone", test, key="bank.key")
        return {"log_loss": result.log_loss, "auc": result.auc}

    hideleaf.train("train.parquet", model=options.model, output="model")
    result = hideleaf.evaluate("model", "test.parquet")
    others = {"bank": shop_columns, "shop": BANK}
    return {
        "rows": len(shared["train"]),
        "exactly_the_right_rows": exact,
        "joined": {"log_loss": result.log_loss, "auc": result.auc},
        "one_owner_with_all_columns": alone(BANK + shop_columns),
        **{
            f"without_{owner.name}": {
                "estimated": owner.without,
                "trained": alone(others[owner.name]),
            }
            for owner in result.owners
        },
    }


def write_release(owner, rows):
    """Four categories and three numbers, for ids in a random order, 80% of them shared."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc

    import hideleaf

    generator = np.random.default_rng(owner == "bank")
    ids = generator.permutation(rows) + (owner == "shop") * (rows // 5)

    def batch(own):
        emails = pc.binary_join_element_wise("p", pa.array(own).cast("string"), "@example.org", "")
        names = pa.array([f"kind-{n}" for n in range(1000)])
        columns = {
            f"c{n}": names.take(generator.integers(10**n + 1, size=len(own))) for n in (0, 1, 2)
        }
        columns["c3"] = names.take(generator.integers(1000, size=len(own)))
        columns |= {f"x{n}": generator.normal(size=len(own)).round(2) for n in range(3)}
        label = {"default": names.take(own % 2)} if owner == "bank" else {}
        return pa.record_batch({"email": emails, **columns, **label})

    label = "default" if owner == "bank" else None
    first = batch(ids[:10_000])
    hideleaf.plan(pa.table(first), label=label, link="email", output=f"{owner}.toml")
    batches = map(batch, np.array_split(ids, 1 + rows // 100_000))
    protected(owner, pa.RecordBatchReader.from_batches(first.schema, batches), f"{owner}.parquet")


def speed(options):
    for owner in ("bank", "shop"):
        if not Path(f"{owner}.parquet").exists():
            writer = multiprocessing.Process(target=write_release, args=(owner, options.rows))
            writer.start()
            writer.join()
    ours = measuring.hideleaf("join", "bank.parquet", "shop.parquet", "-o", "both.parquet")
    plain = measuring.run(sys.executable, "-c", PLAIN_JOIN)
    return {
        "rows": ours.result["rows"],
        "join": {"seconds": ours.seconds, "megabytes": ours.megabytes},
        "plain_duckdb": {"seconds": plain.seconds, "megabytes": plain.megabytes},
        "ratio": ours.seconds / plain.seconds,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["accuracy", "speed"])
    parser.add_argument("--data", type=lambda text: Path(text).resolve())
    parser.add_argument("--model", default="linear")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--folder", help="keep the releases here, and use them again")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(options.folder or scratch):
        found = {"accuracy": accuracy, "speed": speed}[options.task](options)
    print(json.dumps(json.loads(json.dumps(found), parse_float=lambda x: round(float(x), 4))))


if __name__ == "__main__":
    main()
