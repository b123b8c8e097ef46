"""What it costs `protect` to look for an order that tells, and for repeated people."""

import argparse
import contextlib
import logging
import os
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.csv

import hideleaf

PLAN = """format = 1
[columns]
patient.method = "hash"
town.method = "hash"
age = { method = "randomize", epsilon = 1, range = [0, 99] }
smokes = { method = "randomize", epsilon = 1, values = ["0", "1"] }
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    rows, generator = parser.parse_args().rows, np.random.default_rng(0)
    logging.disable(logging.WARNING)
    sizes = {"patient": rows // 5, "town": 1000, "age": 100, "smokes": 2}
    with tempfile.TemporaryDirectory() as scratch:
        table, plan, release = (Path(scratch, name) for name in ("table.csv", "plan", "release"))
        plan.write_text(PLAN)
        columns = {name: generator.integers(0, size, rows) for name, size in sizes.items()}
        pyarrow.csv.write_csv(pa.table(columns), table)
        seconds: dict[bool, list[float]] = {True: [], False: []}
        for checked in (True, False) * 3:
            unwatched = mock.patch("hideleaf.owner.releasing.PoolingWatch", return_value=None)
            with contextlib.nullcontext() if checked else unwatched:
                started = time.process_time()
                hideleaf.protect(table, plan=plan, key=os.urandom(32), output=release)
                seconds[checked].append(time.process_time() - started)
    added = min(seconds[True]) - min(seconds[False])
    print(f"The checks add {added:.2f} to {min(seconds[False]):.2f} CPU seconds.")


if __name__ == "__main__":
    main()
