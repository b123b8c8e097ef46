"""The reader's side of a search: which blocks to ask for, and BM25 over what they hold."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hideleaf.pir._postings import (
    WORD_BLOCKS,
    SearchIndex,
    bm25_weights,
    read_varints,
    records_in,
)


class TopDocuments(NamedTuple):
    best: list[tuple[int, float]]
    """Documents' numbers, with their scores."""
    matched: set[bytes]
    """The keys that some document has."""
    exact: bool
    """Whether every list was read to its end."""


def plan(index: SearchIndex, keys: Sequence[bytes]) -> list[tuple[bytes, int]]:
    """Return WORD_BLOCKS pairs of key and block: the keys take turns, and dummies fill the rest.

    Dummies are looked up too, so that the work does not follow the number of words.
    """
    lists = [(key, index.blocks_of(key)) for key in [*keys, *[b""] * WORD_BLOCKS][:WORD_BLOCKS]]
    turns = [
        (key, blocks[depth])
        for depth in range(WORD_BLOCKS)
        for key, blocks in lists
        if depth < len(blocks) and key
    ]
    return (turns + [(b"", 0)] * WORD_BLOCKS)[:WORD_BLOCKS]


def rank(
    index: SearchIndex, keys: Sequence[bytes], blocks: Sequence[bytes], k: int
) -> TopDocuments:
    """Score the postings of each key in its block. Raise ValueError if they are malformed."""
    total = len(index.lengths)
    scores, mean_length = np.zeros(total), float(index.lengths.sum()) / max(total, 1)
    unread: dict[bytes, int] = {}
    for key, block in zip(keys, blocks, strict=True):
        if (value := dict(records_in(block)).get(key)) is None:
            continue
        numbers = read_varints(value)
        count, codes = int(numbers[0]), np.cumsum(numbers[1:])
        if not (0 < count <= total and mean_length):
            raise ValueError("more documents have the word than there are")
        repeats, documents = np.divmod(codes, total)
        rarity = math.log(1 + (total - count + 0.5) / (count + 0.5))
        weights = bm25_weights(repeats + 1, index.lengths[documents], mean_length)
        scores[documents] += rarity * weights
        unread[key] = unread.get(key, count) - len(codes)
    found = np.flatnonzero(scores)
    if len(found) > k:
        found = found[scores[found] >= np.partition(scores[found], -k)[-k]]
    best = found[np.argsort(-scores[found], kind="stable")[:k]]
    return TopDocuments(
        list(zip(best.tolist(), scores[best].tolist(), strict=True)),
        set(unread),
        not any(unread.values()),
    )
