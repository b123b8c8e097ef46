"""Choose an operator's settings for an epsilon, trading noise against the bias of truncation."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from hideleaf.core.baskets.operators import Floats, Operator, binomial

Family = Literal["select-a-size", "cut-and-paste", "mask"]

MAX_SIZE = 40
MAX_CUTOFF = 12
MIN_RHO, MAX_RHO = 1e-5, 0.95
TUNED_SIZES = 3
"""Itemsets of up to this many items are the ones that tuning cares for."""
_SIZES = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 25, 30, 40)
_RHOS = [float(f"{1 / (1 + math.exp(-logit)):.2g}") for logit in np.arange(-10, 1, 0.2)]
_SUPPORT = 0.005


@dataclass(frozen=True)
class Workload:
    """What tuning assumes of the baskets."""

    baskets: float = 1e6
    popularity: float = 0.1
    """The support of an item in a typical frequent itemset."""
    sizes: Floats | None = None
    """How many baskets there are of each size, from 0 up; if None, none is ever cut."""

    def survival(self, size: int, k: int) -> float:
        """Return the share of k-itemsets' occurrences that cutting baskets to `size` leaves."""
        if self.sizes is None:
            return 1.0
        lengths = np.flatnonzero(self.sizes).tolist()
        held = sum(self.sizes[m] * float(math.comb(m, k)) for m in lengths)
        left = sum(self.sizes[m] * float(math.comb(min(m, size), k)) for m in lengths)
        return float(left / held) if held else 1.0

    def variance(self, operator: Operator, k: int) -> float:
        return float(binomial(k, self.popularity) @ operator.variances(k)) / self.baskets


def build(family: Family, size: int, epsilon: float, settings: dict[str, Any]) -> Operator:
    if family == "select-a-size":
        return Operator.threshold(size, settings["threshold"], settings["rho"], epsilon)
    if family == "cut-and-paste":
        return Operator.cut_and_paste(size, settings["cutoff"], settings["rho"])
    return Operator.mask(size, settings["rho"])


def tune(
    family: Family, epsilon: float, workload: Workload, size: int | None = None
) -> dict[str, Any]:
    """Return the `size`, `rho` and `threshold` or `cutoff` that best estimate a 0.5% support."""
    longest = MAX_SIZE if workload.sizes is None else max(1, len(workload.sizes) - 1)
    min_size = min(TUNED_SIZES, size or longest)
    sizes = sorted({min(m, longest) for m in _SIZES if m >= min_size})
    best: tuple[float, dict[str, Any]] = math.inf, {}
    for m in [size] if size else sizes:
        survivals = [workload.survival(m, k) for k in range(1, min_size + 1)]
        errors = []
        for settings in _choices(family, m, epsilon, min_size):
            operator = build(family, m, epsilon, settings)
            # Cutting both biases a support and shrinks it beside the noise.
            error = sum(
                math.hypot(math.sqrt(workload.variance(operator, k)) / left, _SUPPORT * (1 - left))
                for k, left in enumerate(survivals, 1)
            )
            errors.append((error, {"size": m, **settings}))
        found = min(errors, key=lambda pair: pair[0], default=(math.inf, {}))
        if found[0] > 1.5 * best[0]:
            break
        best = min(best, found, key=lambda pair: pair[0])
    if not best[1]:
        raise ValueError(f"no {family} operator fits so small an epsilon; raise it")
    return best[1]


def _choices(family: Family, m: int, epsilon: float, min_size: int) -> Iterator[dict[str, Any]]:
    if family == "select-a-size":
        for threshold in range(1, min(m, MAX_CUTOFF) + 1):
            yield from ({"threshold": threshold, "rho": rho} for rho in _RHOS)
    elif family == "mask":
        yield {"rho": max(MIN_RHO, rounded_up(1 / (1 + math.exp(epsilon / (2 * m))), 6))}
    else:
        for cutoff in range(min_size, MAX_CUTOFF + 1):
            rho = min_safe_rho(
                lambda r, K=cutoff: Operator.cut_and_paste(m, K, r).epsilon <= epsilon
            )
            if rho is not None:
                yield {"cutoff": cutoff, "rho": rho}


def min_safe_rho(is_safe: Any) -> float | None:
    """Return the least `rho`, to four digits, that passes a test which larger ones pass too."""
    low, high = MIN_RHO, MAX_RHO
    if not is_safe(high):
        return None
    for _ in range(24):
        middle = math.sqrt(low * high)
        low, high = (low, middle) if is_safe(middle) else (middle, high)
    return min(MAX_RHO, rounded_up(high, 4))


def rounded_up(value: float, digits: int) -> float:
    places = digits - 1 - math.floor(math.log10(value))
    return round(math.ceil(value * 10.0**places) / 10.0**places, places)
