"""Randomness that protects someone: AES-256-CTR under a fresh key from the operating system.

Every call takes a key of its own, so threads and forked processes share no state.
"""

import contextlib
import hashlib
import hmac
import itertools
import math
import os
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

CHANCE_BITS = 53
"""A chance is a whole number of 2 ** -53, which a double holds exactly in any language."""

_ZEROS = memoryview(bytes(1 << 16))
_entropy: Callable[[int], bytes] = os.urandom
_derived_keys: ContextVar[Iterator[bytes] | None] = ContextVar("derived keys", default=None)


def random_bytes(count: int) -> NDArray[np.uint8]:
    key = next(keys) if (keys := _derived_keys.get()) else _entropy(32)
    stream = Cipher(algorithms.AES(key), modes.CTR(bytes(16))).encryptor()
    # The cipher asks for a block of room beyond what it writes.
    filled = np.empty(count + 16, np.uint8)
    for start in range(0, count, len(_ZEROS)):
        stream.update_into(_ZEROS[: count - start], filled[start:].data)
    return filled[:count]


def words32(count: int) -> NDArray[np.uint32]:
    return random_bytes(4 * count).view(np.uint32)


def words64(count: int) -> NDArray[np.uint64]:
    return random_bytes(8 * count).view(np.uint64)


def integers(bound: int | NDArray[Any], count: int) -> NDArray[np.int64]:
    """Return exactly uniform integers from 0 to `bound` - 1, by Lemire's method (2019).

    `bound` is from 1 to 2 ** 32: one for all draws, or one for each.
    """
    bounds = np.asarray(bound).astype(np.uint64)
    if count and not 1 <= bounds.min() <= bounds.max() <= 1 << 32:
        raise ValueError("a bound must be from 1 to 2 ** 32")
    products = words32(count).astype(np.uint64)
    products *= bounds
    uneven = np.flatnonzero(products.astype(np.uint32) < ((1 << 32) % bounds).astype(np.uint32))
    products >>= np.uint64(32)
    drawn = products.view(np.int64)
    if len(uneven):
        drawn[uneven] = integers(bounds[uneven] if bounds.ndim else bound, len(uneven))
    return drawn


def exact_chance(probability: float) -> float:
    """Return the probability with which `chances` really says True: the next step up."""
    return min(1.0, math.ceil(probability * 2**CHANCE_BITS) / 2**CHANCE_BITS)


def chances(probability: float, count: int) -> NDArray[np.bool_]:
    """Return True with `exact_chance(probability)`. It rounds up, so let True mean noise."""
    threshold = int(exact_chance(probability) * 2**CHANCE_BITS)
    return words64(count) >> np.uint64(64 - CHANCE_BITS) < np.uint64(threshold)


def fractions(count: int) -> NDArray[np.float64]:
    """Return uniform multiples of 2 ** -53 in [0, 1), to compare with cumulative chances."""
    steps = (words64(count) >> np.uint64(64 - CHANCE_BITS)).view(np.int64)
    return np.asarray(steps * 2.0**-CHANCE_BITS, np.float64)


def fine_fractions(count: int) -> NDArray[np.float64]:
    """Like `fractions`, but with 37 good bits however small, so that far tails are reached."""
    drawn = fractions(count)
    if len(small := np.flatnonzero(drawn < 2.0**-16)):
        drawn[small] = fine_fractions(len(small)) * 2.0**-16
    return drawn


@contextlib.contextmanager
def drawing_from(secret: bytes | None, batch: int) -> Iterator[None]:
    """On this thread, derive each call's key from a secret, if there is one.

    A task that is tried again then repeats its draws. No secret may serve two different inputs.
    """
    keys = (
        hmac.digest(secret or b"", b"%d %d" % (batch, call), "sha256") for call in itertools.count()
    )
    token = _derived_keys.set(keys if secret else None)
    try:
        yield
    finally:
        _derived_keys.reset(token)


def draws_in_order() -> bool:
    """True under `_seeded`, whose draws repeat only if one thread makes them."""
    return _entropy is not os.urandom


@contextlib.contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """For tests alone: make the draws repeatable, and so worthless as protection."""
    global _entropy
    calls, before = itertools.count(), _entropy
    _entropy = lambda size: hashlib.shake_256(f"{seed} {next(calls)}".encode()).digest(size)  # noqa: E731
    try:
        yield
    finally:
        _entropy = before
