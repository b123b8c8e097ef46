"""OpenDP's exact samplers, on whole numbers. OpenDP's own account confirms each loss."""

import math
from fractions import Fraction
from typing import Any

from opendp.domains import atom_domain, vector_domain
from opendp.measurements import make_laplace, make_noisy_max
from opendp.measures import zero_concentrated_divergence
from opendp.metrics import l1_distance, linf_distance
from opendp.mod import enable_features

from hideleaf.core.arrays import Array

STEPS = 1 << 30
"""A sum is taken in whole steps, with this many to its largest possible term."""


def laplace(sensitivity: int, epsilon: Fraction) -> tuple[Any, float]:
    """Return discrete Laplace noise for totals with this L1 sensitivity, and its scale."""
    enable_features("contrib")
    space = vector_domain(atom_domain(T="i64")), l1_distance(T="i64")
    scale = float(sensitivity / epsilon)
    while (measurement := make_laplace(*space, scale)).map(sensitivity) > epsilon:
        scale = math.nextafter(scale, math.inf)
    return measurement, scale


def with_noise(totals: Array, sensitivity: int, epsilon: Fraction) -> tuple[list[int], float]:
    measurement, scale = laplace(sensitivity, epsilon)
    return measurement(totals.ravel().tolist()) if totals.size else [], scale


def reach(scale: float, chance: float) -> int:
    """Return the least k above 0 that the noise reaches with at most this chance.

    P(noise >= k) = q^k / (1 + q), where q = exp(-1 / scale).
    """
    exact = -scale * (math.log(chance) + math.log1p(math.exp(-1 / scale)))
    return max(1, math.ceil(exact * (1 + 1e-12)))


def margin(scale: float) -> int:
    """The noise is within this of 0 at least 95% of the time."""
    return reach(scale, 0.025) - 1


def exponential(sensitivity: int, epsilon: Fraction) -> tuple[Any, float]:
    """Return the exponential mechanism for scores that each move by `sensitivity`, and its scale.

    OpenDP draws it by Gumbel noise, and states its loss as epsilon² / 8. Its sampler for plain
    epsilon stops early, so its running time would tell of the scores.
    """
    enable_features("contrib")
    space = vector_domain(atom_domain(T="i64")), linf_distance(T="i64")
    scale = float(2 * sensitivity / epsilon) * (1 + 1e-12)
    measurement = make_noisy_max(*space, zero_concentrated_divergence(), scale)
    if measurement.map(sensitivity) > epsilon**2 / 8:
        raise RuntimeError("a measurement would cost more than was charged")
    return measurement, scale
