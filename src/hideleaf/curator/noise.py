"""OpenDP's exact samplers, on whole numbers and the operating system's randomness.

Each call has OpenDP confirm, by its own account, that the loss is within the rho it was given.
"""

import math
from typing import Any

import numpy as np

from hideleaf.core.arrays import Array

_ROUNDED_UP = 1 + 1e-12


def gaussian_scale(sensitivity: float, rho: float) -> float:
    return sensitivity / math.sqrt(2 * rho) * _ROUNDED_UP


def add_gaussian(totals: Array, sensitivity: float, rho: float) -> Array:
    """Add discrete Gaussian noise to totals that one person moves by an L2 `sensitivity`."""
    dp, scale = _opendp(), gaussian_scale(sensitivity, rho)
    space = dp.domains.vector_domain(dp.domains.atom_domain(T="i64")), dp.metrics.l2_distance("f64")
    measurement = dp.measurements.make_gaussian(*space, scale)
    return np.array(_run(measurement, totals, float(sensitivity), rho), float)


def noisy_argmax(scores: Array, sensitivity: int, rho: float) -> int:
    """The exponential mechanism, on scores that one person moves by at most `sensitivity` each."""
    dp = _opendp()
    space = (
        dp.domains.vector_domain(dp.domains.atom_domain(T="i64")),
        dp.metrics.linf_distance("i64"),
    )
    measure, scale = dp.measures.zero_concentrated_divergence(), gaussian_scale(sensitivity, rho)
    return int(
        _run(dp.measurements.make_noisy_max(*space, measure, scale), scores, sensitivity, rho)
    )


def _run(measurement: Any, totals: Array, sensitivity: float, rho: float) -> Any:
    if totals.dtype.kind != "i" or measurement.map(sensitivity) > rho:
        raise RuntimeError("a measurement would cost more than was charged")
    return measurement(totals.tolist())


def _opendp() -> Any:
    import opendp.domains
    import opendp.measurements
    import opendp.measures
    import opendp.metrics
    import opendp.mod

    opendp.mod.enable_features("contrib")
    return opendp
