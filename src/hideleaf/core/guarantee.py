"""A differential privacy guarantee. Every command, page and file that states one takes it here."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Literal, final

from hideleaf.spec.wording import listed


@final
@dataclass(frozen=True)
class Guarantee:
    """With or without one row or person, any output is at most e^epsilon times as likely, but for
    a probability of delta. `a + b` covers both outputs, and `a * n` covers n like them.
    """

    kind: Literal["local", "central"]
    """Local noise is added before a row leaves its owner; central noise, to totals of all rows."""
    epsilon: float
    delta: float = 0.0
    unit: Literal["row", "person"] = "row"
    uncovered: list[str] = field(default_factory=list)
    """The columns, and whatever else is shown, that lie outside it."""

    def __add__(self, other: "Guarantee") -> "Guarantee":
        """Compose sequentially. The sum has the weaker kind and the weaker unit."""
        return Guarantee(
            "local" if self.kind == other.kind == "local" else "central",
            rounded_up(as_written(self.epsilon) + as_written(other.epsilon)),
            rounded_up(as_written(self.delta) + as_written(other.delta)),
            "person" if self.unit == other.unit == "person" else "row",
            list(dict.fromkeys(self.uncovered + other.uncovered)),
        )

    def __mul__(self, times: int) -> "Guarantee":
        epsilon, delta = (rounded_up(as_written(x) * times) for x in (self.epsilon, self.delta))
        return replace(self, epsilon=epsilon, delta=delta)

    def __str__(self) -> str:
        # Fifteen digits show a number as it was typed, where six could round it down.
        delta = f" and delta {self.delta:.15g}" if self.delta else ""
        return f"{self.kind} epsilon {self.epsilon:.15g}{delta} for one {self.unit}"

    def belief_bound(self, prior: float) -> float:
        """Return the most that the output can raise a belief about someone to, if delta is 0."""
        return prior / (prior + (1 - prior) * math.exp(-self.epsilon))


def composed(guarantees: Iterable[Guarantee | None]) -> Guarantee | None:
    given = list(filter(None, guarantees))
    return sum(given[1:], given[0]) if given else None


def statement(guarantee: Guarantee | None) -> str:
    if guarantee is None:
        return "No column has a differential privacy guarantee."
    outside = f" It does not cover {listed(guarantee.uncovered)}." if guarantee.uncovered else ""
    return f"Differential privacy: {guarantee}.{outside}"


def as_written(number: float) -> Fraction:
    """Take a number as it was typed, so that 0.1 and 0.2 make 0.3."""
    return Fraction(repr(float(number)))


def rounded_up(exact: Fraction) -> float:
    nearest = float(exact)
    return nearest if as_written(nearest) >= exact else math.nextafter(nearest, math.inf)
