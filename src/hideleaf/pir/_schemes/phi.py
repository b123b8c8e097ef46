"""One server, from the phi-hiding assumption (Gentry and Ramzan 2005).

Block i has a public prime power π_i. Blocks are cut into 64-byte pieces, and for each position the
server holds an x that equals block i's piece modulo π_i. The client hides π_i in the order of its
group, receives g^x, and takes a logarithm in the subgroup of order π_i.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import gmpy2
import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.pir._schemes import moduli
from hideleaf.pir._schemes.base import Answerer
from hideleaf.pir._schemes.moduli import FACTOR_LIMIT, MIN_FACTOR, NUMBER_BYTES, Number

_PIECE_BYTES = 64
# The primes are of like size and share one exponent, so the client's work is alike for all blocks.
# Each power is above 2^512, and below N^(1/5): a known divisor of φ(N) near N^(1/4) factors N.
_PRIMES_FROM, _PRIMES_BELOW, EXPONENT = 1 << 12, 1 << 14, 43
_SIEVE_BELOW, _SIEVE_WIDTH = 1 << 19, 1 << 17


@dataclass(frozen=True, repr=False)
class _Secret:
    factor: Number
    g: Number
    prime: int


class Phi(moduli.ModularScheme):
    name = "phi"
    max_bytes, max_blocks = 256 << 10, 1024
    why_limited = (
        "its server raises a 3072-bit number to a power as long as the whole library; "
        "use `scheme='lwe'`"
    )
    scan_cost = 200

    @property
    def query_bytes(self) -> int:
        return 2 * NUMBER_BYTES

    @property
    def answer_bytes(self) -> int:
        return NUMBER_BYTES * self.shape.block_bytes // _PIECE_BYTES

    def make_queries(self, numbers: Sequence[int]) -> tuple[list[bytes], _Secret]:
        (number,) = numbers
        prime = block_primes()[number]
        p = _hiding_prime(gmpy2.mpz(prime) ** EXPONENT)
        b = moduli.random_prime(2, 1, 1 << 959, 1 << 960)
        n = p * moduli.random_prime(2 * b, 1, MIN_FACTOR, FACTOR_LIMIT)
        while True:
            g = moduli.random_between(2, n)
            if pow(g, (p - 1) // prime, p) > 1:
                return [moduli.pack([n, g])], _Secret(p, g, prime)

    def preprocess(self, blocks: Array) -> Answerer:
        powers = [gmpy2.mpz(prime) ** EXPONENT for prime in block_primes()[: len(blocks)]]
        product = math.prod(powers)
        sums = [gmpy2.mpz(0)] * (blocks.shape[1] // _PIECE_BYTES)
        for power, block in zip(powers, blocks, strict=True):
            others = product // power
            inverse = gmpy2.invert(others, power)
            for at, piece in enumerate(block.reshape(-1, _PIECE_BYTES)):
                sums[at] += int.from_bytes(piece.tobytes(), "big") * inverse % power * others
        exponents = [total % product for total in sums]

        def answer(queries: Array) -> bytes:
            n, (g,) = moduli.read_query(queries.tobytes())
            return moduli.pack(gmpy2.powmod_exp_list(g, exponents, n))  # This one releases the GIL.

        return answer

    def decode(self, secrets: _Secret, answers: Sequence[bytes], hint: bytes) -> bytes:
        p, prime = secrets.factor, secrets.prime
        cofactor = (p - 1) // prime**EXPONENT
        logarithms = _Logarithms(pow(secrets.g, cofactor, p), prime, p)
        pieces = (logarithms.of(pow(power, cofactor, p)) for power in moduli.unpack(answers[0]))
        return b"".join((x % 256**_PIECE_BYTES).to_bytes(_PIECE_BYTES, "big") for x in pieces)


class _Logarithms:
    """Pohlig-Hellman by halves, to a base of order prime^EXPONENT."""

    def __init__(self, base: Number, prime: int, modulus: Number) -> None:
        self._prime, self._modulus = prime, modulus
        # The k-th of these has order prime^k.
        self._inverses = [
            pow(base, -(prime ** (EXPONENT - k)), modulus) for k in range(EXPONENT + 1)
        ]
        root, power = gmpy2.invert(self._inverses[1], modulus), gmpy2.mpz(1)
        self._digits = {}
        for digit in range(_PRIMES_BELOW):  # The same number of steps for every prime.
            self._digits[power] = digit % prime
            power = power * root % modulus

    def of(self, value: Number, digits: int = EXPONENT) -> int:
        if digits == 1:
            return self._digits.get(value, 0)
        lower, upper = digits // 2, digits - digits // 2
        low = self.of(pow(value, self._prime**upper, self._modulus), lower)
        # Adding the order changes nothing, but makes a piece of zeros as slow as any other.
        padded = low + self._prime**digits
        rest = value * pow(self._inverses[digits], padded, self._modulus) % self._modulus
        return int(low + self._prime**lower * self.of(rest, upper))


@functools.cache
def _odd_primes() -> list[int]:
    is_prime = np.ones(_SIEVE_BELOW, bool)
    for factor in range(2, math.isqrt(_SIEVE_BELOW) + 1):
        is_prime[factor * factor :: factor] = False
    primes: list[int] = (np.flatnonzero(is_prime[3:]) + 3).tolist()
    return primes


def block_primes() -> list[int]:
    return [prime for prime in _odd_primes() if _PRIMES_FROM < prime < _PRIMES_BELOW]


def _hiding_prime(power: Number) -> Number:
    """Return a prime 2·a·power + 1 in which a is prime too."""
    step = 2 * power
    low, limit = MIN_FACTOR // step + 1, FACTOR_LIMIT // step - 2 * _SIEVE_WIDTH
    while True:
        first = moduli.random_between(low, limit) | 1
        # Candidate k is a = first + 2k. Strike those where a or the result has a small factor.
        alive, result = np.ones(_SIEVE_WIDTH, bool), step * first + 1
        for small in _odd_primes():
            alive[int(-first % small) * (small + 1) // 2 % small :: small] = False
            if stride := int(2 * step % small):
                alive[int(-result % small) * pow(stride, -1, small) % small :: small] = False
        for k in np.flatnonzero(alive).tolist():
            a = first + 2 * k
            if pow(2, a - 1, a) == 1 and gmpy2.is_prime(step * a + 1) and gmpy2.is_prime(a):
                return step * a + 1
