"""What `explain` gives, for a model of any kind."""

from dataclasses import dataclass, field

from hideleaf.core.guarantee import Guarantee


@dataclass(frozen=True)
class ValueEffect:
    """What one value adds to a model's score."""

    column: str
    value: str
    weight: float
    """The change in the log odds of `class`, or in the number, against the column's average."""
    target: str | None = field(metadata={"json": "class"})
    rows: int
    """How many sampled rows have this value."""
    at: float | None = None
    """In an additive model, a typical number of the bin. A date counts days from 1970."""


@dataclass(frozen=True)
class PairEffect:
    """What two values together add to the score. The fields are as in `ValueEffect`."""

    columns: list[str]
    values: list[str]
    weight: float
    target: str | None = field(metadata={"json": "class"})
    rows: int


@dataclass(frozen=True)
class ColumnStrength:
    """How much one column, or a pair, moves a model's score."""

    columns: list[str]
    """One column, or a pair."""
    strength: float
    """The standard deviation, over rows, of what they add to the score."""


@dataclass(frozen=True)
class ExplainResult:
    """What drives a model over a table, or in one row, from `explain`."""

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
    effects: list[ValueEffect] = field(default_factory=list)
    """Of an additive model: every bin of every column, in order."""
    privacy: Guarantee | None = None
