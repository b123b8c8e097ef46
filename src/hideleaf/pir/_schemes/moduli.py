"""What `qr` and `phi` share: 3072-bit numbers on the wire, and random primes."""

import functools
import secrets
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import gmpy2

from hideleaf.pir._schemes.base import BadRequestError, Scheme

Number = Any
"""An int or a gmpy2 integer."""

MODULUS_BITS = 3072
NUMBER_BYTES, FACTOR_BITS = MODULUS_BITS // 8, MODULUS_BITS // 2
# With the top two bits of both factors set, the modulus has its full length.
MIN_FACTOR, FACTOR_LIMIT = 3 << FACTOR_BITS - 2, 1 << FACTOR_BITS


class ModularScheme(Scheme):
    parameters: ClassVar[Mapping[str, float]] = {"modulus_bits": MODULUS_BITS}
    max_queries = 1
    query_cost = 5e6


def pack(numbers: Iterable[Number]) -> bytes:
    return b"".join(int(number).to_bytes(NUMBER_BYTES, "big") for number in numbers)


def unpack(data: bytes) -> list[Number]:
    starts = range(0, len(data), NUMBER_BYTES)
    return [gmpy2.mpz(int.from_bytes(data[at : at + NUMBER_BYTES], "big")) for at in starts]


def read_query(query: bytes) -> tuple[Number, list[Number]]:
    """Return the modulus and the residues that follow it."""
    modulus, *residues = unpack(query)
    if modulus.bit_length() != MODULUS_BITS or modulus % 2 == 0:
        raise BadRequestError(f"the modulus must be odd and {MODULUS_BITS} bits long")
    if not all(0 < residue < modulus for residue in residues):
        raise BadRequestError("a number is not a residue of the modulus")
    return modulus, residues


def random_between(low: Number, limit: Number) -> Number:
    return gmpy2.mpz(low + secrets.randbelow(int(limit - low)))


def random_prime(step: Number, offset: int, low: Number, limit: Number) -> Number:
    """Return a uniform prime of the form step·k + offset, between `low` and `limit`."""
    while True:
        candidate = step * random_between(low // step + 1, limit // step) + offset
        if gmpy2.gcd(candidate, _small_primes()) == 1 and gmpy2.is_prime(candidate):
            return candidate


@functools.cache
def _small_primes() -> Number:
    return gmpy2.primorial(10_000)
