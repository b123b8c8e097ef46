"""Search an index by numbers and keywords."""

import contextlib
import itertools
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from hideleaf.catalog._finding import Finder, RankedHit, answering
from hideleaf.catalog._hints import dimensions_of, hint_codes
from hideleaf.catalog._index import opened
from hideleaf.catalog._keywords import Keywords
from hideleaf.catalog._lists import values_of
from hideleaf.catalog._order import Order, take_order, with_usual_value
from hideleaf.catalog._query import KnownColumns, Query, parse_query
from hideleaf.catalog._store import SEPARATOR
from hideleaf.catalog._syntax import choices, with_signs
from hideleaf.catalog._units import DIMENSIONS, FORCE, NONE
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.headers import damaged
from hideleaf.spec.notices import log
from hideleaf.spec.options import require_range
from hideleaf.spec.output import PathName

MAX_QUERY, MAX_HITS, MAX_P = 2000, 10_000, 16
_MIN_HINT_SHARE = 0.8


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
    unmatched: list[str] = field(default_factory=list)
    """The query's words that it lacks."""


@dataclass(frozen=True)
class SearchResult:
    """The documents that `search` found, nearest first."""

    hits: list[SearchHit]
    keywords: list[str]
    """The words that every hit holds."""
    ignored: list[str]
    """The words that no document holds."""
    excluded: list[str] = field(default_factory=list)
    """What the query ruled out, by `not` or a minus sign."""
    order: str | None = None
    """The words, such as `cheapest`, that set the order of the hits."""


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
        self._closing = contextlib.ExitStack()
        self._stored = self._closing.enter_context(opened(path))
        self._size = len(self._stored.numbers)
        self._keywords = Keywords(self._stored)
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
        self._closing.close()

    def search(self, query: str, *, k: int = 10, p: float = 1.0) -> SearchResult:
        """Return the `k` nearest documents. `hideleaf.catalog.search` describes the arguments."""
        _check_options(k, p)
        if self._closed:
            raise HideleafError("this index has been closed; open it again")
        if len(query) > MAX_QUERY:
            raise HideleafError(f"the query is over the limit of {MAX_QUERY:,} characters")
        with self._stored.querying():
            text = with_signs(" ".join(query.replace("_", " ").split()))
            text, order = take_order(text, self._columns.words, self._count_of, self._uses)
            alternatives, ruled_out = choices(text, self._is_attribute, self._keywords.has)
            wanted = list(map(self._parse, alternatives))
            unwanted = {t: parsed for t in ruled_out if not (parsed := self._parse(t)).is_empty}
            if not (unwanted or order):
                wanted = [parsed for parsed in wanted if not parsed.is_empty]
            if not wanted:
                raise HideleafError(
                    "the query has no number and no word; try one such as `16gb 1.4kg`"
                )
            p = 1.0 if order else float(p)
            found = self._find(wanted, list(unwanted.values()), order, min(k, len(self)), p)
            hits = [self._hit(each, order, p) for each in found]
            words = list(dict.fromkeys(word for parsed in wanted for word in parsed.keywords))
            ignored = [word for word in words if not self._keywords.has(word)]
        held = [
            word
            for word in words
            if word not in ignored
            and all(word in each.query.keywords and word not in each.unmatched for each in found)
        ]
        if not hits:
            self._explain_absence(wanted)
        return SearchResult(hits, held, ignored, list(unwanted), order.text if order else None)

    def _find(
        self, wanted: list[Query], unwanted: list[Query], order: Order | None, k: int, p: float
    ) -> list[RankedHit]:
        allowed = self._keywords.everything
        for query in unwanted:
            allowed = allowed & ~answering(self._stored, self._keywords, query)
        ordering = with_usual_value(order.term, self._stored.numbers.slots) if order else None
        finder = Finder(self._stored, self._keywords, allowed, ordering, k, p)
        each = [finder.find(query.loosened() if order else query) for query in wanted]
        if len(each) == 1:
            return each[0]
        # Taking turns lets every alternative show, where they tie.
        in_turns = filter(None, itertools.chain(*itertools.zip_longest(*each)))
        found = sorted(in_turns, key=lambda hit: hit.rank)
        # An alternative that can be met in full leaves no room for one that cannot.
        fullest = min((hit.shortfall for hit in found), default=(0, 0))
        first = {hit.best.document: hit for hit in found[::-1]}
        return [
            hit
            for hit in found
            if first[hit.best.document] is hit and (fullest[0] or hit.shortfall == fullest)
        ][:k]

    def _explain_absence(self, wanted: list[Query]) -> None:
        asked = {int(dimension) for query in wanted for dimension in query.terms["dimension"]}
        if absent := [DIMENSIONS[d] for d in sorted(asked - {NONE}) if not self._count_of(d)]:
            log.warning("no document has a quantity of this kind: %s", ", ".join(absent))

    def _parse(self, query: str) -> Query:
        decimal, forces = self._stored.decimal, self._count_of(FORCE) > 0
        return parse_query(query, decimal, self._columns, self._is_hint, self._keywords.has, forces)

    def _count_of(self, dimension: int) -> int:
        entries = self._stored.lists.get(values_of(dimension))
        return len(entries.documents) if entries else 0

    def _uses(self, word: str) -> int:
        """Count the numbers that a word describes."""
        hints, counts = self._stored.hints, self._stored.hint_counts
        codes = np.array(hint_codes((word,)), np.uint32)
        places = zip(hints.searchsorted(codes), hints.searchsorted(codes, "right"), strict=True)
        return sum(int(counts[first:stop].sum()) for first, stop in places)

    def _is_hint(self, word: str, known: bool) -> bool:
        """An unknown word counts as an attribute if documents nearly always put it by a number."""
        uses = self._uses(word)
        return uses > 0 and (
            known or uses > _MIN_HINT_SHARE * self._keywords.postings(word).size > 0
        )

    def _is_attribute(self, word: str) -> bool:
        return word in self._columns.words or bool(dimensions_of(word))

    def _hit(self, found: RankedHit, order: Order | None, p: float) -> SearchHit:
        best, query, numbers = found.best, found.query, self._stored.numbers
        row = self._stored.database.execute(
            "SELECT id, text, numbers FROM documents WHERE position = ?", [best.document]
        ).fetchone()
        if row is None or not all(isinstance(cell, str) for cell in row):
            raise damaged(self._stored.source)
        shown, first = row[2].split(SEPARATOR), numbers.offsets.item(best.document)
        if len(shown) <= max([best.ordered_by, *best.slots]):
            raise damaged(self._stored.source)

        def match(label: str, asked: float | None, slot: int, cost: float) -> NumberMatch:
            if slot < 0:
                return NumberMatch(label, None, asked, None, None)
            value = numbers.slots["value"].item(first + slot)
            return NumberMatch(label, shown[slot], asked, value, cost)

        parts = sorted(zip(query.labels, query.values, best.slots, best.costs, strict=True))
        matches = [match(label, asked, slot, cost) for (_, label), asked, slot, cost in parts]
        if order:
            matches.append(match(order.text, None, best.ordered_by, 0.0))
        distance = best.score ** (1 / p) if best.slots and not order else float(sum(best.costs))
        return SearchHit(row[0], row[1], distance, matches, found.unmatched)


def search(index: PathName | Index, query: str, *, k: int = 10, p: float = 1.0) -> SearchResult:
    """Return the documents whose numbers are nearest to the query's, nearest first.

    Each number q of the query is answered by a different number n of the document, at a cost of |q
    - n| / |q|. The distance is the least p-norm of these costs, as in Agrawal and Srikant,
    "Searching with Numbers" (WWW 2002). Hits meet the query's conditions, and hold all of its
    words if any document does. A query may use `or`, `not`, `-word` and an order, as `cheapest` is.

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
    with Index(index) as ready:
        return ready.search(query, k=k, p=p)


def _check_options(k: int, p: float) -> None:
    require_range("p", p, 1, MAX_P)
    require_range("k", k, 1, MAX_HITS)
