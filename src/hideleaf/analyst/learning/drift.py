"""What a model remembers of its columns, and the notice when new rows are unlike that."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from hideleaf.analyst.learning.examples import Examples
from hideleaf.analyst.learning.features import Featurizer
from hideleaf.core.arrays import Array
from hideleaf.core.tables import Batch
from hideleaf.spec.errors import StoredFileError
from hideleaf.spec.notices import log
from hideleaf.spec.tokens import HashedColumn, feature, field_salt

# A profile lists only slots that many rows share, and gives their shares to this many places.
MAX_COMMON, MIN_COMMON_ROWS, PLACES = 64, 10, 3
# Past this many rows of a file, only some are compared.
ROWS_ALL_WATCHED, STRIDE = 1 << 17, 17
# The G statistic of a jump. Chance passes it about twice in a million tries.
MIN_EVIDENCE = 21
WEEKDAYS = 7

Knows = Callable[[str, Array], Array]
"""Says which of a field's features a model has learned anything of."""


@dataclass(frozen=True)
class ColumnProfile:
    field: str
    slots: list[int]
    """The commonest features, sorted, cut to the bits that the model itself tells apart."""
    shares: list[float]
    rest: float
    """The share of all other features."""
    unseen: float
    """The share of fresh rows that are expected to be new: Good and Turing's estimate."""


