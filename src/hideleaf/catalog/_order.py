"""Read the order that a query asks for, as in `cheapest` or `most ram`."""

import re
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from hideleaf.catalog._hints import dimensions_of, hint_codes
from hideleaf.catalog._matching import TERM
from hideleaf.catalog._units import NONE
from hideleaf.core.arrays import Array

RISING, FALLING = 1, -1
_SAMPLED_SLOTS = 100_000
# Each attribute, with the words that put its least and its greatest first.
_SUPERLATIVES = {
    "price": ("cheapest|least expensive", "most expensive|dearest|priciest"),
    "weight": ("lightest", "heaviest"),
    "length": ("shortest", "longest"),
    "width": ("narrowest", "widest"),
    "height": ("", "tallest"),
    "depth": ("shallowest", "deepest"),
    "thickness": ("thinnest|slimmest", "thickest"),
    "speed": ("slowest", "fastest"),
    "size": ("smallest", "largest|biggest"),
    "year": ("oldest", "newest|latest"),
    "": ("lowest|least|fewest", "highest|most|greatest"),
}
_MEANS = {
    word: (attribute, direction)
    for attribute, both in _SUPERLATIVES.items()
    for direction, words in zip((RISING, FALLING), both, strict=True)
    for word in filter(None, words.split("|"))
}
_NOUNS = r"(?: (?P<nouns>[^\W\d]+(?: [^\W\d]+)?)\b)?"
_SUPERLATIVE = re.compile(rf"(?<![^ ])(?P<word>{'|'.join(_MEANS)})(?![\w-]){_NOUNS}", re.I)
_SORTED = re.compile(rf"\b(?P<word>(?:sort|order)(?:ed)? by){_NOUNS}", re.I)
_DIRECTION = re.compile(r",? (?:(desc(?:ending)?|high to low)|asc(?:ending)?|low to high|first)\b")


class Order(NamedTuple):
    text: str
    """As the query has it."""
    term: Array


def take_order(
    text: str, columns: Collection[str], count_of: Callable[[int], int], uses: Callable[[str], int]
) -> tuple[str, Order | None]:
    """Return the query without its order, and the order. One that the index cannot give stays.

    `columns` holds the words of column names. `count_of` counts the index's numbers of a
    dimension, and `uses` those that a word describes.
    """
    for found in [*_SORTED.finditer(text), *_SUPERLATIVE.finditer(text)]:
        implied, direction = _MEANS.get(found["word"].casefold(), ("", RISING))
        nouns = (found["nouns"] or "").split()
        # In `cheapest ram` the noun is what is wanted, and in `largest screen` what is measured.
        counts = (2, 1) if implied in ("", "size", "length", "speed") else ()
        for named in [*(nouns[:count] for count in counts if count <= len(nouns)), []]:
            words = [word.casefold() for word in named] or [implied]
            term = _term(words, columns, count_of, uses)
            if term is not None:
                end = found.end("word") + sum(len(word) + 1 for word in named)
                if suffix := _DIRECTION.match(text, end):
                    direction, end = FALLING if suffix[1] else direction, suffix.end()
                term["scale"] = direction
                rest = f"{text[: found.start()]} ; {text[end:]}"
                return rest, Order(text[found.start() : end], term)
    return text, None


def with_usual_value(term: Array, slots: Array) -> Array:
    """Put in the order's `low` the median of what it orders by, to choose among unnamed numbers."""
    slots = slots[:: len(slots) // _SAMPLED_SLOTS + 1]
    slots = slots[slots["dimension"] == term["dimension"]]
    named = slots[(slots["hints"] == term["hints"][0, 0]).any(axis=1)]
    term, values = term.copy(), (named if len(named) else slots)["value"]
    term["low"] = np.median(values) if len(values) else 0.0
    return term


def _term(
    words: list[str], columns: Collection[str], count_of: Callable[[int], int],
    uses: Callable[[str], int],
) -> Array | None:  # fmt: skip
    term, codes = np.zeros(1, TERM), hint_codes(tuple(words))
    term["hints"][0, : len(codes)], term["hint_count"] = codes, len(codes)
    in_columns = {code for word in columns for code in hint_codes((word,))}
    if in_columns.issuperset(codes) and all(map(uses, words)):
        return term
    dimensions = set.intersection(*map(dimensions_of, words)) - {NONE}
    dimension = max(sorted(dimensions), key=count_of, default=NONE)
    if dimension != NONE and count_of(dimension):
        term["dimension"] = dimension
        return term
    return term if dimensions and all(map(uses, words)) else None
