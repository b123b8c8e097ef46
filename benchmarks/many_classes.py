"""Train, predict and evaluate with 1,000 classes, and report memory against rows.

python benchmarks/many_classes.py [--rows N N ...]
"""

import argparse
import random
import tempfile
from pathlib import Path

from measuring import hideleaf

CLASSES = 1000


def write(path, rows):
    """Of three columns, one names the class half of the time, and one its group of twenty."""
    generator = random.Random(0)
    with path.open("w") as file:
        file.write("hint,group,noise,label\n")
        for _ in range(rows):
            label, other, noise = (generator.randrange(CLASSES) for _ in range(3))
            file.write(f"h{generator.choice([label, other])},g{label // 20},n{noise},c{label}\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[20_000, 100_000, 1_000_000])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        key, table, model = (Path(folder, name) for name in ("owner.key", "rows.csv", "model"))
        hideleaf("keygen", "-o", key)
        for rows in options.rows:
            write(table, rows)
            commands = {
                "train": (table, "--label", "label", "-o", model),
                "evaluate": (model, table),
                "predict": (model, table, "-o", Path(folder, "scores.parquet")),
            }
            for name, arguments in commands.items():
                run = hideleaf(name, *arguments, "--key", key)
                cost = f"{run.cpu_seconds:.1f} s of CPU time, peak {run.megabytes:.0f} MB"
                print(f"{rows:,} rows, {name}: {cost}", flush=True)


if __name__ == "__main__":
    main()
