"""Subset selection (Ye and Barg 2018; Wang et al. 2016): report a set of a fixed size.

With probability `noise_rate` the set is uniform, and otherwise uniform among those with the truth.
So a set is e^epsilon times as likely from a state inside it as from one outside. A set is held as
a bit mask, which has no order that could point to its first member.
"""

import math
from typing import Any

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.core.kernels import kernel, read_only, unsigned
from hideleaf.core.mechanisms.mechanism import Mechanism, noise_rate_for
from hideleaf.core.mechanisms.randomness import chances, integers

_BITS_OF_BYTE = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")


def best_size(states: int, epsilon: float) -> int:
    """Return the size whose estimates of the shares vary least. 1 is randomized response."""

    def variance(size: int) -> float:
        truthful = 1 - noise_rate_for(epsilon, size, states)
        own = truthful + (1 - truthful) * size / states
        other = (size - own) / (states - 1)
        return (own * (1 - own) + (states - 1) * other * (1 - other)) / (own - other) ** 2

    ideal = states / (math.exp(epsilon) + 1)
    return min((max(1, math.floor(ideal)), math.ceil(ideal)), key=variance)


class SubsetSelection(Mechanism):
    """Reports are rows of bytes, in which state i is bit i % 8 of byte i // 8."""

    def __init__(self, states: int, size: int, epsilon: float) -> None:
        self.states = self.outputs = states
        self.set_size, self.width = size, (states + 7) // 8
        self.noise_rate = noise_rate_for(epsilon, size, states)

    def sample(self, states: Array) -> Array:
        count = len(states)
        first = np.where(chances(self.noise_rate, count), integers(self.states, count), states)
        masks = np.zeros((count, self.width), np.uint8)
        for last in range(self.states - self.set_size, self.states - 1):
            _add_other(masks, first, integers(last + 1, count), last)
        _add_first(masks, first)
        return masks

    def matrix(self) -> Array:
        own = 1 - self.noise_rate + self.noise_rate * self.set_size / self.states
        other = (self.set_size - own) / (self.states - 1)
        return np.where(np.eye(self.states, dtype=bool), own, other) / self.set_size

    def describe(self) -> dict[str, Any]:
        return {
            "mechanism": "subset-selection",
            "states": self.states,
            "size": self.set_size,
            "noise_rate": self.noise_rate,
        }

    def tally(self, reports: Array) -> Array:
        bytes_seen = np.zeros((self.width, 256), np.int64)
        _count_bytes(read_only(reports), bytes_seen)
        counts: Array = (bytes_seen @ _BITS_OF_BYTE).reshape(-1)[: self.states]
        return counts

    def members(self, reports: Array) -> Array:
        return np.nonzero(self._holds(reports))[1].reshape(-1, self.set_size)

    def member_likelihoods(self) -> Array:
        return np.eye(self.states) * (1 - self.noise_rate) + self.noise_rate / self.states

    def likelihoods(self, reports: Array) -> Array:
        by_chance = self.set_size * self.noise_rate / self.states
        return np.array([by_chance, 1 - self.noise_rate + by_chance])[self._holds(reports)]

    def are_possible(self, reports: Array) -> bool:
        spare = reports[:, -1] >> ((self.states - 1) % 8) > 1
        return bool(
            (np.bitwise_count(reports).sum(axis=1) == self.set_size).all() and not spare.any()
        )

    def _holds(self, reports: Array) -> Array:
        return np.unpackbits(reports, axis=1, count=self.states, bitorder="little")

    def _pack(self, members: Array) -> Array:
        holds = np.zeros((len(members), self.states), bool)
        np.put_along_axis(holds, members, True, axis=1)
        return np.packbits(holds, axis=1, bitorder="little")


@kernel
def _add_other(masks: Array, first: Array, drawn: Array, last: int) -> None:
    """One step of Floyd's sampling among the states other than `first`."""
    for row in range(len(first)):
        state = drawn[row] + (drawn[row] >= first[row])
        taken = masks[row, unsigned(state >> 3)] >> (state & 7) & 1
        state += taken * (last + (last >= first[row]) - state)
        masks[row, unsigned(state >> 3)] |= 1 << (state & 7)


@kernel
def _add_first(masks: Array, first: Array) -> None:
    for row in range(len(first)):
        masks[row, unsigned(first[row] >> 3)] |= 1 << (first[row] & 7)


@kernel
def _count_bytes(masks: Array, counts: Array) -> None:
    for row in range(len(masks)):
        for place in range(masks.shape[1]):
            counts[place, masks[row, place]] += 1
