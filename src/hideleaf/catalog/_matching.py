"""The distance from a query to a document: the cheapest way to answer each number by another."""

from typing import Any

import numpy as np

from hideleaf.catalog._hints import MAX_ATTRIBUTES, MAX_HINTS
from hideleaf.catalog._roles import IN_SIZE, MINOR, NAMED, PLACE_SHIFT
from hideleaf.catalog._units import CODE, LENGTH, NONE
from hideleaf.core.arrays import Array
from hideleaf.core.kernels import kernel

ZERO_SCALE = 1e-6
"""What a query of zero is divided by, in the unit that it is written in."""
MAX_COST = 1e15
NO_UNIT_COST, NO_UNIT_REACH = 0.2, 0.1
"""A number with no unit answers one that has a unit at this cost, if it is named or this near."""
MINOR_COST, OTHER_KIND_COST = 1.0, 4.0
"""When the best hits guide a search: for a part's length, and a wholly different mix of units."""
EXACT_REACH = 0.01
"""A number nearer than this pays those costs only in proportion, so an exact one pays none."""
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
        ("role", "u1"),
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
        ("attributes", "u4", (MAX_ATTRIBUTES,)),
        ("unnamed_cost", "f8"),
        ("minor_cost", "f8"),
        ("place_costs", "f8", (8,)),
    ],
    align=True,
)
"""A number of a query. Its first `column_hints` hints name a column, and so must be met.

With no dimension, it is compared with 4.7 kΩ `as_written` (4.7), `as_scaled` (4700), or both ways.
With one, these say which of its own two values is compared with a number that has no unit.
`attributes` are the names, ended by a 0, under which such a number is taken to be in this unit.
"""


@kernel
def pair_cost(term: Any, slot: Any, kind_cost: float) -> float:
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
        if not _has_hint(slot, term.hints[place]):
            if place < term.column_hints:
                return np.inf
            lacking += 1
    guidance = kind_cost + term.place_costs[slot.role >> PLACE_SHIFT & 7]
    guidance += term.minor_cost if slot.role & MINOR else 0.0
    is_exact = cost < EXACT_REACH and slot.value == slot.far
    extra = guidance * cost / EXACT_REACH if is_exact else guidance
    if unit_is_missing:
        if lacking == term.hint_count and not _may_share_unit(term, slot, cost):
            return np.inf
        extra += NO_UNIT_COST
    if lacking:
        each = MISNAMED_COST if slot.role & NAMED else term.unnamed_cost
        extra += each * lacking / term.hint_count
    return float(min(cost + extra, MAX_COST))


@kernel
def _has_hint(slot: Any, code: int) -> bool:
    found = False
    for place in range(MAX_HINTS):
        found |= slot.hints[place] == code
    return found


@kernel
def _may_share_unit(term: Any, slot: Any, gap: float) -> bool:
    """Tell whether anything suggests that a number with no unit is in the query's."""
    if slot.role & NAMED:
        for code in term.attributes:
            if code and _has_hint(slot, code):
                return True
    if term.is_condition or gap > NO_UNIT_REACH:
        return False
    # Writers leave the unit out of `4.7k`, of `8 x 10`, and of a screen's `15.6`.
    if slot.prefixed:
        return bool(abs(slot.value - term.low) <= NO_UNIT_REACH * term.scale)
    if term.dimension == LENGTH and (slot.role & IN_SIZE != 0 or slot.value % 1 != 0):
        return True
    return bool(gap == 0 and not slot.hints[0] and not slot.role & IN_SIZE)


@kernel
def order_cost(order: Any, slot: Any) -> float:
    """Return how unfit a number is to place its document in an order: least if it is so named.

    The order is a term whose `scale` is 1 for rising and -1 for falling. Of several unnamed
    numbers the nearest to its `low` is fittest, so `most ram` reads `16GB/2TB` as 16GB.
    """
    named = True
    for place in range(order.hint_count):
        named &= _has_hint(slot, order.hints[place])
    if named:
        fits = slot.dimension == order.dimension
        fits |= slot.dimension == NONE or (order.dimension == NONE and slot.dimension != CODE)
    else:
        fits = order.dimension != NONE and slot.dimension == order.dimension
        fits &= not slot.role & NAMED
    if not fits:
        return np.inf
    if named:
        return place_in_order(order, slot.value)
    return 1 + abs(place_in_order(order, slot.value) - place_in_order(order, order.low))


@kernel
def place_in_order(order: Any, value: float) -> float:
    """Return a cost under 0.001, which only settles ties."""
    # The logarithm keeps picofarads apart, and terabytes in range.
    size = np.sign(value) * np.log1p(abs(value) * 1e15)
    return float((500 + order.scale * size) * 1e-6)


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
