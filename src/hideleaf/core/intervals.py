"""95% intervals, as [lower, upper]."""

import math

Interval = tuple[float, float]
Z_95 = 1.959963984540054


def around(estimate: float, half_width: float, lower: float, upper: float) -> Interval:
    return max(lower, estimate - half_width), min(upper, estimate + half_width)


def wilson(hits: float, trials: float) -> Interval:
    """Return Wilson's score interval for a proportion."""
    padded = trials + Z_95**2
    spread = Z_95 * math.sqrt(hits * (trials - hits) / trials + Z_95**2 / 4)
    return around((hits + Z_95**2 / 2) / padded, spread / padded, 0.0, 1.0)
