"""What a server tells of its table and its ledger. None of it comes from a row."""

from dataclasses import dataclass

from hideleaf.core.guarantee import Guarantee

WIRE_FORMAT = 1


@dataclass(frozen=True)
class ColumnSchema:
    """A column as the policy declares it."""

    name: str
    kind: str
    range: list[float] | None
    values: list[str] | None


@dataclass(frozen=True)
class Allowance:
    """One researcher's epsilon. What was spent without the server is under the name `owner`."""

    name: str
    budget: float
    spent: float
    remaining: float
    """No more than the table has left."""


@dataclass(frozen=True)
class Charge:
    """What one query, or one run on the whole table, was charged."""

    name: str
    time: str | None
    """In UTC, to the minute. Older entries have none."""
    query: str
    epsilon: float
    delta: float


@dataclass(frozen=True)
class StatusResult:
    """The schema, and the spending that a token may see: its own, or for the owner everyone's."""

    name: str
    """Whose token it is."""
    table: str
    columns: list[ColumnSchema]
    lookups: dict[str, list[str]]
    """The columns of each public table."""
    person: str | None
    rows_per_person: int | None
    epsilon: float
    """The usual price of an aggregate."""
    remaining: float
    """What the table has left for all."""
    accounts: list[Allowance]
    charges: list[Charge]
    """The newest first."""
    privacy: Guarantee | None
    """What covers everything in the ledger, were queries to spend the rest."""
