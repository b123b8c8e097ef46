"""Bucket edges that follow the data."""

import math

import numpy as np

from hideleaf.core.arrays import Array

BUCKETS = 64


def choose_edges(numbers: Array, buckets: int = BUCKETS) -> list[float]:
    """Return edges for buckets of about equal size. A very common value gets one of its own."""
    values, counts = np.unique(numbers, return_counts=True)
    if len(values) == 1:
        return [float(values[0])]
    starts = np.arange(1, len(values))
    if len(values) > buckets:
        # Capping each value's count at a bucket's share spreads the edges over the other values.
        share = counts.sum() / buckets
        for _ in range(30):
            share = np.minimum(counts, share).sum() / buckets
        weights = np.minimum(counts, share)
        place = (np.cumsum(weights) - weights / 2) // share
        starts = np.flatnonzero(np.diff(place)) + 1
    return [_roundest(float(values[start - 1]), float(values[start])) for start in starts]


def _roundest(below: float, value: float) -> float:
    """Return the number with the fewest digits that is above `below` and at most `value`."""
    if below < 0 <= value:
        return 0.0
    middle = below / 2 + value / 2
    largest = math.floor(math.log10(max(abs(below), abs(value))))
    for places in range(-min(largest, 290), 17 - largest):
        for candidate in (round(middle, places), round(value, places)):
            if below < candidate <= value:
                return candidate
    return value
