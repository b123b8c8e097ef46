"""Synthetic tables at epsilon 1: a model trained on them, and their distance from the real rows."""

import argparse
import itertools
import json
import tempfile
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from accuracy import LABELS
from measuring import hideleaf
from sklearn.metrics import log_loss, roc_auc_score

# Numbers with more values than this are compared by their deciles.
MAX_EXACT_VALUES = 20


def read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


def pair_distance(real: pd.DataFrame, synthetic: pd.DataFrame) -> float:
    """Return the mean total variation distance over all pairs of columns."""
    codes = {}
    for name in real:
        both = pd.concat([real[name], synthetic[name]])
        if pd.api.types.is_numeric_dtype(real[name]):
            both = pd.to_numeric(both, errors="coerce").astype(float)
            if real[name].nunique() > MAX_EXACT_VALUES:
                deciles = real[name].quantile(np.arange(1, 10) / 10).unique()
                both = pd.Series(np.where(both.isna(), -1, deciles.searchsorted(both)))
        codes[name] = pd.factorize(both, use_na_sentinel=False)[0]
    signs = np.repeat([1 / len(real), -1 / len(synthetic)], [len(real), len(synthetic)])
    distances = [
        abs(np.bincount(pd.factorize(left * (right.max() + 1) + right)[0], signs)).sum() / 2
        for left, right in itertools.combinations(codes.values(), 2)
    ]
    return float(np.mean(distances))


def model_quality(training: pd.DataFrame, test: pd.DataFrame, label: str) -> tuple[float, float]:
    """Return LightGBM's AUC and log loss on the test rows."""
    both = pd.concat([training, test]).drop(columns=label)
    for name in both:
        numeric = pd.api.types.is_numeric_dtype(test[name])
        both[name] = (
            pd.to_numeric(both[name], "coerce") if numeric else both[name].astype("category")
        )
    model = lightgbm.LGBMClassifier(num_leaves=15, n_estimators=300, learning_rate=0.05, verbose=-1)
    positive = test[label].max()
    model.fit(both[: len(training)], training[label] == positive)
    scores, truth = model.predict_proba(both[len(training) :])[:, 1], test[label] == positive
    return roc_auc_score(truth, scores), log_loss(truth, scores)


def public_plan(real: pd.DataFrame) -> str:
    """Stand in for public knowledge with the table's own ranges and lists, as AIM is given."""
    lines = ["format = 1"]
    for name in real:
        lines += [f"[columns.{json.dumps(name)}]", 'method = "central"']
        if pd.api.types.is_numeric_dtype(real[name]):
            lines.append(f"range = [{real[name].min()}, {real[name].max()}]")
        else:
            lines.append(f"values = {json.dumps(sorted(real[name].dropna().unique()))}")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds learn/NAME_train.csv.gz")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--tables", default="adult,bank")
    options = parser.parse_args()
    print("table    domain     AUC     log loss  distance  seconds")
    for name, given in itertools.product(options.tables.split(","), (False, True)):
        source, label = options.data / f"learn/{name}_train.csv.gz", LABELS[name]
        real, test, figures = read(source), read(options.data / f"learn/{name}_test.csv.gz"), []
        with tempfile.TemporaryDirectory() as scratch:
            plan, output = Path(scratch, "plan.toml"), Path(scratch, "synthetic.csv")
            plan.write_text(public_plan(real))
            flags = "--epsilon", 1, "--label", label, "-o", output, *("--plan", plan) * given
            for _ in range(options.runs):
                seconds, synthetic = hideleaf("synthesize", source, *flags).seconds, read(output)
                quality = model_quality(synthetic, test, label)
                figures.append([*quality, pair_distance(real, synthetic), seconds])
        shown = "{:.4f}  {:.4f}    {:.4f}    {:.1f}".format(*np.mean(figures, axis=0))
        print(f"{name:8} {'public' if given else 'paid for':10} {shown}", flush=True)


if __name__ == "__main__":
    main()
