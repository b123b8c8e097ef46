"""Name tokens by their frequencies, and put a number's buckets in order."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.owner.audit.codes import combined

MIN_BUCKETS = 6


@dataclass(frozen=True, repr=False)
class Cells:
    """What a recipient sees of each cell, beside a code for its true value."""

    seen: Array
    truth: Array

    def __getitem__(self, rows: Array) -> "Cells":
        return Cells(self.seen[rows], self.truth[rows])


@dataclass(frozen=True)
class Match:
    recovered: float
    baseline: float
    listed: float
    """The share of cells whose value occurs in the reference."""


def match_ranks(
    reference: Cells, scored: Cells, rare: int | None = None, naming: Array | None = None
) -> Match:
    """Guess that the n-th commonest token stands for what the reference's n-th commonest does.

    `naming` gives other ranks in the reference for the first tokens. Cells under the `rare` marker
    of `min_count` are not named.
    """
    known, ranks = ranks_of(reference, scored)
    if naming is not None:
        ranks = np.where(ranks < len(naming), naming.take(ranks, mode="clip"), ranks)
    values, places, counts = np.unique(reference.truth, return_inverse=True, return_counts=True)
    # Where several values share a token, the commonest of them is the guess.
    order = np.lexsort((-counts[places], known))
    guesses = reference.truth[order[np.unique(known[order], return_index=True)[1]]]
    right = (ranks < len(guesses)) & (guesses[ranks.clip(max=len(guesses) - 1)] == scored.truth)
    baseline = float(np.mean(scored.truth == values[counts.argmax()]))
    # With one token for several values, the key still tells only which token a value would get.
    listed = np.isin(
        combined(scored.seen, scored.truth), combined(_tokens_by_rank(reference, known), guesses)
    )
    named = scored.seen != rare
    return Match(float(np.mean(right & named)), baseline, float(np.mean(listed & named)))


def ranks_of(reference: Cells, scored: Cells) -> tuple[Array, Array]:
    return _ranks(reference.seen, salt=1), _ranks(scored.seen, salt=2)


def _tokens_by_rank(cells: Cells, ranks: Array) -> Array:
    tokens: Array = cells.seen[np.unique(ranks, return_index=True)[1]]
    return tokens


def _ranks(tokens: Array, salt: int) -> Array:
    """Rank by count. Each side breaks ties by its own salt, or tied tokens would match unfairly."""
    distinct, places, counts = np.unique(tokens, return_inverse=True, return_counts=True)
    salts = np.full(1, salt, np.uint64)
    ties = combined(combined(combined(distinct, salts), salts), salts)
    ranks: Array = np.lexsort((ties, -counts)).argsort()[places]
    return ranks


def order_recovered(buckets: Array, others: Sequence[Array]) -> float | None:
    """Return how well buckets can be ranked: by their sizes, or by the other columns in their rows.

    `buckets` holds each row's true place, which is used only to score the guesses. Agreement that
    chance could give counts as none.
    """
    present, places, sizes = np.unique(buckets, return_inverse=True, return_counts=True)
    if len(present) < MIN_BUCKETS:
        return None
    guesses = [sizes.astype(float)]
    if others:
        # The first axis of a correspondence analysis follows whatever changes most steadily.
        tables = [np.zeros((len(present), states.max() + 1)) for states in others]
        for table, states in zip(tables, others, strict=True):
            np.add.at(table, (places, states), 1)
        joint = np.hstack(tables)
        joint = joint[:, joint.any(axis=0)]
        expected = np.outer(joint.sum(axis=1), joint.sum(axis=0)) / joint.sum()
        axes = np.linalg.svd((joint - expected) / np.sqrt(expected), full_matrices=False)[0]
        guesses.append(axes[:, 0] / np.sqrt(sizes))
    best = max(map(_rank_agreement, guesses))
    return best if best > min(0.99, 3 / np.sqrt(len(present) - 1)) else 0.0


def _rank_agreement(guess: Array) -> float:
    _, places, counts = np.unique(guess, return_inverse=True, return_counts=True)
    if len(counts) == 1:
        return 0.0
    # Ties share a rank, so that they cannot inherit the true order.
    ranks = (counts.cumsum() - counts / 2)[places]
    return abs(float(np.corrcoef(ranks, np.arange(len(guess)))[0, 1]))
