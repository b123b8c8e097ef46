"""Test log loss with no flag but --label and --model, on six public tables."""

import argparse
import tempfile
from pathlib import Path

from measuring import hideleaf

LABELS = {
    "criteo": "Label",
    "avazu": "click",
    "amazon": "ACTION",
    "adult": "income",
    "bank": "y",
    "flights": "late",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds learn/NAME_train.csv.gz")
    parser.add_argument("--keys", type=int, default=3, help="fresh keys to try on each table")
    parser.add_argument("--model", default="linear")
    options = parser.parse_args()
    print("table     mean    worst   seconds")
    for name, label in LABELS.items():
        losses = []
        for _ in range(options.keys):
            with tempfile.TemporaryDirectory() as scratch:
                key, model = Path(scratch, "key"), Path(scratch, "model")
                training, test = (
                    options.data / f"learn/{name}_{part}.csv.gz" for part in ("train", "test")
                )
                hideleaf("keygen", "-o", key)
                trained = hideleaf(
                    "train",
                    training,
                    "--label",
                    label,
                    "--key",
                    key,
                    "-o",
                    model,
                    "--model",
                    options.model,
                )
                losses.append(hideleaf("evaluate", model, test, "--key", key).result["log_loss"])
        print(f"{name:9} {sum(losses) / len(losses):.4f}  {max(losses):.4f}  {trained.seconds:.1f}")


if __name__ == "__main__":
    main()
