"""Bounded samples in which rows that belong together are kept or dropped together."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from hideleaf.core.arrays import Array
from hideleaf.core.tables import Batch, joined

# Names are trimmed, so no column has this one.
KEY_FIELD = " key"
MAX_BYTES = 64 << 20
# Multiples of the golden ratio spread evenly, and follow no period.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def lots_of(keys: Array) -> Array:
    """Return for each key a number that stands in for a draw from 0 to 1."""
    return np.asarray(((keys + np.uint64(1)) * _GOLDEN >> np.uint64(40)).astype("f4") / 2**24)


class GroupedSample:
    """All the rows of a `share` of the keys. Keys that differ only in `low_bits` count as one."""

    def __init__(self, max_rows: int, low_bits: int = 0) -> None:
        self._max_rows, self._low_bits = max_rows, np.uint64(low_bits)
        self._parts: list[Batch] = []
        self._rows = self._bytes = 0
        self.share = 1.0

    def add(self, batch: Batch, keys: Array) -> None:
        self._keep(replace(batch, columns=batch.columns | {KEY_FIELD: pa.array(keys)}))
        while self._rows > self._max_rows or self._bytes > MAX_BYTES:
            parts, self._parts, self._rows, self._bytes = self._parts, [], 0, 0
            self.share /= 2
            for part in parts:
                self._keep(part)

    def rows(self) -> Batch | None:
        """Return the rows in their order, with their keys under KEY_FIELD."""
        return joined(self._parts) if self._parts else None

    def _keep(self, batch: Batch) -> None:
        lots = lots_of(batch[KEY_FIELD].to_numpy() >> self._low_bits)
        # No lot is below the smallest step, so even one huge group is dropped in the end.
        if len(chosen := np.flatnonzero((lots + 2**-24 <= self.share) & ~batch.skipped)):
            self._parts.append(part := batch.take(chosen))
            self._rows += len(part)
            self._bytes += sum(cells.nbytes for cells in part.columns.values())


class RunSample(GroupedSample):
    """Runs of neighbouring rows from all over a stream. A row's key is its position."""

    _seen = 0

    def extend(self, batch: Batch) -> None:
        positions = np.arange(self._seen, self._seen + len(batch), dtype=np.uint64)
        if batch.skipped.any():
            positions -= batch.skipped.cumsum(dtype=np.uint64)
        self._seen += len(batch) - int(np.count_nonzero(batch.skipped))
        self.add(batch, positions)
