"""The range that a model's numbers stay in."""

import math
from collections.abc import Sequence


def widened(bounds: Sequence[float] | None, low: float, high: float) -> list[float]:
    """Return bounds that also hold these labels.

    They are rounded outwards to about two digits, since each is one person's label.
    """
    wider = [_rounded_down(low, high - low), -_rounded_down(-high, high - low) + 0.0]
    if bounds is None:
        return wider
    return [
        bounds[0] if bounds[0] <= low else wider[0],
        bounds[1] if bounds[1] >= high else wider[1],
    ]


def _rounded_down(value: float, span: float) -> float:
    size = min(abs(value), span or math.inf)
    if size < 1e-300:
        return value
    places = 1 - math.floor(math.log10(size))
    nearest = round(value, places)
    return nearest if nearest <= value else min(value, round(nearest - 10.0**-places, places))
