"""Put a model's weights back into the owner's own words."""

import bisect
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from hideleaf.analyst.boosting.blend import BlendedModel, Member
from hideleaf.analyst.boosting.model import BoostedModel
from hideleaf.analyst.learning.metrics import in_sorted_order
from hideleaf.analyst.learning.model import OnlineModel
from hideleaf.core.arrays import Array
from hideleaf.core.cells.numbers import read_numbers
from hideleaf.core.cells.tokens import Tokenizer
from hideleaf.core.plans import OwnerPlan
from hideleaf.core.release import absent_cells
from hideleaf.core.tables import Batch
from hideleaf.owner.sealing import KeyedPlan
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
# No column has an empty name.
_OTHERS = ""
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

Cause = tuple[tuple[str, str], ...]
"""A column and its value, or two of them."""
Effects = dict[Cause, Array]
"""What each cause adds to each of the model's margins, in one row."""
TokenModel = OnlineModel | BoostedModel | BlendedModel


@dataclass(repr=False)
class _Field:
    column: str
    features: list[list[int]]
    alone: list[list[str]]
    """For each row, what each token stands for. A number's levels share its finest bucket."""
    paired: list[list[str]]


Fields = Mapping[str, _Field]


class Explainer:
    """Of a joined model, it sees only the `owner`'s columns. The others' count as unknown."""

    def __init__(self, model: TokenModel, keyed: KeyedPlan, owner: OwnerPlan | None = None) -> None:
        self._model, public = model, model.plan.public
        self._members: list[tuple[Member, float]] = (
            list(zip(model.members, model.weights, strict=True))
            if isinstance(model, BlendedModel)
            else [(model, 1.0)]
        )
        own = owner.columns if owner else {name: name for name in public.columns}
        kept = {name: column for name, column in model.featurizer.kept.items() if name in own}
        self.columns = keyed.hashed | {own[name]: column for name, column in kept.items()}
        self._kept_as = {name: own[name] for name in kept}
        others = [name for name in model.featurizer.columns if name not in own]
        self._unknown = [
            pa.field(field, public.columns[name].field_type())
            for name in others
            for field in public.columns[name].field_names(name)
        ]
        self._unknown_tokens = [f for name in others for f in model.featurizer.columns[name][1]]
        self._tokenizers = [Tokenizer(name, column) for name, column in keyed.hashed.items()]
        self._shown: dict[tuple[str, str], str] = {}

    def terms_per_row(self) -> int:
        terms = sum(len(column.levels) for column in self.columns.values()) * len(self._members)
        for member, _ in self._members:
            if isinstance(member, OnlineModel):
                terms += len(member.recipe.pairs) + len(member.recipe.factored) ** 2
        return terms * max(1, len(self._model.classes) - 1)

    def margins(self, batch: Batch) -> Array:
        """Score clear rows. What randomized columns would add is left out, as in `effects`."""
        members = [
            (replace(each, effects=None) if isinstance(each, OnlineModel) else each, weight)
            for each, weight in self._members
        ]
        released = self._released(batch)
        return np.asarray(sum(weight * each.margins(released) for each, weight in members))

    def effects(self, batch: Batch) -> Iterator[Effects]:
        """Yield the effects in each row that is not skipped. Those that multiply are given as
        what they would add to an average label."""
        blank = [[""]] * len(batch)
        unknown = _Field(_OTHERS, [[0]] * len(batch), blank, blank)
        fields = dict.fromkeys(self._unknown_tokens, unknown)
        for name, column in self.columns.items():
            fields |= self._fields(batch, name, column)
        rows = np.flatnonzero(~batch.skipped).tolist()
        by_member = [
            _of_weights(member, fields, rows)
            if isinstance(member, OnlineModel)
            else _of_trees(member, fields, rows, self._released(batch))
            for member, _ in self._members
        ]
        for parts in zip(*by_member, strict=True):
            effects: Effects = {}
            for (causes, changes), (member, weight) in zip(parts, self._members, strict=True):
                changes = weight * against_others(in_sorted_order(changes, member.classes_as_met))
                for cause, change in zip(causes, changes, strict=True):
                    if all(column != _OTHERS for column, _ in cause):
                        effects[cause] = effects[cause] + change if cause in effects else change
            yield effects

    def _released(self, batch: Batch) -> Batch:
        columns = batch.columns | {name: batch[own] for name, own in self._kept_as.items()}
        columns |= {field.name: absent_cells(field, len(batch)) for field in self._unknown}
        for tokenizer in self._tokenizers:
            columns |= tokenizer(batch)
        return replace(batch, columns=columns)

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


def against_others(margins: Array) -> Array:
    """Return each class's log odds against the mean of the others. A number stays as it is."""
    classes = margins.shape[1]
    if classes == 1:
        return margins
    return np.asarray((margins - margins.mean(axis=1, keepdims=True)) * classes / (classes - 1))


def _of_weights(
    model: OnlineModel, fields: Fields, rows: list[int]
) -> Iterator[tuple[list[Cause], Array]]:
    recipe = model.weights.recipe
    flat = (part.reshape(-1).data for part in model.weights.parts)
    learner = PlainLearner(recipe, *flat)  # type: ignore[arg-type]
    outputs, unit = learner.outputs, recipe.center if recipe.log_link else recipe.scale
    for row in rows:
        features = {name: field.features[row] for name, field in fields.items()}
        effects: dict[Cause, list[float]] = defaultdict(
            lambda: [0.0] * (recipe.baseline + len(outputs))
        )
        for term in learner.terms(features):
            totals = effects[_cause(fields, row, term.places)]
            for output in outputs:
                totals[recipe.baseline + output] += learner.weight(term, output)
        for output in outputs:
            for left, right, value in learner.factor_terms(features, output):
                cause = _cause(fields, row, ((left, 0), (right, 0)))
                effects[cause][recipe.baseline + output] += value
        yield list(effects), unit * np.array(list(effects.values()))


def _of_trees(
    model: BoostedModel, fields: Fields, rows: list[int], released: Batch
) -> Iterator[tuple[list[Cause], Array]]:
    names, groups = np.unique(model.encoder.input_fields(), return_inverse=True)
    contributions = model.trees.contributions(model.inputs(released), groups)

    def strongest(name: str, row: int) -> int:
        """The trees see a cell's words together, so its most telling word takes the credit."""
        codes, features = model.encoder.codes[name], fields[name].features[row]
        if len(features) == 1:
            return 0
        means = codes.values[codes.places(np.array(features, np.uint32)), :-1]
        return int(abs(means).max(axis=1).argmax())

    for row, scores in zip(rows, contributions, strict=True):
        causes = [_cause(fields, row, [(name, strongest(name, row))]) for name in names.tolist()]
        yield causes, model.link.changes(scores)


def _cause(fields: Fields, row: int, places: Sequence[tuple[str, int]]) -> Cause:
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
