"""Read the 32-bit token fields of a release, several times as fast as Arrow's reader.

It knows only the Parquet pages that `write_release` makes: uncompressed and with checksums.
It refuses anything else, damage too, and Arrow then reads or reports it.
"""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from hideleaf.core.arrays import Array
from hideleaf.core.kernels import (
    as_arrow,
    bare_kernel,
    copy_bytes,
    inlined,
    load_word,
    scratch,
    signed,
    unsigned,
)

# Words are loaded from up to here past a chunk. A file's footer is always longer.
_OVERRUN = 32
_MAX_PAGES, _MAX_INDEX_BITS = 16, 14
# Parquet's numbers for the kinds of page and the encodings.
_DATA_PAGE, _DICTIONARY_PAGE, _DATA_PAGE_V2 = 0, 2, 3
_PLAIN, _RLE, _RLE_DICTIONARY = 0, 3, 8
# A header's values are kept by field number: the page's own, and from `_INNER` on its kind's.
_KIND, _FULL_SIZE, _SIZE, _CHECKSUM, _INNER, _FIELDS = 1, 2, 3, 4, 8, 17
_VALUES, _ENCODING = _INNER + 1, _INNER + 2
# Thrift's numbers for its types.
_FALSE, _NUMBER, _STRUCT = 2, 5, 12
_ABSENT, _UNLISTED = 1 << 40, 1 << 32


def read_token_fields(
    file: pa.NativeFile, group: Any, leaves: Sequence[int]
) -> list[pa.Array] | None:
    """`group` is a row group's metadata. These leaves of it are uint32, and cannot be null."""
    rows, chunks = group.num_rows, [group.column(leaf) for leaf in leaves]
    if any(each.compression != "UNCOMPRESSED" or each.num_values != rows for each in chunks):
        return None
    starts = np.array([each.dictionary_page_offset or -1 for each in chunks])
    stops = starts + [each.total_compressed_size for each in chunks]
    first, size = int(starts.min()), int(stops.max() - starts.min())
    # Where few fields are wanted, Arrow skips the others.
    if first < 0 or not 0 < size <= 2 * (stops - starts).sum() <= 16 * (rows + 1024) * len(leaves):
        return None
    content = memoryview(file.read_at(size + _OVERRUN, first))
    if len(content) < size + _OVERRUN:
        return None
    # The padding also keeps the fields of one row from sharing a cache set.
    tokens = scratch(len(leaves) * ((rows | 31) + 17), np.uint32).reshape(len(leaves), -1)
    pages = np.empty((_MAX_PAGES * len(leaves), 3), np.int64)
    room = np.empty(_FIELDS, np.int64), np.empty(1 << _MAX_INDEX_BITS, np.int64)
    data = np.frombuffer(content, np.uint8)
    count = _decode(data, starts - first, stops - first, rows, *room, tokens, pages)
    if not count or any(zlib.crc32(content[a:b]) != crc for a, b, crc in pages[:count].tolist()):
        return None
    return [as_arrow(field[:rows]) for field in tokens]


@bare_kernel
def _decode(
    data: Array,
    starts: Array,
    stops: Array,
    rows: int,
    header: Array,
    dictionary: Array,
    tokens: Array,
    pages: Array,
) -> int:
    """Decode each chunk, and list each page's bounds and checksum. Return their count, or 0."""
    count = 0
    for chunk in range(len(starts)):
        at, stop, field, done, listed = starts[chunk], stops[chunk], tokens[chunk], 0, -1
        while at < stop:
            at = _read_header(data, at, stop, header)
            end, values = at + header[_SIZE], header[_VALUES]
            if not 0 <= at <= end <= stop or header[_FULL_SIZE] != header[_SIZE]:
                return 0
            if header[_CHECKSUM] == _ABSENT or count == len(pages) or values <= 0:
                return 0
            pages[count, 0], pages[count, 1] = at, end
            pages[count, 2], count = header[_CHECKSUM] & 0xFFFFFFFF, count + 1
            if listed < 0:
                if header[_KIND] != _DICTIONARY_PAGE or header[_ENCODING] != _PLAIN:
                    return 0
                if values > len(dictionary) or 4 * values != end - at:
                    return 0
                for entry in range(values):
                    dictionary[entry] = np.uint32(load_word(data, at + 4 * entry))
                listed = values
            else:
                if values > rows - done:
                    return 0
                if not _read_data_page(data, at, end, header, dictionary, listed, field[done:]):
                    return 0
                done += values
            at = end
        if done != rows:
            return 0
    return count


