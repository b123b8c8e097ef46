"""What the publisher signs: the scheme, the shape, and a digest of everything else."""

import hashlib
from typing import Annotated, Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import BaseModel, ConfigDict, Field

from hideleaf.pir._schemes import NAMES, Scheme, Shape, scheme_named
from hideleaf.pir._schemes.base import BLOCK_BYTES_MULTIPLE, BLOCKS_MULTIPLE, MIN_BLOCK_BYTES
from hideleaf.spec.errors import MismatchError, StoredFileError
from hideleaf.spec.headers import canonical_json, damaged, read_header, write_header
from hideleaf.spec.keys import Key

KIND, FORMAT = "library manifest", 1
MAX_MANIFEST_BYTES = 1 << 16
MAX_PATCHES = 64

Hex32 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)


class PartDescriptor(_Strict):
    """Bytes that any client may download, by their digest."""

    sha256: Hex32
    size: int = Field(ge=1, le=1 << 30)

    @classmethod
    def of(cls, content: bytes | memoryview) -> "PartDescriptor":
        return cls(sha256=hashlib.sha256(content).hexdigest(), size=len(content))

    def matches(self, content: bytes | memoryview) -> bool:
        return len(content) == self.size and PartDescriptor.of(content) == self


class SearchDescriptor(_Strict):
    """The search blocks, which have a shape, an index and a hint of their own."""

    blocks: int = Field(ge=1, multiple_of=BLOCKS_MULTIPLE)
    block_bytes: int = Field(ge=MIN_BLOCK_BYTES, le=1 << 16, multiple_of=BLOCK_BYTES_MULTIPLE)
    index: PartDescriptor
    hint: PartDescriptor | None


class Extras(_Strict):
    """Signed beside the library, so that a client that knows none of this still fetches."""

    search: SearchDescriptor | None = None
    long_list: PartDescriptor | None = None

    def __bool__(self) -> bool:
        return bool(self.search or self.long_list)


class Manifest(_Strict):
    publisher: Hex32
    """The Ed25519 public key."""
    seed: Hex32
    """Random and public. It names the library, and stays the same through updates."""
    version: int = Field(ge=1)
    expires: int | None
    scheme: str
    parameters: dict[str, int | float]
    blocks: int = Field(ge=1, multiple_of=BLOCKS_MULTIPLE)
    block_bytes: int = Field(ge=MIN_BLOCK_BYTES, multiple_of=BLOCK_BYTES_MULTIPLE)
    span: int = Field(ge=1)
    oprf_key: Hex32 | None
    index: PartDescriptor
    hint: PartDescriptor | None
    patches: list[PartDescriptor] = Field(max_length=MAX_PATCHES)
    """The last of these leads from the previous version's hint to this one's."""
    extras: Extras = Field(default=Extras(), exclude=True)

    @property
    def shape(self) -> Shape:
        return Shape(self.blocks, self.block_bytes, self.span)

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(bytes.fromhex(self.publisher)).hexdigest()

    @property
    def parts(self) -> list[PartDescriptor]:
        parts = [self.index, self.hint, *self.patches, self.extras.long_list]
        if search := self.extras.search:
            parts += [search.index, search.hint]
        return [part for part in parts if part]

    @property
    def search_manifest(self) -> "Manifest | None":
        """The search blocks, described as if they were a library."""
        if not self.extras.search:
            return None
        changes = {**dict(self.extras.search), "span": 1, "patches": [], "extras": Extras()}
        return self.model_copy(update=changes)

    def describing(self, search: bool) -> "Manifest":
        return (search and self.search_manifest) or self

    def make_scheme(self) -> Scheme:
        return scheme_named(self.scheme)(self.shape, bytes.fromhex(self.seed))

    def signed(self, key: Key) -> bytes:
        body, sign = self.model_dump(), _signing_key(key).sign
        header = {"library": body, "signature": sign(_to_sign(library=body)).hex()}
        if self.extras:
            extras = self.extras.model_dump()
            signature = sign(_to_sign(library=body, extras=extras))
            header |= {"extras": extras, "extras_signature": signature.hex()}
        return write_header(KIND, FORMAT, header).encode()


def public_key(key: Key) -> str:
    return _signing_key(key).public_key().public_bytes_raw().hex()


def read_manifest(text: bytes, source: str) -> Manifest:
    """Check a manifest against the key that it names. Whose key that is, the caller must check."""
    header = read_header(text, KIND, FORMAT, source)
    try:
        body = header["library"]
        signer = Ed25519PublicKey.from_public_bytes(bytes.fromhex(body["publisher"]))
        signer.verify(bytes.fromhex(header["signature"]), _to_sign(library=body))
        if extras := header.get("extras", {}):
            signature = bytes.fromhex(header["extras_signature"])
            signer.verify(signature, _to_sign(library=body, extras=extras))
        manifest = Manifest.model_validate({**body, "extras": extras})
    except InvalidSignature:
        raise MismatchError(f"{source} does not bear its publisher's signature") from None
    except (ValueError, KeyError, TypeError):
        raise damaged(source) from None
    if manifest.scheme not in NAMES:
        raise StoredFileError(f"{source} names a scheme that needs a newer hideleaf")
    if manifest.parameters != manifest.make_scheme().parameters:
        raise MismatchError(f"{source} states other security parameters than the fixed, safe ones")
    for each in filter(None, [manifest, manifest.search_manifest]):
        scheme, hint_bytes = each.make_scheme(), each.hint.size if each.hint else 0
        if not scheme.fits(each.shape) or hint_bytes != scheme.hint_bytes:
            raise MismatchError(f"{source} states a shape that is outside the scheme's limits")
    return manifest


def _signing_key(key: Key) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(key.derive("pir-signature", 32))


def _to_sign(**members: Any) -> bytes:
    return canonical_json({"kind": KIND, "format": FORMAT, **members})
