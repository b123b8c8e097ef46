"""Turn released fields into the learner's features."""

import bisect
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from hideleaf.analyst.learning.examples import Examples
from hideleaf.analyst.learning.weights import Layout
from hideleaf.core.arrays import Array
from hideleaf.core.cells.tokens import Tokenizer
from hideleaf.core.kernels import kernel, read_only, scratch, unsigned
from hideleaf.core.kinds import SAMPLE_ROWS, guess_kinds
from hideleaf.core.plans import PublicPlan
from hideleaf.core.protected import ProtectedRows
from hideleaf.core.tables import Batch
from hideleaf.spec.tokens import FEATURE_MULTIPLIER, OPEN_KEY, HashedColumn, field_salt

_CONSTANT_FIELD = " constant"

Views = Mapping[str, Mapping[str, Any]]
"""For each kept column, the hash settings under which the learner reads it."""


def choose_views(rows: ProtectedRows, labelled: bool = True) -> Views:
    public = rows.plan.public
    kept = [name for name in public.showing("text") if name not in public.training_columns]
    if not kept or not (sample := rows.head(SAMPLE_ROWS)):
        return {}
    label = public.label if labelled and public.keeps_label else None
    guesses = guess_kinds(sample, kept, label, for_hashing=True)
    return {name: guess.settings for name, guess in guesses.items()}


class Featurizer:
    def __init__(self, public: PublicPlan, views: Views) -> None:
        self.views = views
        self.kept = {name: HashedColumn(OPEN_KEY, "", name, view) for name, view in views.items()}
        self._tokenizers = [Tokenizer(name, column) for name, column in self.kept.items()]
        self.columns: dict[str, tuple[str, list[str]]] = {
            name: (column.kind, column.fields) for name, column in public.hashed.items()
        }
        """The kind and the fields of each column that is learned from, by its released name."""
        for name, column in self.kept.items():
            self.columns[name] = column.kind, [level.field for level in column.levels]
        is_list = {
            field: kind == "words" for kind, fields in self.columns.values() for field in fields
        }
        # A model of randomized columns alone starts from an intercept, which needs a token.
        self._constant = not is_list and bool(set(public.showing("reports")) - {public.label})
        if self._constant:
            is_list[_CONSTANT_FIELD] = False
        self.layout = Layout(
            sorted(field for field in is_list if not is_list[field]),
            sorted(field for field in is_list if is_list[field]),
        )
        self._salts = {field: np.uint64(field_salt(field)) for field in is_list}

    @property
    def fields(self) -> list[str]:
        return [*self.layout.singles, *self.layout.lists]

    def lengths_of(self, examples: Examples, field: str) -> Array:
        return examples.lengths[:, self.layout.lists.index(field)]

    def features_of(self, examples: Examples, field: str) -> Array:
        """Return one field's features, row after row."""
        singles, firsts = self.layout.singles, examples.starts[:-1]
        if field not in self.layout.lists:
            return np.asarray(examples.features[firsts + bisect.bisect_left(singles, field)])
        lengths = self.lengths_of(examples, field)
        before = examples.lengths[:, : self.layout.lists.index(field)].sum(axis=1) + len(singles)
        shifts = np.repeat(firsts + before - lengths.cumsum() + lengths, lengths)
        return np.asarray(examples.features[shifts + np.arange(len(shifts))])

    def tokens(self, batch: Batch) -> Batch:
        """Return the rows that are not skipped, with tokens for their kept columns too."""
        tokens = dict(batch.columns)
        if self._constant:
            tokens[_CONSTANT_FIELD] = pa.array(np.zeros(len(batch), np.uint32))
        for tokenizer in self._tokenizers:
            tokens |= tokenizer(batch)
        return replace(batch, columns=tokens).without_skipped()

    def of_usable(self, batch: Batch) -> tuple[Batch, Examples]:
        """Return the rows that are not skipped, and their features."""
        usable = self.tokens(batch)
        return usable, self._lay_out(usable)

    def _lay_out(self, tokens: Batch) -> Examples:
        singles, lists = self.layout.singles, self.layout.lists
        all_lengths = np.empty((len(tokens), len(lists)), np.int32)
        starts = np.arange(len(tokens) + 1) * len(singles)
        for place, field in enumerate(lists):
            all_lengths[:, place] = tokens[field].value_lengths().to_numpy()
            starts[1:] += all_lengths[:, place].cumsum()
        features = scratch(starts[-1], np.uint32)
        # The padding keeps the fields of one row from sharing a cache set.
        stride = (len(tokens) | 31) + 17
        by_field = scratch(len(singles) * stride, np.uint32).reshape(-1, stride)
        for field, target in zip(singles, by_field, strict=True):
            _mix(_numbers(tokens[field]), self._salts[field], target)
        _transpose(by_field, starts, features)
        ends = starts[:-1] + len(singles)
        for field, lengths in zip(lists, all_lengths.T, strict=True):
            mixed = np.empty(lengths.sum(), np.uint32)
            _mix(_numbers(tokens[field].flatten()), self._salts[field], mixed)
            ends += lengths
            features[np.repeat(ends - lengths.cumsum(), lengths) + np.arange(len(mixed))] = mixed
        return Examples.unlabelled(starts, features, all_lengths)


def _numbers(cells: pa.Array) -> Array:
    return read_only(np.from_dlpack(cells))


@kernel
def _mix(tokens: Array, salt: np.uint64, features: Array) -> None:
    for row in range(len(tokens)):
        mixed = (np.uint64(tokens[row]) ^ salt) * np.uint64(FEATURE_MULTIPLIER)
        features[row] = mixed >> np.uint64(32)


@kernel
def _transpose(by_field: Array, starts: Array, features: Array) -> None:
    for row in range(len(starts) - 1):
        start = starts[row]
        for field in range(len(by_field)):
            features[unsigned(start + field)] = by_field[field, row]
