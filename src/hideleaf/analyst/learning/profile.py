"""What a model remembers of its columns, so that `drift` can tell when they change."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Protocol

import numpy as np

from hideleaf.analyst.learning.examples import Examples
from hideleaf.analyst.learning.features import Featurizer
from hideleaf.core.arrays import Array
from hideleaf.spec.errors import StoredFileError
from hideleaf.spec.tokens import ABSENT_TOKEN, feature, field_salt

# A profile lists only slots that many rows share, and gives their shares to this many places.
MAX_COMMON, MIN_COMMON_ROWS, PLACES = 64, 10, 3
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
                each: counts_of(featurizer, sample, each)
                for each in (fields if kind == "date" else fields[:1])
            }
            # Later rows always have new days and years, so a date is watched by its weekday.
            watched = min(reversed(tallies), key=lambda each: abs(len(tallies[each][0]) - WEEKDAYS))
            features, counts = tallies[watched]
            known, total = knows(watched, features), counts.sum() or 1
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
    def from_stored(cls, stored: Any, fields: Collection[str], source: str) -> "Profile | None":
        try:
            columns = stored and {n: ColumnProfile(**each) for n, each in stored["columns"].items()}
            for each in columns.values() if columns else ():
                if each.field not in fields or len(each.slots) != len(each.shares):
                    raise KeyError
            return cls(**{**stored, "columns": columns}) if stored else None
        except (KeyError, TypeError, AttributeError):
            raise StoredFileError(f"{source} holds a faulty profile; train it again") from None


def counts_of(featurizer: Featurizer, examples: Examples, field: str) -> tuple[Array, Array]:
    """Count a field's features, in the rows whose release had that column."""
    features, counts = np.unique(featurizer.features_of(examples, field), return_counts=True)
    present = features != feature(ABSENT_TOKEN, field_salt(field))
    return features[present], counts[present]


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
