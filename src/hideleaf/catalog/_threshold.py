"""The threshold algorithm of Agrawal and Srikant (WWW 2002), finished by intersecting lists.

Each term walks outwards through sorted lists, and every document met is scored. The numbers
next in line bound the distance of all the others, so the walk ends once the k-th best is no
worse than that. When it is cheaper, the walk ends early instead: a better document must lie
within reach of every term, so only those in all these slices of the lists are scored.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from hideleaf.catalog._lists import BARE, SortedList, ranges_of, values_of
from hideleaf.catalog._matching import MAX_COST, NO_UNIT_COST, NO_UNIT_REACH
from hideleaf.catalog._ranking import Ranking
from hideleaf.catalog._units import NONE
from hideleaf.core.arrays import Array
from hideleaf.core.kernels import kernel

FIRST_STRIDE = 64
_GROWTH = 3
# Scoring a document takes about as long as intersecting this many entries of a list.
_SCORING_WORK = 80
_ROUNDING = 1e-9


class _Cursor:
    """Moves both ways from [low, high] in one list, no further than a relative `reach`."""

    def __init__(
        self, entries: SortedList, low: float, high: float, scale: float, extra: float, reach: float
    ) -> None:
        self._keys, self._starts, self._documents = entries
        self._low, self._high, self._scale, self._extra = low, high, scale, extra
        self._bottom, self._top = self._slice(reach)
        self._down = self._up = self._starts.item(self._keys.searchsorted(low))
        self._look()

    def _slice(self, gap: float) -> tuple[int, int]:
        low, high = self._low - gap * self._scale, self._high + gap * self._scale
        if gap:
            margin = _ROUNDING * self._scale * (1 + gap)
            low, high = low - margin, high + margin
        first, stop = self._keys.searchsorted(low), self._keys.searchsorted(high, "right")
        return self._starts.item(first), self._starts.item(stop)

    def _cost_at(self, position: int) -> float:
        if not self._bottom <= position < self._top:
            return math.inf
        key: float = self._keys.item(self._starts.searchsorted(position, "right") - 1)
        gap = max(self._low - key, key - self._high, 0.0)
        return min(gap / self._scale + self._extra, MAX_COST)

    def _look(self) -> None:
        self._below, self._above = self._cost_at(self._down - 1), self._cost_at(self._up)
        self.next_cost = min(self._below, self._above)

    def advance(self, stride: int, useful: float) -> list[Array]:
        """Return the next documents on each side, unless they cost more than `useful`."""
        if self.next_cost > useful:
            return []
        down, up = self._down, self._up
        if self._below <= useful:
            self._down = max(down - stride, self._bottom)
        if self._above <= useful:
            self._up = min(up + stride, self._top)
        self._look()
        return [self._documents[self._down : down], self._documents[up : self._up]]

    def ahead(self, useful: float) -> list[Array]:
        """Return all the documents not yet met that may cost `useful` or less."""
        if self.next_cost > useful:
            return []
        gap = math.inf if useful >= MAX_COST else useful - self._extra + _ROUNDING
        first, stop = self._slice(gap)
        first, stop = max(first, self._bottom), min(stop, self._top)
        return [self._documents[first : self._down], self._documents[self._up : stop]]


def _cursors(term: Any, lists: Mapping[str, SortedList]) -> list[_Cursor]:
    """Return cursors that meet every number that can answer a term, at no more than its cost."""
    low, high, scale, *as_written, _, hints, _, dimension, is_condition, _, as_scaled = term[:13]
    may_be_named = hints or term[13][0]
    reach = 0.0 if is_condition else math.inf
    if dimension == NONE:
        routes = [(BARE, low, high, scale, 0.0, reach)]
    else:
        routes = [
            (values_of(dimension), low, high, scale, 0.0, reach),
            (ranges_of(dimension), -math.inf, high, scale, 0.0, 0.0),
        ]
        if may_be_named or not is_condition:
            reach = reach if may_be_named else NO_UNIT_REACH
            for start, end, size in [as_written] + [[low, high, scale]] * as_scaled:
                routes.append((values_of(NONE), start, end, size, NO_UNIT_COST, reach))
    return [_Cursor(lists[name], *route) for name, *route in routes if name in lists]


def meeting(condition: Array, lists: Mapping[str, SortedList]) -> Array:
    """Return every document that may meet a condition, some more than once."""
    parts = [part for w in _cursors(condition.item(0), lists) for part in w.ahead(MAX_COST)]
    return np.concatenate([np.zeros(0, np.uint32), *parts])


def walk(ranking: Ranking, lists: Mapping[str, SortedList], stride: int = FIRST_STRIDE) -> None:
    """Offer documents to a ranking until none of those left that answer a term can enter it."""
    terms = [_cursors(term, lists) for term in ranking.terms.tolist()]
    conditions, p = int(ranking.terms["is_condition"].sum()), ranking.p
    work = 0
    while True:
        nearest = [min((w.next_cost for w in cursors), default=math.inf) ** p for cursors in terms]
        live = [place for place, cost in enumerate(nearest) if cost < math.inf]
        threshold = len(terms) - len(live), sum(nearest[place] for place in live)
        if not live or math.inf in nearest[:conditions] or ranking.cutoff <= threshold:
            return
        # A better document answers every live term, if the cutoff allows no more misses.
        all_needed = ranking.cutoff[0] == threshold[0]
        room = ranking.cutoff[1] * (1 + _ROUNDING) - threshold[1] if all_needed else math.inf
        useful = [min((nearest[t] + room) ** (1 / p) * (1 + _ROUNDING), MAX_COST) for t in live]
        if all_needed and work:
            slices = [
                [part for w in terms[place] for part in w.ahead(limit) if len(part)]
                for place, limit in zip(live, useful, strict=True)
            ]
            if _finish(ranking, slices, _GROWTH * work):
                return
        met = [
            part
            for place, limit in zip(live, useful, strict=True)
            for w in terms[place]
            for part in w.advance(stride, limit)
        ]
        documents = np.concatenate(met)
        ranking.offer(documents)
        work += _SCORING_WORK * len(documents)
        stride *= _GROWTH


def _finish(ranking: Ranking, slices: list[list[Array]], budget: float) -> bool:
    """Score the documents that lie in all these slices, if that seems to fit the budget."""
    sized = sorted(((sum(map(len, parts)), parts) for parts in slices), key=lambda s: s[0])
    (count, shortest), *others = sized
    if not count:
        return True
    work, left, filters = count, float(count), []
    for size, parts in others:
        passing = left * min(size / len(ranking.numbers), 1.0)
        if size < (left - passing) * _SCORING_WORK:
            work, left = work + size, passing
            filters.append(parts)
    if work + left * _SCORING_WORK > budget:
        return False
    documents = np.concatenate(shortest)
    for parts in filters:
        bitmap = np.zeros_like(ranking.visited)
        for part in parts:
            _set_bits(part, bitmap)
        documents = documents[: _keep_set(documents, bitmap)]
    ranking.offer(documents)
    return True


@kernel
def _set_bits(documents: Array, bitmap: Array) -> None:
    for document in documents:
        bitmap[np.uint32(document >> 3)] |= 1 << (document & 7)


@kernel
def _keep_set(documents: Array, bitmap: Array) -> int:
    kept = 0
    for document in documents:
        documents[kept] = document
        kept += bitmap[np.uint32(document >> 3)] >> (document & 7) & 1
    return kept
