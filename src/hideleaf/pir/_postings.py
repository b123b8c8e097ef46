"""The search blocks: each word's postings and each document's title, as records in order of key.

The search index, which every client downloads, has each block's first key. So a client knows which
blocks it wants before it asks for any.
"""

import bisect
import hashlib
import struct
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.pir._directory import DIGEST_BYTES

WORD_BLOCKS = 24
"""How many blocks every search asks for before it ranks, whatever its words."""
K1, B = 1.2, 0.75
KEY_BYTES = 8
NO_KEY = b"\xff" * KEY_BYTES
MAX_DOCUMENTS, MAX_FREQUENCY = 1 << 24, 65_535
RECORD_HEAD = struct.Struct("<8sH")
_VARINT_BYTES = 6


def word_key(word: str) -> bytes:
    return b"w" + hashlib.sha256(word.encode()).digest()[: KEY_BYTES - 1]


def title_key(number: int) -> bytes:
    return b"t" + number.to_bytes(KEY_BYTES - 1, "big")


def bm25_weights(frequencies: Array, lengths: Array, mean_length: float) -> Array:
    """Return BM25's weight for a word in each document, before the word's rarity is counted."""
    weights: Array = (
        frequencies * (K1 + 1) / (frequencies + K1 * (1 - B + B * lengths / mean_length))
    )
    return weights


def varint_sizes(numbers: Array) -> Array:
    return np.searchsorted(128 ** np.arange(1, _VARINT_BYTES), numbers, side="right") + 1


def write_varints(numbers: Array) -> bytes:
    """Seven bits a byte, lowest first. The top bit is set where another byte follows."""
    sizes = varint_sizes(numbers)
    starts, content = np.cumsum(sizes) - sizes, np.empty(sizes.sum(), np.uint8)
    for place in range(sizes.max(initial=0)):
        has = sizes > place
        more = sizes[has] > place + 1
        content[starts[has] + place] = numbers[has] >> 7 * place & 127 | more << 7
    return content.tobytes()


def read_varints(content: bytes) -> Array:
    octets = np.frombuffer(content, np.uint8).astype(np.int64)
    if not content or content[-1] > 127:
        raise ValueError("a number is cut off")
    starts = np.flatnonzero(np.append(True, octets[:-1] < 128))
    places = np.arange(len(octets)) - np.repeat(starts, np.diff(starts, append=len(octets)))
    if places.max() >= _VARINT_BYTES:
        raise ValueError("a number is too long")
    numbers: Array = np.add.reduceat((octets & 127) << 7 * places, starts)
    return numbers


def records_in(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yield each key and value. Zeros follow the last."""
    at = 0
    while at + RECORD_HEAD.size <= len(block) and block[at]:
        key, size = RECORD_HEAD.unpack_from(block, at)
        at += RECORD_HEAD.size + size
        yield key, block[at - size : at]


@dataclass(frozen=True)
class SearchIndex:
    digests: bytes
    first_keys: list[bytes]
    lengths: Array
    """How many words each document has. They are numbered from the shortest."""

    @classmethod
    def read(cls, content: bytes, blocks: int) -> "SearchIndex":
        keys_at, runs_at = blocks * DIGEST_BYTES, blocks * (DIGEST_BYTES + KEY_BYTES)
        keys = [content[at : at + KEY_BYTES] for at in range(keys_at, runs_at, KEY_BYTES)]
        lengths, counts = np.frombuffer(content, "<u4", offset=runs_at).reshape(-1, 2).T
        if keys != sorted(keys) or counts.sum() > MAX_DOCUMENTS:
            raise ValueError("the index is out of order, or too large")
        return cls(content[:keys_at], keys, np.repeat(lengths, counts))

    def content(self) -> bytes:
        runs = np.column_stack(np.unique(self.lengths, return_counts=True)).astype("<u4")
        return b"".join([self.digests, *self.first_keys, runs.tobytes()])

    def blocks_of(self, key: bytes) -> range:
        """Return the blocks that hold this key if any does. There is always one."""
        last = max(bisect.bisect_right(self.first_keys, key) - 1, 0)
        return range(min(bisect.bisect_left(self.first_keys, key), last), last + 1)
