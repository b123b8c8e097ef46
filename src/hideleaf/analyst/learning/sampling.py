"""A random sample of a stream of examples, in bounded memory and in the stream's order."""

import numpy as np

from hideleaf.analyst.learning.examples import Examples
from hideleaf.core.arrays import Array

# Parts that have shrunk below this many features each are joined.
SMALL_PART = 1 << 16


class Sampler:
    """Keeps every row while they fit in `size` features, and after that an equal share of all.

    The rows that it keeps do not depend on how the stream is batched.
    """

    def __init__(self, size: int) -> None:
        self._size, self._used, self._share = size, 0, 1.0
        # The seed makes training repeatable. This sample protects nobody.
        self._generator = np.random.default_rng(0)
        self._parts: list[tuple[Examples, Array, Array]] = []

    def add(self, examples: Examples, keys: Array) -> None:
        """`keys` holds a number for each row, which stays with it."""
        self._keep(examples, keys, self._generator.random(examples.rows))
        while self._used > self._size and sum(part.rows for part, _, _ in self._parts) > 100:
            many = len(self._parts) > max(4, self._size // SMALL_PART)
            waiting = [self._joined()] if many else self._parts[::-1]
            self._parts, self._used, self._share = [], 0, self._share * 0.75
            while waiting:
                self._keep(*waiting.pop())

    @property
    def is_partial(self) -> bool:
        return self._share < 1

    def taken(self) -> tuple[Examples, Array]:
        self._parts = [self._joined()]
        return self._parts[0][:2]

    def _keep(self, examples: Examples, keys: Array, draws: Array) -> None:
        rows = np.flatnonzero(draws < self._share)
        kept = examples.take(rows)
        self._parts.append((kept, keys[rows], draws[rows]))
        # A row's own arrays take the room of several features, which matters in narrow rows.
        self._used += max(kept.size, 16 * kept.rows)

    def _joined(self) -> tuple[Examples, Array, Array]:
        parts, keys, draws = zip(*self._parts, strict=True)
        return Examples.joined(parts), np.concatenate(keys), np.concatenate(draws)
