"""How near reconstructions come to the truth, and whether their intervals and forecasts hold.

python benchmarks/randomized_accuracy.py numbers|categories|label --data DIR [--runs N]
"""

import argparse
import logging
import re
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from scipy.stats import wasserstein_distance

import hideleaf

ADULT = "learn/adult_train.csv.gz"
NUMBERS = {"age": (ADULT, [17, 90]), "air_time": ("numbers/air_time.csv.gz", [0, 700])}
CATEGORIES = {"sex": 1, "race": 1, "education": 1, "occupation": 3}


def write_plan(folder, column, settings):
    plan = folder / "plan.toml"
    plan.write_text(f'format = 1\n[columns.{column}]\nmethod = "randomize"\n{settings}\n')
    return plan


def reconstructions(table, plan, runs):
    release = plan.with_suffix(".parquet")
    for _ in range(runs):
        hideleaf.protect(table, plan=plan, output=release)
        yield hideleaf.reconstruct(release, column=table.column_names[0])


def forecasts(table, plan):
    noise_rate, informed = (
        hideleaf.forecast(plan, rows=len(table), like=like).columns[0].error
        for like in (None, table)
    )
    return f"forecast {noise_rate:.3g}, with --like {informed:.3g}"


def covers(interval, truth):
    return interval[0] <= truth <= interval[1]


def numbers(options, folder):
    for column in options.only or NUMBERS:
        file, ends = NUMBERS[column]
        table = pyarrow.csv.read_csv(options.data / file).select([column]).drop_null()
        truth = table[column].to_numpy()
        values, counts = np.unique(truth, return_counts=True)
        plan = write_plan(folder, column, f"range = {ends}\nepsilon = {options.epsilon}")
        errors, covered = [], {"bins": [], "bands": [], "mean": [], "quantiles": []}
        for found in reconstructions(table, plan, options.runs or 10):
            centres, shares = np.array([((b.low + b.high) / 2, b.share) for b in found.bins]).T
            errors.append(wasserstein_distance(centres, values, shares, counts))
            for kind, bins in (("bins", found.bins), ("bands", found.bands)):
                edges = [bins[0].low, *(each.high for each in bins)]
                true_shares = np.histogram(values, edges, weights=counts)[0] / len(truth)
                covered[kind] += map(covers, (each.interval for each in bins), true_shares)
            covered["mean"].append(covers(found.mean.interval, truth.mean()))
            for level, estimate in found.quantiles.items():
                true_quantile = np.quantile(truth, float(level))
                covered["quantiles"].append(covers(estimate.interval, true_quantile))
        print(
            f"{column}: Wasserstein-1 {np.mean(errors):.3f}, of the first 10 runs "
            f"{np.mean(errors[:10]):.3f}, one run's deviation {np.std(errors, ddof=1):.2f};",
            f"{forecasts(table, plan)}; coverage of",
            ", ".join(f"{kind} {np.mean(hits):.1%}" for kind, hits in covered.items()),
        )


def categories(options, folder):
    for column in options.only or CATEGORIES:
        table = pyarrow.csv.read_csv(options.data / ADULT).select([column])
        table = pa.table({column: [cell for cell in table[column].to_pylist() if cell != "?"]})
        values, counts = np.unique(table[column].to_pylist(), return_counts=True)
        truth, epsilon = counts / len(table), CATEGORIES[column]
        plan = write_plan(folder, column, f"values = {values.tolist()}\nepsilon = {epsilon}")
        gaps, covered = [], []
        for found in reconstructions(table, plan, options.runs or 400):
            gaps += [each.share - share for each, share in zip(found.bins, truth, strict=True)]
            covered += map(covers, (each.interval for each in found.bins), truth)
        print(
            f"{column}, {len(values)} values at epsilon {epsilon}:",
            f"coverage {np.mean(covered):.1%};",
            f"error of a share {np.sqrt(np.mean(np.square(gaps))):.3g}; {forecasts(table, plan)}",
        )


def label(options, folder):
    key, plan, release, model = (folder / name for name in ("key", "plan", "release", "model"))
    hideleaf.keygen(key)
    hideleaf.plan(options.data / ADULT, label="income", output=plan)
    settings = f'method = "randomize"\nvalues = ["<=50K", ">50K"]\nepsilon = {options.epsilon}'
    plan.write_text(re.sub('method = "keep"', settings, plan.read_text()))
    for _ in range(options.runs or 10):
        hideleaf.protect(options.data / ADULT, plan=plan, key=key, output=release)
        hideleaf.train(release, output=model)
        found = hideleaf.evaluate(model, options.data / "learn/adult_test.csv.gz", key=key)
        print(
            f"log loss {found.log_loss:.4f}, AUC {found.auc:.4f}, mean prediction "
            f"{found.mean_prediction:.4f}, true rate {found.positive_rate:.4f}",
            flush=True,
        )


def main():
    parts = {part.__name__: part for part in (numbers, categories, label)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--runs", type=int)
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--epsilon", type=float, default=1)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        parts[options.part](options, Path(folder))


if __name__ == "__main__":
    main()
