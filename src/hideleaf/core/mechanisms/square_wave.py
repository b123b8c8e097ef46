"""Square Wave on integer bins (Li et al., SIGMOD 2020), and randomized response.

A report is uniform over all slots with probability `noise_rate`, and otherwise uniform over the
window of slots that belongs to the true state. Every window is equally wide, so a slot's chance
takes two values only, in the ratio e^epsilon, whatever the state.
"""

import math
from typing import Any

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.core.mechanisms.mechanism import Mechanism, noise_rate_for
from hideleaf.core.mechanisms.randomness import chances, integers


def best_reach(bins: int, epsilon: float) -> int:
    """Return the paper's b, in bins: it maximizes a bound on the mutual information."""
    grown = math.expm1(epsilon)
    b = (epsilon * (grown + 1) - grown) / (2 * (grown + 1) * (grown - epsilon))
    return int(b * bins)


class SquareWave(Mechanism):
    """Bin x has the window of slots from x to x + 2 `reach`.

    With `missing`, one more state has a window of its own beyond the others, whose slots are all
    reported as the first of them.
    """

    def __init__(self, bins: int, reach: int, epsilon: float, missing: bool = False) -> None:
        self.bins, self.reach = bins, reach
        self.states = bins + missing
        self.outputs = bins + 2 * reach + missing
        self._window = 2 * reach + 1
        self._slots = bins + 2 * reach + missing * self._window
        self.noise_rate = noise_rate_for(epsilon, self._window, self._slots)

    def sample(self, states: Array) -> Array:
        count, near = len(states), states
        if self.reach:
            near = self._window_starts(states) + integers(self._window, count)
        slots = np.where(chances(self.noise_rate, count), integers(self._slots, count), near)
        return np.minimum(slots, self.outputs - 1, out=slots)

    def matrix(self) -> Array:
        offsets = np.arange(self._slots)[:, None] - self._window_starts(np.arange(self.states))
        inside = (offsets >= 0) & (offsets < self._window)
        slots = self.noise_rate / self._slots + inside * ((1 - self.noise_rate) / self._window)
        return np.add.reduceat(slots, np.arange(self.outputs))

    def describe(self) -> dict[str, Any]:
        return {
            "mechanism": "square-wave",
            "bins": self.bins,
            "reach": self.reach,
            "missing": self.states > self.bins,
            "noise_rate": self.noise_rate,
        }

    def _window_starts(self, states: Array) -> Array:
        return np.where(states == self.bins, self.bins + 2 * self.reach, states)


class RandomizedResponse(SquareWave):
    """Warner's answer for any number of states: a window of one slot."""

    def __init__(self, states: int, epsilon: float) -> None:
        super().__init__(states, 0, epsilon)

    def describe(self) -> dict[str, Any]:
        return {
            "mechanism": "randomized-response",
            "states": self.states,
            "noise_rate": self.noise_rate,
        }
