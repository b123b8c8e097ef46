"""Turn released fields into the learner's features."""

import bisect
import functools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from hideleaf.analyst.learning.examples import Examples
from hideleaf.analyst.learning.weights import Layout
from hideleaf.core.arrays import Array
from hideleaf.core.cells.tokens import Tokenizer
from hideleaf.core.kernels import (
    as_arrow,
    bare_kernel,
    prefetch_many,
    scratch,
    transpose,
    unsigned,
    words_at,
)
from hideleaf.core.kinds import SAMPLE_ROWS, guess_kinds
from hideleaf.core.plans import PublicPlan
from hideleaf.core.protected import ProtectedRows
from hideleaf.core.tables import Batch
from hideleaf.spec.tokens import FEATURE_MULTIPLIER, OPEN_KEY, HashedColumn, field_salt

_CONSTANT_FIELD = " constant"
_SIDE, _TILE, _UINT32 = 8, 128, pa.uint32()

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

    @functools.cached_property
    def _mixing(self) -> Array:
        """The salt of each single token, and below it the multiplier."""
        salts = [self._salts[field] for field in self.layout.singles]
        return np.array([salts, [FEATURE_MULTIPLIER] * len(salts)], np.uint64)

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
        features = self._singles(tokens, starts)
        ends = starts[:-1] + len(singles)
        for field, lengths in zip(lists, all_lengths.T, strict=True):
            mixed = _mixed(np.from_dlpack(tokens[field].flatten()), self._salts[field])
            ends += lengths
            features[np.repeat(ends - lengths.cumsum(), lengths) + np.arange(len(mixed))] = mixed
        return Examples.unlabelled(starts, features, all_lengths)

    def _singles(self, tokens: Batch, starts: Array) -> Array:
        """Return room for the rows' features, with those of single tokens in place."""
        singles = self.layout.singles
        columns, salts, multipliers = [tokens[field] for field in singles], *self._mixing.copy()
        for place, column in enumerate(columns):
            if len(column) != len(tokens) or column.null_count:
                raise ValueError("a field lacks tokens")
            if column.type != _UINT32:
                # The kernel takes 32 bits, and with these settings leaves them as they are.
                columns[place] = as_arrow(_mixed(np.from_dlpack(column), salts[place]))
                salts[place], multipliers[place] = 0, 1 << 32
        addresses = np.array([_address(column) for column in columns], np.int64)
        features = scratch(starts[-1] + len(singles) + _SIDE, np.uint32)
        padded, tile = np.append(starts, [starts[-1]] * _SIDE), np.empty(_SIDE * _TILE, np.uint32)
        _mix_into_rows(addresses, salts, multipliers, len(tokens), padded, tile, features)
        return features[: starts[-1]]


def _address(tokens: pa.Array) -> int:
    return int(tokens.buffers()[1].address + 4 * tokens.offset) if len(tokens) else 0


def _mixed(tokens: Array, salt: np.uint64) -> Array:
    mixed: Array = (tokens.astype(np.uint64) ^ salt) * np.uint64(FEATURE_MULTIPLIER)
    return (mixed >> np.uint64(32)).astype(np.uint32)


@bare_kernel
def _mix_into_rows(
    addresses: Array,
    salts: Array,
    multipliers: Array,
    rows: int,
    starts: Array,
    tile: Array,
    features: Array,
) -> None:
    """Fields are turned into rows in squares. The last square of a row may spill into the next
    row, so it is written first."""
    fields = len(addresses)
    for first in range(0, rows, _TILE):
        count = _TILE if first + _TILE < rows else rows - first
        for left in range((fields - 1) & -_SIDE, -1, -_SIDE):
            for field in range(left, left + _SIDE if left + _SIDE < fields else fields):
                tokens, at = words_at(addresses[field], rows), (field - left) * _TILE
                salt, multiplier = salts[field], multipliers[field]
                for ahead in range(first + _TILE, first + 2 * _TILE, 16):
                    prefetch_many(tokens, ahead)
                for row in range(count):
                    mixed = (np.uint64(tokens[unsigned(first + row)]) ^ salt) * multiplier
                    tile[unsigned(at + row)] = mixed >> np.uint64(32)
            for row in range(0, count, _SIDE):
                for step in range(_SIDE):
                    prefetch_many(features, starts[first + row + step] + _TILE * fields + left)
                transpose(tile, row, _TILE, features, starts, first + row, left)
