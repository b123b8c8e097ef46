"""Which documents hold a query's words."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hideleaf.catalog._extract import pieces_of
from hideleaf.catalog._store import StoredIndex
from hideleaf.core.arrays import Array
from hideleaf.spec.headers import damaged

_REMEMBERED, _LEVELS = 256, 1000


class Postings(NamedTuple):
    size: int
    bits: Array


def as_bits(holds: Array) -> Array:
    return np.packbits(holds, bitorder="little")


def _unpacked(bits: Array, size: int) -> Array:
    return np.unpackbits(bits, count=size, bitorder="little").view(bool)


def set_in(bits: Array, size: int) -> Array:
    return np.flatnonzero(_unpacked(bits, size)).astype(np.uint32)


def is_set(bits: Array, document: int) -> bool:
    return bool(bits.item(document >> 3) >> (document & 7) & 1)


class Keywords:
    """The keyword half of an index. A set of documents has a bit for each."""

    def __init__(self, stored: StoredIndex) -> None:
        self._stored, self._size = stored, len(stored.numbers)
        self.postings = functools.lru_cache(_REMEMBERED)(self._read_postings)
        self.everything = as_bits(np.ones(self._size, bool))

    def has(self, word: str) -> bool:
        return self.postings(word).size > 0

    def with_all(self, words: Sequence[str], among: Array) -> Array:
        return functools.reduce(np.bitwise_and, (self.postings(w).bits for w in words), among)

    def rarity(self, word: str) -> float:
        """Return BM25's inverse document frequency."""
        holders = self.postings(word).size
        return math.log1p((self._size - holders + 0.5) / (holders + 0.5))

    def tiers(self, weights: dict[str, float], among: Array) -> Iterator[Array]:
        """Yield the documents that hold any word, in groups of equal weight, heaviest first."""
        scores, total = np.zeros(self._size, np.uint16), sum(weights.values())
        for word, weight in weights.items():
            holds = _unpacked(self.postings(word).bits & among, self._size)
            scores += holds * np.uint16(math.ceil(_LEVELS * weight / total))
        documents = np.flatnonzero(scores > 0).astype(np.uint32)
        scores = scores[documents]
        for score in np.flatnonzero(np.bincount(scores))[::-1].tolist():
            yield documents[scores == score]

    def by_bm25(
        self, words: Sequence[str], joint: str, among: Array, k: int
    ) -> list[tuple[float, int]]:
        """Return the best documents that hold all (`AND`) or any (`OR`), with minus their score."""
        rows = self._stored.database.execute(
            "SELECT rank, rowid FROM keywords WHERE keywords MATCH ? ORDER BY rank, rowid LIMIT ?",
            [f" {joint} ".join(map(_phrase, words)), k if among is self.everything else -1],
        )
        return list(itertools.islice((row for row in rows if is_set(among, row[1])), k))

    def _read_postings(self, word: str) -> Postings:
        (joined,) = self._stored.database.execute(
            "SELECT group_concat(rowid) FROM keywords WHERE keywords MATCH ?", [_phrase(word)]
        ).fetchone()
        documents = np.fromstring(joined or "", np.int64, sep=",")
        if len(documents) and not 0 <= documents.min() <= documents.max() < self._size:
            raise damaged(self._stored.source)
        holds = np.zeros(self._size, bool)
        holds[documents] = True
        return Postings(len(documents), as_bits(holds))


def _phrase(word: str) -> str:
    """Quote a word, so that FTS5 reads none of it as an operator."""
    return (
        '"'
        + pieces_of(word).encode(errors="replace").decode().replace('"', '""').replace("\0", " ")
        + '"'
    )