@dataclass(frozen=True)
class Profile:
    rows: int
    sampled: int
    bits: int
    columns: Mapping[str, ColumnProfile]

    @classmethod
    def of(
        cls, sample: Examples, rows: int, featurizer: Featurizer, knows: Knows, bits: int
    ) -> "Profile":
        columns = {}
        for name, (kind, fields) in featurizer.columns.items():
            tallies = {
                each: np.unique(featurizer.features_of(sample, each), return_counts=True)
                for each in (fields if kind == "date" else fields[:1])
            }
            # Later rows always have new days and years, so a date is watched by its weekday.
            watched = min(reversed(tallies), key=lambda each: abs(len(tallies[each][0]) - WEEKDAYS))
            features, counts = tallies[watched]
            known, total = knows(watched, features), counts.sum()
            slots, places = np.unique(features[known] >> (32 - bits), return_inverse=True)
            in_slot = np.bincount(places, counts[known])
            common = in_slot >= MIN_COMMON_ROWS
            shares = dict(zip(slots[common].tolist(), in_slot[common] / total, strict=True))
            unseen = counts[~known | (counts == 1)].sum() / total
            columns[name] = _listing(watched, shares, 1 - sum(shares.values()), unseen)
        return cls(rows, sample.rows, bits, columns)

    def after(self, earlier: "Profile") -> "Profile":
        """Return the profile of a model that learned those rows, and then these."""
        rows, columns = self.rows + earlier.rows, {}
        new, old = self.rows / rows, earlier.rows / rows
        for name, now in self.columns.items():
            then = earlier.columns.get(name, now)
            if then.field != now.field:
                columns[name] = then
                continue
            shares = dict.fromkeys([*now.slots, *then.slots], 0.0)
            for part, weight in ((now, new), (then, old)):
                for slot, share in zip(part.slots, part.shares, strict=True):
                    shares[slot] += weight * share
            rest, unseen = new * now.rest + old * then.rest, new * now.unseen + old * then.unseen
            columns[name] = _listing(now.field, shares, rest, unseen)
        return Profile(rows, self.sampled + earlier.sampled, self.bits, columns)

    def stored(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_stored(cls, stored: Any, source: str) -> "Profile | None":
        try:
            columns = stored and {n: ColumnProfile(**each) for n, each in stored["columns"].items()}
            return cls(**{**stored, "columns": columns}) if stored else None
        except (KeyError, TypeError, AttributeError):
            raise StoredFileError(f"{source} holds a faulty profile; train it again") from None


def _listing(
    watched: str, shares: Mapping[int, float], rest: float, unseen: float
) -> ColumnProfile:
    ranked = sorted(shares, key=lambda slot: -shares[slot])
    slots, rest = sorted(ranked[:MAX_COMMON]), rest + sum(shares[s] for s in ranked[MAX_COMMON:])
    listed = [round(float(shares[slot]), PLACES) for slot in slots]
    # Rounded up, so that zero means that the list is complete.
    rest = math.ceil(max(0.0, rest - 1e-9) * 10**PLACES) / 10**PLACES
    return ColumnProfile(watched, slots, listed, rest, round(float(unseen), PLACES))


class Profiled(Protocol):
    @property
    def profile(self) -> Profile | None: ...

    @property
    def featurizer(self) -> Featurizer: ...

    @property
    def load(self) -> float:
        """The chance that `knows` takes a new feature for a known one."""

    def knows(self, field: str, features: Array) -> Array: ...


@dataclass
class Tally:
    """Adds up across batches and files."""

    rows: int = 0
    counts: dict[str, Array] = field(default_factory=dict)
    """By column: the rows in each common slot, then in all others, then the unseen and missing."""

    def merge(self, more: "Tally") -> None:
        self.rows += more.rows
        self.counts = {name: each + self.counts.get(name, 0) for name, each in more.counts.items()}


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
        if self._profile is None:
            return Tally()
        stride = 1 if batch.rows[0] < ROWS_ALL_WATCHED else STRIDE
        featurizer, counts = self._model.featurizer, {}
        _, examples = featurizer.of_usable(batch.take(np.arange(0, len(batch), stride)))
        for name, column in self._profile.columns.items():
            features, rows = np.unique(
                featurizer.features_of(examples, column.field), return_counts=True
            )
            places = self._places(column, features)
            unseen = places == len(column.slots)
            if column.rest:
                unseen &= ~self._model.knows(column.field, features)
            missing = features == self._missing.get(column.field, -1)
            listed = np.bincount(places, rows, len(column.slots) + 1)
            counts[name] = stride * np.append(listed, [rows[unseen].sum(), rows[missing].sum()])
        return Tally(examples.rows, counts)

    def verdict(self, tally: Tally) -> Drift:
        """Return each column's unseen share, and give a notice for each column that has changed."""
        if self._profile is None or not tally.rows:
            return Drift()
        unseen, drifted, load = {}, [], min(0.99, self._model.load)
        for released, column in self._profile.columns.items():
            name, counts = self._names.get(released, released), tally.counts[released]
            shares = counts / counts[:-2].sum()
            shares[-2] = min(shares[-3], shares[-2] / (1 - load))
            unseen[name] = round(float(shares[-2]), 4)
            if change := next(self._changes(column, shares, tally.rows), None):
                drifted.append(name)
                log.warning(
                    "in column %r, %s; if its coding has changed, mend that or train again",
                    name,
                    change,
                )
        return Drift(unseen, drifted)

    def _places(self, column: ColumnProfile, features: Array) -> Array:
        assert self._profile
        slots, listed = features >> (32 - self._profile.bits), np.array([*column.slots, -1])
        places = listed[:-1].searchsorted(slots)
        return np.where(listed[places] == slots, places, len(column.slots))

    def _changes(self, column: ColumnProfile, shares: Array, rows: int) -> Iterator[str]:
        assert self._profile
        *common, rest, unseen, missing = shares.tolist()
        # Any value's share may move somewhat with the season, so it must move further.
        tests = [(unseen, column.unseen, 0.05, 1.5, "are values that the model has not seen")]
        if column.field in self._missing:
            (place,) = self._places(column, np.array([self._missing[column.field]]))
            before = [*column.shares, min([column.rest, *column.shares])][place]
            tests.insert(0, (missing, before, 0.05, 1.5, "are missing"))
        tests.append((rest, column.rest, 0.1, 2, "are values that were rare or unseen"))
        one_value = "are one value" + ", perhaps the missing one" * (
            column.field not in self._missing
        )
        tests += [(*pair, 0.1, 3, one_value) for pair in zip(common, column.shares, strict=True)]
        for now, before, min_rise, min_odds_ratio, what in tests:
            if (
                now - before >= min_rise
                and now * (1 - before) >= min_odds_ratio * before * (1 - now)
                and _evidence(now, rows, before, self._profile.sampled) >= MIN_EVIDENCE
            ):
                yield f"{now:.0%} of the cells {what}, against {before:.0%} in training"


def _evidence(share: float, rows: int, other_share: float, other_rows: int) -> float:
    """Return the G statistic for two samples having one share."""
    pooled = (share * rows + other_share * other_rows) / (rows + other_rows)
    return 2 * sum(
        size * observed * math.log(observed / expected)
        for size, each in ((rows, share), (other_rows, other_share))
        for observed, expected in ((each, pooled), (1 - each, 1 - pooled))
        if observed > 0
    )
