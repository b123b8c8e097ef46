"""Learn from data that you may not see. docs/api.md describes the public names."""

import importlib
import pkgutil
import re
from typing import Any

__version__ = "0.1.0"

# The stub lists each name once, for type checkers and for this module alike.
_STUB = (pkgutil.get_data(__name__, "__init__.pyi") or b"").decode()
_HOMES = {name: home for home, name in re.findall(r"from (\S+) import (\w+) as", _STUB)}
# Modules stay out of it, so that `import *` needs no extra.
__all__ = [name for name, home in _HOMES.items() if home != __name__]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name in __all__:
        return getattr(importlib.import_module(_HOMES[name]), name)
    return importlib.import_module(f"{__name__}.{name}")


def __dir__() -> list[str]:
    return list(_HOMES)
