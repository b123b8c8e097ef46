"""Run a model over rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from hideleaf.analyst.learning.metrics import ClassScores, NumberScores, log_probabilities
from hideleaf.analyst.learning.noisy_labels import DebiasedScores, NoisyLabel, targets_and_weights
from hideleaf.core.arrays import Array
from hideleaf.core.cells.labels import Classes
from hideleaf.core.model import TrainedModel
from hideleaf.core.protected import ID_FIELD, ProtectedRows
from hideleaf.core.tables import Batch, write_or_hold
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import HideleafError, TableError
from hideleaf.spec.notices import report_progress

Scores = ClassScores | NumberScores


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


def prediction_schema(model: TrainedModel, id_column: str | None) -> pa.Schema:
    fields = [("prediction", pa.string() if model.classes else pa.float64())]
    fields += [(f"p_{name}", pa.float64()) for name in model.classes]
    if id_column is None:
        return pa.schema(fields)
    if fold(id_column) in [fold(name) for name, _ in fields]:
        raise HideleafError(f"the output has its own column {id_column!r}; rename the id column")
    return pa.schema([(id_column, pa.string()), *fields])


def predictions(
    model: TrainedModel, rows: ProtectedRows, schema: pa.Schema
) -> Iterator[pa.RecordBatch]:
    """Yield a row for each input row, which is empty but for its id if the row was skipped."""
    classes = pa.array(model.classes, pa.string())

    def predict(batch: Batch) -> pa.RecordBatch:
        scored = model.margins(batch)
        margins = np.zeros((len(batch), scored.shape[1]))
        margins[~batch.skipped] = scored
        columns = [batch[ID_FIELD]] if ID_FIELD in batch.columns else []
        if len(classes):
            columns.append(classes.take(pa.array(margins.argmax(axis=1), mask=batch.skipped)))
            margins = np.exp(log_probabilities(margins))
        columns += [pa.array(column, mask=batch.skipped) for column in margins.T.copy()]
        return pa.record_batch(columns, schema=schema)

    return rows.map(predict)


def write_predictions(
    model: TrainedModel, batches: Iterable[pa.RecordBatch], schema: pa.Schema, output: Path | None
) -> PredictResult:
    seen = skipped = 0

    def counted() -> Iterator[pa.RecordBatch]:
        nonlocal seen, skipped
        for batch in batches:
            seen, skipped = seen + len(batch), skipped + batch["prediction"].null_count
            report_progress(f"scored {seen:,} rows")
            yield batch

    table = write_or_hold(output, schema, counted())
    return PredictResult(seen - skipped, skipped, model.classes, output, table)


def measure(
    model: TrainedModel, rows: ProtectedRows, noisy: NoisyLabel | None = None
) -> tuple[Scores, int]:
    """Return the model's scores against the label, and the number of rows skipped.

    `noisy` is given where the rows hold reports of the label, not the label.
    """
    public = model.plan.public
    classes = Classes(str(public.label), model.classes)
    scores = ClassScores(len(classes.names)) if classes.names else NumberScores()
    if noisy and noisy.classes:
        scores = DebiasedScores(len(classes.names), noisy.noise_rate)
    skipped = 0

    def compare(batch: Batch) -> tuple[Array, Array, Array, int]:
        targets, weights = targets_and_weights(batch, public, classes, noisy)
        margins = model.margins(batch)
        return margins, targets[~batch.skipped], weights[~batch.skipped], int(batch.skipped.sum())

    for margins, targets, weights, skipped_here in rows.map(compare):
        scores.add(margins, targets, weights)
        skipped += skipped_here
        report_progress(f"scored {scores.loss.rows:,} rows")
    return scores, skipped


def total_of(parts: Iterator[tuple[Scores, int]]) -> tuple[Scores, int]:
    """Add up what `measure` gave for each file."""
    scores, skipped = next(parts)
    for more, more_skipped in parts:
        scores.merge(more)  # type: ignore[arg-type]
        skipped += more_skipped
    if not scores.loss.weight:
        raise TableError("every row was skipped or has no weight, so there is nothing to measure")
    return scores, skipped
