"""Size classes: a usual document costs a few blocks, and a long one 4, 16, 64… times as many.

The long documents' tags are in a signed list that every client downloads. So how many blocks a
client asks for follows from the name alone, and no altered answer can change it.
"""

import struct
from collections.abc import Mapping, Sequence

import numpy as np

GROWTH = 4
_LISTED = struct.Struct("<16sI")


def longest_usual(records: Sequence[int]) -> int:
    """Return the longest record of the first class, which takes in nine tenths or more."""
    bound = GROWTH * int(np.quantile(records, 0.9, method="lower"))
    return max(size for size in records if size <= bound)


def class_span(blocks: int, usual_span: int, span: int) -> int:
    """Return how many blocks are fetched for a record that fills `blocks`."""
    while usual_span < blocks:
        usual_span *= GROWTH
    return min(usual_span, span)


def write_long_list(usual_span: int, spans: Mapping[bytes, int]) -> bytes:
    listed = (_LISTED.pack(*entry) for entry in sorted(spans.items()))
    return usual_span.to_bytes(4, "little") + b"".join(listed)


def read_long_list(content: bytes, span: int) -> tuple[int, dict[bytes, int]]:
    """Return the usual span, and the long names' spans by tag.

    Raise ValueError for a span between the classes, which could mark one document.
    """
    usual_span = int.from_bytes(content[:4], "little")
    if len(content) % _LISTED.size != 4 or not 1 <= usual_span <= span:
        raise ValueError("the list is cut off, or its first class is impossible")
    spans = dict(_LISTED.iter_unpack(content[4:]))
    if any(each != class_span(each, usual_span, span) for each in set(spans.values())):
        raise ValueError("a span is not that of a class")
    return usual_span, spans
