"""The ways to fetch a numbered block without showing its number."""

import importlib

from hideleaf.pir._schemes.base import BadRequestError, Scheme, Shape
from hideleaf.spec.extras import require_extra
from hideleaf.spec.options import require_choice

__all__ = ["NAMES", "BadRequestError", "Scheme", "Shape", "scheme_named"]

NAMES = ("lwe", "xor", "dpf", "qr", "phi")


def scheme_named(name: str) -> type[Scheme]:
    require_choice("scheme", str(name), NAMES)
    if name in ("qr", "phi"):
        require_extra("pir", "gmpy2")
    scheme: type[Scheme] = getattr(importlib.import_module(f"{__name__}.{name}"), name.title())
    return scheme
