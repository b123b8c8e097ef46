"""What `explain` gives, for a model of any kind."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class ValueEffect:
    column: str
    value: str
    weight: float
    """The change in the log odds of `class`, or in the number, against the column's average."""
    target: str | None = field(metadata={"json": "class"})
    rows: int
    """How many sampled rows have this value."""


@dataclass(frozen=True)
class PairEffect:
    columns: list[str]
    values: list[str]
    weight: float
    target: str | None = field(metadata={"json": "class"})
    rows: int


@dataclass(frozen=True)
class ColumnStrength:
    columns: list[str]
    """One column, or a pair."""
    strength: float
    """The standard deviation, over rows, of what they add to the score."""


@dataclass(frozen=True)
class ExplainResult:
    rows: int
    """The size of the sample that averages and counts come from."""
    features: list[ValueEffect]
    pairs: list[PairEffect]
    columns: list[ColumnStrength]
    row: int | None
    prediction: str | float | None
    probability: float | None
    average: float | None
    """For one row: the average row's score, to which the weights of all reasons add."""
