"""What every scheme provides. Ids, documents and signatures are handled elsewhere."""

import abc
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from hideleaf.core.arrays import Array
from hideleaf.spec.errors import HideleafError

Answerer = Callable[[Array], bytes]
"""Answers queries, which come as the rows of an array of bytes."""

BLOCKS_MULTIPLE, BLOCK_BYTES_MULTIPLE, MIN_BLOCK_BYTES = 8, 64, 128
_MESSAGE_BYTES = 32 << 20


class BadRequestError(HideleafError):
    """No honest client would send this."""


@dataclass(frozen=True)
class Shape:
    blocks: int
    block_bytes: int
    span: int
    """How many blocks are fetched for each document, however short it is."""


class Scheme(abc.ABC):
    """A scheme for one database. `seed` is public."""

    name: ClassVar[str]
    parameters: ClassVar[Mapping[str, float]] = {}
    """Fixed here. A manifest that states others is refused."""
    servers: ClassVar[int] = 1
    max_blocks: ClassVar[int] = 1 << 24
    max_block_bytes: ClassVar[int] = 16 << 20
    max_bytes: ClassVar[int] = 64 << 30
    max_span_bytes: ClassVar[int] = 2 << 30
    why_limited: ClassVar[str] = "every query reads all of it; split the library"
    max_queries: ClassVar[int] = 32
    scan_cost: ClassVar[float] = 1 / 4000
    """The server's work on one stored byte, in bytes of traffic that take as long."""
    query_cost: ClassVar[float] = 0
    """The client's fixed work for one query, in the same unit."""

    def __init__(self, shape: Shape, seed: bytes) -> None:
        self.shape, self.seed = shape, seed

    @classmethod
    def fits(cls, shape: Shape) -> bool:
        return (
            shape.span <= shape.blocks <= cls.max_blocks
            and shape.block_bytes <= cls.max_block_bytes
            and shape.blocks * shape.block_bytes <= cls.max_bytes
            and shape.span * shape.block_bytes <= cls.max_span_bytes
        )

    @property
    def queries_per_request(self) -> int:
        largest = max(self.query_bytes, self.answer_bytes)
        return max(1, min(self.max_queries, _MESSAGE_BYTES // largest))

    @property
    @abc.abstractmethod
    def query_bytes(self) -> int: ...

    @property
    def answer_bytes(self) -> int:
        return self.shape.block_bytes

    @property
    def hint_bytes(self) -> int:
        return 0

    def partial_hint(self, numbers: Sequence[int], blocks: Array) -> Array:
        """Return what these blocks add to the hint, as uint32. Only for a scheme that has one."""
        raise NotImplementedError

    @abc.abstractmethod
    def make_queries(self, numbers: Sequence[int]) -> tuple[list[bytes], Any]:
        """Return each server's queries for these blocks, and the secrets that read the answers."""

    @abc.abstractmethod
    def preprocess(self, blocks: Array) -> Answerer:
        """Preprocess the blocks, and return the function that answers queries."""

    @abc.abstractmethod
    def decode(self, secrets: Any, answers: Sequence[bytes], hint: bytes) -> bytes:
        """Return the blocks, end to end.

        Wrong answers of the right length must give wrong blocks and never an exception: whether
        one was raised could depend on the block, and the server would see the client stop.
        """
