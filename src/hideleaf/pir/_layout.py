"""How long blocks are, and where in them each record goes."""

import bisect
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hideleaf.pir._directory import DIGEST_BYTES
from hideleaf.pir._schemes import Scheme, Shape
from hideleaf.pir._schemes.base import BLOCK_BYTES_MULTIPLE, BLOCKS_MULTIPLE, MIN_BLOCK_BYTES
from hideleaf.pir._size_classes import GROWTH, longest_usual
from hideleaf.pir._sizes import in_units
from hideleaf.spec.errors import HideleafError

LAYOUTS = ("square", "basic")
_FETCHES_PER_DOWNLOAD = 32
"""The hint and the index are weighed as if a client made this many fetches with them."""


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def entries_per_new_page(block_bytes: int, entry_bytes: int) -> int:
    """A new page keeps an eighth of its slots for later updates."""
    slots = block_bytes // entry_bytes
    return slots - slots // 8


def too_large(scheme: type[Scheme]) -> HideleafError:
    longest = ""
    if scheme.max_span_bytes < min(scheme.max_bytes, 1 << 30):
        longest = f", and under {in_units(scheme.max_span_bytes)} in one document"
    return HideleafError(
        f"the library is too large for `{scheme.name}`, which takes {in_units(scheme.max_bytes)} "
        f"with its directory and padding, in {scheme.max_blocks:,} blocks at most{longest}: "
        f"{scheme.why_limited}"
    )


def checked_scheme(kind: type[Scheme], shape: Shape, seed: bytes) -> Scheme:
    if not kind.fits(shape):
        raise too_large(kind)
    return kind(shape, seed)


class CostedShape(NamedTuple):
    shape: Shape
    """Its count of blocks is an estimate."""
    usual_span: int
    mean_span: float


def choose_shape(
    scheme: type[Scheme],
    records: Sequence[int],
    names: int,
    entry_bytes: int,
    layout: str,
    block_bytes: int | None,
    size_classes: bool,
) -> CostedShape:
    """Return the shape in which a fetch costs least, on average over the documents."""
    sizes, counts = np.unique(records, return_counts=True)
    longest, total = int(sizes[-1]), int(sizes @ counts)
    usual = longest_usual(records) if size_classes else longest
    tight = max(MIN_BLOCK_BYTES, round_up(usual, BLOCK_BYTES_MULTIPLE))

    def choices(length: int) -> Iterator[CostedShape]:
        pages = -(-names // entries_per_new_page(length, entry_bytes))
        min_span, filled = -(-usual // length), -(-sizes // length)
        for usual_span in [min_span] if layout == "basic" else [min_span, min_span + 1]:
            span, spans = max(usual_span, int(filled[-1])), np.full(len(sizes), usual_span)
            while (short := spans < filled).any():
                spans[short] = np.minimum(spans[short] * GROWTH, span)
            # A record that would reach into one block too many starts at the next boundary.
            over = np.maximum(sizes - (spans - 1) * length, 0).astype(float)
            padding = np.minimum(over, over**2 / np.maximum(length - over, 1)) @ counts
            blocks = filled @ counts if layout == "basic" else math.ceil((total + padding) / length)
            shape = Shape(round_up(int(blocks) + pages, BLOCKS_MULTIPLE), length, span)
            yield CostedShape(shape, usual_span, spans @ counts / len(records))

    if block_bytes is not None:
        lengths = [block_bytes]
    elif layout == "basic":
        lengths = [min(tight, scheme.max_block_bytes)]
    else:
        steps = (round_up(round(2 ** (k / 4)), BLOCK_BYTES_MULTIPLE) for k in range(28, 97))
        lengths = sorted({tight, *steps})
    fitting = [each for length in lengths for each in choices(length) if scheme.fits(each.shape)]
    if not fitting:
        raise too_large(scheme)
    return min(fitting, key=lambda each: _cost(scheme(each.shape, b""), each.mean_span))


def _cost(scheme: Scheme, span: float) -> float:
    shape = scheme.shape
    work = scheme.scan_cost * shape.blocks * shape.block_bytes + scheme.query_cost
    query = scheme.servers * (scheme.query_bytes + scheme.answer_bytes) + work
    download = scheme.hint_bytes + DIGEST_BYTES * shape.blocks
    return (1 + span) * query + download / _FETCHES_PER_DOWNLOAD


class Allocator:
    """Best-fit allocation in the gaps between the `used` extents, or else at the end."""

    def __init__(self, block_bytes: int, used: Iterable[tuple[int, int]], unit: int) -> None:
        self._block_bytes, self._unit = block_bytes, unit
        self._gaps: list[tuple[int, int]] = []
        self.end = 0
        for start, size in sorted(used):
            if start > self.end:
                self._gaps.append((start - self.end, self.end))
            self.end = start + round_up(size, unit)
        self._gaps.sort()

    def take(self, size: int, span: int) -> int:
        """Return an offset at which `size` bytes touch no more than `span` blocks."""
        size = round_up(size, self._unit)
        # The tightest gap may lie badly across a boundary; one a block longer never does.
        for wanted in (size, size + self._block_bytes) if self._gaps else ():
            at = bisect.bisect_left(self._gaps, (wanted, 0))
            if at < len(self._gaps):
                length, first = self._gaps[at]
                start = self._start(first, size, span)
                if (left := first + length - start - size) >= 0:
                    del self._gaps[at]
                    if left:
                        bisect.insort(self._gaps, (left, start + size))
                    return start
        start = self._start(self.end, size, span)
        self.end = start + size
        return start

    def _start(self, first: int, size: int, span: int) -> int:
        fits = first % self._block_bytes + size <= span * self._block_bytes
        return first if fits else round_up(first, self._block_bytes)
