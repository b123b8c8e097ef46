"""The methods that randomize a column.

Settings left out are filled in as the plan is parsed, so a release states every parameter and
does not depend on the defaults of the version that reads it.
"""

import decimal
import math
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Literal, Self

import pyarrow as pa
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from hideleaf.core.mechanisms.domains import MISSING, OTHER
from hideleaf.core.mechanisms.square_wave import best_reach
from hideleaf.core.mechanisms.subset import best_size
from hideleaf.core.plans._columns import Settings
from hideleaf.spec.canonical import fold, spell

DEFAULT_BINS, MAX_BINS, MAX_VALUES = 256, 1024, 1024
MIN_EPSILON, MAX_EPSILON = 0.001, 50
# A short range such as [0, 10] is as likely to hold fractions as whole numbers.
_MIN_WHOLE_SPAN = 20


def _usable_range(ends: list[float]) -> list[float]:
    low, high = ends
    if low >= high:
        raise ValueError("give the lower end first")
    if not 1e-9 * max(abs(low), abs(high), 1e-90) < high - low < 1e100:
        raise ValueError("the range is too narrow for its size, or too wide; rescale the column")
    return ends


def _spelled(value: object) -> object:
    return spell(value) if isinstance(value, int | float) else value


Range = Annotated[list[float], Field(min_length=2, max_length=2), AfterValidator(_usable_range)]
Value = Annotated[str, BeforeValidator(_spelled)]


class Randomized(Settings):
    """A method that sends each cell through a random channel. Each row is randomized once."""

    question: str | None = None
    domain: Literal["data"] | None = None
    """Marks a range or list that was read from the data, and so is outside the guarantee."""

    descriptive: ClassVar[set[str]] = {"question", "domain"}

    def guarantee(self) -> float | None:
        """Return the column's local differential privacy loss, or None if it has no bound."""
        return None

    def field_type(self) -> pa.DataType:
        raise NotImplementedError

    def _fill(self, **settings: Any) -> None:
        self.__dict__.update(settings)


class Randomize(Randomized):
    method: Literal["randomize"]
    epsilon: float = Field(ge=MIN_EPSILON, le=MAX_EPSILON)
    missing: bool = False
    range: Range | None = None
    bins: int = Field(0, ge=2, le=MAX_BINS)
    reach: int | None = Field(None, ge=0, le=MAX_BINS)
    values: list[Value] | None = Field(None, min_length=1, max_length=MAX_VALUES)
    other: bool = False
    subset: int = Field(0, ge=1)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.range is None) == (self.values is None):
            raise ValueError("give either `range`, for a number, or `values`, for a category")
        needs = "values" if self.range else "range"
        for setting in ("other", "subset") if self.range else ("bins", "reach"):
            if setting in self.model_fields_set:
                raise ValueError(f"`{setting}` belongs with `{needs}`")
        if self.range:
            self._fill(bins=self.bins or _usual_bins(self.range))
            if self.reach is None:
                self._fill(reach=best_reach(self.bins, self.epsilon))
        else:
            _check_values(self.values or [], self._states)
            if self.subset >= self._states:
                raise ValueError("`subset` must be less than the number of values")
            self._fill(subset=self.subset or best_size(self._states, self.epsilon))
        return self

    @property
    def _states(self) -> int:
        return len(self.values or ()) + self.other + self.missing

    def guarantee(self) -> float:
        return self.epsilon

    def field_type(self) -> pa.DataType:
        if self.range:
            return pa.float64()
        return pa.string() if self.subset == 1 else pa.binary((self._states + 7) // 8)

    def as_label(self) -> Self:
        """Return the column as a label needs it: each report is one class."""
        if self.missing or self.other:
            raise ValueError("a randomized label cannot have `missing` or `other`")
        if self.subset > 1 and "subset" in self.model_fields_set:
            raise ValueError("a randomized label reports one class, so its `subset` must be 1")
        return self if self.range else self.model_copy(update={"subset": 1})


class Noise(Randomized):
    method: Literal["noise"]
    range: Range
    noise: Literal["gaussian", "uniform"]
    privacy: float = Field(ge=0.01, le=10)
    bins: int = Field(0, ge=2, le=DEFAULT_BINS)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self._fill(bins=self.bins or _usual_bins(self.range))
        return self

    def field_type(self) -> pa.DataType:
        return pa.float64()


def total_epsilon(columns: Iterable[Settings]) -> float | None:
    """Return the loss for one row over the columns that have a guarantee, or None if none has."""
    losses = [column.guarantee() for column in columns if isinstance(column, Randomized)]
    # Decimals add as they were written, so that 0.1 and 0.2 make 0.3.
    written = [decimal.Decimal(repr(loss)) for loss in losses if loss is not None]
    if not written:
        return None
    total = float(sum(written))
    return (
        total if decimal.Decimal(repr(total)) >= sum(written) else math.nextafter(total, math.inf)
    )


def _usual_bins(ends: list[float]) -> int:
    low, high = ends
    whole = low.is_integer() and high.is_integer()
    return (
        int(high - low) + 1
        if whole and _MIN_WHOLE_SPAN <= high - low < DEFAULT_BINS
        else DEFAULT_BINS
    )


def _check_values(values: list[str], states: int) -> None:
    folded = [fold(value) for value in values]
    if len(set(folded)) < len(folded):
        raise ValueError("`values` names a value twice (case and spaces make no difference)")
    if {"", MISSING, OTHER}.intersection(folded):
        raise ValueError(
            f"`values` cannot hold empty text, {MISSING} or {OTHER}; set `missing` or `other`"
        )
    if states < 2:
        raise ValueError("`values` needs at least two values")
