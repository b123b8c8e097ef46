"""Two servers, with perfect privacy unless they collude (Chor et al. 1995).

One gets a random set of blocks, and the other the same set with the wanted block toggled.
"""

import os
from collections.abc import Sequence

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.pir._schemes.base import Answerer, Scheme


class Xor(Scheme):
    name = "xor"
    servers = 2

    @property
    def query_bytes(self) -> int:
        return self.shape.blocks // 8

    def make_queries(self, numbers: Sequence[int]) -> tuple[list[bytes], None]:
        first = os.urandom(len(numbers) * self.query_bytes)
        second = bytearray(first)
        for query, number in enumerate(numbers):
            second[query * self.query_bytes + number // 8] ^= 1 << number % 8
        return [first, bytes(second)], None

    def selection(self, query: Array) -> Array:
        """Return a query as one bit for each block, lowest bit first."""
        return query

    def preprocess(self, blocks: Array) -> Answerer:
        from hideleaf.pir._schemes.scans import selected_xors

        def answer(queries: Array) -> bytes:
            packed = np.stack([self.selection(query) for query in queries])
            selections = np.unpackbits(packed, axis=1, count=len(blocks), bitorder="little")
            return selected_xors(blocks, selections).tobytes()

        answer(np.zeros((1, self.query_bytes), np.uint8))  # Compile before the first client.
        return answer

    def decode(self, secrets: None, answers: Sequence[bytes], hint: bytes) -> bytes:
        first, second = (np.frombuffer(answer, np.uint8) for answer in answers)
        return (first ^ second).tobytes()
