"""Accounting in zero-concentrated differential privacy (Bun and Steinke 2016), where losses add.

Half of delta pays for converting rho to epsilon. The other half is the probability that a value of
one person alone passes a threshold.
"""

import math
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from hideleaf.core.guarantee import Guarantee

# Every order gives a valid bound, so the best of a fixed list is one too.
_ORDERS = 1 + np.geomspace(1e-3, 1e7, 4000)
# Covers the rounding of floats in the sums and the conversion.
_MARGIN = 1 - 1e-9
MAX_THRESHOLDS = 5


def _conversion(delta: float) -> np.ndarray:
    """Canonne, Kamath and Steinke (2020), Corollary 13: epsilon is order * rho plus this."""
    return np.log1p(-1 / _ORDERS) - (math.log(delta) + np.log(_ORDERS)) / (_ORDERS - 1)


def rho_for(epsilon: float, delta: float) -> float:
    return float(((epsilon - _conversion(delta)) / _ORDERS).max()) * _MARGIN


def epsilon_for(rho: float, delta: float) -> float:
    return max(0.0, float((_ORDERS * rho + _conversion(delta)).min()) / _MARGIN)


class Accountant:
    """Hands out shares of one total. A share may depend on earlier measurements, since only their
    sum is limited (Feldman and Zrnic 2021)."""

    def __init__(self, guarantee: Guarantee) -> None:
        self.guarantee, self.rho = guarantee, rho_for(guarantee.epsilon, guarantee.delta / 2)
        self.left, self._thresholds = 1.0, 0

    def spend(self, share: float) -> float:
        """Return the rho that a measurement may use."""
        if not 0 < share <= self.left + 1e-12:
            raise RuntimeError("a measurement would pass the budget")
        self.left -= share
        return share * self.rho * _MARGIN

    def spend_on_threshold(self, new_values: int) -> float:
        """Return how many sigmas keep all of one person's `new_values` below a threshold."""
        if self._thresholds == MAX_THRESHOLDS:
            raise RuntimeError("a threshold would pass delta")
        self._thresholds += 1
        return -NormalDist().inv_cdf(
            self.guarantee.delta / 2 / MAX_THRESHOLDS / new_values * _MARGIN
        )

    def sigma(self, share: float) -> float:
        """Return the noise on a count that this share would buy. It spends nothing."""
        return 1 / math.sqrt(2 * share * self.rho)

    @property
    def spent(self) -> Guarantee:
        """What the measurements so far have cost, with epsilon rounded up."""
        share = 1 - self.left
        loss = epsilon_for(share * self.rho, self.guarantee.delta / 2)
        # Delta alone can cover a tiny rho, and then refusals could be repeated for ever.
        loss = math.ceil(max(loss, share * self.guarantee.epsilon) * 1e4) / 1e4
        return replace(self.guarantee, epsilon=min(self.guarantee.epsilon, loss))
