"""Score rows with a model."""

import itertools
from collections.abc import Iterator
from typing import Unpack

import pyarrow as pa

from hideleaf.analyst.learning.decisions import DecisionRule
from hideleaf.analyst.learning.drift import Tally, watch_of
from hideleaf.analyst.learning.scoring import (
    PredictResult,
    predicted,
    prediction_schema,
    scored_in_runs,
    write_predictions,
)
from hideleaf.core.tables import ReadOptions, TableLike
from hideleaf.models import open_model
from hideleaf.owner.keys import KeyLike
from hideleaf.owner.sources import ScoringInput, Source
from hideleaf.spec.output import PathName, check_output
from hideleaf.workers.cluster import ClusterLike, by_file, workers_of


def predict(
    model: PathName,
    source: TableLike,
    *,
    output: PathName | None = None,
    key: KeyLike = None,
    id: str | None = None,
    positive: str | None = None,
    threshold: float | None = None,
    plan: PathName | None = None,
    cluster: ClusterLike = None,
    **reading: Unpack[ReadOptions],
) -> PredictResult:
    """Score rows with a model. No label column is needed.

    There is one row for each input row, in order: the column `id` if given, `prediction`, then
    `p_<class>` for each class.

    Args:
        model: A file that `train` wrote.
        source: A release, or a clear table.
        output: A CSV or .parquet file to write. Without one, the result's `table` has the rows.
        key: The owner's key, as a file's path or 32 bytes. By default $HIDELEAF_KEY_FILE.
        id: A column to copy beside the scores.
        positive: The class that a threshold is for. Of two, by default the second.
        threshold: Choose `positive` from this probability up, and otherwise the likeliest other.
        plan: For a release that another tool has rewritten, the one that it came from.
        cluster: `local`, a Dask scheduler's address or a `Client`, to share the rows among.
        **reading: How to read the table; see docs/tables.md.

    Example:
        >>> import hideleaf
        >>> result = hideleaf.predict("model.safetensors", "new_people.csv", key="owner.key")
        >>> result.table.column_names
        ['prediction', 'p_<=50K', 'p_>50K']
    """
    path = None if output is None else check_output(output, [model, source, plan])
    loaded = open_model(model)
    schema = prediction_schema(loaded, id)
    rule = DecisionRule.of(loaded.classes, positive, threshold=threshold)
    opened = Source(source, reading, plan, key)
    fitted = ScoringInput.of(opened, loaded.plan, str(model), key, labelled=False)
    watch = watch_of(loaded, fitted.known)

    def scored(part: Source) -> Iterator[tuple[pa.RecordBatch, Tally]]:
        rows = fitted.rows(part)
        if id is not None:
            rows.carry_id(id)
        return scored_in_runs(loaded, rows, watch, lambda run: predicted(loaded, schema, run, rule))

    with workers_of(cluster, secret=opened.release is None) as workers:
        files = by_file(workers, opened, lambda part: list(scored(part)), fitted.columns)
        batches = itertools.chain.from_iterable(files) if workers else scored(opened)
        return write_predictions(loaded, batches, schema, path, watch)
