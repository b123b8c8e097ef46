"""Agree on a link key from two parties' certificates, with no message.

This is static Diffie-Hellman on X25519 (RFC 7748). A party's Ed25519 key is carried over to that
curve by the map of the RFC's section 4.1, as libsodium's `crypto_sign_ed25519_*_to_curve25519` do.
"""

import hashlib
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from hideleaf.joint._identity import read_certificate, read_party_key
from hideleaf.spec.errors import HideleafError, StoredFileError
from hideleaf.spec.keys import KEY_BYTES, Key

_PRIME = 2**255 - 19
_PURPOSE = b"hideleaf/1 link key"


def agreed_link_key(key: Path, certificate: Path, scope: str) -> Key:
    """Return the key that the certificate's holder gets from its own key and our certificate."""
    (secret, own), theirs = read_party_key(key), read_certificate(certificate)
    if own == theirs:
        raise HideleafError(f"{certificate} is your own certificate; give the other owner's")
    try:
        other = x509.load_der_x509_certificate(theirs)
        other.verify_directly_issued_by(other)
        public = other.public_key()
        if not isinstance(public, Ed25519PublicKey):
            raise TypeError
        # This refuses a point of small order, whose shared secret anyone would know.
        shared = montgomery_secret(secret).exchange(montgomery_public(public))
    except (ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm):
        raise StoredFileError(
            f"{certificate} is altered, or is not from `hideleaf joint keygen`; get a fresh copy"
        ) from None
    parties = sorted(hashlib.sha256(each).digest() for each in (own, theirs))
    info = b"".join([_PURPOSE, *parties, scope.encode()])
    return Key(HKDF(SHA256(), KEY_BYTES, salt=None, info=info).derive(shared))


def montgomery_secret(key: Ed25519PrivateKey) -> X25519PrivateKey:
    """Both schemes prune these 32 bytes alike, and so get one scalar (RFC 8032, section 5.1.5)."""
    return X25519PrivateKey.from_private_bytes(
        hashlib.sha512(key.private_bytes_raw()).digest()[:32]
    )


def montgomery_public(key: Ed25519PublicKey) -> X25519PublicKey:
    y = int.from_bytes(key.public_bytes_raw(), "little") % 2**255
    u = (1 + y) * pow(1 - y, -1, _PRIME) % _PRIME
    return X25519PublicKey.from_public_bytes(u.to_bytes(32, "little"))
