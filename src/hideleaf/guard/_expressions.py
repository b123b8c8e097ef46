"""Expressions over one row, and their values.

Every value is a float, and NaN is NULL: a truth is 0 or 1, a date is seconds, and a text is its
place in a `Vocabulary`. Each operation is total, and is worked out for all rows whichever branch
they take. So no row can raise an error, or decide how much work is done.
"""

import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hideleaf.core.arrays import Array
from hideleaf.guard._like import like

Kind = Literal["number", "text", "date", "truth"]
Key = str | float | None
"""A value outside an array. Text is canonical, and None is NULL."""


@dataclass(frozen=True)
class Expression:
    operation: str
    kind: Kind
    arguments: tuple["Expression", ...] = ()
    value: Any = None
    """A COLUMN's name, a VALUE, a LIKE's pattern, a LOOKUP's `LookupPairs`, or an AGGREGATE."""
    size: int = field(default=1, compare=False, repr=False)
    depth: int = field(default=1, compare=False, repr=False)

    def parts(self) -> Iterator["Expression"]:
        yield self
        for each in self.arguments:
            yield from each.parts()

    def terms(self, word: str) -> tuple["Expression", ...]:
        """Return what AND, or OR, joins here."""
        return self.arguments if self.operation == word else (self,)


@dataclass(frozen=True)
class LookupPairs:
    """Two columns of a public table. No key comes twice."""

    digest: str
    keys: list[Key] = field(compare=False, repr=False)
    values: list[Key] = field(compare=False, repr=False)


class Vocabulary:
    """Numbers the texts. The numbers follow the order of the rows, so none may be shown."""

    def __init__(self) -> None:
        self._codes: dict[str, int] = {}
        self.texts: list[str] = []

    def encode(self, keys: Iterable[Key]) -> Array:
        return np.array([self._code(k) if isinstance(k, str) else k for k in keys], float)

    def decode(self, values: Array, kind: Kind) -> list[Key]:
        # Adding 0 turns -0.0 into 0.0, so that a group's name cannot tell of one row's sign.
        found = [x + 0.0 if np.isfinite(x) else None for x in values.tolist()]
        return [self.texts[int(x)] if kind == "text" and x is not None else x for x in found]

    def _code(self, text: str) -> int:
        if text not in self._codes:
            self._codes[text] = len(self.texts)
            self.texts.append(text)
        return self._codes[text]


def places(values: Array, keys: Array) -> Array:
    """Return each value's place among `keys`, or -1. NULL matches NULL."""
    cells, listed = (
        pa.array(np.nan_to_num(np.atleast_1d(each) + 0.0, nan=np.inf)) for each in (values, keys)
    )
    return np.asarray(pc.index_in(cells, listed).fill_null(-1), np.int64)


def _rounded(x: Array, digits: Array) -> Array:
    scaled = x * 10.0**digits
    return np.asarray(np.trunc(scaled + np.copysign(0.5, scaled)) / 10.0**digits)


def _months(seconds: Array) -> Array:
    moments = np.floor(np.nan_to_num(seconds)).astype("datetime64[s]")
    return np.asarray(moments.astype("datetime64[M]").astype(float))


STRICT: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "%": np.fmod,
    "=": np.equal,
    "<>": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "NOT": np.logical_not,
    "abs": np.abs,
    "ceil": np.ceil,
    "exp": np.exp,
    "floor": np.floor,
    "ln": np.log,
    "log10": np.log10,
    "month": lambda seconds: _months(seconds) % 12 + 1,
    "power": np.power,
    "rint": np.rint,
    "round": _rounded,
    "sqrt": np.sqrt,
    "trunc": np.trunc,
    "year": lambda seconds: _months(seconds) // 12 + 1970,
}
"""These give NULL for a NULL, and wherever the result is not a finite number."""

_FOLDS: dict[str, Callable[[Array, Array], Array]] = {
    "AND": lambda a, b: np.where((a == 0) | (b == 0), 0.0, a * b),
    "OR": lambda a, b: np.where((a == 1) | (b == 1), 1.0, a + b),
    "coalesce": lambda a, b: np.where(np.isnan(a), b, a),
    "greatest": np.fmax,
    "least": np.fmin,
}


class Calculator:
    def __init__(self, leaf: Callable[[Expression], Array], rows: int, words: Vocabulary) -> None:
        self._leaf, self._rows, self._words = leaf, rows, words

    def __call__(self, expression: Expression) -> Array:
        with np.errstate(all="ignore"):
            return np.broadcast_to(self._value(expression), self._rows)

    def _value(self, expression: Expression) -> Array:
        operation, arguments = expression.operation, expression.arguments
        if operation == "VALUE":
            return self._words.encode([expression.value])
        if not arguments:
            return self._leaf(expression)
        if operation in _FOLDS:
            return functools.reduce(_FOLDS[operation], map(self._value, arguments))
        if operation == "CASE":
            found = self._value(arguments[-1])
            for test, then in reversed([*zip(arguments[:-1:2], arguments[1::2], strict=True)]):
                found = np.where(self._value(test) == 1, self._value(then), found)
            return found
        values = list(map(self._value, arguments))
        if operation == "IS NULL":
            return np.asarray(np.isnan(values[0]), float)
        if operation == "LIKE":
            return self._like(values[0], expression.value)
        if operation == "LOOKUP":
            pairs = expression.value
            found = np.append(self._words.encode(pairs.values), np.nan)
            return np.asarray(found[places(values[0], self._words.encode(pairs.keys))])
        found = STRICT[operation](*values)
        known = functools.reduce(np.logical_and, map(np.isfinite, [found, *values]))
        return np.where(known, found, np.nan)

    def _like(self, codes: Array, pattern: str) -> Array:
        different, back = np.unique(codes, return_inverse=True)
        texts = [str(text or "") for text in self._words.decode(different, "text")]
        return np.where(np.isnan(codes), np.nan, like(texts, pattern)[back])
