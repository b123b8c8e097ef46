"""Score documents, and keep the best so far."""

import math
from dataclasses import dataclass

import numpy as np

from hideleaf.catalog._matching import assign, pair_cost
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


class Ranking:
    """The k nearest among the documents offered that leave the fewest terms unanswered.

    Conditions must come first among `terms`. A document whose bit is set in `visited` is passed
    over, as is one that leaves more than `max_missing` terms unanswered.
    """

    def __init__(
        self, numbers: Numbers, terms: Array, k: int, p: float, visited: Array, max_missing: int
    ) -> None:
        self.numbers, self.terms, self.p, self.visited = numbers, terms, p, visited
        self._documents, self._sums = np.zeros(k, np.int64), np.full(k, np.inf)
        self._choices = np.zeros((k, len(terms)), np.int64)
        self._costs = np.zeros((k, len(terms)))
        self._missing = np.array([max_missing])
        side = max(numbers.widest, len(terms))
        self._scratch = (
            np.empty((len(terms), side)),
            np.empty(len(terms), np.int64),
            np.empty((3, side)),
            np.empty((3, side), np.int64),
        )
        self._needed = int(terms["is_condition"].sum())
        self.cutoff = max_missing, math.inf
        """What a document must beat: terms unanswered, and then the sum of cost ** p."""

    def offer(self, documents: Array) -> None:
        numbers, best = self.numbers, (self._documents, self._sums, self._choices, self._costs)
        worst = _rank(
            read_only(documents), self.visited, numbers.offsets, numbers.slots, self.terms,
            self._needed, self.p, self._missing, *best, *self._scratch,
        )  # fmt: skip
        self.cutoff = int(self._missing[0]), worst

    def best(self) -> list[tuple[float, int, list[int], list[float]]]:
        """Return each distance and document, with the slot (or -1) and cost that each term got."""
        kept = self._sums, self._documents, self._choices, self._costs
        root = 1 / self.p
        return [
            (total**root, document, choices, [cost**root for cost in costs])
            for total, document, choices, costs in sorted(
                zip(*(array.tolist() for array in kept), strict=True)
            )
            if total < math.inf
        ]


@kernel
def _rank(
    documents: Array, visited: Array, offsets: Array, slots: Array, terms: Array, needed: int,
    p: float, fewest_missing: Array, best: Array, sums: Array, choices: Array, best_costs: Array,
    costs: Array, chosen: Array, work: Array, links: Array,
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
        # Letting each term take its cheapest number gives a bound, and often the answer.
        missing, total, clash, beaten = 0, 0.0, False, False
        for term in range(len(terms)):
            least, cheapest = np.inf, -1
            for slot in range(width):
                cost = pair_cost(terms[term], slots[first + slot])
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
            missing, total = 0, 0.0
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
            best[worst], sums[worst] = document, total
            for term in range(len(terms)):
                choices[worst, term] = chosen[term]
                best_costs[worst, term] = costs[term, chosen[term]] if chosen[term] >= 0 else 0.0
            worst = _worst(sums)
    return float(sums[worst])


@kernel
def _worst(sums: Array) -> int:
    worst = 0
    for place in range(len(sums)):
        if sums[place] > sums[worst]:
            worst = place
    return worst
