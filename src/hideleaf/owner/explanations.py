"""Sum up the effects in many rows, or set one row's beside their average."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from hideleaf.analyst.explanation import ColumnStrength, ExplainResult, PairEffect, ValueEffect
from hideleaf.analyst.learning.metrics import log_probabilities
from hideleaf.analyst.learning.model import OnlineModel
from hideleaf.core.arrays import Array
from hideleaf.core.tables import Batch, Table, even_sample
from hideleaf.owner.attribution import Cause, Effects, Explainer
from hideleaf.spec.errors import TableError

Columns = tuple[str, ...]
# The sample is as large as this many tokens and pairs allow.
TERMS_SAMPLED = 1_500_000
MIN_SAMPLE, MAX_SAMPLE = 200, 65_536


def explain_rows(
    model: OnlineModel, explainer: Explainer, opened: Table, row: int | None, top: int
) -> ExplainResult:
    asked: list[Batch] = []
    size = min(MAX_SAMPLE, max(MIN_SAMPLE, TERMS_SAMPLED // explainer.terms_per_row()))
    sample = even_sample(_noting(opened.batches(list(explainer.columns)), row, asked), size)
    summary = Summary(explainer, itertools.chain.from_iterable(map(explainer.effects, sample)))
    if not summary.rows:
        raise TableError("every row was skipped, so there is nothing to explain", opened.source)
    if row is None:
        return summary.result(model.classes, summary.means(), top)
    effects = next(itertools.chain.from_iterable(map(explainer.effects, asked)), None)
    if effects is None:
        raise TableError(f"there is no usable data row {row}; check `row=`", opened.source)
    return summary.result_for_row(model, row, effects, top)


def _noting(batches: Iterable[Batch], row: int | None, found: list[Batch]) -> Iterator[Batch]:
    seen = 0
    for batch in batches:
        if row is not None and seen < row <= seen + len(batch):
            found.append(batch.take(np.array([row - seen - 1])))
        seen += len(batch)
        yield batch


def _columns(cause: Cause) -> Columns:
    return tuple(column for column, _ in cause)


class Summary:
    """Each cause's effect and count, and the spread of each column's total, over a sample."""

    def __init__(self, explainer: Explainer, rows: Iterable[Effects]) -> None:
        self._explainer = explainer
        self._effects: Effects = {}
        self._counts: dict[Cause, int] = defaultdict(int)
        totals: dict[Columns, list[list[float]]] = defaultdict(list)
        self.rows = 0
        for effects in rows:
            self.rows += 1
            self._effects |= effects
            for cause, outputs in effects.items():
                self._counts[cause] += 1
                column_totals = totals[_columns(cause)]
                if len(column_totals) < self.rows:
                    column_totals.append(outputs)
                else:
                    column_totals[-1] = list(map(sum, zip(column_totals[-1], outputs, strict=True)))
        self._totals = {
            name: explainer.in_public_units(np.array(each)) for name, each in totals.items()
        }
        self._terms: dict[Columns, int] = defaultdict(int)
        for cause, count in self._counts.items():
            self._terms[_columns(cause)] += count

    def means(self) -> dict[Cause, Array]:
        """Return each cause's effect, less the average of a cause in its column."""
        average = {
            name: each.sum(axis=0) / self._terms[name] for name, each in self._totals.items()
        }
        effects = self._explainer.in_public_units(np.array(list(self._effects.values())))
        return {
            cause: e - average[_columns(cause)]
            for cause, e in zip(self._effects, effects, strict=True)
        }

    def result(
        self, classes: list[str], effects: dict[Cause, Array], top: int, target: int | None = None
    ) -> ExplainResult:
        matrix = np.array(list(effects.values()))
        if target is None and len(classes) > 2:
            targets = matrix.argmax(axis=1)
        else:
            targets = np.full(len(matrix), matrix.shape[1] - 1 if target is None else target)
        weights, causes = matrix[np.arange(len(matrix)), targets], list(effects)
        features: list[ValueEffect] = []
        pairs: list[PairEffect] = []
        # Rank by weight times the root of the row count, so that rare values rank lower.
        reach = np.sqrt([self._counts[cause] for cause in causes]) if target is None else 1
        for place in np.argsort(-abs(weights) * reach, kind="stable").tolist():
            cause, name = causes[place], classes[targets[place]] if classes else None
            figures = float(weights[place]), name, self._counts.get(cause, 0)
            if len(cause) == 1 and len(features) < top:
                features.append(ValueEffect(cause[0][0], cause[0][1], *figures))
            elif len(cause) == 2 and len(pairs) < top:
                pairs.append(
                    PairEffect(list(_columns(cause)), [value for _, value in cause], *figures)
                )
        strengths = [
            ColumnStrength(list(name), float(np.sqrt(each.var(axis=0).mean())))
            for name, each in self._totals.items()
        ]
        strengths.sort(key=lambda each: -each.strength)
        return ExplainResult(self.rows, features, pairs, strengths[:top], None, None, None, None)

    def result_for_row(
        self, model: OnlineModel, row: int, effects: Effects, top: int
    ) -> ExplainResult:
        outputs = np.array(list(effects.values()))
        sharing: dict[Columns, int] = defaultdict(int)
        for cause in effects:
            sharing[_columns(cause)] += 1
        centred = {
            cause: effect - self._totals[_columns(cause)].mean(axis=0) / sharing[_columns(cause)]
            for cause, effect in zip(effects, self._explainer.in_public_units(outputs), strict=True)
        }
        total = (outputs.sum(axis=0) + model.weights.bias[:, 0])[None]
        margins = model.in_public_form(np.pad(total, ((0, 0), (int(model.recipe.baseline), 0))))
        best, classes = int(margins.argmax()), model.classes
        score = (self._explainer.in_public_units(total) if classes else margins)[0, best]
        return dataclasses.replace(
            self.result(classes, centred, top, best),
            row=row,
            prediction=classes[best] if classes else float(margins[0, 0]),
            probability=float(np.exp(log_probabilities(margins))[0, best]) if classes else None,
            average=float(score - sum(effect[best] for effect in centred.values())),
        )
