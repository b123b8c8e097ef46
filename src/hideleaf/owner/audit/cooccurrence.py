"""Name tokens by how they occur together, which a table of like people predicts.

It is graph matching by local search: each field in turn gets the best one-to-one naming, given
the namings of the others. Counts are compared by their square roots, whose noise is even, and a
token is known here only by its rank in frequency.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from hideleaf.core.arrays import Array

MAX_FIELDS, MAX_TOKENS, MAX_TOKENS_IN_ALL, MAX_PAIRS = 48, 1024, 3072, 100_000_000
HARDNESSES = np.geomspace(0.05, 2, 10, dtype=np.float32)
SWEEPS, MIN_SIGMAS = 4, 6


@dataclass(frozen=True, repr=False)
class Ranked:
    """One field on one side: each cell's rank and row."""

    ranks: Array
    rows: Array


@dataclass(frozen=True, repr=False)
class Pairing:
    reference: Ranked
    scored: Ranked
    known: bool = False
    """Whether equal ranks are equal values, as in a kept column."""


def namings(fields: Sequence[Pairing]) -> list[Array | None]:
    """Return for each field the reference's rank for each of its first ranks, or None if it is
    known, or related to no other field."""
    known = [each for each in fields if each.known][: MAX_FIELDS // 4]
    hidden, found = [each for each in fields if not each.known], list[Array | None]()
    for start in range(0, len(hidden), MAX_FIELDS):
        part = hidden[start : start + MAX_FIELDS]
        found += _Matching([*part, *known]).best()[: len(part)]
    each_found = iter(found)
    return [None if each.known else next(each_found) for each in fields]


class _Matching:
    def __init__(self, fields: Sequence[Pairing]) -> None:
        self._sizes = _sizes(fields)
        self._spans = [
            slice(*ends) for ends in itertools.pairwise([0, *self._sizes.cumsum().tolist()])
        ]
        own = self._tally([each.scored for each in fields])
        theirs = self._tally([each.reference for each in fields])
        self._related: list[list[int]] = [[] for _ in fields]
        for a, b in itertools.combinations_with_replacement(range(len(fields)), 2):
            if _depend(theirs[1][self._spans[a], self._spans[b]]):
                self._related[a].append(b)
                self._related[b] += [a] * (a != b)
        self._counts, self._pairs, self._known_counts, self._known_pairs = (
            np.sqrt(counts, out=counts) for counts in (*own, *theirs)
        )
        free = [a for a, each in enumerate(fields) if self._related[a] and not each.known]
        # Fields of few values are the easiest, and then vouch for the others.
        self._free = sorted(free, key=self._sizes.__getitem__)

    def best(self) -> list[Array | None]:
        best = max(map(self._refined, (self._by_frequency(), self._by_shape())), key=self._overlap)
        return [naming if a in self._free else None for a, naming in enumerate(best)]

    def _tally(self, sides: Sequence[Ranked]) -> tuple[Array, Array]:
        """Return how many rows have each token, and each pair of different tokens."""
        rows, tokens = [], []
        for side, size, span in zip(sides, self._sizes, self._spans, strict=True):
            rows.append(side.rows[side.ranks < size])
            tokens.append(side.ranks[side.ranks < size] + span.start)
        places = np.concatenate(rows, dtype=np.int32), np.concatenate(tokens, dtype=np.int32)
        shape = places[0].max(initial=0) + 1, self._sizes.sum()
        table = sparse.csr_array((np.ones(len(places[0]), np.float32), places), shape=shape)
        table = table[:: 1 + int((np.diff(table.indptr) ** 2.0).sum()) // MAX_PAIRS]
        by_token, pairs = table.T.tocsr(), np.empty((shape[1], shape[1]), np.float32)
        for span in self._spans:
            pairs[span] = (by_token[span] @ table).toarray()
        counts = pairs.diagonal().copy()
        np.fill_diagonal(pairs, 0)
        return counts, pairs

    def _blocks(self, a: int) -> Iterator[tuple[int, Array, Array]]:
        """Yield each related field, and its counts with this one on both sides."""
        for b in self._related[a]:
            block = self._spans[a], self._spans[b]
            yield b, self._pairs[block], self._known_pairs[block]

    def _frequency_gains(self, a: int) -> Array:
        return np.outer(self._counts[self._spans[a]], self._known_counts[self._spans[a]])

    def _gains(self, a: int, found: list[Array]) -> Array:
        """Return how well each token fits each value, given the other fields' namings."""
        fits = (seen @ known[:, found[b]].T for b, seen, known in self._blocks(a))
        return sum(fits, self._frequency_gains(a))

    def _by_frequency(self) -> list[Array]:
        return [np.arange(size) for size in self._sizes]

    def _by_shape(self) -> list[Array]:
        """Graduated assignment (Gold and Rangarajan 1996): soft namings that slowly harden.

        It starts from each token's counts with other fields, which can be compared once sorted.
        """
        shapes = {a: self._frequency_gains(a) for a in self._free}
        for a in shapes:
            for b, seen, known in self._blocks(a):
                shapes[a] += np.sort(seen) @ np.sort(known).T if b in shapes else seen @ known.T
        soft = {a: _softly_assigned(HARDNESSES[0] * gains) for a, gains in shapes.items()}
        for hardness, a in itertools.product(HARDNESSES, self._free):
            fits = (seen @ soft[b] @ known.T for b, seen, known in self._blocks(a) if b in soft)
            soft[a] = _softly_assigned(hardness * sum(fits, shapes[a]))
        return [_assigned(soft[a]) if a in soft else n for a, n in enumerate(self._by_frequency())]

    def _refined(self, found: list[Array]) -> list[Array]:
        for _ in range(SWEEPS):
            before = np.concatenate(found)
            for a in self._free:
                found[a] = _assigned(_levelled(self._gains(a, found)))
            if (np.concatenate(found) == before).all():
                break
        return found

    def _overlap(self, found: list[Array]) -> float:
        return sum(float(self._gains(a, found)[:, found[a]].trace()) for a in self._free)


def _sizes(fields: Sequence[Pairing]) -> Array:
    """Return how many of each field's tokens take part: those that repeat, as room allows."""
    wanted = np.array(
        [
            max(np.count_nonzero(np.bincount(side.ranks) > 1) for side in sides) or 1
            for sides in ((each.reference, each.scored) for each in fields)
        ]
    )
    caps = np.arange(MAX_TOKENS, 0, -1)
    fits = np.minimum(wanted, caps[:, None]).sum(axis=1) <= MAX_TOKENS_IN_ALL
    return np.asarray(wanted.clip(max=caps[fits.argmax()]))


def _depend(pairs: Array) -> bool:
    """Pearson's test, with the larger variance that small expected counts give it."""
    pairs = pairs[pairs.any(axis=1)][:, pairs.any(axis=0)].astype(float)
    if min(pairs.shape) < 2:
        return False
    expected = np.outer(pairs.sum(axis=1), pairs.sum(axis=0)) / pairs.sum()
    excess = ((pairs - expected) ** 2 / expected).sum() - pairs.size
    return bool(excess > MIN_SIGMAS * np.sqrt((2 + 1 / expected).sum()))


def _assigned(gains: Array) -> Array:
    return np.asarray(linear_sum_assignment(gains, maximize=True)[1])


def _levelled(gains: Array) -> Array:
    """Take off what every token gains from a common value. The best naming stays the same."""
    usual = gains.mean(axis=0) * gains.mean(axis=1) / (2 * gains.mean() or 1)
    return np.asarray(gains - usual - usual[:, None])


def _softly_assigned(gains: Array) -> Array:
    """Return weights that rise with the gains, and add up to 1 in each row and column."""
    gains = _levelled(gains)
    gains -= gains.max(axis=1, keepdims=True)
    weights = np.exp((gains - gains.max(axis=0)).clip(min=-30))
    rows = np.ones(len(weights), np.float32)
    for _ in range(20):
        columns = 1 / (rows @ weights)
        rows = 1 / (weights @ columns)
    return np.asarray(rows[:, None] * weights * columns)
