"""The demo's first chapter: train on a table that the analyst cannot read."""

import time
from pathlib import Path

import pyarrow.parquet as pq

from hideleaf import evaluate, keygen, plan, predict, protect, train
from hideleaf.core.tables import Table
from hideleaf.owner.sources import open_plan
from hideleaf.tour.story import CREDIT, DemoChapter, DemoStep, write_census


def tell(folder: Path) -> DemoChapter:
    people, new_people = write_census(folder)
    key, plan_file, model = folder / "owner.key", folder / "plan.toml", folder / "model.safetensors"
    release, test_release = folder / "release.parquet", folder / "test.parquet"
    if not key.exists():
        keygen(key)
    plan(people, label="income", output=plan_file)
    protected = protect(people, plan=plan_file, key=key, output=release)
    protect(new_people, plan=release, key=key, output=test_release)
    trained = train(release, output=model)
    quality = evaluate(model, test_release, plot=folder / "evaluation.png")
    predict(model, new_people, key=key, output=folder / "scores.csv")
    speed = _rows_a_second(people, plan_file, key, folder / "timed.safetensors")
    majority = 0.5 + abs((quality.positive_rate or 0) - 0.5)
    steps = [
        DemoStep(
            f"An owner has {protected.rows:,} census rows ({CREDIT}) and protects them.",
            [
                "hideleaf keygen -o owner.key",
                "hideleaf plan people.csv --label income -o plan.toml",
                "hideleaf protect people.csv --plan plan.toml --key owner.key -o release.parquet",
                "hideleaf protect new_people.csv --plan plan.toml --key owner.key -o test.parquet",
            ],
        ),
        DemoStep("The first row, before and after:", table=_first_row(people, release, key)),
        DemoStep(
            f"An analyst with no key trains on the release. On {quality.rows:,} other rows the "
            f"model has log loss {quality.log_loss:.4f}, AUC {quality.auc:.3f} and accuracy "
            f"{quality.accuracy:.1%}, where guessing the commoner class gets {majority:.1%}.",
            [
                "hideleaf train release.parquet -o model.safetensors",
                "hideleaf evaluate model.safetensors test.parquet --plot evaluation.png",
            ],
        ),
        DemoStep(
            "The owner scores clear rows with the model and the key.",
            ["hideleaf predict model.safetensors new_people.csv --key owner.key -o scores.csv"],
            _first_scores(folder / "scores.csv"),
        ),
        DemoStep(
            f"One pass that reads, hashes and learns ran here at {speed:,.0f} rows a second. "
            "Hashing is pseudonymisation: it hides names and values, but not how often each "
            "occurs, so a recipient who knows the census can still guess many."
        ),
    ]
    figures = {
        "rows": trained.rows,
        "log_loss": quality.log_loss or 0.0,
        "auc": quality.auc or 0.0,
        "accuracy": quality.accuracy or 0.0,
        "rows_per_second": speed,
    }
    return DemoChapter("Learn from a table that you cannot read", steps, figures)


def _rows_a_second(people: Path, plan_file: Path, key: Path, scratch: Path) -> float:
    """Time ten copies of the sample, so that fixed costs do not swamp the figure."""
    started = time.perf_counter()
    rows = train([people] * 10, plan=plan_file, key=key, passes=1, output=scratch).rows
    seconds = time.perf_counter() - started
    scratch.unlink()
    return rows / seconds


def _first_row(people: Path, release: Path, key: Path) -> list[list[str]]:
    clear = Table(people).head(1)[0]
    released = pq.read_table(release).slice(0, 1).to_pylist()[0]
    hashed = open_plan(release, key).hashed
    rows = [["Owner's column", "Value", "Analyst's column", "Tokens"]]
    for name, cells in clear.columns.items():
        if column := hashed.get(name):
            tokens = " ".join(f"{released[level.field]:08x}" for level in column.levels[:2])
            more = " …" if len(column.levels) > 2 else ""
            rows.append([name, cells[0].as_py(), column.released_name, tokens + more])
        else:
            rows.append([name, cells[0].as_py(), name, released[name]])
    return rows


def _first_scores(scores: Path) -> list[list[str]]:
    first = Table(scores).head(3)[0]
    rows = zip(*(cells.to_pylist() for cells in first.columns.values()), strict=True)
    shown = [[label, *(f"{float(p):.3f}" for p in chances)] for label, *chances in rows]
    return [list(first.columns), *shown]
