"""Tokens as numbers that a tree can split: the label's smoothed mean, and the token's count.

This is target encoding (Micci-Barreca 2001). It also restores much of the order of a number's
buckets, which hashing hid.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from hideleaf.analyst.learning.examples import Examples
from hideleaf.analyst.learning.features import Featurizer
from hideleaf.core.arrays import Array

# A training row takes a rare token's mean from the other folds, or the trees would read its own
# label there. A common token keeps one mean: several would blur its order, and tell of the fold.
INNER_FOLDS = 5
MAX_COMMON, MIN_COMMON_ROWS, MIN_BUCKET_ROWS = 400, 20, 5
MAX_SMOOTHING = 100


@dataclass(frozen=True, repr=False)
class Codes:
    """One field's features, sorted, and the numbers of each."""

    features: Array
    values: Array
    """A row for each feature, and a last one for any other: the means, then the count."""

    def places(self, features: Array) -> Array:
        places = self.features.searchsorted(features)
        found = self.features.take(places, mode="clip") == features
        return np.where(found, places, len(self.features))


@dataclass(frozen=True, repr=False)
class Encoder:
    featurizer: Featurizer
    codes: Mapping[str, Codes]
    """In the order of a row's fields."""

    @classmethod
    def fit(
        cls, featurizer: Featurizer, examples: Examples, signals: Array
    ) -> tuple["Encoder", Array]:
        """Return the encoder, and these rows encoded. `signals` has the columns to be averaged."""
        weights = examples.weights / examples.weights.mean()
        varies = np.ptp(signals, axis=0) > 0
        signals = (signals - np.average(signals, axis=0, weights=weights)) * varies
        signals /= np.maximum(np.sqrt((signals**2).mean(axis=0)), 1e-300)
        folds = np.random.default_rng(0).permutation(examples.rows) % INNER_FOLDS
        codes, encoded = {}, {}
        for kind, fields in featurizer.columns.values():
            rows = np.arange(examples.rows)
            if kind == "words":
                rows = rows.repeat(featurizer.lengths_of(examples, fields[0]))
            cells = _Cells(signals[rows], weights[rows], folds[rows])
            tokens = [_Distinct(featurizer.features_of(examples, field)) for field in fields]
            # A number's second level is runs of its buckets, unless it is the exact value.
            nested = kind == "number" and len(tokens) > 1 and tokens[1].size < tokens[0].size
            for level, (field, own) in enumerate(zip(fields, tokens, strict=True)):
                is_bucket = kind == "number" and level <= nested
                common = max(MIN_COMMON_ROWS, examples.rows / MAX_COMMON)
                codes[field], values = cells.encode(
                    own,
                    tokens[1] if nested and not level else None,
                    MIN_BUCKET_ROWS if is_bucket else common,
                )
                encoded[field] = _for_each_row(featurizer, examples, field, values)
        order = featurizer.fields
        encoder = cls(featurizer, {field: codes[field] for field in order})
        return encoder, np.hstack([encoded[field] for field in order])

    def encode(self, examples: Examples) -> Array:
        blocks = []
        for field, codes in self.codes.items():
            values = codes.values[codes.places(self.featurizer.features_of(examples, field))]
            blocks.append(_for_each_row(self.featurizer, examples, field, values))
        return np.hstack(blocks)

    def input_fields(self) -> list[str]:
        """Return the field behind each column that `encode` gives."""
        return [
            field
            for field, codes in self.codes.items()
            for means in [codes.values.shape[1] - 1]
            for _ in range(1 + means * (3 if field in self.featurizer.layout.lists else 1))
        ]


def _for_each_row(featurizer: Featurizer, examples: Examples, field: str, values: Array) -> Array:
    """Words become the sum, the least and the greatest of their means, and their number."""
    if field not in featurizer.layout.lists:
        return values
    # No list is empty, since a cell with no word has the missing token.
    lengths = featurizer.lengths_of(examples, field)
    pooled = [
        pool.reduceat(values[:, :-1], lengths.cumsum() - lengths)
        for pool in (np.add, np.minimum, np.maximum)
    ]
    return np.column_stack([*pooled, lengths]).astype(np.float32)


class _Distinct:
    def __init__(self, features: Array) -> None:
        self.features, self.places, self.counts = np.unique(
            features, return_inverse=True, return_counts=True
        )
        self.size = len(self.features)


@dataclass(frozen=True, repr=False)
class _Cells:
    """The signals, the weight and the inner fold of each token in a column."""

    signals: Array
    weights: Array
    folds: Array

    def encode(
        self, tokens: _Distinct, parents: _Distinct | None, common: float
    ) -> tuple[Codes, Array]:
        means = self._means(tokens, parents)
        is_common = tokens.counts >= common
        # Common tokens with equal means may still differ beside another column, so part them.
        means[0] += 1e-4 * (is_common * (tokens.features / 2**32 - 0.5))[:, None]
        rare = ~is_common[tokens.places]
        counts = tokens.counts[tokens.places] - rare
        values = np.column_stack([means[rare * (1 + self.folds), tokens.places], counts])
        # Where hardly any token is rare, a count of zero would pass a new one off as the rarest.
        unseen = [0.0] * means.shape[2] + [0 if rare.mean() > 0.01 else np.median(counts)]
        table = np.vstack([np.column_stack([means[0], tokens.counts]), unseen])
        return Codes(tokens.features, table.astype(np.float32)), values.astype(np.float32)

    def _means(self, tokens: _Distinct, parents: _Distinct | None) -> Array:
        """Return each token's means over all cells, and then without each fold in turn."""
        prior = np.zeros((1 + INNER_FOLDS, tokens.size, self.signals.shape[1]))
        if parents:
            parent_of = np.zeros(tokens.size, int)
            parent_of[tokens.places] = parents.places
            prior = self._means(parents, None)[:, parent_of]
        slots = self.folds * tokens.size + tokens.places

        def totals(values: Array) -> Array:
            by_fold = np.bincount(slots, values, INNER_FOLDS * tokens.size).reshape(INNER_FOLDS, -1)
            return np.vstack([by_fold.sum(axis=0), by_fold.sum(axis=0) - by_fold])

        sizes = totals(self.weights)
        for output, signal in enumerate(self.signals.T):
            smoothing = self._smoothing(tokens, signal - prior[0, tokens.places, output], sizes[0])
            sums = totals(signal * self.weights) + smoothing * prior[..., output]
            prior[..., output] = sums / (sizes + smoothing)
        return prior

    def _smoothing(self, tokens: _Distinct, residuals: Array, sizes: Array) -> float:
        """Return the variance within tokens over that between them, by analysis of variance."""
        total, weighted = sizes.sum(), residuals * self.weights
        explained = (np.bincount(tokens.places, weighted) ** 2 / sizes).sum()
        within = ((residuals * weighted).sum() - explained) / max(1, len(residuals) - tokens.size)
        between = explained - weighted.sum() ** 2 / total - (tokens.size - 1) * within
        between /= max(1e-9, total - (sizes**2).sum() / total)
        return float(np.clip(within / max(between, 1e-12), 1, MAX_SMOOTHING))
