"""One server, from learning with errors: SimplePIR (Henzinger et al. 2023).

The blocks are the m columns of D. The hint is H = D·A, the query for column j is
u = A·s + e + Δ·1_j, and the answer is D·u, all modulo q = 2^32.
"""

import decimal
import functools
import itertools
import os
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from hideleaf.core.arrays import Array
from hideleaf.core.parallel import ordered_map
from hideleaf.pir._schemes.base import BLOCKS_MULTIPLE, Answerer, Scheme
from hideleaf.spec.notices import report_progress

N, SIGMA, P = 1152, 6.4, 256
DELTA = 2**32 // P
_TAIL = 57  # Beyond this, a value's chance is under 2^-61.
_ROW_BYTES = 4 * N
_ROWS_IN_CACHE = 96
_HINT_STEP_BYTES = 32 << 20


class Lwe(Scheme):
    name = "lwe"
    parameters: ClassVar[Mapping[str, float]] = {"n": N, "log2_q": 32, "sigma": SIGMA, "p": P}
    # With more columns, the noise would spoil a byte with a chance above 2^-71.
    max_blocks = 1 << 20
    max_block_bytes = 1 << 17
    scan_cost = 1 / 2000

    @property
    def query_bytes(self) -> int:
        return 4 * self.shape.blocks

    @property
    def answer_bytes(self) -> int:
        return 4 * self.shape.block_bytes

    @property
    def hint_bytes(self) -> int:
        return _ROW_BYTES * self.shape.block_bytes

    def rows_of_a(self, first: int, count: int) -> Array:
        """Expand rows of the public matrix. Nothing secret ever comes from this generator."""
        counter = (first * _ROW_BYTES // 16).to_bytes(16, "big")
        stream = Cipher(algorithms.AES(self.seed), modes.CTR(counter)).encryptor()
        return np.frombuffer(stream.update(bytes(count * _ROW_BYTES)), "<u4").reshape(count, N)

    def partial_hint(self, numbers: Sequence[int], blocks: Array) -> Array:
        from hideleaf.pir._schemes.scans import weighted_sums

        length = self.shape.block_bytes
        step = min(4096, _HINT_STEP_BYTES // length // BLOCKS_MULTIPLE * BLOCKS_MULTIPLE)

        def share(first: int) -> Array:
            some = blocks[first : first + step]
            rows = np.concatenate([self.rows_of_a(j, 1) for j in numbers[first : first + step]])
            if spare := -len(some) % BLOCKS_MULTIPLE:
                some, rows = (np.pad(array, ((0, spare), (0, 0))) for array in (some, rows))
            sums = np.zeros((N, length), np.uint32)
            weighted_sums(some, rows, sums)
            return sums

        hint = np.zeros((N, length), np.uint32)
        for done, sums in enumerate(ordered_map(share, range(0, len(numbers), step)), 1):
            hint += sums
            if (finished := done * step) < len(numbers):
                report_progress(f"computed {finished / len(numbers):.0%} of the hint")
        return hint

    def make_queries(self, numbers: Sequence[int]) -> tuple[list[bytes], tuple[Array, Array]]:
        count, m = len(numbers), self.shape.blocks
        s = fresh_secrets(count)
        u = noise(count * m).astype("<u4").reshape(count, m)
        u[np.arange(count), numbers] += np.uint32(DELTA)
        # Bytes are stored unsigned. Taking this off the answer centres them, and so the noise.
        centring = u.sum(axis=1, dtype=np.uint32) * np.uint32(P // 2)
        for first in range(0, m, _ROWS_IN_CACHE):
            rows = self.rows_of_a(first, min(_ROWS_IN_CACHE, m - first))
            u[:, first : first + len(rows)] += np.einsum("jn,kn->kj", rows, s)
        return [u.tobytes()], (s, centring)

    def preprocess(self, blocks: Array) -> Answerer:
        from hideleaf.pir._schemes.scans import weighted_sums

        def answer(queries: Array) -> bytes:
            sums = np.zeros((len(queries), blocks.shape[1]), np.uint32)
            weighted_sums(blocks, queries.view("<u4").T, sums)
            return sums.tobytes()

        answer(np.zeros((1, self.query_bytes), np.uint8))  # Compile before the first client.
        return answer

    def decode(self, secrets: tuple[Array, Array], answers: Sequence[bytes], hint: bytes) -> bytes:
        s, centring = secrets
        masks = np.einsum("nl,kn->kl", np.frombuffer(hint, "<u4").reshape(N, -1), s)
        noisy = np.frombuffer(answers[0], "<u4").reshape(len(s), -1) - masks - centring[:, None]
        column: Array = (noisy + np.uint32(DELTA // 2)) // DELTA + P // 2
        return column.astype(np.uint8).tobytes()


def fresh_secrets(count: int) -> Array:
    return np.frombuffer(os.urandom(count * _ROW_BYTES), np.uint32).reshape(count, N)


def noise(count: int) -> Array:
    """Draw from the discrete Gaussian with standard deviation SIGMA, by its cumulative table."""
    uniform = np.frombuffer(os.urandom(8 * count), np.uint64)
    return np.searchsorted(_thresholds(), uniform, side="right") - _TAIL


@functools.cache
def _thresholds() -> Array:
    with decimal.localcontext(decimal.Context(prec=50)):
        spread = 2 * decimal.Decimal(str(SIGMA)) ** 2
        weights = ((-x * x / spread).exp() for x in range(-_TAIL, _TAIL + 1))
        *below, total = itertools.accumulate(weights)
        return np.array([int(part / total * 2**64) for part in below], np.uint64)
