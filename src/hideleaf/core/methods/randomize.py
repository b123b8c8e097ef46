"""The method `randomize`: a number or a category, under local differential privacy."""

from typing import Literal, Self

import pyarrow as pa
from pydantic import Field, model_validator

from hideleaf.core.guarantee import Guarantee
from hideleaf.core.mechanisms.channel import Channel, NumberChannel, SubsetChannel, ValueChannel
from hideleaf.core.mechanisms.domains import MISSING, OTHER, Bins, Values
from hideleaf.core.mechanisms.square_wave import SquareWave, best_reach
from hideleaf.core.mechanisms.subset import best_size
from hideleaf.core.methods.randomized import MAX_EPSILON, Range, ThroughChannel, default_bins
from hideleaf.core.settings_file import ListedValue
from hideleaf.spec.canonical import fold

MAX_BINS, MAX_VALUES, MIN_EPSILON = 1024, 1024, 0.001


class Randomize(ThroughChannel):
    method: Literal["randomize"]
    epsilon: float = Field(ge=MIN_EPSILON, le=MAX_EPSILON)
    missing: bool = False
    range: Range | None = None
    bins: int = Field(0, ge=2, le=MAX_BINS)
    reach: int | None = Field(None, ge=0, le=MAX_BINS)
    values: list[ListedValue] | None = Field(None, min_length=1, max_length=MAX_VALUES)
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
            self._fill(bins=self.bins or default_bins(self.range))
            if self.reach is None:
                self._fill(reach=best_reach(self.bins, self.epsilon))
        else:
            check_values(self.values or [], self._states)
            if self.subset >= self._states:
                raise ValueError("`subset` must be less than the number of values")
            self._fill(subset=self.subset or best_size(self._states, self.epsilon))
        return self

    @property
    def _states(self) -> int:
        return len(self.values or ()) + self.other + self.missing

    def guarantee(self) -> Guarantee:
        return Guarantee("local", self.epsilon)

    def channel(self) -> Channel:
        if self.range:
            bins = Bins(self.range[0], self.range[1], self.bins, self.missing)
            wave = SquareWave(bins.count, self.reach or 0, self.epsilon, self.missing)
            return NumberChannel(bins, wave, wave.reach)
        values = Values(self.values or [], self.other, self.missing)
        if self.subset > 1:
            return SubsetChannel(values, self.subset, self.epsilon)
        return ValueChannel(values, self.epsilon)

    def field_type(self) -> pa.DataType:
        if self.range:
            return pa.float64()
        return pa.string() if self.subset == 1 else pa.binary((self._states + 7) // 8)

    def as_label(self, task: str) -> Self:
        """Each report of a label is one class."""
        super().as_label(task)
        if self.missing or self.other:
            raise ValueError(
                "a randomized label cannot have `missing` or `other`; leave such rows out, or ask "
                "sampled questions, whose label may be missing"
            )
        if self.subset > 1 and "subset" in self.model_fields_set:
            raise ValueError("a randomized label reports one class, so its `subset` must be 1")
        return self if self.range else self.model_copy(update={"subset": 1})


def check_values(values: list[str], states: int) -> None:
    folded = [fold(value) for value in values]
    if len(set(folded)) < len(folded):
        raise ValueError("`values` names a value twice (case and spaces make no difference)")
    if {"", MISSING, OTHER}.intersection(folded):
        raise ValueError(
            f"`values` cannot hold empty text, {MISSING} or {OTHER}; set `missing` or `other`"
        )
    if states < 2:
        raise ValueError("`values` needs at least two values")
