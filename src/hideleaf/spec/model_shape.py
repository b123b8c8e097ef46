"""Refuse a model of the wrong shape. A digest shows damage, but anyone can compute a new one."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from hideleaf.spec.errors import StoredFileError


def _number(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) <= sys.float_info.max


def _share(value: Any) -> bool:
    return _number(value) and 0 <= value <= 2


def _whole(low: int, high: int) -> Callable[[object], bool]:
    return lambda value: isinstance(value, int) and low <= value <= high


def _range(value: Any) -> bool:
    return _fits(value, [_number]) and len(value) == 2


def _settings(value: object) -> bool:
    return _fits(value, _SETTINGS)


# A shape is a type, a test, a list of one shape, a tuple of choices, or a dict of the members'
# shapes, where `str` stands for any name. What is not named here is free, and may be added later.
_NONE, _count, _positive = type(None), _whole(0, 2**63 - 1), _whole(1, 2**63 - 1)
_COLUMN = {
    "name": str,
    "kind": str,
    "as": str,
    "bits": _whole(1, 64),
    "min_count": _count,
    **dict.fromkeys(["decimal", "format", "unit"], (str, _NONE)),
    **dict.fromkeys(["values", "tokens", "parts"], ([str], _NONE)),
    **dict.fromkeys(["edges", "centres", "points"], ([_number], _NONE)),
}
_WATCHED = {"field": str, "slots": [_count], "shares": [_share], "rest": _share, "unseen": _share}
_PROFILE = {
    "rows": _positive,
    "sampled": _positive,
    "bits": _whole(1, 32),
    "columns": {str: _WATCHED},
}
_SETTINGS = {
    "type": str,
    "classes": [str],
    "bits": _whole(1, 28),
    "recipe": {
        **dict.fromkeys(["rate", "pair_rate", "l1", "center", "scale", "usual_weight"], _number),
        **dict.fromkeys(["regress", "baseline", "log_link"], bool),
        "pairs": [[str]],
        "factored": [str],
    },
    "views": {str: _COLUMN},
    "stopped_at": ({str: _count}, _NONE),
    "range": (_range, _NONE),
    "profile": (_PROFILE, _NONE),
    "link": {"center": _number, "scale": _number},
    "tokens": [_count],
    "variables": [_COLUMN],
    "columns": [_COLUMN],
    "bias": [_number],
    "weights": [_share],
    "members": [_settings],
    "privacy": {"epsilon": _number, "delta": _number, "unit": str, "uncovered": [str]},
}
_HEADER = {"model": _SETTINGS, "plan": {"public": dict, "sealed": (str, _NONE)}, "tensors": dict}


def _fits(value: Any, shape: Any) -> bool:
    if isinstance(shape, tuple):
        return any(_fits(value, choice) for choice in shape)
    if isinstance(shape, list):
        return isinstance(value, list) and all(_fits(each, shape[0]) for each in value)
    if isinstance(shape, dict):
        return isinstance(value, dict) and all(
            _fits(each, shape.get(name, shape.get(str, object))) for name, each in value.items()
        )
    return isinstance(value, shape) if isinstance(shape, type) else bool(shape(value))


def misshapen(source: str) -> StoredFileError:
    return StoredFileError(f"{source} holds a model of the wrong shape; train it again")


def check_shape(header: Mapping[str, Any], source: str) -> None:
    """Check the type of each member, which loading would often take on trust."""
    with loading(source):
        plan, model = header["plan"], header["model"]
        columns = plan["public"]["columns"]
        hashes = any(column["method"] == "hash" for column in columns.values())
        if not (
            _fits(header, _HEADER)
            and model["type"]
            and "tensors" in header
            and (plan["sealed"] or not hashes or "owners" in plan)
            and all(column["name"] in columns for column in model.get("columns", ()))
        ):
            raise ValueError


@contextlib.contextmanager
def loading(source: str) -> Iterator[None]:
    """Blame the file for a member or a tensor that is absent, or does not fit the others."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError):
        raise misshapen(source) from None
