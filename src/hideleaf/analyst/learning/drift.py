"""Notice the columns that are unlike those which a model learned from."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from hideleaf.analyst.additive import AdditiveModel
from hideleaf.analyst.learning.profile import ColumnProfile, Profile, Profiled, counts_of
from hideleaf.core.arrays import Array
from hideleaf.core.tables import Batch
from hideleaf.spec.binning import FIRST_VALUE_BIN, MISSING_BIN, OTHER_BIN
from hideleaf.spec.notices import log
from hideleaf.spec.tokens import HashedColumn, feature, field_salt

# Past this many rows of a file, only some are compared, and later only one batch in so many rows.
ROWS_ALL_WATCHED, STRIDE, SPACING = 1 << 17, 17, 1 << 18
# The G statistic of a jump. Chance passes it about twice in a million tries.
MIN_EVIDENCE = 21

Test = tuple[float, float, float, float, str]
"""A share now and in training, the least rise and odds ratio that count, and what it is of."""


@dataclass
class Tally:
    """Adds up across batches and files."""

    rows: int = 0
    counts: dict[str, Array] = field(default_factory=dict)
    """By column: the rows in each common slot, then in all others, then the unseen and missing."""

    def merge(self, more: "Tally") -> None:
        self.rows += more.rows
        for name, counts in more.counts.items():
            self.counts[name] = counts + self.counts.get(name, 0)


class Drift(NamedTuple):
    unseen: dict[str, float] | None = None
    drifted: list[str] | None = None


class KeyedColumns(NamedTuple):
    """What the key tells of released columns. It holds no secret that could make a token."""

    names: dict[str, str]
    missing: dict[str, int]
    """Each field's feature for a missing cell."""

    @classmethod
    def of(cls, columns: Mapping[str, HashedColumn]) -> "KeyedColumns":
        levels = [level for column in columns.values() for level in column.levels]
        return cls(
            {column.released_name: name for name, column in columns.items()},
            {level.field: feature(level.missing, field_salt(level.field)) for level in levels},
        )


