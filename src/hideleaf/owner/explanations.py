"""Sum up the effects in many rows, or set one row's beside their average."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from hideleaf.analyst.explanation import ColumnStrength, ExplainResult, PairEffect, ValueEffect
from hideleaf.analyst.learning.metrics import log_probabilities
from hideleaf.core.arrays import Array
from hideleaf.core.tables import Batch, Table, even_sample
from hideleaf.owner.attribution import Cause, Effects, Explainer, against_others
from hideleaf.spec.errors import TableError

Columns = tuple[str, ...]
# The sample is as large as this many tokens and pairs allow.
TERMS_SAMPLED = 1_500_000
MIN_SAMPLE, MAX_SAMPLE = 200, 65_536


def explain_rows(
    classes: list[str], explainer: Explainer, opened: Table, row: int | None, top: int
) -> ExplainResult:
    asked: list[Batch] = []
    size = min(MAX_SAMPLE, max(MIN_SAMPLE, TERMS_SAMPLED // explainer.terms_per_row()))
    sample = even_sample(_noting(opened.batches(list(explainer.columns)), row, asked), size)
    rows = itertools.chain.from_iterable(map(explainer.effects, sample))
    if (first := next(rows, None)) is None:
        raise TableError("every row was skipped, so there is nothing to explain", opened.source)
    summary = Summary(itertools.chain([first], rows))
    if row is None:
        return summary.result(classes, summary.means(), top)
    effects = next(itertools.chain.from_iterable(map(explainer.effects, asked)), None)
    if effects is None:
        raise TableError(f"there is no usable data row {row}; check `row=`", opened.source)
    mean = float(np.vstack(list(map(explainer.margins, sample))).mean())
    result = summary.result_for_row(classes, effects, explainer.margins(asked[0]), mean, top)
    return dataclasses.replace(result, row=row)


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

    def __init__(self, rows: Iterable[Effects]) -> None:
        numbers: dict[Cause, int] = {}
        causes, effects = [np.zeros(0, int)], []
        for row in rows:
            causes.append(np.array([numbers.setdefault(cause, len(numbers)) for cause in row]))
            effects.append(np.array(list(row.values())))
        self.rows = len(effects)
        cause_of, changes = np.concatenate(causes), np.vstack(effects)
        row_of = np.repeat(np.arange(self.rows), list(map(len, effects)))
        groups: dict[Columns, int] = {}
        group_of = np.array([groups.setdefault(_columns(c), len(groups)) for c in numbers])[
            cause_of
        ]
        sums = np.zeros((len(numbers), changes.shape[1]))
        totals = np.zeros((len(groups), self.rows, changes.shape[1]))
        np.add.at(sums, cause_of, changes)
        np.add.at(totals, (group_of, row_of), changes)
        self._sums = dict(zip(numbers, sums, strict=True))
        self._counts = dict(zip(numbers, np.bincount(cause_of).tolist(), strict=True))
        self._totals = dict(zip(groups, totals, strict=True))
        self._terms = dict(zip(groups, np.bincount(group_of).tolist(), strict=True))

    def means(self) -> dict[Cause, Array]:
        """Return each cause's mean effect, less the average of a cause in its column."""
        average = {
            name: each.sum(axis=0) / self._terms[name] for name, each in self._totals.items()
        }
        return {
            cause: total / self._counts[cause] - average[_columns(cause)]
            for cause, total in self._sums.items()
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
        self, classes: list[str], effects: Effects, margins: Array, mean: float, top: int
    ) -> ExplainResult:
        """`margins` are the row's, and `mean` is the sample's mean prediction of a number."""
        sharing = Counter(map(_columns, effects))
        centred = {
            cause: effect - self._totals[_columns(cause)].mean(axis=0) / sharing[_columns(cause)]
            for cause, effect in effects.items()
        }
        best = int(margins.argmax())
        score = against_others(margins)[0, best]
        if not classes:
            centred = _adding_up_to(score - mean, centred)
        return dataclasses.replace(
            self.result(classes, centred, top, best),
            prediction=classes[best] if classes else float(score),
            probability=float(np.exp(log_probabilities(margins))[0, best]) if classes else None,
            average=float(score - sum(effect[best] for effect in centred.values())),
        )


def _adding_up_to(total: float, effects: Effects) -> Effects:
    """Where effects multiply or a number is clipped, stretch those of one sign and shrink the
    others alike, until they add up."""
    values = np.concatenate(list(effects.values()))
    up, down = values[values > 0].sum(), -values[values < 0].sum()
    root = np.sqrt(total**2 + 4 * up * down)
    gain, loss = (root + total) / (2 * up or 1), (root - total) / (2 * down or 1)
    return {cause: each * (gain if each[0] > 0 else loss) for cause, each in effects.items()}
