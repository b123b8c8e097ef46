"""What learning added to a table of weights, in a form that is small to send."""

from dataclasses import dataclass

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.core.kernels import kernel, read_only

# An accumulator that has grown large can be too coarse to show a small step.
_MIN_SAY = np.float32(1e-12)


@dataclass(frozen=True, repr=False)
class Change:
    touched: Array
    """A bit for each slot."""
    added: Array
    """A row for each slot that was touched, which ends in what its accumulator gained."""
    says: Array | None = None
    """In an average, the summed gains of the changes within it."""

    @classmethod
    def between(cls, old: Array, new: Array) -> "Change":
        touched, added = np.empty(len(old), bool), np.empty(old.shape, np.float32)
        count = _subtract(read_only(old), new, touched, added)
        return cls(np.packbits(touched), added[:count])

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in vars(self).values() if each is not None)

    def averaged(self, other: "Change", last: bool) -> "Change":
        """Weigh each slot's changes by what its accumulator gained in each.

        The accumulators are averaged too: their sum would shrink steps already averaged.
        The `last` average is smaller to send, and cannot join another.
        """
        touched = self.touched | other.touched
        slots = _slots(touched)
        added = np.zeros((len(slots), self.added.shape[1]), np.float32)
        says = np.empty(len(slots), np.float32)
        _average(slots, *self._unpacked(), *other._unpacked(), added, says)
        return Change(touched, added, None if last else says)

    def add_to(self, part: Array) -> None:
        _add(_slots(self.touched), read_only(self.added), part)

    def _unpacked(self) -> tuple[Array, Array, Array]:
        says = np.maximum(self.added[:, -1], _MIN_SAY) if self.says is None else self.says
        return np.unpackbits(self.touched), read_only(self.added), read_only(says)


def _slots(touched: Array) -> Array:
    return np.flatnonzero(np.unpackbits(touched).view(bool))


@kernel
def _subtract(old: Array, new: Array, touched: Array, added: Array) -> int:
    count = 0
    for slot in range(len(old)):
        differs = False
        for place in range(old.shape[1]):
            added[count, place] = new[slot, place] - old[slot, place]
            differs |= new[slot, place] != old[slot, place]
        touched[slot] = differs
        count += differs
    return count


@kernel
def _average(
    slots: Array,
    in_ours: Array,
    ours: Array,
    our_says: Array,
    in_theirs: Array,
    theirs: Array,
    their_says: Array,
    added: Array,
    says: Array,
) -> None:
    our = their = 0
    for row in range(len(slots)):
        we_have, they_have = in_ours[slots[row]], in_theirs[slots[row]]
        we_say = our_says[our] if we_have else np.float32(0)
        they_say = their_says[their] if they_have else np.float32(0)
        says[row] = we_say + they_say
        for place in range(added.shape[1]):
            if we_have:
                added[row, place] += ours[our, place] * (we_say / says[row])
            if they_have:
                added[row, place] += theirs[their, place] * (they_say / says[row])
        our, their = our + (we_have > 0), their + (they_have > 0)


@kernel
def _add(slots: Array, added: Array, part: Array) -> None:
    for row in range(len(slots)):
        for place in range(added.shape[1]):
            part[slots[row], place] += added[row, place]
