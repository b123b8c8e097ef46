"""AES-CMAC (RFC 4493) of many messages at once.

`cryptography` supplies the cipher. This module only lays out blocks, so that one call encrypts
a block of every message.
"""

import numpy as np
import pyarrow as pa
from cryptography.hazmat.primitives.ciphers import Cipher, CipherContext, algorithms, modes
from cryptography.hazmat.primitives.cmac import CMAC

from hideleaf.core.arrays import Array
from hideleaf.core.kernels import bare_kernel, load_word, swap_bytes, text_buffers, unsigned
from hideleaf.spec.tokens import token

BLOCK = 16
# Past this length, a call for each message is cheaper than a call for each further block.
LONGEST_BATCHED = 512


class BatchCmac:
    def __init__(self, subkey: bytes) -> None:
        self._subkey = subkey
        self._cipher = Cipher(algorithms.AES(subkey), modes.ECB())
        k1 = _doubled(self._cipher.encryptor().update(bytes(BLOCK)))
        # For a last block of each length: the bytes to keep, then its padding and subkey.
        endings = [
            (b"\xff" * length).ljust(BLOCK, b"\0")
            + _xor((bytes(length) + b"\x80").ljust(BLOCK, b"\0"), _doubled(k1))
            for length in range(BLOCK)
        ]
        self._endings = np.frombuffer(b"".join(endings) + b"\xff" * BLOCK + k1, "<u8")

    def endings(self, bits: int, if_empty: int) -> Array:
        """Return four words for each length of a one-block message: AND its block with the first
        two, XOR it with the others, and `encryptor` makes its MAC. An empty one gets the block
        that makes the token `if_empty`."""
        mac = (if_empty << (8 * BLOCK - bits)).to_bytes(BLOCK, "big")
        endings = self._endings.copy()
        endings[2:4] = np.frombuffer(self._cipher.decryptor().update(mac), "<u8")
        return endings

    def encryptor(self) -> CipherContext:
        return self._cipher.encryptor()

    def tokens(self, messages: pa.Array, bits: int, if_empty: int | None = None) -> Array:
        """Return each message's token or, for an empty message, `if_empty` when that is given."""
        offsets, data = text_buffers(messages)
        macs = self._macs(offsets, data)
        tokens = np.empty(len(messages), token_type(bits))
        if_empty = token(self._subkey, b"", bits) if if_empty is None else if_empty
        _cut(macs, offsets, np.uint64(64 - bits), np.uint64(if_empty), tokens)
        return tokens

    def macs(self, messages: pa.Array) -> Array:
        """Return each message's whole MAC, as a row of bytes."""
        return self._macs(*text_buffers(messages)).view(np.uint8).reshape(-1, BLOCK)

    def _macs(self, offsets: Array, data: Array) -> Array:
        encryptor = self.encryptor()
        blocks = np.empty(2 * (len(offsets) - 1), np.uint64)
        longest = _pack_last_blocks(offsets, data, self._endings, blocks)
        if longest > BLOCK:
            _chain_earlier_blocks(offsets, data, encryptor, blocks.reshape(-1, 2))
        macs = _encrypted(encryptor, blocks)
        if longest > LONGEST_BATCHED:
            for row in np.flatnonzero(np.diff(offsets) > LONGEST_BATCHED):
                mac = CMAC(algorithms.AES(self._subkey))
                mac.update(data[offsets[row] : offsets[row + 1]].tobytes())
                macs[2 * row : 2 * row + 2] = np.frombuffer(mac.finalize(), np.uint64)
        return macs


def token_type(bits: int) -> type[np.uint32 | np.uint64]:
    return np.uint32 if bits <= 32 else np.uint64


def _doubled(block: bytes) -> bytes:
    number = int.from_bytes(block, "big")
    return ((number << 1) % 2**128 ^ 0x87 * (number >> 127)).to_bytes(BLOCK, "big")


def _xor(left: bytes, right: bytes) -> bytes:
    return bytes(a ^ b for a, b in zip(left, right, strict=True))


def _encrypted(encryptor: CipherContext, blocks: Array) -> Array:
    result = np.empty(blocks.size + 2, np.uint64)
    encryptor.update_into(blocks.reshape(-1).view(np.uint8).data, result.view(np.uint8).data)
    return result[:-2]


def _chain_earlier_blocks(
    offsets: Array, data: Array, encryptor: CipherContext, last_blocks: Array
) -> None:
    """XOR into each last block the chained encryption of the blocks before it."""
    lengths = np.diff(offsets)
    rows = np.flatnonzero((lengths > BLOCK) & (lengths <= LONGEST_BATCHED))
    # With the longest first, the messages that have a further block are always a prefix.
    rows = rows[np.argsort(-lengths[rows])]
    starts, lengths = offsets[rows], lengths[rows]
    states = np.zeros((len(rows), 2), np.uint64)
    for done in range(0, lengths.max(initial=0) - BLOCK, BLOCK):
        active = np.count_nonzero(lengths > done + BLOCK)
        _absorb(data, starts[:active], done, states)
        states[:active] = _encrypted(encryptor, states[:active]).reshape(-1, 2)
    last_blocks[rows] ^= states


@bare_kernel
def _absorb(data: Array, starts: Array, done: int, states: Array) -> None:
    for row in range(len(starts)):
        states[row, 0] ^= load_word(data, starts[row] + done)
        states[row, 1] ^= load_word(data, starts[row] + done + 8)


@bare_kernel
def _pack_last_blocks(offsets: Array, data: Array, endings: Array, blocks: Array) -> int:
    """Return the longest message's length, if any is over one block."""
    longest = 0
    for row in range(len(offsets) - 1):
        start = np.int64(offsets[unsigned(row)])
        length = offsets[unsigned(row + 1)] - start
        if length > BLOCK:
            longest = max(longest, length)
            earlier = (length - 1) & -BLOCK
            start, length = start + earlier, length - earlier
        if start + BLOCK <= len(data):
            low, high = load_word(data, start), load_word(data, start + 8)
        else:
            low = high = np.uint64(0)
            for position in range(start + length - 1, start - 1, -1):
                high = high << np.uint64(8) | low >> np.uint64(56)
                low = low << np.uint64(8) | np.uint64(data[position])
        ending = 4 * length
        low = low & endings[unsigned(ending)] ^ endings[unsigned(ending + 2)]
        high = high & endings[unsigned(ending + 1)] ^ endings[unsigned(ending + 3)]
        blocks[unsigned(2 * row)], blocks[unsigned(2 * row + 1)] = low, high
    return longest


@bare_kernel
def _cut(macs: Array, offsets: Array, shift: np.uint64, if_empty: np.uint64, tokens: Array) -> None:
    for row in range(len(tokens)):
        big_endian = swap_bytes(macs[2 * row])
        tokens[row] = if_empty if offsets[row] == offsets[row + 1] else big_endian >> shift
