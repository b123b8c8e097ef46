"""The database file: a first page, the blocks, the public parts, the inventory, and a footer."""

import contextlib
import json
import mmap
import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from hideleaf.core.arrays import Array
from hideleaf.pir._directory import BlockIndex, verifies
from hideleaf.pir._manifest import MAX_MANIFEST_BYTES, Manifest, PartDescriptor, read_manifest
from hideleaf.spec.errors import StoredFileError
from hideleaf.spec.headers import canonical_json, damaged, read_header, write_header
from hideleaf.spec.keys import Key
from hideleaf.spec.output import PathName

KIND, FORMAT = "library database", 2
_MAGIC = b"hideleaf-pir\n"
FIRST_PAGE = _MAGIC.ljust(4096, b"\0")
_LENGTH_BYTES, _NONCE_BYTES = 8, 12


class StoredDocument(NamedTuple):
    """Where a document is, and enough to tell whether an update changes it."""

    offset: int
    size: int
    key: str
    sha256: str
    keywords: Sequence[str]


@dataclass
class Inventory:
    """The publisher's list of documents, encrypted under their key and never served.

    The footer and the key's purpose call it `ledger`, which the format fixes.
    """

    layout: str
    valid_days: int | None
    documents: dict[str, StoredDocument]
    titles: dict[str, str] = field(default_factory=dict)
    """Those that a column gave."""

    def encrypted(self, key: Key) -> bytes:
        nonce, content = os.urandom(_NONCE_BYTES), zlib.compress(canonical_json(vars(self)), 1)
        return nonce + _cipher(key).encrypt(nonce, content, None)

    @classmethod
    def decrypt(cls, encrypted: bytes, key: Key) -> "Inventory":
        content = _cipher(key).decrypt(encrypted[:_NONCE_BYTES], encrypted[_NONCE_BYTES:], None)
        fields = json.loads(zlib.decompress(content))
        documents = {name: StoredDocument(*row) for name, row in fields["documents"].items()}
        return cls(fields["layout"], fields["valid_days"], documents, fields.get("titles", {}))


def _cipher(key: Key) -> AESGCM:
    return AESGCM(key.derive("pir-ledger", 32))


def write_trailer(
    file: IO[bytes],
    manifest: Manifest,
    key: Key,
    parts: Sequence[bytes],
    inventory: Inventory,
    oprf_secret: bytes,
) -> None:
    """Write all that follows the blocks. `parts` are in the order of `Manifest.parts`."""
    encrypted = inventory.encrypted(key)
    body = {
        "manifest": manifest.signed(key).decode(),
        "ledger": PartDescriptor.of(encrypted).model_dump(),
        "oprf_secret": oprf_secret.hex(),
    }
    # A program that reads only format 1 would drop the extras in an update.
    footer = write_header(KIND, FORMAT if manifest.extras else 1, body).encode()
    file.writelines([*parts, encrypted, footer, len(footer).to_bytes(_LENGTH_BYTES, "little")])


def file_stamp(status: os.stat_result) -> tuple[int, ...]:
    """Return a value that changes when the file is replaced or written to."""
    return status.st_ino, status.st_size, status.st_mtime_ns


class DatabaseFile:
    """A memory-mapped database, every byte of which has been checked."""

    def __init__(self, path: PathName) -> None:
        source = str(path)
        with Path(path).open("rb") as file:
            if file.read(len(_MAGIC)) != _MAGIC:
                raise StoredFileError(f"{path} is not a database that `hideleaf pir build` wrote")
            self.stamp = file_stamp(os.fstat(file.fileno()))
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        with contextlib.suppress(AttributeError, OSError):  # Only some systems have huge pages.
            mapped.madvise(mmap.MADV_HUGEPAGE)
        content = memoryview(mapped)
        footer_bytes = int.from_bytes(content[-_LENGTH_BYTES:], "little")
        if footer_bytes > 2 * MAX_MANIFEST_BYTES:
            raise damaged(source)
        body, footer = content[: -_LENGTH_BYTES - footer_bytes], content[:-_LENGTH_BYTES]
        header = read_header(bytes(footer[len(body) :]), KIND, FORMAT, source)
        try:
            self.signed_manifest: bytes = header["manifest"].encode()
            self.manifest = read_manifest(self.signed_manifest, source)
            self.oprf_secret = bytes.fromhex(header["oprf_secret"])
            self._read_body(body, PartDescriptor.model_validate(header["ledger"]))
        except (ValueError, KeyError, TypeError, AttributeError):
            raise damaged(source) from None

    def _read_body(self, body: memoryview, inventory: PartDescriptor) -> None:
        manifest, search = self.manifest, self.manifest.search_manifest
        self.blocks = _blocks_at(body, at := len(FIRST_PAGE), manifest)
        at += self.blocks.size
        if search:
            self.search_blocks = _blocks_at(body, at, search)
            at += self.search_blocks.size
        self.parts: dict[str, memoryview] = {}
        for part in manifest.parts:
            self.parts[part.sha256] = body[at : at + part.size]
            if not part.matches(self.parts[part.sha256]):
                raise ValueError("a part differs")
            at += part.size
        self.encrypted_inventory = body[at:]
        self.index = BlockIndex.read(bytes(self.parts[manifest.index.sha256]), manifest.blocks)
        if not (
            body[: len(FIRST_PAGE)] == FIRST_PAGE
            and inventory.matches(self.encrypted_inventory)
            and self._are_signed(self.blocks, manifest)
            and (not search or self._are_signed(self.search_blocks, search))
        ):
            raise ValueError("a block differs")

    def _are_signed(self, blocks: Array, manifest: Manifest) -> bool:
        """Either kind of index begins with the blocks' digests."""
        digests, seed = bytes(self.parts[manifest.index.sha256]), bytes.fromhex(manifest.seed)
        return all(verifies(digests, seed, j, row.data) for j, row in enumerate(blocks))


def _blocks_at(body: memoryview, start: int, manifest: Manifest) -> Array:
    stored = np.frombuffer(body[start : start + manifest.blocks * manifest.block_bytes], np.uint8)
    return stored.reshape(manifest.blocks, manifest.block_bytes)
