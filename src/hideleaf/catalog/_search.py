"""Search an index by numbers and keywords."""

import functools
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from hideleaf.catalog._extract import pieces_of
from hideleaf.catalog._hints import hint_codes
from hideleaf.catalog._lists import values_of
from hideleaf.catalog._query import KnownColumns, Query, parse_query
from hideleaf.catalog._ranking import Ranking
from hideleaf.catalog._store import SEPARATOR, StoredIndex
from hideleaf.catalog._threshold import walk
from hideleaf.catalog._units import FORCE
from hideleaf.core.arrays import Array
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.headers import damaged
from hideleaf.spec.options import require_range
from hideleaf.spec.output import PathName

MAX_HITS, MAX_P = 10_000, 16
_MIN_HINT_SHARE = 0.8
MAX_SCANNED_DOCUMENTS = 2000
"""If keywords leave at most this many documents, scoring them all beats the threshold walk."""


@dataclass(frozen=True)
class NumberMatch:
    """One number of a query, and the document's number that it was matched with."""

    query: str
    """A number of the query, as it was written."""
    found: str | None
    """The document's number that answers it, or None if it has none that can."""
    query_value: float | None
    """In the base unit, such as grams or bytes; None for a condition."""
    found_value: float | None
    cost: float | None


@dataclass(frozen=True)
class SearchHit:
    """One document that matches a query, with its distance."""

    id: str
    text: str
    distance: float
    matches: list[NumberMatch]


@dataclass(frozen=True)
class SearchResult:
    """The documents that `search` found, nearest first."""

    hits: list[SearchHit]
    keywords: list[str]
    """The words that every hit holds."""
    ignored: list[str]
    """The words that no document holds."""


class _Postings(NamedTuple):
    size: int
    bits: Array


