"""Rows as the learner holds them: runs of 32-bit features, each with a target and a weight."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hideleaf.core.arrays import Array

FEW_ROWS = 200


class Examples(NamedTuple):
    starts: Array
    """Row `i` has the features from `starts[i]` up to `starts[i + 1]`."""
    features: Array
    lengths: Array
    """For each row, the length of each list field. Lists follow the row's single tokens."""
    targets: Array
    weights: Array

    @classmethod
    def unlabelled(cls, starts: Array, features: Array, lengths: Array) -> "Examples":
        return cls(starts, features, lengths, np.zeros(len(lengths)), np.ones(len(lengths)))

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        sizes = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
        features = np.concatenate([part.used_features for part in parts])
        for_each_row = zip(*(part[2:] for part in parts), strict=True)
        return cls(sizes.cumsum(), features, *map(np.concatenate, for_each_row))

    @property
    def rows(self) -> int:
        return len(self.starts) - 1

    @property
    def size(self) -> int:
        return int(self.starts[-1] - self.starts[0])

    @property
    def used_features(self) -> Array:
        return self.features[self.starts[0] : self.starts[-1]]

    @property
    def looks_sorted(self) -> bool:
        steps = np.diff(self.targets)
        return not ((steps > 0).any() and (steps < 0).any())

    @property
    def looks_ordered(self) -> bool:
        """Whether the label differs from one stretch of rows to another, far beyond chance."""
        if self.rows < FEW_ROWS:
            return False
        means = np.array([each.mean() for each in np.array_split(self.targets, 20)])
        return bool(means.var() * self.rows / 20 > 5 * self.targets.var() > 0)

    def take(self, rows: Array) -> "Examples":
        """Return a copy of these rows."""
        firsts = self.starts[rows]
        sizes = self.starts[rows + 1] - firsts
        starts = np.concatenate([[0], sizes.cumsum()])
        if self.lengths.shape[1] or not self.rows:
            features = self.features[np.repeat(firsts - starts[:-1], sizes) + np.arange(starts[-1])]
        else:
            features = self.used_features.reshape(self.rows, -1).take(rows, 0).reshape(-1)
        return Examples(starts, features, *(array[rows] for array in self[2:]))

    def slice(self, first: int, stop: int | None = None) -> "Examples":
        stop = self.rows if stop is None else min(stop, self.rows)
        for_each_row = (array[first:stop] for array in (self.lengths, self.targets, self.weights))
        return Examples(self.starts[first : stop + 1], self.features, *for_each_row)


class Windows:
    """Regroups a stream into the longest runs of rows that have at most `size` features.

    Where a window ends does not depend on how the stream was batched. Each window reuses the
    memory of the one before.
    """

    def __init__(self, stream: Iterable[Examples], size: int) -> None:
        self._size = size
        self._features = np.empty(size, np.uint32)
        self.over(stream)

    def over(self, stream: Iterable[Examples]) -> "Windows":
        """Start again on this stream, in the same memory."""
        self._stream = (part for part in stream if part.rows)
        self._waiting = next(self._stream, None)
        return self

    @property
    def exhausted(self) -> bool:
        return self._waiting is None

    def rest(self) -> Iterator[Examples]:
        """Yield what no window has taken, as it comes."""
        return itertools.chain(filter(None, [self._waiting]), self._stream)

    def __iter__(self) -> "Windows":
        return self

    def __next__(self) -> Examples:
        starts, for_each_row, used = [np.zeros(1, np.int64)], [], 0
        while (part := self._waiting) is not None:
            ends = part.starts[1:] - part.starts[0] + used
            # A row's own arrays take the room of several features, which matters in narrow rows.
            room = max(1, self._size // 8) - sum(map(len, starts)) + 1
            fit = min(room, int(ends.searchsorted(self._size, "right")))
            if not fit and not used:
                self._waiting = part.slice(1) if part.rows > 1 else next(self._stream, None)
                return part.slice(0, 1)
            if fit:
                taken = part.slice(0, fit)
                self._features[used : ends[fit - 1]] = taken.used_features
                starts.append(ends[:fit])
                for_each_row.append(taken[2:])
                used = int(ends[fit - 1])
            if fit < part.rows:
                self._waiting = part.slice(fit)
                break
            self._waiting = next(self._stream, None)
        if not for_each_row:
            raise StopIteration
        joined = map(np.concatenate, zip(*for_each_row, strict=True))
        return Examples(np.concatenate(starts), self._features, *joined)
