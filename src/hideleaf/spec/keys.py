"""The owner's key, its file, and the subkeys derived from it."""

import hashlib
import os
import re
import secrets
from pathlib import Path

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from hideleaf.spec.errors import HideleafError, StoredFileError

KEY_BYTES = 32
KEY_FILE_PREFIX = b"hideleaf-key-"
KEY_FILE_FORMAT = 1
DERIVATION_VERSION = "hideleaf/1"


class Key:
    """Thirty-two secret bytes, which no repr shows."""

    def __init__(self, secret: bytes) -> None:
        if len(secret) != KEY_BYTES:
            raise HideleafError(f"a key is {KEY_BYTES} bytes long; give a key file by its path")
        self._secret = bytes(secret)

    def __repr__(self) -> str:
        return "Key(hidden)"

    def equals(self, other: "Key") -> bool:
        return secrets.compare_digest(self._secret, other._secret)

    @classmethod
    def generate(cls) -> "Key":
        return cls(secrets.token_bytes(KEY_BYTES))

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Key":
        with Path(path).open("rb") as file:
            content = file.read(200).strip()
        match = re.match(KEY_FILE_PREFIX + rb"([0-9]+):", content)
        if not match:
            raise StoredFileError(f"{path} is not a hideleaf key; make one with `hideleaf keygen`")
        if int(match[1]) > KEY_FILE_FORMAT:
            raise StoredFileError(
                f"{path} is a key in format {int(match[1])}, which needs a newer hideleaf"
            )
        digits = re.match(rb"[0-9a-f]{64}", content[match.end() :])
        key = digits and cls(bytes.fromhex(digits[0].decode()))
        if not key or key.file_content().strip() != content:
            raise StoredFileError(f"the key in {path} is damaged; restore it from a backup")
        return key

    def file_content(self) -> bytes:
        # The checksum catches a slip in copying, which would silently give other tokens.
        checksum = hashlib.sha256(self._secret).hexdigest()[:8]
        return KEY_FILE_PREFIX + f"{KEY_FILE_FORMAT}:{self._secret.hex()}:{checksum}\n".encode()

    def derive(
        self,
        purpose: str,
        length: int,
        *,
        scope: str = "",
        column: str = "",
        kind: str = "",
        level: str = "",
    ) -> bytes:
        """Return the subkey for one use. `column` is a canonical name."""
        parts = [
            part.encode() for part in (DERIVATION_VERSION, purpose, scope, column, kind, level)
        ]
        info = b"".join(len(part).to_bytes(4, "big") + part for part in parts)
        return HKDF(SHA256(), length, salt=None, info=info).derive(self._secret)
