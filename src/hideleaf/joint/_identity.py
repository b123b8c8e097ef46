"""A party's private key, and the certificate by which the others know it."""

import datetime
import hashlib
import secrets
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519

from hideleaf.spec.errors import HideleafError, StoredFileError
from hideleaf.spec.keys import KEY_FILE_PREFIX
from hideleaf.spec.output import PathName, check_output, replacing, write_secret

# PEM readers skip this line. It keeps every command from overwriting the file.
_FIRST_LINE = KEY_FILE_PREFIX + b"joint-1\n"
_MAX_BYTES = 1 << 16
_PEM = serialization.Encoding.PEM


@dataclass(frozen=True)
class KeygenResult:
    """Where `keygen` wrote a party's key and certificate."""

    output: Path
    certificate: Path
    fingerprint: str
    """The certificate's SHA-256, for the others to compare over a channel that they trust."""


def keygen(output: PathName) -> KeygenResult:
    """Make a party's secret key, and the public certificate that the other parties pin.

    Args:
        output: The key file. The certificate goes beside it, with the suffix `.crt`.

    Example:
        >>> import hideleaf
        >>> hideleaf.joint.keygen("shop.key").certificate.name
        'shop.crt'
    """
    path = check_output(output)
    public = path.with_suffix(".crt")
    if public == path or public.exists():
        raise HideleafError(f"the certificate needs the name {public}; name another key")
    key = ed25519.Ed25519PrivateKey.generate()
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, secrets.token_hex(16))])
    # The certificate is pinned whole, so neither its name nor its dates carry any trust.
    dates = datetime.datetime(2020, 1, 1), datetime.datetime(9999, 12, 31)
    serial = x509.random_serial_number()
    builder = x509.CertificateBuilder(name, name, key.public_key(), serial, *dates)
    certificate = builder.sign(key, None)
    secret = key.private_bytes(
        _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    write_secret(path, _FIRST_LINE + secret + certificate.public_bytes(_PEM))
    with replacing(public) as temporary:
        temporary.write_bytes(certificate.public_bytes(_PEM))
    return KeygenResult(path, public, hashlib.sha256(_der(certificate)).hexdigest())


def read_certificate(path: Path) -> bytes:
    content = _read_head(path)
    if b"PRIVATE KEY" in content:
        raise StoredFileError(f"{path} is a secret key; give its .crt file")
    try:
        return _der(x509.load_pem_x509_certificate(content))
    except (ValueError, x509.InvalidVersion):
        raise StoredFileError(f"{path} is not a whole certificate; get a fresh copy") from None


def read_party_key(path: Path) -> tuple[ed25519.Ed25519PrivateKey, bytes]:
    """Return a party's secret key, and its certificate."""
    content = _read_head(path)
    first_line = content.partition(b"\n")[0].strip() + b"\n"
    if first_line.startswith(_FIRST_LINE[:-2]) and first_line != _FIRST_LINE:
        raise StoredFileError(f"{path} is a key in a format that needs a newer hideleaf")
    try:
        certificate = x509.load_pem_x509_certificate(content)
        key = serialization.load_pem_private_key(content, None)
        if (
            isinstance(key, ed25519.Ed25519PrivateKey)
            and key.public_key() == certificate.public_key()
        ):
            return key, _der(certificate)
    except (ValueError, TypeError, UnsupportedAlgorithm, x509.InvalidVersion):
        pass
    raise StoredFileError(f"{path} is not a whole key from `hideleaf joint keygen`; give one")


def _read_head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_MAX_BYTES)


def _der(certificate: x509.Certificate) -> bytes:
    return certificate.public_bytes(serialization.Encoding.DER)
