"""A query once it is read, and the ways in which one is refused."""

from dataclasses import dataclass
from typing import NoReturn

from hideleaf.guard._expressions import Expression, Key
from hideleaf.guard._ranges import Span
from hideleaf.spec.errors import HideleafError


class QueryRefusedError(HideleafError):
    """Its cause is public, so a researcher may read it."""


def refuse(cause: str) -> NoReturn:
    raise QueryRefusedError(f"the query is refused: {cause}") from None


@dataclass(frozen=True)
class Aggregate:
    function: str
    arguments: tuple[Expression, ...] = ()
    spans: tuple[Span, ...] = ()
    """What each argument is clamped to."""
    share: float | None = None
    """Of a quantile: the share of rows below it."""


ROWS = Aggregate("count")


@dataclass(frozen=True)
class Grouping:
    expression: Expression
    keys: list[Key] | None
    """Its groups, if they are public."""


@dataclass(frozen=True)
class Ordering:
    expression: Expression
    descending: bool
    nulls_first: bool


@dataclass(frozen=True)
class Statement:
    aggregates: dict[Aggregate, str]
    """All that must be measured, each with its name."""
    where: Expression | None
    groups: tuple[Grouping, ...]
    """In a canonical order, so that the order in a query makes it no new query."""
    shown: dict[str, Expression]
    """The result's columns. These and the rest read only GROUP and AGGREGATE leaves."""
    having: Expression | None
    order: tuple[Ordering, ...]
    rows: slice
    spellings: dict[str, str]
    """How the query or a public table writes a canonical text."""

    @property
    def finds_groups(self) -> bool:
        return any(each.keys is None for each in self.groups)
