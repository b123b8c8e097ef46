"""One pass over Criteo-shaped rows beside Vowpal Wabbit: whole-process time, memory and loss."""

import argparse
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from measuring import Run, hideleaf, vowpal_wabbit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="a folder for generated files")
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    work, stem = options.work, options.work / f"clicks_{options.rows}"
    generator = Path(__file__).with_name("criteo_like.py")
    subprocess.run([sys.executable, generator, stem, str(options.rows)], check=True)
    table, text, cache, release = (
        stem.with_suffix(s) for s in (".csv", ".vw", ".cache", ".parquet")
    )
    key, plan, model = work / "owner.key", work / "plan.toml", work / "model"
    if not key.exists():
        hideleaf("keygen", "-o", key)
    if not cache.exists():
        vowpal_wabbit("-b", 22, "-d", text, "--cache_file", cache)

    runs: dict[str, list[Run]] = defaultdict(list)
    runs["plan"].append(hideleaf("plan", table, "--label", "Label", "-o", plan))
    runs["protect"].append(hideleaf("protect", table, "--plan", plan, "--key", key, "-o", release))
    clear = (table, "--label", "Label", "--key", key)
    runs["train, tuned, CSV"].append(hideleaf("train", *clear, "-o", model))
    runs["train, tuned, release"].append(hideleaf("train", release, "-o", model))
    runs["evaluate, release"].append(hideleaf("evaluate", model, release))
    scores = work / "scores.csv"
    runs["predict, CSV"].append(hideleaf("predict", model, table, "--key", key, "-o", scores))
    once, peer = ("--passes", 1, "--bits", 22, "-o", model), ("-b", 22, "-f", work / "model.vw")
    for _ in range(options.repeats):
        runs["one pass, CSV"].append(hideleaf("train", *clear, *once))
        runs["VW, text"].append(vowpal_wabbit(*peer, "-d", text))
        runs["epsilon 1, CSV"].append(hideleaf("train", *clear[:3], "--epsilon", 1, "-o", model))
        runs["one pass, release"].append(hideleaf("train", release, *once))
        runs["VW, cache"].append(vowpal_wabbit(*peer, "-d", text, "--cache_file", cache))

    seconds = {name: statistics.median(run.seconds for run in each) for name, each in runs.items()}
    print(f"{options.rows:,} rows{'':10} seconds  peak MB  log loss")
    for name, each in runs.items():
        loss, peak = each[0].result.get("log_loss"), max(run.megabytes for run in each)
        print(f"{name:24} {seconds[name]:7.2f}  {peak:7.0f}  {f'{loss:.5f}' if loss else ''}")
    print(f"from CSV: {seconds['VW, text'] / seconds['one pass, CSV']:.1f} times as fast")
    print(f"at epsilon 1: {seconds['epsilon 1, CSV'] / seconds['VW, text']:.2f} times VW's time")
    print(
        f"from a release: {seconds['VW, cache'] / seconds['one pass, release']:.1f} times as fast"
    )


if __name__ == "__main__":
    main()
