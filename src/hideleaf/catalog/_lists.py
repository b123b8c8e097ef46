"""Sorted lists of numbers, each with the documents that hold it."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from hideleaf.catalog._units import CODE
from hideleaf.core.arrays import Array

BARE = "bare"
"""The list of every number as it is written and, if its unit has a prefix, as that scales it."""

Chunks = Callable[[], Iterable[tuple[Array, Array]]]
"""Gives all slots, a run at a time, with the document of each."""


class SortedList(NamedTuple):
    """The documents that hold `keys[i]` are `documents[starts[i] : starts[i + 1]]`."""

    keys: Array
    starts: Array
    documents: Array


def values_of(dimension: int) -> str:
    return f"values-{dimension}"


def ranges_of(dimension: int) -> str:
    """Name the list of a dimension's ranges, whose keys are their lower ends."""
    return f"ranges-{dimension}"


def sorted_lists(chunks: Chunks) -> Iterator[tuple[str, SortedList]]:
    """Yield each list. Only one is in memory at a time."""
    dimensions: set[int] = set()
    bare = []
    for slots, owners in chunks():
        dimensions.update(np.unique(slots["dimension"]).tolist())
        scaled = slots["prefixed"] > 0
        bare += [(slots["written"].copy(), owners), (slots["value"][scaled], owners[scaled])]
    if bare:
        yield BARE, _sorted(bare)
    for dimension in sorted(dimensions - {CODE}):
        values, ranges = [], []
        for slots, owners in chunks():
            mine = np.flatnonzero(slots["dimension"] == dimension)
            value, owner = slots["value"][mine], owners[mine]
            opens_range = value < slots["far"][mine]
            values.append((value, owner))
            ranges.append((value[opens_range], owner[opens_range]))
        yield values_of(dimension), _sorted(values)
        if any(len(value) for value, _ in ranges):
            yield ranges_of(dimension), _sorted(ranges)


def _sorted(parts: list[tuple[Array, Array]]) -> SortedList:
    values, owners = map(np.concatenate, zip(*parts, strict=True))
    parts.clear()
    owners = owners[np.argsort(values, kind="stable")]
    values.sort()
    starts = np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1], [True]]))
    return SortedList(values[starts[:-1]], starts, owners)
