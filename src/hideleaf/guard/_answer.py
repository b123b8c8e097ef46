"""What a query returns."""

from dataclasses import dataclass, field
from typing import Literal

from hideleaf.core.guarantee import Guarantee
from hideleaf.core.intervals import Interval


@dataclass(frozen=True)
class Answer:
    """The value of one aggregate in one group, or a note on why there is none."""

    value: int | float | None
    interval: Interval | None = None
    """The 95% interval. An exact answer has none."""
    note: Literal["withheld", "too few", "empty", "capped"] | None = None


WITHHELD = Answer(None, note="withheld")


@dataclass(frozen=True)
class Group:
    """One group of a query, with its answers."""

    by: dict[str, str]
    answers: dict[str, Answer]


@dataclass(frozen=True)
class ExpectedError:
    """Half the width of an aggregate's 95% interval, as far as it is known before any spending."""

    margin: float | None
    """None if no number of rows would give an answer."""
    rows: int | None
    """If the margin shrinks as a group grows: it is for so many rows, spread over the range."""


@dataclass(frozen=True)
class QueryResult:
    """The answers to a query, and what they cost."""

    groups: list[Group]
    """Empty if only the cost was asked for."""
    guarantee: str | None
    """The words `differential privacy`; None under the classical controls, as are the next two."""
    cost: float | None
    """The epsilon that this query is charged. What was answered before is free."""
    remaining: float | None
    """The budget that is left to whoever asked."""
    privacy: Guarantee | None = None
    """What covers these answers, recalled ones included. The budget covers all in the ledger."""
    expected: dict[str, ExpectedError] = field(default_factory=dict)
    """For each aggregate that the query needs."""
    notes: list[str] = field(default_factory=list)
    """What to know before trusting the answers. The guarantee covers these too."""
