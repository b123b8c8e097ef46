"""Model quality against what the audit recovers, for each way of protecting a table."""

import argparse
import logging
import os
import re
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import hideleaf

LABELS = {"adult": "income", "bank": "y"}
EPSILONS = (32, 16, 8, 4)
MIN_COUNT = 200


def plans(table: Path, label: str) -> Iterator[tuple[str, str]]:
    hashed = hideleaf.plan(table, label=label).text
    names = re.findall(r"^\[columns\..*\]$", hashed, re.M)
    kept = "".join(f'{name}\nmethod = "keep"\n' for name in names)
    yield "clear", f'format = 1\nlabel = "{label}"\n{kept}'
    yield "hashed", hashed
    yield (
        f"`min_count = {MIN_COUNT}`",
        hashed.replace('"hash"\n', f'"hash"\nmin_count = {MIN_COUNT}\n'),
    )
    for epsilon in EPSILONS:
        draft = hideleaf.plan(table, label=label, epsilon=epsilon, design="split")
        yield f"split ε = {epsilon}", draft.text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds learn/NAME_train.csv.gz")
    parser.add_argument("--tables", nargs="+", default=list(LABELS))
    options, key = parser.parse_args(), os.urandom(32)
    logging.disable(logging.WARNING)
    print("| Table | Plan | Log loss | AUC | Recovered | By guessing | Unique rows |")
    for name in options.tables:
        training, test = (
            options.data / f"learn/{name}_{part}.csv.gz" for part in ("train", "test")
        )
        for title, text in plans(training, LABELS[name]):
            with tempfile.TemporaryDirectory() as scratch:
                plan, release, model = (
                    Path(scratch, each) for each in ("plan", "release", "model")
                )
                plan.write_text(text, "utf-8")
                hideleaf.protect(training, plan=plan, key=key, output=release)
                hideleaf.train(release, output=model)
                quality = hideleaf.evaluate(model, test, key=key)
                audit = hideleaf.audit(release, original=training, key=key)
            features = [column for column in audit.columns if column.name != LABELS[name]]
            best = statistics.mean(column.recovered for column in features)
            guessed = [column.baseline for column in features if column.baseline]
            print(
                f"| {name} | {title} | {quality.log_loss:.3f} | {quality.auc:.3f} | {best:.0%} | "
                f"{f'{statistics.mean(guessed):.0%}' if guessed else ''} | "
                f"{'' if audit.unique_rows is None else f'{audit.unique_rows:.0%}'} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
