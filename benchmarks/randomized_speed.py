"""Randomize and estimate one 16-value column, beside multi-freq-ldpy; and memory against rows.

python benchmarks/randomized_speed.py speed|memory|fitting [--rows N] [--epsilon E]

`speed` needs multi-freq-ldpy. `fitting` times the models of randomized columns against rows.
"""

import argparse
import random
import tempfile
import time
from pathlib import Path

import measuring

VALUES = 16


def write_plan(folder, epsilon):
    plan = folder / "plan.toml"
    settings = f'method = "randomize"\nvalues = {list(range(VALUES))}\nepsilon = {epsilon}'
    plan.write_text(f"format = 1\n[columns.answer]\n{settings}\n")
    return plan


def speed(options, folder):
    import numpy as np
    import pyarrow as pa
    from multi_freq_ldpy.pure_frequency_oracles import GRR, SS

    import hideleaf

    epsilon, plan, release = options.epsilon, write_plan(folder, options.epsilon), folder / "r"
    answers = np.random.default_rng(0).zipf(1.5, options.rows) % VALUES
    truth = np.bincount(answers) / len(answers)

    def ours(cells):
        hideleaf.protect(pa.table({"answer": cells}), plan=plan, output=release)
        return [each.share for each in hideleaf.reconstruct(release, column="answer").bins]

    def theirs(client, aggregator):
        return lambda cells: aggregator(
            [client(cell, VALUES, epsilon) for cell in cells.tolist()], VALUES, epsilon
        )

    runs = {
        "hideleaf, through a release file": ours,
        "multi-freq-ldpy, randomized response": theirs(GRR.GRR_Client, GRR.GRR_Aggregator_MI),
        "multi-freq-ldpy, subset selection": theirs(SS.SS_Client, SS.SS_Aggregator_MI),
    }
    own = None
    for name, run in runs.items():
        run(answers[:10_000])
        started = time.perf_counter()
        shares = run(answers)
        seconds = time.perf_counter() - started
        own, error = own or seconds, np.sqrt(np.mean((shares - truth) ** 2))
        print(f"{name}: {seconds:.2f} s, {seconds / own:.1f} times ours; error {error:.5f}")


def memory(options, folder):
    plan, table, release = write_plan(folder, options.epsilon), folder / "t.csv", folder / "r"
    with plan.open("a") as file:
        file.write('[columns.age]\nmethod = "randomize"\nrange = [17, 90]\nepsilon = 1\n')
    block = "".join(f"{row * 7 % VALUES},{17 + row % 74}\n" for row in range(10_000))
    # The first round fills numba's cache, which takes memory of its own.
    for rows in (10_000, options.rows // 10, options.rows, options.rows * 3):
        with table.open("w") as file:
            file.writelines(["answer,age\n", *[block] * (rows // 10_000)])
        runs = {
            "protect": measuring.hideleaf("protect", table, "--plan", plan, "-o", release),
            "reconstruct": measuring.hideleaf("reconstruct", release, "--column", "answer"),
        }
        peaks = (f"{name} {run.megabytes:.0f} MB" for name, run in runs.items())
        print(f"{rows:,} rows:", ", ".join(peaks), flush=True)


def fitting(options, folder):
    plan, table, release = folder / "plan.toml", folder / "t.csv", folder / "r"
    settings = f'method = "randomize"\nvalues = [0, 1, 2, 3, 4]\nepsilon = {options.epsilon}\n'
    columns = "".join(f"[columns.{name}]\n{settings}" for name in "abcd")
    plan.write_text(f'format = 1\nlabel = "y"\n{columns}[columns.y]\nmethod = "keep"\n')
    generator, lines = random.Random(0), []
    for _ in range(10_000):
        a, b, c = (generator.randrange(5) for _ in range(3))
        lines.append(f"{a},{b},{c},{max(a, c)},{int(a + b + generator.gauss(0, 1) > 4)}\n")
    for rows in (options.rows // 100, options.rows // 10):
        table.write_text("a,b,c,d,y\n" + "".join(lines) * (rows // 10_000))
        measuring.hideleaf("protect", table, "--plan", plan, "-o", release)
        runs = {
            name: measuring.hideleaf("train", release, "--model", name, "-o", folder / "m")
            for name in ("tree", "boost")
        }
        runs["synthesize"] = measuring.hideleaf("synthesize", release, "-o", folder / "s.parquet")
        times = (f"{name} {run.cpu_seconds:.1f} s" for name, run in runs.items())
        print(f"{rows:,} rows, CPU time:", ", ".join(times), flush=True)


def main():
    parts = {"speed": speed, "memory": memory, "fitting": fitting}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--epsilon", type=float, default=1.0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        parts[options.part](options, Path(folder))


if __name__ == "__main__":
    main()
