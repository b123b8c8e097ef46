"""The distance from a query to a document: the cheapest way to answer each number by another."""

from typing import Any

import numpy as np

from hideleaf.catalog._hints import MAX_HINTS
from hideleaf.catalog._units import CODE, NONE
from hideleaf.core.arrays import Array
from hideleaf.core.kernels import kernel

ZERO_SCALE = 1e-6
"""What a query of zero is divided by, in the unit that it is written in."""
MAX_COST = 1e15
NO_UNIT_COST, NO_UNIT_REACH = 0.2, 0.1
"""A number with no unit answers one that has a unit at this cost, if it is this near or named."""
COINCIDENCE_COST = 3.0
"""The cost instead for a plain whole number that is not named: texts are full of those."""
UNNAMED_COST, MISNAMED_COST = 0.1, 1.0
"""For a number that lacks the query's attribute words: with no name, or with another."""

SLOT = np.dtype(
    [
        ("written", "<f8"),
        ("value", "<f8"),
        ("far", "<f8"),
        ("hints", "<u4", (MAX_HINTS,)),
        ("dimension", "u1"),
        ("prefixed", "u1"),
        ("named", "u1"),
    ]
)
"""A number of a document."""

TERM = np.dtype(
    [
        *((name, "f8") for name in ("low", "high", "scale")),
        *((name, "f8") for name in ("written_low", "written_high", "written_scale")),
        ("hints", "u4", (MAX_HINTS,)),
        ("hint_count", "i8"),
        ("column_hints", "i8"),
        ("dimension", "i8"),
        ("is_condition", "?"),
        ("as_written", "?"),
        ("as_scaled", "?"),
    ],
    align=True,
)
"""A number of a query. Its first `column_hints` hints name a column, and so must be met.

With no dimension, it is compared with 4.7 kΩ `as_written` (4.7), `as_scaled` (4700), or both ways.
With one, these say which of its own two values is compared with a number that has no unit.
"""


@kernel
def pair_cost(term: Any, slot: Any) -> float:
    """Return the cost of answering a query's number by a document's: infinite if it cannot."""
    unit_is_missing = False
    if term.dimension == NONE:
        gap = max(term.low - slot.written, slot.written - term.high, 0.0)
        if slot.prefixed and term.as_scaled:
            scaled = max(term.low - slot.value, slot.value - term.high, 0.0)
            gap = min(gap, scaled) if term.as_written else scaled
        if slot.dimension == CODE and (gap > 0 or term.is_condition):
            return np.inf
        cost = gap / term.scale
    elif term.dimension == slot.dimension:
        least, most = min(slot.value, slot.far), max(slot.value, slot.far)
        cost = max(term.low - most, least - term.high, 0.0) / term.scale
    elif slot.dimension == NONE:
        unit_is_missing = True
        gap = max(term.written_low - slot.value, slot.value - term.written_high, 0.0)
        cost = gap / term.written_scale
        if term.as_scaled:
            cost = min(cost, max(term.low - slot.value, slot.value - term.high, 0.0) / term.scale)
    else:
        return np.inf
    if term.is_condition and cost > 0:
        return np.inf
    lacking = 0
    for place in range(term.hint_count):
        found = False
        for other in range(MAX_HINTS):
            found |= term.hints[place] == slot.hints[other]
        if not found:
            if place < term.column_hints:
                return np.inf
            lacking += 1
    if unit_is_missing:
        unnamed = lacking == term.hint_count
        if unnamed and (term.is_condition or cost > NO_UNIT_REACH):
            return np.inf
        plain = slot.value == np.floor(slot.value) and not slot.prefixed
        cost += COINCIDENCE_COST if unnamed and plain else NO_UNIT_COST
    if lacking:
        cost += (MISNAMED_COST if slot.named else UNNAMED_COST) * lacking / term.hint_count
    return float(min(cost, MAX_COST))


@kernel
def assign(costs: Array, width: int, needed: int, chosen: Array, work: Array, links: Array) -> None:
    """Give as many rows as possible a column each, at the least total cost; -1 marks the rest.

    The first `needed` rows are served first. This is the Hungarian method, with each shortest
    path grown from all waiting rows at once, so that an infinite cost needs no stand-in.
    `work` (floats) and `links` (integers) are scratch, of three rows as long as any side.
    """
    height = len(chosen)
    row_price, column_price, slack, owner, reached_from, done = 0, 1, 2, 0, 1, 2
    for row in range(height):
        chosen[row], work[row_price, row] = -1, 0.0
    for column in range(width):
        links[owner, column], work[column_price, column] = -1, 0.0
    for served in range(height):
        rows = needed if served < needed else height
        for column in range(width):
            work[slack, column], links[done, column] = np.inf, 0
        newest = -1
        while True:
            for row in range(rows):
                if row == newest or (newest < 0 and chosen[row] < 0):
                    for column in range(width):
                        price = work[row_price, row] + work[column_price, column]
                        reduced = costs[row, column] - price
                        if not links[done, column] and reduced < work[slack, column]:
                            work[slack, column], links[reached_from, column] = reduced, row
            step, nearest = np.inf, -1
            for column in range(width):
                if not links[done, column] and work[slack, column] < step:
                    step, nearest = work[slack, column], column
            if nearest < 0:
                return
            for row in range(rows):
                if chosen[row] < 0 or links[done, chosen[row]]:
                    work[row_price, row] += step
            for column in range(width):
                work[column_price if links[done, column] else slack, column] -= step
            links[done, nearest], newest = 1, links[owner, nearest]
            if newest < 0:
                break
        while nearest >= 0:
            row = links[reached_from, nearest]
            links[owner, nearest] = row
            nearest, chosen[row] = chosen[row], nearest
