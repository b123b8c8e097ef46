"""The private half of a plan, encrypted so that it can travel with the public half."""

import base64
import json
import secrets
from collections.abc import Mapping
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from hideleaf.spec.errors import MismatchError
from hideleaf.spec.headers import canonical_json
from hideleaf.spec.keys import Key

NONCE_BYTES = 12
MIN_PADDED_BYTES = 4096


def seal(key: Key, private: Mapping[str, Any], public: Mapping[str, Any]) -> str:
    plain = json.dumps(private, separators=(",", ":")).encode()
    # Padding to a power of two hides the lengths of names and the number of edges.
    padded = plain.ljust(max(MIN_PADDED_BYTES, 1 << (len(plain) - 1).bit_length()))
    nonce = secrets.token_bytes(NONCE_BYTES)
    sealed = AESGCM(key.derive("seal", 32)).encrypt(nonce, padded, canonical_json(public))
    return base64.b64encode(nonce + sealed).decode()


def unseal(key: Key, sealed: str, public: Mapping[str, Any], source: str) -> dict[str, Any]:
    try:
        raw = base64.b64decode(sealed)
        cipher = AESGCM(key.derive("seal", 32))
        plain = cipher.decrypt(raw[:NONCE_BYTES], raw[NONCE_BYTES:], canonical_json(public))
    except (InvalidTag, ValueError):
        raise MismatchError(
            f"this is not the key that {source} was made with; pass that one with `key=`"
        ) from None
    private: dict[str, Any] = json.loads(plain)
    return private
