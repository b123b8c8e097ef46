"""Score documents, and keep the best so far."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hideleaf.catalog._matching import (
    NO_UNIT_COST,
    OTHER_KIND_COST,
    TERM,
    assign,
    order_cost,
    pair_cost,
    place_in_order,
)
from hideleaf.catalog._units import CODE, DIMENSIONS
from hideleaf.core.arrays import Array
from hideleaf.core.kernels import kernel, prefetch, read_only

_LOOK_AHEAD = 8
"""Documents come in random order, so their numbers are prefetched this many ahead."""


@dataclass(frozen=True)
class Numbers:
    """The numbers of all documents. Document d has `slots[offsets[d] : offsets[d + 1]]`."""

    offsets: Array
    slots: Array
    widest: int

    def __len__(self) -> int:
        return len(self.offsets) - 1


class Best(NamedTuple):
    """A document that a ranking kept, with the slot (or -1) and the cost that each term got."""

    score: float
    """The sum of cost ** p, and of its place in the order. The less, the better."""
    document: int
    slots: list[int]
    costs: list[float]
    ordered_by: int
    """The slot that gave it that place, or -1."""


class Ranking:
    """The k nearest among the documents offered that leave the fewest terms unanswered.

    Conditions must come first among `terms`. A document whose bit is set in `visited` is passed
    over, as is one that leaves more than `max_missing` terms unanswered. `kind` counts the
    dimensions of a document that hits should resemble, and `order` settles ties.
    """

    def __init__(
        self, numbers: Numbers, terms: Array, k: int, p: float, visited: Array, max_missing: int,
        kind: Array | None = None, order: Array | None = None,
    ) -> None:  # fmt: skip
        self.numbers, self.terms, self.p, self.visited = numbers, terms, p, visited
        self._documents, self._sums = np.zeros(k, np.int64), np.full(k, np.inf)
        self._choices = np.zeros((k, len(terms) + 1), np.int64)
        self._kind = np.zeros(0, np.int64) if kind is None else kind
        self._order = np.zeros(0, TERM) if order is None else order
        self._costs = np.zeros((k, len(terms)))
        self._missing = np.array([max_missing])
        side = max(numbers.widest, len(terms))
        self._scratch = (
            np.empty((len(terms), side)),
            np.empty(len(terms), np.int64),
            np.empty((3, side)),
            np.empty((3, side), np.int64),
            np.empty(len(DIMENSIONS), np.int64),
        )
        self._needed = int(terms["is_condition"].sum())
        self.cutoff = max_missing, math.inf
        """What a document must beat: terms unanswered, and then the sum of cost ** p."""

    def offer(self, documents: Array) -> None:
        numbers, best = self.numbers, (self._documents, self._sums, self._choices, self._costs)
        worst = _rank(
            read_only(documents), self.visited, numbers.offsets, numbers.slots, self.terms,
            self._kind, self._order, self._needed, self.p, self._missing, *best, *self._scratch,
        )  # fmt: skip
        self.cutoff = int(self._missing[0]), worst

    def best(self) -> list[Best]:
        kept = self._sums, self._documents, self._choices, self._costs
        root = 1 / self.p
        return [
            Best(total, document, choices[:-1], [cost**root for cost in costs], choices[-1])
            for total, document, choices, costs in sorted(
                zip(*(array.tolist() for array in kept), strict=True)
            )
            if total < math.inf
        ]


@kernel
def _rank(
    documents: Array, visited: Array, offsets: Array, slots: Array, terms: Array, kind: Array,
    order: Array, needed: int, p: float, fewest_missing: Array, best: Array, sums: Array,
    choices: Array, best_costs: Array, costs: Array, chosen: Array, work: Array, links: Array,
    counts: Array,
) -> float:  # fmt: skip
    worst = _worst(sums)
    for position in range(len(documents)):
        if position + 2 * _LOOK_AHEAD < len(documents):
            prefetch(offsets, np.int64(documents[position + 2 * _LOOK_AHEAD]))
            ahead = documents[position + _LOOK_AHEAD]
            for slot in range(offsets[ahead], offsets[ahead + 1]):
                prefetch(slots, slot)
        document = np.int64(documents[position])
        if visited[document >> 3] >> (document & 7) & 1:
            continue
        visited[document >> 3] |= 1 << (document & 7)
        first, width = offsets[document], offsets[document + 1] - offsets[document]
        kind_cost, place_cost, ordered_by = 0.0, 0.0, -1
        if len(kind):
            dimension_counts(slots, first, first + width, counts)
            kind_cost = OTHER_KIND_COST * _unlikeness(kind, counts) / len(terms)
        if len(order):
            place_cost = np.inf
            for slot in range(width):
                cost = order_cost(order[0], slots[first + slot])
                if cost < place_cost:
                    place_cost, ordered_by = cost, slot
            if ordered_by < 0:
                continue
            place_cost = place_in_order(order[0], slots[first + ordered_by].value)
        # Letting each term take its cheapest number gives a bound, and often the answer.
        missing, total, clash, beaten = 0, place_cost, False, False
        for term in range(len(terms)):
            least, cheapest = np.inf, -1
            for slot in range(width):
                cost = pair_cost(terms[term], slots[first + slot], kind_cost)
                costs[term, slot] = cost = cost if p == 1 else cost**p
                if cost < least:
                    least, cheapest = cost, slot
            chosen[term] = cheapest
            if cheapest < 0:
                missing += 1 if term >= needed else len(terms) + 1
            else:
                total += least
                for other in range(term):
                    clash |= chosen[other] == cheapest
            beaten = missing > fewest_missing[0] or (
                missing == fewest_missing[0] and total >= sums[worst]
            )
            if beaten:
                break
        if clash and not beaten:
            assign(costs, width, needed, chosen, work, links)
            missing, total = 0, place_cost
            for term in range(len(terms)):
                if chosen[term] < 0:
                    missing += 1 if term >= needed else len(terms) + 1
                else:
                    total += costs[term, chosen[term]]
        if not beaten and missing < fewest_missing[0]:
            fewest_missing[0] = missing
            for place in range(len(sums)):
                sums[place] = np.inf
        if not beaten and missing == fewest_missing[0] and total < sums[worst]:
            best[worst], sums[worst], choices[worst, -1] = document, total, ordered_by
            for term in range(len(terms)):
                choices[worst, term] = chosen[term]
                best_costs[worst, term] = costs[term, chosen[term]] if chosen[term] >= 0 else 0.0
            worst = _worst(sums)
    return float(sums[worst])


@kernel
def dimension_counts(slots: Array, first: int, stop: int, counts: Array) -> None:
    """Count a document's quantities of each dimension."""
    counts[:] = 0
    for slot in range(first, stop):
        if CODE < slots[slot].dimension < len(counts):
            counts[slots[slot].dimension] += 1


@kernel
def _unlikeness(these: Array, those: Array) -> float:
    """Return 0 for counts that share two thirds or more, rising to 1 for those that share none."""
    shared, either = 0, 0
    for place in range(len(these)):
        shared += min(these[place], those[place])
        either += max(these[place], those[place])
    return max(1 - 1.5 * shared / max(either, 1), 0.0)


@kernel
def answered_in(documents: Array, offsets: Array, slots: Array, term: Array, holds: Array) -> None:
    """Mark the documents that have a number to answer one term, under no other name."""
    for document in documents:
        for slot in range(offsets[document], offsets[document + 1]):
            holds[document] |= pair_cost(term[0], slots[slot], 0.0) <= NO_UNIT_COST


@kernel
def _worst(sums: Array) -> int:
    worst = 0
    for place in range(len(sums)):
        if sums[place] > sums[worst]:
            worst = place
    return worst
