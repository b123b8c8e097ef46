"""Additive noise (Agrawal and Srikant, SIGMOD 2000), in whole steps of a grid.

Floating-point noise would leak through its low bits, so the true value is binned and the noise
rounded. Neither kind has a pure epsilon. Gaussian noise has one that fails with the chance DELTA;
uniform noise has none, because a report near the edge pins the value down.
"""

import bisect
import math
from typing import Any

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.core.mechanisms.mechanism import Mechanism
from hideleaf.core.mechanisms.randomness import chances, fine_fractions, integers

DELTA = 1e-5
# Reports are clamped 4 sigmas beyond the range. Noise is drawn out to 36, near where doubles end.
_SIGMAS_REPORTED, _SIGMAS_DRAWN = 4, 36
_TENTHS_TRIED = range(7000)


class AdditiveNoise(Mechanism):
    """Bin x lies at the step `margin` + x * `stride`. A report is that plus noise, clamped.

    `spread` is the Gaussian's sigma or the uniform's half-width, in steps.
    """

    def __init__(self, bins: int, stride: int, noise: str, spread: float) -> None:
        self.states, self.stride, self.noise, self.spread = bins, stride, noise, spread
        if noise == "uniform":
            self.margin = max(1, round(spread))
            beyond = np.arange(2 * self.margin, -1, -2) / (2 * self.margin + 1)
        else:
            self.margin = math.ceil(_SIGMAS_REPORTED * spread)
            steps = range(math.ceil(_SIGMAS_DRAWN * spread))
            beyond = np.array([math.erfc((step + 0.5) / spread / math.sqrt(2)) for step in steps])
        # The chance that the noise is larger in size than 0, 1, 2... steps.
        self._beyond = np.append(beyond, 0.0)
        self.outputs = (bins - 1) * stride + 2 * self.margin + 1

    def sample(self, states: Array) -> Array:
        count = len(states)
        if self.noise == "uniform":
            noise = integers(2 * self.margin + 1, count) - self.margin
        else:
            sizes = np.searchsorted(-self._beyond, -fine_fractions(count))
            noise = np.where(chances(0.5, count), sizes, -sizes)
        reports: Array = np.clip(self.margin + states * self.stride + noise, 0, self.outputs - 1)
        return reports

    def matrix(self) -> Array:
        places = self.margin + np.arange(self.states) * self.stride
        sizes = abs(np.arange(self.outputs)[:, None] - places)
        at_least = np.append(1.0, self._beyond)
        exactly = np.append(at_least[:-1] - at_least[1:], 0.0)
        exactly[1:] /= 2
        sizes = sizes.clip(max=len(exactly) - 1)
        matrix: Array = exactly[sizes]
        matrix[[0, -1]] = at_least[sizes[[0, -1]]] / 2
        return matrix

    def describe(self) -> dict[str, Any]:
        return {
            "mechanism": f"{self.noise}-noise",
            "bins": self.states,
            "stride": self.stride,
            "margin": self.margin,
            **({"sigma": self.spread} if self.noise == "gaussian" else {}),
        }

    def equivalent_epsilon(self) -> float | None:
        """Return the least epsilon, rounded up, that holds but for DELTA; None if there is none."""
        # The two ends of the range are the easiest pair to tell apart.
        low, high = self.matrix()[:, [0, -1]].T

        def holds(tenths: int) -> bool:
            return bool((low - math.exp(tenths / 10) * high).clip(min=0).sum() <= DELTA)

        first = bisect.bisect_left(_TENTHS_TRIED, True, key=holds)
        return first / 10 if first in _TENTHS_TRIED else None
