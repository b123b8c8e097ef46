"""What `join` gives, and what `evaluate` says of a joined release's owners."""

from dataclasses import dataclass
from pathlib import Path

from hideleaf.core.guarantee import Guarantee
from hideleaf.core.intervals import Interval


@dataclass(frozen=True)
class JoinedOwner:
    """One owner's part in a join."""

    name: str
    """From its release's file or folder."""
    source: str
    rows: int
    matched: int
    """Its rows that were joined. Of the first owner, those that every other has too."""
    repeated: int
    """Its rows that share their id with another of its own."""


@dataclass(frozen=True)
class JoinResult:
    """The release that `join` wrote."""

    rows: int
    owners: list[JoinedOwner]
    """The labelled one first, then the others as they were given."""
    output: Path
    privacy: Guarantee | None
    """The sum of the owners' guarantees, for one joined row."""


@dataclass(frozen=True)
class OwnerGain:
    """What one owner's columns add to a model of a joined release."""

    name: str
    columns: int
    gain: float
    """By how much they lower the log loss or, for a number, the RMSE."""
    interval: Interval
    """A 95% interval for `gain`, which allows for the choice of rows alone."""
    without: dict[str, float]
    """An estimate of `log_loss`, `auc` and `accuracy`, or of `rmse`, `mae` and `r2`, for a model
    that lacks them."""
