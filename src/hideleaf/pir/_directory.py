"""From a name to its document, and from a block to its digest.

Every id and keyword has an entry, under a tag. Entries are sorted by tag into pages, which are
blocks like any other and are fetched as privately. The index, which every client downloads, holds
the first tag of each page and the digest of each block.
"""

import bisect
import hashlib
import os
import struct
from dataclasses import dataclass
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand

from hideleaf.spec.canonical import fold

TAG_BYTES = DIGEST_BYTES = 16
NO_TAG = bytes(TAG_BYTES)
MAX_NAME_BYTES = 4096
_LOCATION, _FENCE = struct.Struct("<QII"), struct.Struct("<16sI")
_KEY_BYTES, _NONCE_BYTES, _GCM_TAG_BYTES = 32, 12, 16


class Entry(NamedTuple):
    offset: int
    size: int
    matches: int
    """How many documents share this keyword; 1 for an id."""
    key: bytes
    """What the record is encrypted under, in a symmetric library."""


def id_name(document_id: str) -> bytes:
    return b"i" + document_id.encode(errors="surrogatepass")


def keyword_name(keyword: str, rank: int) -> bytes:
    return b"k" + rank.to_bytes(4, "little") + fold(keyword).encode(errors="surrogatepass")


class ClearCodec:
    """Entries and records in the clear. A name's `handle` is its hash."""

    entry_bytes, record_overhead = TAG_BYTES + _LOCATION.size, 0

    def tag(self, handle: bytes) -> bytes:
        return handle[:TAG_BYTES]

    def write_entry(self, handle: bytes, entry: Entry) -> bytes:
        return self.tag(handle) + _LOCATION.pack(*entry[:3])

    def read_entry(self, handle: bytes, stored: bytes) -> Entry:
        return Entry._make((*_LOCATION.unpack(stored[TAG_BYTES:]), b""))

    def encrypt(self, record: bytes) -> tuple[bytes, bytes]:
        return b"", record

    def decrypt(self, key: bytes, stored: bytes) -> bytes:
        return stored

    def padding(self, size: int) -> bytes:
        return bytes(size)


class EncryptedCodec:
    """A name's `handle` is its OPRF output, which decrypts the entry with the record's key."""

    entry_bytes = ClearCodec.entry_bytes + _NONCE_BYTES + _KEY_BYTES + _GCM_TAG_BYTES
    record_overhead = _GCM_TAG_BYTES

    def tag(self, handle: bytes) -> bytes:
        return HKDFExpand(SHA256(), TAG_BYTES, b"hideleaf/pir/1/tag").derive(handle)

    def write_entry(self, handle: bytes, entry: Entry) -> bytes:
        nonce, content = os.urandom(_NONCE_BYTES), _LOCATION.pack(*entry[:3]) + entry.key
        return self.tag(handle) + nonce + self._cipher(handle).encrypt(nonce, content, None)

    def read_entry(self, handle: bytes, stored: bytes) -> Entry:
        content = _decrypt(self._cipher(handle), stored[TAG_BYTES:])
        return Entry._make((*_LOCATION.unpack_from(content), content[_LOCATION.size :]))

    def encrypt(self, record: bytes) -> tuple[bytes, bytes]:
        # A key encrypts one record only, so its nonce can be fixed.
        key = os.urandom(_KEY_BYTES)
        return key, AESGCM(key).encrypt(bytes(_NONCE_BYTES), record, None)

    def decrypt(self, key: bytes, stored: bytes) -> bytes:
        return _decrypt(AESGCM(key), bytes(_NONCE_BYTES) + stored)

    def padding(self, size: int) -> bytes:
        # Zeros would show where a neighbour's record ends.
        return os.urandom(size)

    def _cipher(self, handle: bytes) -> AESGCM:
        return AESGCM(HKDFExpand(SHA256(), _KEY_BYTES, b"hideleaf/pir/1/entry").derive(handle))


def _decrypt(cipher: AESGCM, stored: bytes) -> bytes:
    try:
        return cipher.decrypt(stored[:_NONCE_BYTES], stored[_NONCE_BYTES:], None)
    except InvalidTag:
        raise ValueError("authentication failed") from None


def codec_for(symmetric: bool) -> ClearCodec | EncryptedCodec:
    return EncryptedCodec() if symmetric else ClearCodec()


def clear_handle(seed: bytes, name: bytes) -> bytes:
    return hashlib.sha256(seed + b"name" + name).digest()


def write_record(document_id: str, content: bytes) -> bytes:
    name = document_id.encode()
    return len(name).to_bytes(2, "little") + name + content


def record_bytes(document_id: str, content_bytes: int) -> int:
    return 2 + len(document_id.encode()) + content_bytes


def read_record(record: bytes) -> tuple[str, bytes]:
    end = 2 + int.from_bytes(record[:2], "little")
    return record[2:end].decode(), record[end:]


def read_page(page: bytes, entry_bytes: int) -> dict[bytes, bytes]:
    """Return a page's entries by tag. Empty slots, which are all zero, are read like the rest."""
    starts = range(0, len(page) - entry_bytes + 1, entry_bytes)
    entries = {page[at : at + TAG_BYTES]: page[at : at + entry_bytes] for at in starts}
    entries.pop(NO_TAG, None)
    return entries


def block_digest(seed: bytes, number: int, block: bytes | memoryview) -> bytes:
    digest = hashlib.sha256(seed + b"block" + number.to_bytes(4, "little"))
    digest.update(block)
    return digest.digest()[:DIGEST_BYTES]


def verifies(
    digests: bytes | bytearray, seed: bytes, number: int, block: bytes | memoryview
) -> bool:
    start = number * DIGEST_BYTES
    return block_digest(seed, number, block) == digests[start : start + DIGEST_BYTES]


@dataclass
class BlockIndex:
    digests: bytearray
    first_tags: list[bytes]
    pages: list[int]
    """The block that holds each page."""

    @classmethod
    def read(cls, content: bytes, blocks: int) -> "BlockIndex":
        """Raise ValueError unless every possible tag leads to a block that exists."""
        digests, fences = content[: blocks * DIGEST_BYTES], content[blocks * DIGEST_BYTES :]
        if not fences.startswith(NO_TAG) or len(fences) % _FENCE.size:
            raise ValueError("the index has no first page")
        first_tags, pages = map(list, zip(*_FENCE.iter_unpack(fences), strict=True))
        if first_tags != sorted(first_tags) or max(pages) >= blocks:
            raise ValueError("the index is out of order")
        return cls(bytearray(digests), first_tags, pages)

    def content(self) -> bytes:
        return bytes(self.digests) + b"".join(map(_FENCE.pack, self.first_tags, self.pages))

    def page_of(self, tag: bytes) -> int:
        return self.pages[bisect.bisect_right(self.first_tags, tag) - 1]