class Watch:
    """Compares rows with a model's profile. Of a model that has none, it says nothing."""

    def __init__(self, model: Any, known: KeyedColumns) -> None:
        self._model: Profiled = model
        self._profile: Profile | None = getattr(model, "profile", None)
        kept = KeyedColumns.of(model.featurizer.kept if self._profile else {})
        self._names, self._missing = known.names, known.missing | kept.missing

    def tally(self, batch: Batch) -> Tally:
        first, last = batch.rows[[0, -1]].tolist()
        stride = 1 if first < ROWS_ALL_WATCHED else STRIDE
        weight = float(stride)
        if first >= 4 * SPACING:
            weight *= (last // SPACING - (first - 1) // SPACING) * SPACING / len(batch)
        if self._profile is None or not weight:
            return Tally()
        featurizer, counts = self._model.featurizer, {}
        _, examples = featurizer.of_usable(batch.take(np.arange(0, len(batch), stride)))
        for name, column in self._profile.columns.items():
            features, rows = counts_of(featurizer, examples, column.field)
            places = self._places(column, features)
            unseen = places == len(column.slots)
            if column.rest:
                unseen &= ~self._model.knows(column.field, features)
            missing = features == self._missing.get(column.field, -1)
            listed = np.bincount(places, rows, len(column.slots) + 1)
            counts[name] = weight * np.append(listed, [rows[unseen].sum(), rows[missing].sum()])
        return Tally(examples.rows, counts)

    def verdict(self, tally: Tally) -> Drift:
        """Return each column's unseen share, and give a notice for each column that has changed."""
        if self._profile is None or not tally.rows:
            return Drift()
        unseen, drifted, load = {}, [], min(0.99, self._model.load)
        for released, column in self._profile.columns.items():
            name, counts = self._names.get(released, released), tally.counts[released]
            shares = counts / (counts[:-2].sum() or 1)
            shares[-2] = min(shares[-3], shares[-2] / (1 - load))
            unseen[name] = round(float(shares[-2]), 4)
            if noticed(
                name, self._tests(column, shares, tally.rows), tally.rows, self._profile.sampled
            ):
                drifted.append(name)
        return Drift(unseen, drifted)

    def _places(self, column: ColumnProfile, features: Array) -> Array:
        assert self._profile
        slots, listed = features >> (32 - self._profile.bits), np.array([*column.slots, -1])
        places = listed[:-1].searchsorted(slots)
        return np.where(listed[places] == slots, places, len(column.slots))

    def _tests(self, column: ColumnProfile, shares: Array, rows: int) -> list[Test]:
        *common, rest, unseen, missing = shares.tolist()
        # Any value's share may move somewhat with the season, so it must move further.
        tests: list[Test] = [
            (unseen, column.unseen, 0.05, 1.5, "are values that the model has not seen")
        ]
        if column.field in self._missing:
            (place,) = self._places(column, np.array([self._missing[column.field]]))
            before = [*column.shares, min([column.rest, *column.shares])][place]
            tests.insert(0, (missing, before, 0.05, 1.5, "are missing"))
        tests.append((rest, column.rest, 0.1, 2, "are values that were rare or unseen"))
        one_value = "are one value" + ", perhaps the missing one" * (
            column.field not in self._missing
        )
        tests += [(*pair, 0.1, 3, one_value) for pair in zip(common, column.shares, strict=True)]
        # A change that touches few rows counts if it is stark, as in a column of mostly zeros.
        tests += [(now, before, 0.03, 10, what) for now, before, _, _, what in tests]
        # A rescaled number moves many buckets a little each. Chance alone moves them this far.
        assert self._profile
        now, before = np.array(common), np.array(column.shares)
        chance = 0.4 * np.sqrt(before * (1 / rows + 1 / self._profile.sampled)).sum()
        risen = now[now > before].sum(), before[now > before].sum()
        return [*tests, (*risen, 0.15 + chance, 1, "are values that have grown more common")]


class AdditiveWatch(Watch):
    """Compares rows with the noisy counts that a private model has already paid for."""

    def __init__(self, model: AdditiveModel) -> None:
        self._additive = model

    def tally(self, batch: Batch) -> Tally:
        bins = self._additive.bins(batch)
        return Tally(len(bins), {"": np.bincount(bins.ravel(), None, len(self._additive.counts))})

    def verdict(self, tally: Tally) -> Drift:
        if not tally.rows:
            return Drift()
        model, unseen, drifted = self._additive, {}, []
        for name, start in model.starts.items():
            bins = slice(start, start + model.binnings[name].size)
            now, counts = tally.counts[""][bins] / tally.rows, model.counts[bins].clip(min=0)
            before = counts / (counts.sum() or 1)
            what = {
                MISSING_BIN: "are missing",
                OTHER_BIN: "are values that the model does not list",
            }
            # The noise in the counts calls for a bigger rise, and makes them worth fewer rows.
            tests: list[Test] = [
                (
                    share,
                    old,
                    0.15 if n < FIRST_VALUE_BIN else 0.25,
                    3,
                    what.get(n, "are in one bin"),
                )
                for n, (share, old) in enumerate(zip(now.tolist(), before.tolist(), strict=True))
            ]
            unseen[name] = round(float(now[OTHER_BIN]), 4)
            if noticed(name, tests, tally.rows, 1 + int(counts.sum()) // 20):
                drifted.append(name)
        return Drift(unseen, drifted)


def watch_of(model: Any, known: KeyedColumns) -> Watch:
    return AdditiveWatch(model) if isinstance(model, AdditiveModel) else Watch(model, known)


def noticed(name: str, tests: list[Test], rows: int, training_rows: int) -> bool:
    """Give a notice of the first share that has jumped, if any has."""
    for now, before, min_rise, min_odds_ratio, what in tests:
        if (
            now - before >= min_rise
            and now * (1 - before) >= min_odds_ratio * before * (1 - now)
            and _evidence(now, rows, before, training_rows) >= MIN_EVIDENCE
        ):
            change = f"{now:.0%} of the cells {what}, against {before:.0%} in training"
            remedy = "if its coding has changed, mend that or train again"
            log.warning("in column %r, %s; %s", name, change, remedy)
            return True
    return False


def _evidence(share: float, rows: int, other_share: float, other_rows: int) -> float:
    """Return the G statistic for two samples having one share."""
    pooled = (share * rows + other_share * other_rows) / (rows + other_rows)
    return 2 * sum(
        size * observed * math.log(observed / expected)
        for size, each in ((rows, share), (other_rows, other_share))
        for observed, expected in ((each, pooled), (1 - each, 1 - pooled))
        if observed > 0
    )
