"""What every mechanism is: a sampler, and the channel matrix that describes it."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.core.mechanisms.randomness import exact_chance


class Mechanism(ABC):
    """Turns a true state, from 0 to `states` - 1, into a report.

    A report is one of `outputs` whole numbers or, where `set_size` is above 1, a set of that many.
    """

    states: int
    outputs: int
    set_size = 1

    @abstractmethod
    def sample(self, states: Array) -> Array:
        """Return a fresh report for each true state, on cryptographic randomness."""

    @abstractmethod
    def matrix(self) -> Array:
        """Return M[z, x], the chance of output z from state x. Each column sums to 1.

        For a set, z is one member picked at random, so `set_size` * M is the chance of holding z.
        """

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Return all that another implementation needs to sample, as JSON values."""

    def tally(self, reports: Array) -> Array:
        """Count each output. Tallies of shards add up, and are all that reconstruction needs."""
        return np.bincount(reports, minlength=self.outputs)

    def members(self, reports: Array) -> Array:
        """Return the outputs in each report, as a row of `set_size` rising numbers."""
        return reports[:, None]

    def member_likelihoods(self) -> Array:
        """Return L, such that a whole report's chance from state x is in proportion to the sum
        of L[z, x] over its members z."""
        return self.matrix()

    def likelihoods(self, reports: Array) -> Array:
        """Return the chance of each whole report from each state, up to a common factor."""
        table = self.member_likelihoods()
        return np.asarray(sum(table[members] for members in self.members(reports).T))

    def from_members(self, members: Array) -> Array:
        """Undo `members`, for reports made elsewhere. Raises ValueError for an impossible one."""
        if members.ndim != 2 or members.shape[1] != self.set_size or members.dtype.kind not in "iu":
            raise ValueError(f"a report holds {self.set_size} whole number(s)")
        if len(members) and not 0 <= members.min() <= members.max() < self.outputs:
            raise ValueError(f"a report's numbers are from 0 to {self.outputs - 1}")
        if (members[:, 1:] <= members[:, :-1]).any():
            raise ValueError("a report's numbers rise strictly")
        return self._pack(members)

    def _pack(self, members: Array) -> Array:
        return members[:, 0]


def noise_rate_for(epsilon: float, near: int, total: int) -> float:
    """Return how often to ignore the truth, so that `near` of `total` outcomes are e^epsilon
    times as likely as the others.

    It is rounded up, past any error in `expm1`, so the real loss never exceeds epsilon.
    """
    return exact_chance(total / (total + near * math.expm1(epsilon)) * (1 + 2.0**-40))
