"""`train`, `evaluate` and `predict`."""

from collections.abc import Iterator
from typing import Annotated, Any

import typer

import hideleaf
from hideleaf.cli._console import aligned, call, show
from hideleaf.cli._join import describe_gains
from hideleaf.cli._options import (
    PLAN_HELP,
    Budget,
    Cluster,
    Delta,
    Epsilon,
    Json,
    KeyPath,
    Label,
    LedgerPath,
    ModelPath,
    Output,
    Person,
    Sources,
    Task,
    Weight,
    option,
    reads_tables,
)
from hideleaf.cli._remedies import with_flags
from hideleaf.core.guarantee import statement
from hideleaf.models import KINDS

app = typer.Typer()
MAX_CLASSES_SHOWN = 12
Positive = Annotated[str | None, option("CLASS", "The class of interest; of two, the second.")]
Threshold = Annotated[float | None, option("P", "Choose that class from this probability up.")]
Origin = Annotated[
    str | None, option("FILE", "For a release that another tool rewrote, the one it came from.")
]


@app.command()
@reads_tables
def train(
    source: Sources,
    output: Output,
    label: Label = None,
    task: Task = None,
    weight: Weight = None,
    plan: Annotated[str | None, option("FILE", PLAN_HELP)] = None,
    key: KeyPath = None,
    model: Annotated[str | None, option("NAME", f"One of: {', '.join(KINDS)}.")] = None,
    method: Annotated[
        str | None, option("NAME", "For a tree: mixture, global, byclass or local.")
    ] = None,
    pairs: Annotated[str | None, option("A:B,C:D", "Pair only these columns.")] = None,
    passes: Annotated[
        int | None, option("N", "Passes over the rows; 1 streams them in order.")
    ] = None,
    bits: Annotated[int | None, option("B", "Use 2^B weights.")] = None,
    rate: Annotated[float | None, option("R", "The learning rate.")] = None,
    l1: Annotated[
        float | None, option("L", "An L1 penalty, for a small model; try 1 to 10.")
    ] = None,
    resume: Annotated[str | None, option("MODEL", "Go on from this model or checkpoint.")] = None,
    checkpoint_every: Annotated[
        int | None, option("ROWS", "Save to the output this often.")
    ] = None,
    validate: Annotated[
        str | None, option("ROWS", "Hold out: runs, random, last, time:COLUMN or group:COLUMN.")
    ] = None,
    cluster: Cluster = None,
    epsilon: Epsilon = None,
    delta: Delta = None,
    person: Person = None,
    ledger: LedgerPath = None,
    budget: Budget = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Train a model on a release, or on a clear table with a key or an epsilon.

    What you do not set is chosen from the data.

    Example: `hideleaf train release.parquet -o model.safetensors`

    Safe to hand to anyone: `hideleaf train people.csv --label income --epsilon 1 -o model`

    In one step: `hideleaf train people.csv --label income --key owner.key -o model.safetensors`
    """
    result = call(hideleaf.train, locals())
    show(result, as_json, _describe_training(result))


def _describe_training(result: "hideleaf.TrainResult") -> Iterator[str]:
    rows = (
        f"about {result.rows:,} rows"
        if result.seconds is None
        else f"{result.rows:,} rows in {result.seconds:.1f} s"
    )
    yield f"Trained the {result.model} model on {rows}."
    # Indented lines are figures and rules, which may quote the table.
    yield from (line if line.startswith(" ") else with_flags(line) for line in result.summary)
    if result.labels == "randomized" and result.measured_on != "estimate":
        yield "That is measured against randomized labels, and includes their noise."
    if result.privacy:
        yield statement(result.privacy)
    yield f"Wrote {result.output}."


@app.command()
@reads_tables
def evaluate(
    model: ModelPath,
    source: Sources,
    key: KeyPath = None,
    plot: Annotated[str | None, option("FILE", "Draw the curves here.")] = None,
    positive: Positive = None,
    threshold: Threshold = None,
    min_precision: Annotated[
        float | None, option("P", "Find the threshold that gives this precision.")
    ] = None,
    min_recall: Annotated[
        float | None, option("R", "Find the threshold that gives this recall.")
    ] = None,
    plan: Origin = None,
    cluster: Cluster = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Measure a model on labelled rows: log loss, AUC, precision, recall and calibration.

    Example: `hideleaf evaluate model.safetensors test.parquet --plot curves.png`
    """
    result = call(hideleaf.evaluate, locals())
    show(result, as_json, _describe_quality(result, threshold is None))


def _describe_quality(result: "hideleaf.EvaluateResult", sought: bool) -> Iterator[str]:
    from hideleaf.analyst.learning.evaluation import FIGURES

    rows = [[f"On {result.rows:,} rows", "", "95% interval"]]
    for name, title in FIGURES.items():
        if interval := result.intervals.get(name):
            rows.append(
                [title, f"{getattr(result, name):.4f}", "{:.4f} to {:.4f}".format(*interval)]
            )
    yield from aligned(rows)
    if result.labels == "debiased":
        yield "The labels are randomized; these figures are debiased, to estimate the true ones."
    elif result.labels == "randomized":
        yield "The labels are randomized, and these errors include their noise."
    yield from describe_gains(result.owners)
    yield from _describe_decisions(result, sought)
    if not result.calibration:
        return
    yield ""
    yield (
        f"Calibration for {result.positive or 'the predicted class'}: predicted "
        f"{result.mean_prediction:.4f} on average, observed {result.positive_rate:.4f}."
    )
    groups = [
        [
            f"{g.rows:,}",
            f"{g.predicted:.4f}",
            f"{g.observed:.4f}",
            "{:.4f} to {:.4f}".format(*g.interval),
        ]
        for g in result.calibration
    ]
    yield from aligned([["Rows", "Predicted", "Observed", "95% interval"], *groups])


def _describe_decisions(result: "hideleaf.EvaluateResult", sought: bool) -> Iterator[str]:
    if result.confusion is None:
        return
    whose = f"for {result.positive}" if result.positive else "means over the classes"
    at = "" if result.threshold is None else f", at a threshold of {result.threshold}"
    yield f"Precision and recall are {whose}{at}."
    if at and sought:
        yield "It was chosen on these rows, so check it on others with --threshold."
    if len(result.classes) <= MAX_CLASSES_SHOWN:
        rows = [
            [name, *(f"{each:,.10g}" for each in row)]
            for name, row in zip(result.classes, result.confusion, strict=True)
        ]
        yield from ("", *aligned([["True \\ chosen", *result.classes], *rows]))


@app.command()
@reads_tables
def predict(
    model: ModelPath,
    source: Sources,
    output: Output,
    key: KeyPath = None,
    id: Annotated[str | None, option("COLUMN", "A column to copy beside the scores.")] = None,
    positive: Positive = None,
    threshold: Threshold = None,
    plan: Origin = None,
    cluster: Cluster = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Score rows with a model, into CSV or (by its name) Parquet.

    Example: `hideleaf predict model.safetensors new.csv --key owner.key --id email -o scores.csv`
    """
    result = call(hideleaf.predict, locals())
    show(result, as_json, [f"Scored {result.rows:,} rows into {result.output}."])
