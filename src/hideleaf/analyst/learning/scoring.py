"""Run a model over rows."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from hideleaf.analyst.learning.decisions import LIKELIEST, DecisionRule, Decisions
from hideleaf.analyst.learning.drift import Tally, Watch
from hideleaf.analyst.learning.metrics import ClassScores, NumberScores, log_probabilities
from hideleaf.analyst.learning.noisy_labels import DebiasedScores, NoisyLabel, targets_and_weights
from hideleaf.core.arrays import Array
from hideleaf.core.cells.labels import Classes
from hideleaf.core.cells.targets import warn_of_other_scale
from hideleaf.core.model import TrainedModel
from hideleaf.core.protected import ID_FIELD, ProtectedRows, Result
from hideleaf.core.tables import Batch, write_or_hold
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import HideleafError, TableError
from hideleaf.spec.notices import report_progress

Scores = ClassScores | NumberScores
MARGINS_AT_ONCE = 1 << 19


@dataclass(frozen=True)
class PredictResult:
    """The scores that `predict` gave, or where it wrote them."""

    rows: int
    """The rows scored. The output also has an empty row for each that was skipped."""
    skipped: int
    classes: list[str]
    output: Path | None
    table: pa.Table | None = field(repr=False)
    """The predictions, when no `output` was given."""
    unseen: dict[str, float] | None = None
    """By column, the share of cells that are new to the model. None if it has no profile."""
    drifted: list[str] | None = None
    """The columns that are unlike those of training."""


def scored_in_runs(
    model: TrainedModel, rows: ProtectedRows, watch: Watch, score: Callable[[Batch], Result]
) -> Iterator[tuple[Result, Tally]]:
    """Score runs of rows that are short enough for their margins to take little memory."""
    step = MARGINS_AT_ONCE // max(1, len(model.classes))

    def of_batch(batch: Batch) -> Iterator[tuple[Result, Tally]]:
        if len(batch) <= step:
            return iter([(score(batch), watch.tally(batch))])
        runs = np.split(np.arange(len(batch)), range(step, len(batch), step))
        # The runs wait for their turn, since several batches are made ahead.
        scored = (score(batch.take(run)) for run in runs)
        return zip(scored, itertools.chain([watch.tally(batch)], iter(Tally, None)), strict=False)

    return itertools.chain.from_iterable(rows.map(of_batch))


def prediction_schema(model: TrainedModel, id_column: str | None) -> pa.Schema:
    fields = [("prediction", pa.string() if model.classes else pa.float64())]
    fields += [(f"p_{name}", pa.float64()) for name in model.classes]
    if id_column is None:
        return pa.schema(fields)
    if fold(id_column) in [fold(name) for name, _ in fields]:
        raise HideleafError(f"the output has its own column {id_column!r}; rename the id column")
    return pa.schema([(id_column, pa.string()), *fields])


def predicted(
    model: TrainedModel, schema: pa.Schema, batch: Batch, rule: DecisionRule = LIKELIEST
) -> pa.RecordBatch:
    """Return a row for each input row, which is empty but for its id if the row was skipped."""
    scored = model.margins(batch)
    margins = np.zeros((len(batch), scored.shape[1]))
    margins[~batch.skipped] = scored
    columns = [batch[ID_FIELD]] if ID_FIELD in batch.columns else []
    if model.classes:
        chosen = pa.array(rule.decide(margins), mask=batch.skipped)
        columns.append(pa.array(model.classes, pa.string()).take(chosen))
        margins = np.exp(log_probabilities(margins))
    mask = batch.skipped if batch.skipped.any() else None
    columns += [pa.array(column, mask=mask) for column in margins.T.copy()]
    return pa.record_batch(columns, schema=schema)


def write_predictions(
    model: TrainedModel,
    batches: Iterable[tuple[pa.RecordBatch, Tally]],
    schema: pa.Schema,
    output: Path | None,
    watch: Watch,
) -> PredictResult:
    seen, skipped, tally = 0, 0, Tally()

    def counted() -> Iterator[pa.RecordBatch]:
        nonlocal seen, skipped
        for batch, more in batches:
            tally.merge(more)
            seen, skipped = seen + len(batch), skipped + batch["prediction"].null_count
            report_progress(f"scored {seen:,} rows")
            yield batch

    table = write_or_hold(output, schema, counted())
    return PredictResult(
        seen - skipped, skipped, model.classes, output, table, *watch.verdict(tally)
    )


@dataclass(repr=False)
class Measured:
    """What `evaluate` adds up over batches and files."""

    scores: Scores
    decisions: Decisions | None
    """None for a number, and for randomized labels."""
    tally: Tally = field(default_factory=Tally)
    skipped: int = 0


def measure(
    model: TrainedModel,
    rows: ProtectedRows,
    noisy: NoisyLabel | None,
    rule: DecisionRule,
    watch: Watch,
) -> Measured:
    """`noisy` is given where the rows hold reports of the label, not the label."""
    public, count = model.plan.public, len(model.classes)
    classes = Classes(str(public.label), model.classes)
    if noisy and noisy.classes:
        total = Measured(DebiasedScores(count, noisy.noise_rate, rule.positive), None)
    elif count:
        total = Measured(ClassScores(count, rule.positive), Decisions(count, rule))
    else:
        total = Measured(NumberScores(), None)

    def compare(batch: Batch) -> tuple[tuple[Array, Array, Array], int]:
        targets, weights = targets_and_weights(batch, public, classes, noisy)
        margins, usable = model.margins(batch), ~batch.skipped
        if not (classes.names or noisy):
            warn_of_other_scale(batch.source, classes.column, targets[usable], margins)
        return (margins, targets[usable], weights[usable]), int((~usable).sum())

    for (scored, skipped), tally in scored_in_runs(model, rows, watch, compare):
        total.scores.add(*scored)
        if total.decisions:
            total.decisions.add(*scored)
        total.tally.merge(tally)
        total.skipped += skipped
        report_progress(f"scored {total.scores.loss.rows:,} rows")
    return total


def total_of(parts: Iterator[Measured]) -> Measured:
    total = next(parts)
    for part in parts:
        total.scores.merge(part.scores)  # type: ignore[arg-type]
        if total.decisions and part.decisions:
            total.decisions.merge(part.decisions)
        total.tally.merge(part.tally)
        total.skipped += part.skipped
    if not total.scores.loss.weight:
        raise TableError("every row was skipped or has no weight, so there is nothing to measure")
    return total
