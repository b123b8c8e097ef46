"""Where a tree may split a number, if the agreement does not say.

Each owner tells which bands of leading digits hold any of its values, and no count. The edges
depend only on the union of those, and so not on which owner has which row.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hideleaf.joint._links import PeerLink

DRAFTED_EDGES = 32
DIGITS = range(2, 7)


async def agree_on_edges(
    links: Mapping[int, PeerLink], numbers: Mapping[str, NDArray[Any]]
) -> dict[str, list[float]]:
    """A column whose values fall in few bands, as years do, is asked again with another digit."""
    edges: dict[str, list[float]] = {name: [] for name in numbers}
    for digits in DIGITS:
        if not (asked := [name for name in numbers if len(edges[name]) <= DRAFTED_EDGES // 2]):
            break
        told = [own := {name: bands(numbers[name], digits) for name in asked}]
        for _, link in sorted(links.items()):
            told.append(await link.exchange(own, dict[str, list[float]]))
            if told[-1].keys() != own.keys():
                raise link.protocol_error()
        edges |= {name: sorted({edge for each in told for edge in each[name]}) for name in asked}
    return {name: _thinned(each) for name, each in edges.items()}


def bands(numbers: NDArray[Any], digits: int) -> list[float]:
    """Return the distinct values, each rounded down to this many significant digits."""
    values = np.unique(numbers[~np.isnan(numbers)])
    powers = np.floor(np.log10(abs(values).clip(1e-300, 1e300))) - digits + 1
    # The inner rounding keeps 0.29 from becoming 28.999… hundredths.
    leading = np.floor((values.clip(-1e300, 1e300) / 10.0**powers).round(6))
    starts = np.flatnonzero(
        (np.diff(leading, prepend=np.nan) != 0) | (np.diff(powers, prepend=0) != 0)
    )
    return sorted({float(f"{int(leading[at])}e{int(powers[at])}") for at in starts})


def _thinned(edges: list[float]) -> list[float]:
    count = min(len(edges), DRAFTED_EDGES)
    return [edges[place * len(edges) // count] for place in range(count)]
