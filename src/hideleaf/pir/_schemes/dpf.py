"""Two servers and short queries: a distributed point function (Boyle, Gilboa and Ishai 2016).

Each key unfolds into a tree of 128-bit nodes, whose lowest bit is the control bit and the rest the
seed. The two trees are equal off the path to the wanted leaf, and a leaf selects 128 blocks.
"""

import os
from collections.abc import Sequence

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from hideleaf.core.arrays import Array
from hideleaf.pir._schemes.base import BadRequestError
from hideleaf.pir._schemes.xor import Xor

_LEFT, _RIGHT, _LEAF = b"hideleaf/dpf/1/L", b"hideleaf/dpf/1/R", b"hideleaf/dpf/1/O"
_NODE, _CORRECTION, _LEAF_BITS = 16, 17, 128
_SEED_BITS = np.array([0xFE] + [0xFF] * 15, np.uint8)


class Dpf(Xor):
    name = "dpf"

    @property
    def _leaves(self) -> int:
        return -(-self.shape.blocks // _LEAF_BITS)

    @property
    def _levels(self) -> int:
        return (self._leaves - 1).bit_length()

    @property
    def query_bytes(self) -> int:
        return 2 * _NODE + _CORRECTION * self._levels

    def make_queries(self, numbers: Sequence[int]) -> tuple[list[bytes], None]:
        pairs = [self._keys(number) for number in numbers]
        return [b"".join(keys) for keys in zip(*pairs, strict=True)], None

    def _keys(self, number: int) -> list[bytes]:
        leaf, bit = divmod(number, _LEAF_BITS)
        roots = np.frombuffer(os.urandom(2 * _NODE), np.uint8).reshape(2, _NODE) & _SEED_BITS
        roots[1, 0] |= 1
        nodes, corrections = roots, []
        for level in reversed(range(self._levels)):
            keep = leaf >> level & 1
            children = _children(nodes)
            left, right = difference = children[0] ^ children[1]
            controls = ((left[0] & 1) | (right[0] & 1) << 1) ^ (1 << keep)
            correction = np.append(difference[1 - keep] & _SEED_BITS, np.uint8(controls))
            corrections.append(correction.tobytes())
            nodes = _corrected(nodes, children, correction)[:, keep]
        last = np.bitwise_xor(*_prg(_LEAF, nodes))
        last[bit // 8] ^= 1 << bit % 8
        return [b"".join([root.tobytes(), *corrections, last.tobytes()]) for root in roots]

    def selection(self, query: Array) -> Array:
        nodes, last = query[None, :_NODE], query[-_NODE:]
        corrections = query[_NODE:-_NODE].reshape(-1, _CORRECTION)
        if (corrections[:, -1] > 3).any() or (corrections[:, 0] & 1).any():
            raise BadRequestError("this is not the key of a point function")
        for level, correction in zip(reversed(range(self._levels)), corrections, strict=True):
            needed = ((self._leaves - 1) >> level) + 1
            nodes = _corrected(nodes, _children(nodes), correction).reshape(-1, _NODE)[:needed]
        leaves: Array = _prg(_LEAF, nodes) ^ (nodes[:, :1] & 1) * last
        return leaves.ravel()


def _prg(public_key: bytes, nodes: Array) -> Array:
    """The generator AES_k(seed) xor seed, on every node at once."""
    seeds = nodes & _SEED_BITS
    encrypted = Cipher(algorithms.AES(public_key), modes.ECB()).encryptor().update(seeds.tobytes())
    output: Array = np.frombuffer(encrypted, np.uint8).reshape(seeds.shape) ^ seeds
    return output


def _children(nodes: Array) -> Array:
    return np.stack([_prg(_LEFT, nodes), _prg(_RIGHT, nodes)], axis=1)


def _corrected(parents: Array, children: Array, correction: Array) -> Array:
    """Apply a level's correction to the children of each parent whose control bit is set."""
    sides = np.tile(correction[:_NODE], (2, 1))
    sides[0, 0] |= correction[_NODE] & 1
    sides[1, 0] |= correction[_NODE] >> 1
    corrected: Array = children ^ (parents[:, :1, None] & 1) * sides
    return corrected
