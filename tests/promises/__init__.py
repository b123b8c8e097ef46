"""What each release promised: its stored files, and its public surface. See pin.py.

This package imports only public names, so that it holds however the code is arranged.
"""

import importlib.util
import json
from pathlib import Path

import pytest

FROZEN = Path(__file__).parents[1] / "frozen"

_SERVE = ("fastapi", "httpx", "sqlalchemy", "uvicorn")
_MODULES = {
    "serve": _SERVE,
    "pir": (*_SERVE, "gmpy2", "voprf"),
    "guard": ("duckdb", "fastapi", "httpx", "opendp", "sqlglot"),
    "joint": ("gmpy2", "mpyc"),
    "psi": ("private_set_intersection",),
    "ocean": ("Crypto",),
}


def needs(extra):
    """Skip the test if an extra is not installed."""
    for module in _MODULES[extra]:
        if not importlib.util.find_spec(module):
            pytest.skip(f"could not import {module!r}")


def pinned(file):
    """Return a test case for each entry of this file, in each pinned release."""
    return [
        pytest.param(path.parent, name, expected, id=f"{path.parent.name}-{name}")
        for path in sorted(FROZEN.glob(f"release-*/{file}"))
        for name, expected in json.loads(path.read_text("utf-8")).items()
    ]
