"""Learn from the best hits what a query of unnamed numbers is about (pseudo-relevance feedback).

If `10uF 10V` fits a capacitor, a chip that lists 30pF among ten other numbers is no good second
hit. If `24" 72"` fits a width and a height, nor is a table that is 24" deep and 72" long.
"""

import numpy as np

from hideleaf.catalog._matching import MINOR_COST
from hideleaf.catalog._ranking import Best, Numbers, dimension_counts
from hideleaf.catalog._roles import HEIGHT, MINOR, PLACE_SHIFT, PLACES, SECOND_SIDE
from hideleaf.catalog._units import DIMENSIONS, LENGTH, NONE
from hideleaf.core.arrays import Array

EXAMPLES = 16
"""This many of the nearest documents are looked at."""
_REACH = 0.1
"""An example has every number this near."""
_SHARPNESS, _MINOR_ODDS, _CROWDING = 30.0, 0.2, 1.0
"""How an example's weight falls with its distance, its minor lengths and its count of numbers."""

_OTHER_RANK = 0.3 * (1 - np.eye(PLACES))
_OTHER_SIDE = 1 - np.eye(PLACES)
# The second number of `24 x 36` may be any side but the width.
_OTHER_SIDE[SECOND_SIDE, HEIGHT:SECOND_SIDE] = _OTHER_SIDE[HEIGHT:SECOND_SIDE, SECOND_SIDE] = 0.5


def is_open_to_guessing(terms: Array) -> bool:
    """Tell whether a query is several quantities, with no word to say what they measure."""
    plain = (terms["dimension"] != NONE) & ~terms["is_condition"]
    return bool(plain.sum() > 1 and not terms["hint_count"].any())


def like_the_best(
    numbers: Numbers, terms: Array, nearest: list[Best]
) -> tuple[Array, Array | None] | None:
    """Return terms that favour the examples' roles, and the best example's mix of dimensions."""
    examples = [
        best for best in nearest[:EXAMPLES] if min(best.slots) >= 0 and max(best.costs) <= _REACH
    ]
    if not examples:
        return None
    documents = np.array([best.document for best in examples])
    roles = numbers.slots["role"][numbers.offsets[documents, None] + [b.slots for b in examples]]
    counts = np.zeros((len(examples), len(DIMENSIONS)), np.int64)
    for document, row in zip(documents, counts, strict=True):
        dimension_counts(
            numbers.slots, numbers.offsets[document], numbers.offsets[document + 1], row
        )
    # A document with many numbers of a dimension has a near one by chance.
    chances = counts[:, terms["dimension"]].clip(1) ** -_CROWDING
    chances *= np.where(roles & MINOR, _MINOR_ODDS, 1)
    weights = chances.prod(axis=1) * np.exp([-_SHARPNESS * sum(best.costs) for best in examples])
    weights /= weights.sum()
    # Only a mix of units tells what kind of thing is wanted.
    is_mixed = len(set(terms["dimension"].tolist()) - {NONE}) > 1
    guided = terms.copy()
    for term, places in zip(guided, roles.T >> PLACE_SHIFT, strict=True):
        is_length = term["dimension"] == LENGTH
        if term["dimension"] != NONE and not term["is_condition"] and (is_length or is_mixed):
            costs = weights @ (_OTHER_SIDE if is_length else _OTHER_RANK)[places % PLACES]
            term["place_costs"][:PLACES], term["minor_cost"] = costs - costs.min(), MINOR_COST
    return guided, counts[weights.argmax()] if is_mixed else None
