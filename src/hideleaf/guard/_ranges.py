"""What an expression can come to, judged from public facts alone.

Privacy does not rest on these being right: values are clamped to the range, and rows with an
unlisted value are in no group.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from hideleaf.guard._expressions import STRICT, Expression, Key
from hideleaf.guard._policy import Policy

Span = tuple[float, float]
ANY: Span = -math.inf, math.inf
_NOTHING: Span = math.inf, -math.inf
_RISING = {"ceil", "exp", "floor", "ln", "log10", "rint", "sqrt", "trunc"}
_WHOLE = {"ceil", "floor", "month", "rint", "trunc"}
_MOST_WHOLE_NUMBERS = 200


def span(expression: Expression, leaf: Callable[[Expression], Span]) -> Span:
    """Return the lowest and highest value, by interval arithmetic."""
    operation, arguments = expression.operation, expression.arguments
    if expression.kind == "truth":
        return 0.0, 1.0
    if operation in ("VALUE", "LOOKUP"):
        values = [expression.value] if operation == "VALUE" else expression.value.values
        return _hull([(x, x) for x in values if x is not None])
    if operation in ("month", "year"):
        return (1.0, 12.0) if operation == "month" else ANY
    if not arguments:
        return leaf(expression)
    spans = [span(each, leaf) for each in _outcomes(expression)]
    if operation in ("CASE", "coalesce"):
        return _hull(spans)
    if not (known := [each for each in spans if each != _NOTHING]):
        return _NOTHING
    if operation in ("least", "greatest"):
        lows, highs = zip(*known, strict=True)
        pick = min if operation == "least" else max
        return pick(lows), pick(highs)
    with np.errstate(all="ignore"):
        return _arithmetic(operation, *spans) if known == spans else _NOTHING


def _outcomes(expression: Expression) -> tuple[Expression, ...]:
    arguments = expression.arguments
    return (*arguments[1::2], arguments[-1]) if expression.operation == "CASE" else arguments


def _hull(spans: list[Span]) -> Span:
    return functools.reduce(lambda a, b: (min(a[0], b[0]), max(a[1], b[1])), spans, _NOTHING)


def _arithmetic(operation: str, first: Span, second: Span = (0.0, 0.0)) -> Span:
    points = np.array([*first, np.clip(0, *first)])
    if operation in _RISING or operation == "abs":
        defined = points.clip(0) if operation in ("ln", "log10", "sqrt") else points
        found = STRICT[operation](defined)
    elif operation == "%":
        found = np.array([-(first[0] < 0), first[1] > 0]) * max(map(abs, second))
    elif (operation == "/" and second[0] <= 0 <= second[1]) or (
        operation == "power" and first[0] < 0 and not 0 <= second[0] == second[1] == second[0] // 1
    ):
        return ANY
    else:
        found = STRICT[operation](points[:, None], np.array(second))
    found = np.nan_to_num(found, nan=0.0, posinf=math.inf, neginf=-math.inf)
    return float(found.min()), float(found.max())


def declared_span(expression: Expression, policy: Policy) -> Span:
    def of_column(column: Expression) -> Span:
        declared = policy.columns[column.value].range
        return (declared[0], declared[1]) if declared else ANY

    return span(expression, of_column)


def public_keys(expression: Expression, policy: Policy) -> list[Key] | None:
    """Return the groups of an expression, or None if only the rows can tell them."""
    operation = expression.operation
    if operation == "COLUMN":
        return policy.columns[expression.value].group_keys or None
    if expression.kind == "truth":
        return [0.0, 1.0, None]
    if operation == "VALUE":
        return [expression.value]
    if operation == "LOOKUP":
        return [*sorted(set(expression.value.values) - {None}), None]
    if operation in _WHOLE:
        low, high = declared_span(expression, policy)
        if 0 <= high - low <= _MOST_WHOLE_NUMBERS:
            return [*dict.fromkeys(map(float, range(int(low), int(high) + 1))), None]
    outcomes = _outcomes(expression)
    if operation == "CASE" and all(each.operation in ("VALUE", "CASE") for each in outcomes):
        inner = [public_keys(each, policy) for each in outcomes]
        if all(inner):
            return list(dict.fromkeys(key for keys in inner for key in keys or ()))
    return None
