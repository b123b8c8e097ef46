"""Prefix extension with local hashing (Wang, Li and Jha 2019), for strings that no list holds.

A string is padded to a fixed number of symbols. Each person draws a length and one coefficient for
each symbol, none of which depends on the string. The hash of the prefix is its dot product with
the coefficients, modulo a prime, so two different prefixes differ by a uniform amount.

The reported slot is uniform with probability `noise_rate`, and otherwise uniform over the `window`
slots that start at the hash, round a circle. Whatever the length, the coefficients and the string,
a slot's chance takes two values only, in the ratio e^epsilon. Privacy asks nothing of the hash.
"""

import math
import unicodedata
from collections.abc import Sequence

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.core.mechanisms.mechanism import noise_rate_for
from hideleaf.core.mechanisms.randomness import chances, integers

PRIME = 251
# UTF-8 has no byte above 244, which leaves room for these two.
LAST_BYTE, CUT, END = 244, 249, 250
# One person in this many reports the whole string. The search never sees them, so they can test it.
ONE_CHECKER_IN = 4
LENGTH, SLOT, COEFFICIENTS = 0, 1, slice(2, None)
"""The places of a report's bytes."""


def best_window(epsilon: float) -> int:
    return max(1, round(PRIME / (math.exp(epsilon) + 1)))


class PrefixHashing:
    def __init__(self, max_bytes: int, window: int, epsilon: float) -> None:
        self.max_bytes, self.symbols, self.window = max_bytes, max_bytes + 1, window
        self.noise_rate = noise_rate_for(epsilon, window, PRIME)
        self.by_chance = window / PRIME
        """How often a report supports a prefix that its sender does not have."""
        self.when_held = 1 - self.noise_rate * (1 - self.by_chance)

    def encode(self, texts: Sequence[str]) -> Array:
        """Return each text's symbols: its bytes, CUT if it had more, and then END throughout."""
        padded = b"".join(map(self._padded, texts))
        return np.frombuffer(padded, np.uint8).reshape(len(texts), self.symbols)

    def _padded(self, text: str) -> bytes:
        content = unicodedata.normalize("NFC", text).strip().encode()
        if len(content) > self.max_bytes:
            content = content[: self.max_bytes].decode(errors="ignore").encode() + bytes([CUT])
        return content.ljust(self.symbols, bytes([END]))

    def sample(self, symbols: Array) -> Array:
        """Return a row of bytes for each: the length, the slot and the coefficients."""
        count = len(symbols)
        checks = integers(ONE_CHECKER_IN, count) == 0
        lengths = np.where(checks, self.symbols, 1 + integers(self.max_bytes, count))
        coefficients = integers(PRIME, symbols.size).reshape(symbols.shape)
        coefficients[np.arange(self.symbols) >= lengths[:, None]] = 0
        slots = self.slots((coefficients * symbols).sum(axis=1) % PRIME)
        return np.column_stack([lengths, slots, coefficients]).astype(np.uint8)

    def slots(self, hashes: Array) -> Array:
        count = len(hashes)
        near = (hashes + integers(self.window, count)) % PRIME
        return np.where(chances(self.noise_rate, count), integers(PRIME, count), near)

    def are_possible(self, reports: Array) -> bool:
        lengths = reports[:, LENGTH]
        unused = np.arange(self.symbols) >= lengths[:, None]
        return bool(
            ((lengths >= 1) & (lengths <= self.symbols)).all()
            and (reports < PRIME).all()
            and not reports[:, COEFFICIENTS][unused].any()
        )

    def error(self, share: float | Array, people: float) -> Array:
        """Return the standard error of a prefix's share, from so many reports of its length."""
        signal = self.when_held - self.by_chance
        support = self.by_chance + signal * np.clip(share, 0, 1)
        return np.asarray(np.sqrt(support * (1 - support) / max(people, 1e-9)) / signal)
