"""Explain a model to its owner."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Unpack

import numpy as np

from hideleaf.analyst.learning.model import OnlineModel
from hideleaf.api._sources import Source
from hideleaf.core.model_file import ModelFile
from hideleaf.core.tables import Batch, ReadOptions, TableLike, even_sample
from hideleaf.owner.effects import Explainer
from hideleaf.owner.explanations import ExplainResult as ExplainResult
from hideleaf.owner.explanations import Pair, Summary
from hideleaf.owner.keys import KeyLike
from hideleaf.owner.sealing import KeyedPlan
from hideleaf.spec.errors import HideleafError, TableError
from hideleaf.spec.output import PathName

# The sample is as large as this many tokens and pairs allow.
TERMS_SAMPLED = 1_500_000
MIN_SAMPLE, MAX_SAMPLE = 200, 65_536


def explain(
    model: PathName,
    table: TableLike,
    *,
    key: KeyLike = None,
    row: int | None = None,
    top: int = 20,
    plot: PathName | None = None,
    **reading: Unpack[ReadOptions],
) -> ExplainResult:
    """Give the strongest columns, values and pairs in `table`, or the reasons for one `row`.

    `row` counts data rows from 1, as `predict` writes them. The result shows cells in the clear.

    Example: `hideleaf.explain("model.safetensors", "people.csv", key="owner.key").features`
    """
    if top < 1 or (row is not None and row < 1):
        raise HideleafError("`top=` and `row=` count from 1")
    if plot is not None:
        from hideleaf.report.charts import check_chart

        check_chart(plot)
    loaded = OnlineModel.from_file(ModelFile.read(model), str(model))
    explainer = Explainer(loaded, KeyedPlan.of_sealed(loaded.plan, key, str(model)).hashed)
    opened = Source(table, reading).table(list(explainer.columns))
    asked: list[Batch] = []
    size = min(MAX_SAMPLE, max(MIN_SAMPLE, TERMS_SAMPLED // explainer.terms_per_row()))
    sample = even_sample(_noting(opened.batches(list(explainer.columns)), row, asked), size)
    summary = Summary(explainer, itertools.chain.from_iterable(map(explainer.effects, sample)))
    if not summary.rows:
        raise TableError("every row was skipped, so there is nothing to explain", opened.source)
    if row is None:
        result = summary.result(loaded.classes, summary.means(), top)
    else:
        effects = next(itertools.chain.from_iterable(map(explainer.effects, asked)), None)
        if effects is None:
            raise TableError(f"there is no usable data row {row}; check `row=`", opened.source)
        result = summary.result_for_row(loaded, row, effects, top)
    if plot is not None:
        from hideleaf.report.explanation import draw_explanation

        bars = [
            (f"{each.column}: {each.value}", each.weight, each.target) for each in result.features
        ]
        bars += [(_pair_text(pair), pair.weight, pair.target) for pair in result.pairs]
        strengths = [(" × ".join(each.columns), each.strength) for each in result.columns]
        draw_explanation(plot, str(loaded.plan.public.label), row, bars, strengths)
    return result


def _pair_text(pair: Pair) -> str:
    return " × ".join(map("{}: {}".format, pair.columns, pair.values))


def _noting(batches: Iterable[Batch], row: int | None, found: list[Batch]) -> Iterator[Batch]:
    seen = 0
    for batch in batches:
        if row is not None and seen < row <= seen + len(batch):
            found.append(batch.take(np.array([row - seen - 1])))
        seen += len(batch)
        yield batch
