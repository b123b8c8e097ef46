"""Test log loss of `train --epsilon` with no bounds given, beside a constant and DP-EBM."""

import argparse
import logging
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import LABELS
from sklearn.metrics import log_loss

import hideleaf


def peer_loss(training: pd.DataFrame, test: pd.DataFrame, label: str) -> float:
    """DP-EBM at epsilon 1 and its defaults, told each column's kind and true bounds."""
    from interpret.privacy import DPExplainableBoostingClassifier

    names = training.columns.drop(label)
    numbers = training[names].select_dtypes("number").columns
    low, high = training[numbers].min(), training[numbers].max()
    # It takes no missing cells.
    known, new = (each[names].fillna(low).fillna("") for each in (training, test))
    model = DPExplainableBoostingClassifier(
        feature_types=["continuous" if name in numbers else "nominal" for name in names],
        privacy_bounds={names.get_loc(name): (low[name], high[name]) for name in numbers},
        epsilon=1,
        delta=1e-6,
    )
    return log_loss(test[label], model.fit(known, training[label]).predict_proba(new))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds learn/NAME_train.csv.gz")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--epsilons", default="0.1,0.5,1,4")
    parser.add_argument("--peer", action="store_true", help="needs interpret-core")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    print(f"table    constant  the mean (and worst) at epsilon {options.epsilons}; DP-EBM")
    for name, label in LABELS.items():
        paths = [options.data / f"learn/{name}_{part}.csv.gz" for part in ("train", "test")]
        training, test = map(pd.read_csv, paths)
        shares = training[label].value_counts(normalize=True)
        cells = [f"{name:8} {-np.log(test[label].map(shares)).mean():.4f}  "]
        for epsilon in map(float, options.epsilons.split(",")):
            losses = []
            for _ in range(options.runs):
                with tempfile.TemporaryDirectory() as scratch:
                    model = Path(scratch, "model")
                    hideleaf.train(paths[0], label=label, epsilon=epsilon, output=model)
                    losses.append(hideleaf.evaluate(model, paths[1]).log_loss)
            cells.append(f"{np.mean(losses):.4f} ({max(losses):.4f})")
        if options.peer:
            losses = [peer_loss(training, test, label) for _ in range(options.runs)]
            cells.append(f"{np.mean(losses):.4f}")
        print(*cells, sep="  ", flush=True)


if __name__ == "__main__":
    main()