@bare_kernel
def _read_varint(data: Array, at: int) -> tuple[int, int]:
    """Return a number of up to five bytes, and the position after it."""
    number = 0
    for step in range(5):
        number |= (signed(data[at + step]) & 127) << 7 * step
        if data[at + step] < 128:
            return number, at + step + 1
    return _ABSENT, at + 5


@inlined
def _read_header(data: Array, at: int, stop: int, header: Array) -> int:
    """Read a page header in Thrift's compact protocol. Return where it ends, or -1."""
    for place in range(len(header)):
        header[place] = _ABSENT
    field, inner = 0, 0
    while at < stop:
        step, kind, at = signed(data[at] >> 4), data[at] & 15, at + 1
        field += step
        if inner and not (step or kind):
            return at + 1 if data[at] == 0 and inner == 5 + header[_KIND] else -1
        if not step or field >= (_FIELDS if inner else _INNER + 1):
            return -1
        # After its numbers, a kind's header has at most a flag and statistics, which are empty.
        numbers = _CHECKSUM if not inner else _INNER + (2 if inner == 7 else 4 if inner == 5 else 6)
        if kind == _NUMBER and field <= numbers:
            zigzag, at = _read_varint(data, at)
            header[field] = _ABSENT if zigzag >> 32 else (zigzag >> 1) ^ -(zigzag & 1)
        elif kind == _STRUCT and field > numbers and not inner:
            field, inner = _INNER, field
        elif kind == _STRUCT and field > numbers and data[at] == 0:
            at += 1
        elif not (kind == _FALSE and field == numbers + 1 and inner):
            return -1
    return -1


@inlined
def _read_data_page(
    data: Array, at: int, end: int, header: Array, dictionary: Array, listed: int, target: Array
) -> bool:
    values, encoding = header[_VALUES], header[_ENCODING]
    if header[_KIND] == _DATA_PAGE_V2:
        # Its fields are: values, nulls, rows, the encoding, and the bytes of two kinds of level.
        unwanted = header[_INNER + 2] | header[_INNER + 5] | header[_INNER + 6]
        encoding = _ABSENT if unwanted or header[_INNER + 3] != values else header[_INNER + 4]
    elif header[_KIND] != _DATA_PAGE or not header[_INNER + 3] == header[_INNER + 4] == _RLE:
        return False
    if encoding == _PLAIN:
        if end - at != 4 * values:
            return False
        copy_bytes(target, 0, data, at, end - at)
        return True
    if encoding != _RLE_DICTIONARY or data[at] > _MAX_INDEX_BITS:
        return False
    return bool(_read_indexes(data, at, end, values, dictionary, listed, target))


@bare_kernel
def _read_indexes(
    data: Array, at: int, end: int, values: int, dictionary: Array, listed: int, target: Array
) -> int:
    """Look up runs of one index, and of indexes packed in eights. Say whether all was in order."""
    width, at = signed(data[at]), at + 1
    mask, done, seen = (1 << width) - 1, 0, 0
    for entry in range(listed, mask + 1):
        dictionary[entry] = _UNLISTED
    while done < values and at < end:
        run, at = _read_varint(data, at)
        count = 8 * (run >> 1) if run & 1 else run >> 1
        after = at + (width * (run >> 1) if run & 1 else (width + 7) >> 3)
        if after > end or not 0 < count <= values - done + 7 * (run & 1):
            return 0
        if run & 1:
            for first in range(done, done + count, 8):
                low = signed(load_word(data, at))
                high = signed(load_word(data, at + (width >> 1))) >> (4 * (width & 1))
                for step in range(4):
                    one, other = dictionary[unsigned(low & mask)], dictionary[unsigned(high & mask)]
                    target[unsigned(first + step)], target[unsigned(first + step + 4)] = one, other
                    low, high, seen = low >> width, high >> width, seen | one | other
                at += width
        else:
            index = signed(load_word(data, at)) & ((1 << 8 * (after - at)) - 1)
            token = dictionary[index] if index <= mask else _UNLISTED
            for place in range(done, done + count):
                target[unsigned(place)] = token
            seen |= token
        at, done = after, done + count
    return done >= values and at == end and seen < _UNLISTED
