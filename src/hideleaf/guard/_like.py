"""LIKE, by the shift-and method: each character of a text costs the same few steps.

A regular expression can take a thousand times as long on one text as on another.
"""

from collections.abc import Sequence

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.core.kernels import bare_kernel, read_only

LIKE_CHARACTERS = 1000
_BITS = 62


def like(texts: Sequence[str], pattern: str) -> Array:
    """Return whether the start of each text matches. Bit n says that n signs have matched."""
    signs = pattern.replace("%", "")
    letters = {letter: row for row, letter in enumerate(set(signs) - {"_"}, 1)}
    row_of = np.full(max(map(ord, letters), default=0) + 2, 0, np.uint8)
    row_of[list(map(ord, letters))] = list(letters.values())
    words = len(signs) // _BITS + 1
    moves, stays = np.zeros((len(letters) + 1, words), np.int64), np.zeros(words, np.int64)
    matched = 0
    for sign in pattern:
        word, bit = divmod(matched, _BITS)
        if sign == "%":
            stays[word] |= 1 << bit
        else:
            moves[letters.get(sign, slice(None)), word] |= 1 << bit
            matched += 1
    starts = [text[:LIKE_CHARACTERS] for text in texts]
    characters = read_only(np.frombuffer("".join(starts).encode("utf-32-le"), np.uint32))
    lengths = np.array(list(map(len, starts)), np.int64)
    states = np.zeros((len(starts), words), np.int64)
    _advance(characters, lengths, row_of, moves, stays, states)
    return np.asarray(states[:, -1] >> matched % _BITS & 1, bool)


@bare_kernel
def _advance(
    characters: Array, lengths: Array, row_of: Array, moves: Array, stays: Array, states: Array
) -> None:
    start = 0
    for text in range(len(lengths)):
        states[text, 0] = 1
        for at in range(start, start + lengths[text]):
            row, carry = row_of[min(int(characters[at]), len(row_of) - 1)], 0
            for word in range(len(stays)):
                moved = (states[text, word] & moves[row, word]) << 1
                states[text, word] = states[text, word] & stays[word] | moved | carry
                carry = moved >> _BITS
        start += lengths[text]
