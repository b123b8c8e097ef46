"""Link tokens, one id at a time. `owner.linking` is tested against this module."""

import re
from collections.abc import Sequence
from typing import Literal

from cryptography.hazmat.primitives.ciphers.algorithms import AES
from cryptography.hazmat.primitives.cmac import CMAC

from hideleaf.spec.canonical import fold, spell
from hideleaf.spec.dates import read_moment
from hideleaf.spec.keys import Key
from hideleaf.spec.numbers import is_missing, without_grouping

LINK_FIELD = "(link)"
LINK_BYTES = 16
# No canonical part holds a line break, so the parts of two different ids never run together.
SEPARATOR = "\n"

IdKind = Literal["text", "exact", "code", "date"]


def link_subkey(key: Key) -> bytes:
    return key.derive("link", 16)


def link_check(key: Key) -> str:
    """Return the public name by which two releases show that they share a link key."""
    return key.derive("link check", 8).hex()


def canonical_id(cell: str, kind: IdKind, day_first: bool | None = None) -> str:
    """Return one column's part of an id, which is empty if the cell stands for no value.

    Raises ValueError for a `date` that cannot be read.

    >>> [canonical_id(" 007-AB ", kind) for kind in ("text", "exact", "code")]
    ['007-ab', '007-AB', '007ab']
    """
    if is_missing(folded := fold(cell)):
        return ""
    if kind == "exact":
        return " ".join(cell.split())
    if kind == "date":
        return spell(read_moment(folded, None, day_first))
    if kind == "code":
        code = re.sub(r"[ ()+-]", "", without_grouping(folded.removesuffix(".00")))
        return (code.lstrip("0") or "0") if re.fullmatch("[0-9]+", code) else code
    return folded


def link_token(key: Key, parts: Sequence[str]) -> bytes | None:
    """Return the whole AES-128-CMAC of an id's canonical parts, or None if one is empty."""
    if not all(parts):
        return None
    mac = CMAC(AES(link_subkey(key)))
    mac.update(SEPARATOR.join(parts).encode())
    return mac.finalize()
