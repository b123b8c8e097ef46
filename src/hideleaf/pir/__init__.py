"""Search and fetch without the library learning what. docs/retrieval.md describes these names."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hideleaf.pir._build import BuildResult, SearchCost, SizeClass, build
    from hideleaf.pir._get import GetResult, get
    from hideleaf.pir._page import PageResult, page
    from hideleaf.pir._search import SearchHit, SearchResult, search
    from hideleaf.pir._serve import ServeResult, serve
    from hideleaf.pir._update import UpdateResult, update

__all__ = [
    "BuildResult",
    "GetResult",
    "PageResult",
    "SearchCost",
    "SearchHit",
    "SearchResult",
    "ServeResult",
    "SizeClass",
    "UpdateResult",
    "build",
    "get",
    "page",
    "search",
    "serve",
    "update",
]
_HOMES = {"SearchCost": "build", "SearchHit": "search", "SizeClass": "build"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that a reader never waits for Arrow or numba."""
    if name not in __all__:
        raise AttributeError(f"module 'hideleaf.pir' has no attribute {name!r}")
    home = _HOMES.get(name, name.removesuffix("Result").lower())
    return getattr(importlib.import_module(f"{__name__}._{home}"), name)


def __dir__() -> list[str]:
    return __all__
