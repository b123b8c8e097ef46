"""Whether linked rows, such as neighbours, have the same true values more often than by chance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.core.mechanisms.domains import Bins
from hideleaf.core.methods.sample import Sample
from hideleaf.core.plans import Plan
from hideleaf.core.tables import Batch
from hideleaf.owner.audit.codes import field_codes
from hideleaf.spec.notices import silenced

INTERVALS, TEXT_STATES = 10, 1024
MIN_SIGMAS, MIN_EXCESS = 6, 12
MIN_STATE_SHARE, MIN_STATE_KAPPA = 0.002, 0.5


@dataclass(frozen=True, repr=False)
class TrueStates:
    """Each row's state, from 0 to `size` - 1. A basket has several, and `rows` gives their rows."""

    states: Array
    size: int
    rows: Array | None = None

    def shared(self, lag: int, linked: Array) -> Array:
        """Count for each state the `linked` rows that have it, as the row `lag` further on does."""
        if self.rows is None:
            first = self.states[:-lag]
            return np.bincount(first[linked & (first == self.states[lag:])], minlength=self.size)
        keys = np.sort(self.rows * self.size + self.states)
        own = keys[np.append(linked, np.zeros(lag, bool))[keys // self.size]]
        later = own + lag * self.size
        found = keys.take(keys.searchsorted(later), mode="clip") == later
        return np.bincount(own[found] % self.size, minlength=self.size)


def true_states(plan: Plan, clear: Batch) -> Iterator[tuple[tuple[str, int], TrueStates]]:
    """Yield each randomized column among these, by its name and level: a number has two."""
    domains = {name: channel.domain for name, channel in plan.channels().items()}
    domains |= {name: column.states for name, column in plan.of_type(Sample).items()}
    for name, cells in clear.columns.items():
        if domain := domains.get(name):
            # What there is to say of these cells was said when they were protected.
            with silenced(every_thread=False):
                states = domain.read(clear.lenient(), name).states + 1
            if isinstance(domain, Bins):
                tenths = -(-states * INTERVALS // domain.count)
                yield (name, 0), TrueStates(states, domain.count + 2)
                yield (name, 1), TrueStates(tenths, 2 * INTERVALS)
            else:
                yield (name, 0), TrueStates(states, len(domain.names) + 1)
        elif plan.basket and name == plan.basket[0]:
            items, rows = cells.flatten().to_numpy(), cells.value_parent_indices().to_numpy()
            yield (name, 0), TrueStates(items, len(plan.basket[1].items), rows)
        elif name in plan.showing("strings"):
            states = (field_codes(cells) % np.uint64(TEXT_STATES)).astype(np.int64)
            yield (name, 0), TrueStates(states, TEXT_STATES)


@dataclass(frozen=True, repr=False)
class SharedStates:
    """One column's counts, which add up over files. `pairs` and `both` have a row for each lag."""

    rows: int
    holders: Array
    pairs: Array
    both: Array

    @classmethod
    def of(cls, column: TrueStates, rows: int, links: Sequence[Array]) -> "SharedStates":
        """`links[k]` says of each row whether it is linked to the one k + 1 further on."""
        pairs = np.array([[np.count_nonzero(linked)] for linked in links])
        both = np.array([column.shared(lag, linked) for lag, linked in enumerate(links, 1)])
        return cls(rows, np.bincount(column.states, minlength=column.size), pairs, both)

    def __add__(self, other: "SharedStates") -> "SharedStates":
        return SharedStates(
            self.rows + other.rows,
            self.holders + other.holders,
            self.pairs + other.pairs,
            self.both + other.both,
        )

    def overall(self, min_kappa: float) -> bool:
        """Say whether Cohen's kappa, the agreement beyond chance, is surely so high at some lag."""
        excess, room = (each.sum(axis=1, keepdims=True) for each in self._excess_and_room())
        return bool(self._beyond_chance(excess, room, min_kappa, 2 * MIN_EXCESS).any())

    def in_one_state(self) -> bool:
        """Say whether the rows of one value or item keep together, though the others may not."""
        common = self.holders >= MIN_STATE_SHARE * self.rows
        sure = self._beyond_chance(*self._excess_and_room(), MIN_STATE_KAPPA, MIN_EXCESS)
        return bool((sure & common).any())

    def _excess_and_room(self) -> tuple[Array, Array]:
        shares = self.holders / self.rows
        return self.both - self.pairs * shares**2, self.pairs * shares * (1 - shares)

    def _beyond_chance(self, excess: Array, room: Array, min_kappa: float, least: int) -> Array:
        # By chance, kappa has a standard error of at most 1 / sqrt(pairs).
        needed = np.maximum(min_kappa, MIN_SIGMAS / np.sqrt(self.pairs.clip(min=1)))
        return np.asarray(excess >= np.maximum(needed * room, least))
