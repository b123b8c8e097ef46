"""Canonical text for a whole column: compiled for ASCII, and by `spec.canonical` for the rest."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hideleaf.core.arrays import Array
from hideleaf.core.cells.distinct import distinct
from hideleaf.core.kernels import bare_kernel, text_buffers, unsigned
from hideleaf.spec.canonical import WORD_BREAK, fold
from hideleaf.spec.numbers import MISSING_MARKS, without_grouping
from hideleaf.spec.values import by_value

# This spares Python most codes that mix letters and digits.
_MAYBE_VALUE = rf"^([^a-z]+(e[+-][0-9]+| ?[ap]m)?|[^0-9]{{1,4}}|{MISSING_MARKS})$"


def fold_cells(cells: pa.Array) -> pa.Array:
    offsets, data = text_buffers(cells)
    used = data[offsets[0] : offsets[-1]]
    if not _may_change(used):
        return cells
    new_offsets, new_data = np.empty(len(offsets), np.int32), np.empty(len(used) + 1, np.uint8)
    beyond_ascii = np.empty(len(cells), bool)
    _fold_ascii(offsets, data, new_offsets, new_data, beyond_ascii)
    folded = pa.StringArray.from_buffers(
        len(cells), pa.py_buffer(new_offsets), pa.py_buffer(new_data)
    )
    if not beyond_ascii.any():
        return folded
    others, places = distinct(cells.filter(beyond_ascii))
    replacements = pa.array([fold(cell) for cell in others], pa.string()).take(places)
    return pc.replace_with_mask(folded, beyond_ascii, replacements)


def ungroup_cells(folded: pa.Array) -> pa.Array:
    """Drop the thousands separators from canonical cells that are whole numbers."""
    offsets, data = text_buffers(folded)
    used = data[offsets[0] : offsets[-1]]
    if not ((used < ord("0")) | (used > 127)).any():
        return folded
    cells, places = distinct(folded)
    return pa.array([without_grouping(cell) for cell in cells], pa.string()).take(places)


def cells_by_value(folded: pa.Array) -> pa.Array:
    """Apply `spec.values.by_value`, which runs of digits need only for their leading zeros."""
    offsets, data = text_buffers(folded)
    used, starts = data[offsets[0] : offsets[-1]], offsets[:-1][np.diff(offsets) > 1]
    if ((used < ord("0")) | (used > ord("9"))).any():
        odd = pc.and_not(
            pc.match_substring_regex(folded, _MAYBE_VALUE), pc.ascii_is_decimal(folded)
        )
        cells, places = distinct(folded.filter(odd))
        values = pa.array(list(map(by_value, cells)), pa.string()).take(places)
        rest = cells_by_value(pc.if_else(pc.ascii_is_decimal(folded), folded, ""))
        folded = pc.if_else(pc.ascii_is_decimal(folded), rest, folded)
        return pc.replace_with_mask(folded, odd, values)
    if not (data[starts] == ord("0")).any():
        return folded
    trimmed = pc.ascii_ltrim(folded, "0")
    return pc.if_else(pc.equal(trimmed, ""), pc.utf8_slice_codeunits(folded, 0, 1), trimmed)


def split_words(folded: pa.Array) -> tuple[Array, pa.Array]:
    """Return each word's row, and the words."""
    pieces = pc.split_pattern_regex(folded, WORD_BREAK)
    words = pieces.flatten()
    real = pc.not_equal(words, "")
    return pieces.value_parent_indices().filter(real).to_numpy(), words.filter(real)


@bare_kernel
def _may_change(data: Array) -> int:
    found = False
    for position in range(len(data)):
        byte = data[position]
        beyond_visible = np.uint8(byte - 33) >= np.uint8(95)
        found |= beyond_visible | (byte == np.uint8(46)) | (np.uint8(byte - 65) < np.uint8(26))
    return found


@bare_kernel
def _fold_ascii(
    offsets: Array, data: Array, new_offsets: Array, new_data: Array, beyond_ascii: Array
) -> None:
    end = 0
    new_offsets[0] = 0
    for row in range(len(offsets) - 1):
        start = end
        after_space = True
        all_bytes = 0
        for position in range(np.int64(offsets[row]), np.int64(offsets[row + 1])):
            byte = data[unsigned(position)]
            all_bytes |= byte
            space = (9 <= byte <= 13) or (28 <= byte <= 32)
            new_data[end] = 32 if space else byte + 32 * (65 <= byte <= 90)
            end += not (space and after_space)
            after_space = space
        end -= after_space and end > start
        if end - start > 2 and new_data[end - 1] == 48 and new_data[end - 2] == 46:
            first_digit = start + (new_data[start] == 43 or new_data[start] == 45)
            whole = first_digit < end - 2
            for position in range(first_digit, end - 2):
                whole &= 48 <= new_data[position] <= 57
            end -= 2 * whole
        beyond_ascii[row] = all_bytes > 127
        end = start if all_bytes > 127 else end
        new_offsets[row + 1] = end
