"""One server, from quadratic residuosity (Kushilevitz and Ostrovsky 1997).

The query has a random square for each block, negated for the wanted one. For each bit position the
server multiplies those of the blocks that have a 1 there. The product is a square modulo P unless
the wanted block was among them.
"""

import functools
from collections.abc import Sequence

import gmpy2
import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.pir._schemes import moduli
from hideleaf.pir._schemes.base import Answerer
from hideleaf.pir._schemes.moduli import FACTOR_LIMIT, MIN_FACTOR, NUMBER_BYTES, Number


class Qr(moduli.ModularScheme):
    name = "qr"
    max_bytes, max_span_bytes, max_block_bytes = 1 << 20, 128 << 10, 4 << 10
    why_limited = (
        "its server does a 3072-bit multiplication for every stored byte, and sends 3,072 bytes "
        "for each byte fetched; use `scheme='lwe'`"
    )
    scan_cost = 50

    @property
    def query_bytes(self) -> int:
        return NUMBER_BYTES * (1 + self.shape.blocks)

    @property
    def answer_bytes(self) -> int:
        return NUMBER_BYTES * 8 * self.shape.block_bytes

    def make_queries(self, numbers: Sequence[int]) -> tuple[list[bytes], Number]:
        (number,) = numbers
        # Both are 3 modulo 4, so that -1 is no square and yet has the Jacobi symbol of one.
        p, q = (moduli.random_prime(4, 3, MIN_FACTOR, FACTOR_LIMIT) for _ in range(2))
        n = p * q
        y = [moduli.random_between(1, n) ** 2 % n for _ in range(self.shape.blocks)]
        y[number] = n - y[number]
        return [moduli.pack([n, *y])], p

    def preprocess(self, blocks: Array) -> Answerer:
        # One byte holds the same bit of eight blocks.
        return functools.partial(
            _answer, np.packbits(np.unpackbits(blocks, axis=1), axis=0, bitorder="little")
        )

    def decode(self, secrets: Number, answers: Sequence[bytes], hint: bytes) -> bytes:
        bits = [gmpy2.jacobi(z, secrets) < 0 for z in moduli.unpack(answers[0])]
        return np.packbits(bits).tobytes()


def _answer(subsets: Array, queries: Array) -> bytes:
    n, y = moduli.read_query(queries.tobytes())
    z = [gmpy2.mpz(1)] * subsets.shape[1]
    for group, chosen in enumerate(subsets):
        products = [gmpy2.mpz(1)]
        for factor in y[8 * group : 8 * group + 8]:
            products += [product * factor % n for product in products]
        z = [so_far * products[i] % n for so_far, i in zip(z, chosen.tolist(), strict=True)]
    return moduli.pack(z)