class Index:
    """An index that is checked once and kept open, for many searches.

    Args:
        path: A file that `index` wrote.

    Example:
        >>> import hideleaf
        >>> _ = hideleaf.catalog.index("shop.csv", output="shop.index")
        >>> with hideleaf.catalog.Index("shop.index") as index:
        ...     [index.search(query).hits[0].matches[0].found for query in ("60 watts", "1500 g")]
        ['65W', '1.4 kg']
    """

    def __init__(self, path: PathName) -> None:
        self._stored = StoredIndex(path)
        self._size = len(self._stored.numbers)
        self._postings = functools.lru_cache(256)(self._read_postings)
        self._columns = KnownColumns(self._stored.columns)
        self._closed = False

    def __len__(self) -> int:
        return self._size

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed = True
        self._stored.close()

    def search(self, query: str, *, k: int = 10, p: float = 1.0) -> SearchResult:
        """Return the `k` nearest documents. `hideleaf.catalog.search` describes the arguments."""
        _check_options(k, p)
        if self._closed:
            raise HideleafError("this index has been closed; open it again")
        with self._stored.querying():
            parsed = self._parse(query)
            keywords = [word for word in parsed.keywords if self._has_word(word)]
            if len(parsed.terms):
                found = self._nearest(parsed, keywords, min(k, len(self)), float(p))
            else:
                found = [(0.0, document, [], []) for document in self._by_words(keywords, k)]
            hits = [self._hit(parsed, *best) for best in found]
        return SearchResult(hits, keywords, [w for w in parsed.keywords if w not in keywords])

    def _parse(self, query: str) -> Query:
        forces = values_of(FORCE) in self._stored.lists
        return parse_query(
            query, self._stored.decimal, self._columns, self._is_hint, self._has_word, forces
        )

    def _has_word(self, word: str) -> bool:
        return self._postings(word).size > 0

    def _is_hint(self, word: str, known: bool) -> bool:
        """An unknown word counts as an attribute if documents nearly always put it by a number."""
        hints, counts = self._stored.hints, self._stored.hint_counts
        codes = np.array(hint_codes((word,)), np.uint32)
        places = zip(hints.searchsorted(codes), hints.searchsorted(codes, "right"), strict=True)
        uses = sum(int(counts[first:stop].sum()) for first, stop in places)
        return uses > 0 and (known or uses > _MIN_HINT_SHARE * self._postings(word).size > 0)

    def _read_postings(self, word: str) -> _Postings:
        (joined,) = self._stored.database.execute(
            "SELECT group_concat(rowid) FROM keywords WHERE keywords MATCH ?", [_phrase(word)]
        ).fetchone()
        documents = np.fromstring(joined or "", np.int64, sep=",")
        if len(documents) and not 0 <= documents.min() <= documents.max() < len(self):
            raise damaged(self._stored.source)
        holds = np.zeros(len(self), bool)
        holds[documents] = True
        return _Postings(len(documents), np.packbits(holds, bitorder="little"))

    def _by_words(self, keywords: list[str], k: int) -> list[int]:
        if not keywords:
            return []
        rows = self._stored.database.execute(
            "SELECT rowid FROM keywords WHERE keywords MATCH ? ORDER BY rank, rowid LIMIT ?",
            [" ".join(map(_phrase, keywords)), k],
        )
        return [document for (document,) in rows]

    def _nearest(
        self, query: Query, keywords: list[str], k: int, p: float
    ) -> list[tuple[float, int, list[int], list[float]]]:
        numbers, terms = self._stored.numbers, query.terms
        if not keywords:
            visited = np.zeros((len(self) + 7) // 8, np.uint8)
            ranking = Ranking(numbers, terms, k, p, visited, len(terms) - 1)
            walk(ranking, self._stored.lists)
            return ranking.best()
        allowed = functools.reduce(np.bitwise_and, (self._postings(w).bits for w in keywords))
        ranking = Ranking(numbers, terms, k, p, ~allowed, len(terms))
        if many := np.bitwise_count(allowed).sum() > MAX_SCANNED_DOCUMENTS:
            walk(ranking, self._stored.lists)
        # No walk meets a document that has the keywords but answers no number.
        if not many or ranking.cutoff[0] == len(terms):
            holds = np.unpackbits(allowed, bitorder="little").view(bool)
            ranking.offer(np.flatnonzero(holds).astype(np.uint32))
        return ranking.best()

    def _hit(
        self, query: Query, distance: float, document: int, choices: list[int], costs: list[float]
    ) -> SearchHit:
        row = self._stored.database.execute(
            "SELECT id, text, numbers FROM documents WHERE position = ?", [document]
        ).fetchone()
        if row is None or not all(isinstance(cell, str) for cell in row):
            raise damaged(self._stored.source)
        shown = row[2].split(SEPARATOR)
        if len(shown) <= max(choices, default=0):
            raise damaged(self._stored.source)
        matches = {}
        for (place, label), asked, slot, cost in zip(
            query.labels, query.values, choices, costs, strict=True
        ):
            if slot < 0:
                matches[place] = NumberMatch(label, None, asked, None, None)
            else:
                numbers = self._stored.numbers
                value = numbers.slots["value"].item(numbers.offsets.item(document) + slot)
                matches[place] = NumberMatch(label, shown[slot], asked, value, cost)
        return SearchHit(row[0], row[1], distance, [matches[place] for place in sorted(matches)])


def search(index: PathName | Index, query: str, *, k: int = 10, p: float = 1.0) -> SearchResult:
    """Return the documents whose numbers are nearest to the query's, nearest first.

    Each number q of the query is answered by a different number n of the document, at a cost of |q
    - n| / |q|. The distance is the least p-norm of these costs, as in Agrawal and Srikant,
    "Searching with Numbers" (WWW 2002). Hits hold the query's keywords and meet its conditions.

    Args:
        index: An index file, or an open `Index`.
        query: Numbers, conditions and keywords, such as `thinkpad 16gb ram <2kg`.
        k: The most hits to return.
        p: The norm, from 1 to 16. 1 adds the costs up, and more stresses the worst.

    Example:
        >>> import hideleaf
        >>> _ = hideleaf.catalog.index("shop.csv", output="shop.index")
        >>> hideleaf.catalog.search("shop.index", "laptop 16gb ram <2kg").hits[0].text
        'Birch laptop, 16GB RAM, 1.4 kg'
    """
    if isinstance(index, Index):
        return index.search(query, k=k, p=p)
    _check_options(k, p)
    with Index(index) as opened:
        return opened.search(query, k=k, p=p)


def _check_options(k: int, p: float) -> None:
    require_range("p", p, 1, MAX_P)
    require_range("k", k, 1, MAX_HITS)


def _phrase(word: str) -> str:
    """Quote a word, so that FTS5 reads none of it as an operator."""
    return '"' + pieces_of(word).replace('"', '""') + '"'
