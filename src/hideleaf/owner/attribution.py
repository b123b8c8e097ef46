"""Put a model's weights back into the owner's own words."""

import bisect
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hideleaf.analyst.learning.model import OnlineModel
from hideleaf.core.arrays import Array
from hideleaf.core.cells.numbers import read_numbers
from hideleaf.core.cells.tokens import Tokenizer
from hideleaf.core.tables import Batch
from hideleaf.spec.canonical import fold, spell, words
from hideleaf.spec.dates import date_part, read_moment
from hideleaf.spec.learner import PlainLearner
from hideleaf.spec.tokens import (
    EXACT_LEVEL,
    HashedColumn,
    bucket_bounds,
    feature,
    field_salt,
    token,
)

MISSING, RARE = "(missing)", "(rare)"
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

Cause = tuple[tuple[str, str], ...]
"""A column and its value, or two of them."""
Effects = dict[Cause, list[float]]
"""What each cause adds to each of the model's outputs, in one row."""


@dataclass(repr=False)
class _Field:
    column: str
    features: list[list[int]]
    alone: list[list[str]]
    """For each row, what each token stands for. A number's levels share its finest bucket."""
    paired: list[list[str]]


class Explainer:
    def __init__(self, model: OnlineModel, hashed: Mapping[str, HashedColumn]) -> None:
        self._model = model
        self.columns = {**hashed, **model.featurizer.kept}
        weights = model.weights
        flat = (part.reshape(-1).data for part in (weights.table, weights.bias, weights.factors))
        self._learner = PlainLearner(weights.recipe, *flat)  # type: ignore[arg-type]
        self._shown: dict[tuple[str, str], str] = {}

    def terms_per_row(self) -> int:
        recipe = self._learner.recipe
        fields = sum(len(column.levels) for column in self.columns.values())
        return (fields + len(recipe.pairs) + len(recipe.factored) ** 2) * len(self._learner.outputs)

    def effects(self, batch: Batch) -> Iterator[Effects]:
        """Yield the effects in each row that is not skipped."""
        fields: dict[str, _Field] = {}
        for name, column in self.columns.items():
            fields |= self._fields(batch, name, column)
        learner, outputs = self._learner, self._learner.outputs
        for row in np.flatnonzero(~batch.skipped).tolist():
            features = {name: field.features[row] for name, field in fields.items()}
            effects: Effects = defaultdict(lambda: [0.0] * len(outputs))
            for term in learner.terms(features):
                totals = effects[_cause(fields, row, term.places)]
                for output in outputs:
                    totals[output] += learner.weight(term, output)
            for output in outputs:
                for left, right, value in learner.factor_terms(features, output):
                    effects[_cause(fields, row, ((left, 0), (right, 0)))][output] += value
            yield effects

    def in_public_units(self, outputs: Array) -> Array:
        """Turn changes in the outputs into changes in each class's log odds, or in the number."""
        recipe = self._model.recipe
        if recipe.regress:
            return outputs * recipe.scale
        margins = self._model.in_public_form(np.pad(outputs, ((0, 0), (int(recipe.baseline), 0))))
        classes = margins.shape[1]
        against_others: Array = (
            (margins - margins.mean(axis=1, keepdims=True)) * classes / (classes - 1)
        )
        return against_others

    def _fields(self, batch: Batch, name: str, column: HashedColumn) -> dict[str, _Field]:
        tokens = Tokenizer(name, column)(batch)
        texts = self._texts(batch, name, column)
        for level, level_texts in zip(column.levels, texts, strict=True):
            if column.min_count > 1 and column.kind != "words":
                for row in np.flatnonzero(tokens[level.field].to_numpy() == level.rare):
                    level_texts[row] = [RARE]
        finest = texts[-1] if column.levels[-1].name == EXACT_LEVEL else texts[0]
        fields = {}
        for level, level_texts in zip(column.levels, texts, strict=True):
            salt, rows = field_salt(level.field), tokens[level.field].to_pylist()
            lists = rows if column.kind == "words" else [[each] for each in rows]
            features = [[feature(each, salt) for each in row] for row in lists]
            alone = finest if column.kind == "number" else level_texts
            fields[level.field] = _Field(name, features, alone, level_texts)
        return fields

    def _texts(self, batch: Batch, name: str, column: HashedColumn) -> list[list[list[str]]]:
        """Return, for each level and row, what each token stands for."""
        cells = batch[name].to_pylist()
        if column.kind == "number":
            numbers = read_numbers(batch, name, 0, column.percent, column.unit).tolist()
            return [[[_range(column, level.name, n)] for n in numbers] for level in column.levels]
        if column.kind == "date":
            day_first = batch.options.get("day_first")
            moments = [
                None if skipped else read_moment(fold(cell), column.date_format, day_first)
                for cell, skipped in zip(cells, batch.skipped, strict=True)
            ]
            return [
                [
                    [_part(level.name, date_part(at, level.name)) if at else MISSING]
                    for at in moments
                ]
                for level in column.levels
            ]
        if column.kind == "words":
            return [[_words_by_token(column, cell) for cell in cells]]
        shown = (
            self._shown.setdefault((name, fold(cell)), " ".join(cell.split())) for cell in cells
        )
        return [[[text or MISSING] for text in shown]]


def _cause(fields: Mapping[str, _Field], row: int, places: Sequence[tuple[str, int]]) -> Cause:
    if len(places) == 1:
        field, position = fields[places[0][0]], places[0][1]
        return ((field.column, field.alone[row][position]),)
    return tuple(sorted((fields[name].column, fields[name].paired[row][at]) for name, at in places))


def _words_by_token(column: HashedColumn, cell: str) -> list[str]:
    (level,) = column.levels
    own = {token(level.subkey, word.encode(), column.bits): word for word in sorted(words(cell))}
    named = {
        released: text if released == each else RARE
        for each, text in (own or {level.missing: MISSING}).items()
        for released in [column.released_token(level, each)]
    }
    return [named[each] for each in sorted(named)]


def _range(column: HashedColumn, level: str, number: float) -> str:
    if math.isnan(number):
        return MISSING
    if level == EXACT_LEVEL:
        return spell(number)
    low, high = bucket_bounds(column.edges, bisect.bisect_right(column.edges, number), int(level))
    if math.isinf(low):
        return f"under {spell(high)}"
    return f"{spell(low)} or more" if math.isinf(high) else f"{spell(low)} to under {spell(high)}"


def _part(part: str, text: str) -> str:
    if part == "weekday":
        return _WEEKDAYS[int(text) - 1]
    return text if part == "day" else f"{part} {text}"
