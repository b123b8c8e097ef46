"""The CPU time to read a clean CSV, in this checkout and in another."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

# The first reading loads the compiled code, and is not timed.
READER = """
import sys, time
from hideleaf.core.tables import Table
for _ in range(6):
    started = time.process_time()
    rows = sum(map(len, Table(sys.argv[1]).batches()))
    print(rows, time.process_time() - started)
"""


def write_table(path: Path, rows: int) -> None:
    generator = np.random.default_rng(0)
    words = pa.array([f"word{number}" for number in range(1000)])
    columns = {f"n{at}": generator.integers(10**at, size=rows) for at in range(1, 7)}
    columns |= {f"w{at}": words.take(generator.integers(1000, size=rows)) for at in range(6)}
    csv.write_csv(pa.table(columns), path, csv.WriteOptions(quoting_style="none"))


def seconds(checkout: Path, table: Path, rows: int) -> list[float]:
    environment = os.environ | {"PYTHONPATH": str(checkout / "src")}
    output = subprocess.check_output([sys.executable, "-c", READER, table], env=environment)
    readings = [line.split() for line in output.splitlines()]
    assert all(int(count) == rows for count, _ in readings)
    return [float(taken) for _, taken in readings[1:]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, required=True, help="another checkout's folder")
    parser.add_argument("--rows", type=int, nargs="+", default=[5000, 2_000_000])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    if not (options.against / "src/hideleaf").is_dir():
        parser.error("--against must name a folder that holds src/hideleaf")
    for rows in options.rows:
        ours, theirs = [], []
        with tempfile.TemporaryDirectory() as folder:
            write_table(table := Path(folder) / "clean.csv", rows)
            for _ in range(options.repeats):
                ours += seconds(Path(__file__).resolve().parents[1], table, rows)
                theirs += seconds(options.against, table, rows)
        here, there = (1000 * statistics.median(each) for each in (ours, theirs))
        print(f"{rows:>10,} rows: {here:.1f} ms here, {there:.1f} ms there ({here / there:.2f})")


if __name__ == "__main__":
    main()
