"""Baskets in memory: numbered items, in sparse rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from hideleaf.core.arrays import Array
from hideleaf.core.kernels import kernel
from hideleaf.spec.canonical import fold

BLANK, UNLISTED = -1, -2


class Catalogue:
    """Numbers items by their canonical form. One that starts from a list takes no others."""

    def __init__(self, items: Sequence[str] | None = None) -> None:
        self.closed = items is not None
        self.items = list(items or ())
        """Each item as it was first spelled."""
        self.codes = {fold(item): code for code, item in enumerate(self.items)}
        self.names: dict[str, str] = {}
        """A label for each item that has one."""
        self._spellings: dict[str, int] = {}

    def encode(self, cells: pa.Array) -> Array:
        """Return each cell's code, or BLANK, or UNLISTED."""
        encoded = cells.dictionary_encode()
        codes = [self._code(cell) for cell in encoded.dictionary.to_pylist()]
        found: Array = np.array(codes, np.int32)[encoded.indices.to_numpy()]
        return found

    def _code(self, cell: str) -> int:
        if (code := self._spellings.get(cell)) is not None:
            return code
        if not (key := fold(cell)):
            return BLANK
        if key not in self.codes:
            if self.closed:
                return UNLISTED
            self.codes[key] = len(self.items)
            self.items.append(cell.strip())
        code = self._spellings[cell] = self.codes[key]
        return code


@dataclass(frozen=True, repr=False)
class Baskets:
    """Basket `i` holds `codes[offsets[i]:offsets[i + 1]]`: each item once, in no set order."""

    offsets: Array
    codes: Array

    @classmethod
    def gather(cls, sizes: Array, codes: Array) -> "Baskets":
        """Make baskets from runs of codes, leaving out repeats and negative codes."""
        offsets, kept = np.zeros(len(sizes) + 1, np.int64), np.array(codes, np.int32)
        last_seen = np.full(int(kept.max(initial=0)) + 1, -1, np.int64)
        _drop_repeats(np.array(sizes, np.int64), kept, offsets, last_seen)
        return cls(offsets, kept[: offsets[-1]])

    @classmethod
    def joined(cls, blocks: Iterable["Baskets"]) -> "Baskets":
        blocks = list(blocks)
        sizes = np.concatenate([[0], *(block.sizes for block in blocks)])
        return cls(sizes.cumsum(), np.concatenate([block.codes for block in blocks]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def sizes(self) -> Array:
        return np.diff(self.offsets)

    def take(self, rows: Array) -> "Baskets":
        sizes = self.offsets[rows + 1] - self.offsets[rows]
        offsets = np.concatenate([[0], sizes.cumsum()])
        places = np.repeat(self.offsets[rows] - offsets[:-1], sizes) + np.arange(offsets[-1])
        return Baskets(offsets, self.codes[places])

    def slice(self, start: int, count: int) -> "Baskets":
        offsets = self.offsets[start : start + count + 1]
        return Baskets(offsets - offsets[0], self.codes[offsets[0] : offsets[-1]])

    def recoded(self, new_codes: Array) -> "Baskets":
        """Renumber the items, leaving out those whose new code is negative."""
        return Baskets.gather(self.sizes, new_codes[self.codes])


@kernel
def _drop_repeats(sizes: Array, codes: Array, offsets: Array, last_seen: Array) -> None:
    start, end = 0, 0
    for row in range(len(sizes)):
        for place in range(start, start + sizes[row]):
            code = codes[place]
            if code >= 0 and last_seen[code] != row:
                last_seen[code] = row
                codes[end] = code
                end += 1
        start += sizes[row]
        offsets[row + 1] = end
