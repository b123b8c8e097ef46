"""How often a recoded column is named, and how often fresh rows raise a notice."""

import argparse
import logging
import secrets
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import LABELS

import hideleaf

TRAINING_ROWS, TRIALS = 8000, 20


def recoded(cells: pd.Series) -> pd.Series:
    """Give text another spelling, and numbers other units and another origin."""
    return cells * 1000 + 7 if pd.api.types.is_numeric_dtype(cells) else "new " + cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds learn/NAME_train.csv.gz")
    folder, generator = parser.parse_args().data / "learn", np.random.default_rng(0)
    logging.getLogger("hideleaf").setLevel(logging.ERROR)
    print(f"table     named  false alarms, of {TRIALS}")
    for name, label in LABELS.items():
        table = pd.read_csv(folder / f"{name}_train.csv.gz").sample(frac=1, random_state=0)
        training, others = table[:TRAINING_ROWS], table[TRAINING_ROWS:].drop(columns=label)
        key, missed, alarms = secrets.token_bytes(32), [], 0
        with tempfile.TemporaryDirectory() as scratch:
            model = Path(scratch, "model")
            hideleaf.train(training, label=label, key=key, passes=1, output=model)
            for _ in range(TRIALS):
                fresh = others.sample(generator.choice([200, 2000]), random_state=generator)
                alarms += bool(hideleaf.predict(model, fresh, key=key).drifted)
                column = str(generator.choice(fresh.columns))
                changed = fresh.assign(**{column: recoded(fresh[column])})
                if column not in hideleaf.predict(model, changed, key=key).drifted:
                    missed.append(column)
        print(f"{name:9} {TRIALS - len(missed):<6} {alarms:<3}", *missed, flush=True)


if __name__ == "__main__":
    main()
