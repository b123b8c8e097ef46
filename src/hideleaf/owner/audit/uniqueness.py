"""How many rows are unique, and in how few columns."""

from collections.abc import Mapping

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.owner.audit.codes import combined

MAX_KNOWN_COLUMNS = 8
CODES_KEPT = 1 << 20
_ROWS_SEARCHED = 30_000


class UniqueRows:
    """Counts rows whose code occurs once.

    It is exact up to CODES_KEPT different codes. Past that it follows a random part of all codes
    through the whole release, which a sample of the rows could not do.
    """

    def __init__(self) -> None:
        self._codes, self._repeated = np.zeros(0, np.uint64), np.zeros(0, bool)
        self._waiting: list[Array] = []
        self._rows = self._halvings = 0

    def add(self, codes: Array) -> None:
        self._rows += len(codes)
        self._waiting.append(codes[codes <= self._ceiling])
        if sum(map(len, self._waiting)) > CODES_KEPT // 2:
            self._merge()

    def share(self) -> float:
        self._merge()
        return min(1.0, float(np.count_nonzero(~self._repeated)) * 2.0**self._halvings / self._rows)

    @property
    def _ceiling(self) -> np.uint64:
        return np.uint64(2**64 - 1 >> self._halvings)

    def _merge(self) -> None:
        every = np.concatenate([self._codes, self._codes[self._repeated], *self._waiting])
        codes, counts = np.unique(every, return_counts=True)
        while (stop := int(codes.searchsorted(self._ceiling, "right"))) > CODES_KEPT:
            self._halvings += 1
        self._codes, self._repeated, self._waiting = codes[:stop].copy(), counts[:stop] > 1, []


def most_identifying(columns: Mapping[str, Array]) -> list[str]:
    """Pick, one after another, the column that splits the sampled rows most finely."""
    left = {name: codes[:: 1 + len(codes) // _ROWS_SEARCHED] for name, codes in columns.items()}
    chosen: list[str] = []
    known = np.ones(1, np.uint64)
    reached = 0.0
    while left and len(chosen) < MAX_KNOWN_COLUMNS:
        entropies = {name: _entropy(combined(known, codes)) for name, codes in left.items()}
        best = max(entropies, key=entropies.__getitem__)
        if entropies[best] <= reached + 1e-9:
            break
        chosen.append(best)
        known, reached = combined(known, left.pop(best)), entropies[best]
    return chosen


def _entropy(codes: Array) -> float:
    shares = np.unique(codes, return_counts=True)[1] / len(codes)
    return float(-(shares * np.log(shares)).sum())
