"""One aggregate of one group."""

from dataclasses import dataclass
from typing import Literal

from hideleaf.core.intervals import Interval


@dataclass(frozen=True)
class Answer:
    """The value of one aggregate in one group, or a note on why there is none."""

    value: float | None
    interval: Interval | None = None
    """The 95% interval. An exact answer has none."""
    note: Literal["withheld", "too few", "empty"] | None = None


WITHHELD = Answer(None, note="withheld")
