"""Hint patches: the bytewise increases and decreases of the blocks that an update changed."""

import zlib
from collections.abc import Sequence

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.pir._schemes import Scheme

MAX_UNPACKED_BYTES = 128 << 20


def can_patch(changed_blocks: int, block_bytes: int) -> bool:
    return changed_blocks * (4 + 2 * block_bytes) < MAX_UNPACKED_BYTES


def write_patch(numbers: Sequence[int], before: Array, after: Array, level: int) -> bytes:
    common = np.minimum(before, after)
    planes = [np.array(numbers, "<u4"), after - common, before - common]
    return zlib.compress(b"".join(plane.tobytes() for plane in planes), level)


def apply_patch(scheme: Scheme, hint: bytes, patch: bytes) -> bytes:
    """Raise ValueError for a malformed patch. The caller checks the digest of the result."""
    try:
        content = zlib.decompressobj().decompress(patch, MAX_UNPACKED_BYTES)
    except zlib.error:
        raise ValueError("the patch is not compressed data") from None
    length = scheme.shape.block_bytes
    count = len(content) // (4 + 2 * length)
    numbers = np.frombuffer(content, "<u4", count).tolist()
    rises, falls = np.frombuffer(content[4 * count :], np.uint8).reshape(2, count, length)
    change = scheme.partial_hint(numbers, rises) - scheme.partial_hint(numbers, falls)
    patched: Array = np.frombuffer(hint, "<u4") + change.ravel()
    return patched.tobytes()
