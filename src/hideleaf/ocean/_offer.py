"""Who offers an asset, and where. Ocean's own validator lets several faults in these through."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self, TypedDict

from hideleaf.spec.errors import HideleafError
from hideleaf.spec.extras import require_extra

_ADDRESSES = ("nft", "datatoken", "algorithm_nft", "algorithm_datatoken")
_IMAGE = re.compile(r"([a-z0-9][\w./:-]{0,255}):(\w[\w.-]{0,127})@(sha256:[0-9a-f]{64})", re.ASCII)
ANYONE, NOBODY = "*", f"0x{5:040}"
_LENGTHS = {"name": (4, 512), "description": (10, 5000), "author": (1, 256), "license": (1, 256)}


class Terms(TypedDict, total=False):
    """The keywords of `pack`. docs/ocean.md explains each."""

    name: str | None
    description: str | None
    author: str | None
    license: str | None
    chain_id: int | None
    node: str | None
    image: str | None
    nft: str | None
    datatoken: str | None
    algorithm_nft: str | None
    algorithm_datatoken: str | None
    allow: str | Sequence[str] | None


@dataclass(frozen=True)
class Offer:
    """The defaults make a draft that is valid, but names no real contract, node or image."""

    name: str = "A hideleaf release"
    description: str = "A table that was protected with hideleaf."
    author: str = "Not stated"
    license: str = "No License Specified"
    chain_id: int = 8996
    node: str = "https://node.invalid"
    image: str = "image.invalid/hideleaf:draft@sha256:" + "0" * 64
    nft: str = f"0x{1:040}"
    datatoken: str = f"0x{2:040}"
    algorithm_nft: str = f"0x{3:040}"
    algorithm_datatoken: str = f"0x{4:040}"
    allow: tuple[str, ...] = ()
    """The consumers who may start a job."""

    @classmethod
    def checked(cls, given: Mapping[str, Any]) -> Self:
        addresses = {name: _address(given[name], name) for name in _ADDRESSES if name in given}
        consumers = {"allow": _consumers(given["allow"])} if "allow" in given else {}
        offer = cls(**{**given, **addresses, **consumers})
        if len({getattr(offer, name) for name in _ADDRESSES}) < len(_ADDRESSES):
            raise HideleafError("each NFT and datatoken is its own contract; give four addresses")
        for name, (shortest, longest) in _LENGTHS.items():
            text = getattr(offer, name)
            # Ocean counts as JavaScript does, in UTF-16.
            if not (
                text.isprintable() and shortest <= len(text.encode("utf-16-le")) // 2 <= longest
            ):
                raise HideleafError(
                    f"`{name}=` must be one line of {shortest} to {longest:,} characters"
                )
        if not 1 <= offer.chain_id < 2**53:
            raise HideleafError("`chain_id=` must be a chain's number, such as 137 for Polygon")
        if not re.fullmatch(r"https?://(?![^/]*@)[!-~]{3,2000}", offer.node):
            raise HideleafError("`node=` must be an http or https URL, with no password in it")
        if not _IMAGE.fullmatch(offer.image):
            raise HideleafError("`image=` must be NAME:TAG@sha256:DIGEST, which pins its content")
        return offer

    @property
    def container(self) -> dict[str, str]:
        parts = _IMAGE.findall(self.image)[0]
        return dict(zip(("image", "tag", "checksum"), parts, strict=True))

    def did(self, nft: str) -> str:
        return "did:op:" + hashlib.sha256(f"{nft}{self.chain_id}".encode()).hexdigest()


def missing_flags(given: Mapping[str, Any], clear: bool) -> list[str]:
    """Return the flags that a draft still needs before it can be published."""
    optional = ("description",) if clear else ("description", "allow")
    needed = [field.name for field in fields(Offer) if field.name not in optional]
    return ["--" + name.replace("_", "-") for name in needed if name not in given]


def _consumers(given: str | Sequence[str]) -> tuple[str, ...]:
    typed = [given] if isinstance(given, str) else given
    named = dict.fromkeys(each.strip() for several in typed for each in several.split(","))
    if list(named) == [ANYONE]:
        return (ANYONE,)
    # A node takes an empty list to allow everyone, so that is refused as a faulty address is.
    return tuple(dict.fromkeys(_address(each, "allow") for each in named or [""]))


def _address(typed: str, name: str) -> str:
    """Return an address in the letter case of EIP-55, which is its checksum and part of the DID."""
    if not re.fullmatch("0x[0-9a-fA-F]{40}", typed):
        raise HideleafError(f"`{name}=` must be 0x and 40 hexadecimal digits")
    require_extra("ocean", "Crypto")
    from Crypto.Hash import keccak

    digits = typed[2:].lower()
    digest = keccak.new(data=digits.encode(), digest_bits=256).hexdigest()
    cased = "".join(d.upper() if h >= "8" else d for d, h in zip(digits, digest, strict=False))
    if typed[2:] not in (cased, digits, digits.upper()):
        raise HideleafError(f"`{name}=` fails its checksum, so it has a typo; copy it again")
    return "0x" + cased
