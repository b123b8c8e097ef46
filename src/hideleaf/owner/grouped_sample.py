"""Bounded samples in which rows that belong together are kept or dropped together."""

import numpy as np
import pyarrow as pa

from hideleaf.core.arrays import Array
from hideleaf.core.tables import Batch, joined

# Names are trimmed, so no column has this one.
KEY_FIELD = " key"
MAX_BYTES = 64 << 20
# Multiples of the golden ratio spread evenly, and follow no period.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def drawn(keys: Array, share: float) -> Array:
    """Return the places of a `share` of the keys, which holds those of any smaller share."""
    lots = np.multiply(keys, _GOLDEN, dtype=np.uint64, casting="unsafe")
    lots += _GOLDEN
    return np.flatnonzero(lots < np.uint64(min(int(share * 2**64), 2**64 - 1)))


class GroupedSample:
    """All the rows of a `share` of the keys. Keys that differ only in `low_bits` count as one."""

    def __init__(self, max_rows: int, low_bits: int = 0) -> None:
        self._max_rows, self._low_bits = max_rows, low_bits
        self._parts: list[Batch] = []
        self._rows = self._bytes = 0
        self.share = 1.0

    def add(self, batch: Batch, keys: Array) -> None:
        while len(places := self._drawn(keys)) > self._max_rows:
            self._halve()
        self._hold(batch, places, keys[places])

    def rows(self) -> Batch | None:
        """Return the rows in their order, with their keys under KEY_FIELD."""
        return joined(self._parts) if self._parts else None

    def _drawn(self, keys: Array) -> Array:
        return drawn(keys >> self._low_bits if self._low_bits else keys, self.share)

    def _hold(self, batch: Batch, places: Array, keys: Array) -> None:
        usable = ~batch.skipped[places]
        if not usable.any():
            return
        part = batch.take(places[usable])
        part.columns[KEY_FIELD] = pa.array(keys[usable].astype(np.uint64))
        self._parts.append(part)
        self._rows += len(part)
        self._bytes += sum(cells.get_total_buffer_size() for cells in part.columns.values())
        if self._rows > self._max_rows or self._bytes > MAX_BYTES:
            self._halve()

    def _halve(self) -> None:
        held, self._parts, self._rows, self._bytes = self.rows(), [], 0, 0
        self.share /= 2
        if held:
            self.add(held, held[KEY_FIELD].to_numpy())


class RunSample(GroupedSample):
    """Runs of neighbouring rows from all over a stream. A row's key is its position."""

    _seen = 0

    def extend(self, batch: Batch) -> None:
        batch, bits, start = batch.without_skipped(), self._low_bits, self._seen
        self._seen += len(batch)
        runs = np.arange(start >> bits, (self._seen >> bits) + 1)
        positions = np.ravel((runs[drawn(runs, self.share), None] << bits) + np.arange(1 << bits))
        positions = positions[(positions >= start) & (positions < self._seen)]
        self._hold(batch, positions - start, positions)
