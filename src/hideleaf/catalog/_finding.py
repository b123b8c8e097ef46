"""Find the best documents for one plain query: one with no `or` and no `not`."""

from typing import NamedTuple

import numpy as np

from hideleaf.catalog._keywords import Keywords, as_bits, is_set, set_in
from hideleaf.catalog._likeness import EXAMPLES, is_open_to_guessing, like_the_best
from hideleaf.catalog._query import Query
from hideleaf.catalog._ranking import Best, Ranking, answered_in
from hideleaf.catalog._store import StoredIndex
from hideleaf.catalog._threshold import meeting, walk
from hideleaf.core.arrays import Array

MAX_SCANNED_DOCUMENTS = 2000
"""If keywords leave at most this many documents, scoring them all beats the threshold walk."""
_IDENTIFIER_WEIGHT = 2


class RankedHit(NamedTuple):
    """A hit. The smaller its `rank`, the better."""

    rank: tuple[float, ...]
    best: Best
    query: Query
    unmatched: list[str]

    @property
    def shortfall(self) -> tuple[bool, int]:
        """Whether it lacks a word, and how many numbers."""
        return bool(self.unmatched), self.best.slots.count(-1)


class Finder:
    """One search's settings. Only the documents in `allowed` can be hits."""

    def __init__(
        self, stored: StoredIndex, keywords: Keywords, allowed: Array, order: Array | None, k: int,
        p: float,
    ) -> None:  # fmt: skip
        self._stored, self._keywords, self._allowed = stored, keywords, allowed
        self._order, self._k, self._p = order, k, p

    def find(self, query: Query) -> list[RankedHit]:
        """Return hits that hold all of the words or, if there is none, the weightiest of them."""
        keywords = self._keywords
        words = list(filter(keywords.has, query.keywords))
        holders = keywords.with_all(words, self._allowed)
        names = [name for name in query.names if keywords.has(name)]
        weights = self._weights(query.keywords, names)
        if len(query.terms) or self._order is not None:
            found = self._nearest(query, words, holders)
            if words and not any(self._has_numbers_of(names, best) for best in found):
                held = {word: weights[word] for word in words + names}
                found = self._with_some_words(query, held) or found
        elif words:
            scored = keywords.by_bm25(
                words, "AND" if holders.any() else "OR", self._allowed, self._k
            )
            found = [Best(score, document, [], [], -1) for score, document in scored]
        elif query.keywords:
            found = []
        else:
            documents = set_in(holders, len(self._stored.numbers))[: self._k].tolist()
            found = [Best(0.0, document, [], [], -1) for document in documents]
        hits = []
        for best in found:
            lacks = [word for word in weights if not self._holds(word, best)]
            rank = sum(weights[word] for word in lacks), best.slots.count(-1), best.score
            hits.append(RankedHit(rank, best, query, [word for word in lacks if word not in names]))
        return hits

    def _holds(self, word: str, best: Best) -> bool:
        return is_set(self._keywords.postings(word).bits, best.document)

    def _has_numbers_of(self, names: list[str], best: Best) -> bool:
        """Tell whether a hit has each name's very number: a 4050 is no near `rtx 4060`."""
        numbers = self._stored.numbers
        first = numbers.offsets.item(best.document)
        written = {numbers.slots["written"].item(first + slot) for slot in best.slots if slot >= 0}
        return all(float(name.split()[1]) in written for name in names)

    def _weights(self, words: list[str], names: list[str]) -> dict[str, float]:
        """Rare words weigh more, identifiers twice that, and a name more than all of them."""
        weights = {
            word: self._keywords.rarity(word) * (1 if word.isalpha() else _IDENTIFIER_WEIGHT)
            for word in words
        }
        return weights | dict.fromkeys(names, sum(weights.values()))

    def _ranking(
        self, terms: Array, k: int, visited: Array, max_missing: int, kind: Array | None = None
    ) -> Ranking:
        numbers = self._stored.numbers
        return Ranking(numbers, terms, k, self._p, visited, max_missing, kind, self._order)

    def _nearest(self, query: Query, words: list[str], holders: Array) -> list[Best]:
        terms, k = query.terms, self._k
        # Words or an order make a document worth showing though it answers no number.
        max_missing = len(terms) if words or self._order is not None else len(terms) - 1
        guesses = not words and self._order is None and is_open_to_guessing(terms)
        plain = self._ranking(terms, max(k, EXAMPLES) if guesses else k, ~holders, max_missing)
        found = self._completed(plain, holders, bool(words))
        guide = like_the_best(self._stored.numbers, terms, found) if guesses else None
        if not guide:
            return found[:k]
        guided = self._ranking(guide[0], k, ~holders, 0, guide[1])
        guided.offer(np.array([best.document for best in found], np.uint32))
        # Guidance only adds costs, so no other document can now do better than the last of these.
        if len(found) >= max(k, EXAMPLES) and guided.cutoff[1] > found[-1].score:
            walk(guided, self._stored.lists)
        return guided.best()

    def _completed(self, ranking: Ranking, holders: Array, may_be_few: bool) -> list[Best]:
        walks = self._order is None and (
            not may_be_few or np.bitwise_count(holders).sum() > MAX_SCANNED_DOCUMENTS
        )
        if walks:
            walk(ranking, self._stored.lists)
        # No walk meets a document that has the keywords but answers no number.
        if not walks or ranking.cutoff[0] == len(ranking.terms):
            ranking.offer(set_in(holders, len(self._stored.numbers)))
        return ranking.best()

    def _with_some_words(self, query: Query, weights: dict[str, float]) -> list[Best]:
        found: list[Best] = []
        visited, max_missing = ~self._allowed, max(len(query.terms) - 1, 0)
        for tier in self._keywords.tiers(weights, self._allowed):
            ranking = self._ranking(query.terms, self._k - len(found), visited, max_missing)
            ranking.offer(tier)
            found += ranking.best()
            if len(found) == self._k:
                break
        return found or self._nearest(query, [], self._allowed)


def answering(stored: StoredIndex, keywords: Keywords, query: Query) -> Array:
    """Return the documents that hold all of a query's words, and exactly its numbers."""
    holders = keywords.with_all(query.keywords + query.names, keywords.everything)
    for term in query.terms:
        exact = np.array([term])
        exact["is_condition"] = True
        documents, holds = meeting(exact, stored.lists), np.zeros(len(stored.numbers), bool)
        answered_in(documents, stored.numbers.offsets, stored.numbers.slots, exact, holds)
        holders = holders & as_bits(holds)
    return holders
