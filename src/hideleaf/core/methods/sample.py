"""The method `sample`: a column that is reported only through the questions that a person draws.

Alone in a question it is asked in full detail, as `randomize` would. With other columns it is
asked as one of a few bands.
"""

from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import Field, PrivateAttr, model_validator

from hideleaf.core.arrays import Array
from hideleaf.core.guarantee import Guarantee
from hideleaf.core.mechanisms.domains import MISSING, NO_STATE, Bins, Reading, Values
from hideleaf.core.mechanisms.questions import FIELD_TYPE
from hideleaf.core.methods.base import Codec, Protector
from hideleaf.core.methods.randomize import MAX_BINS, MAX_VALUES, check_values
from hideleaf.core.methods.randomized import (
    Randomized,
    Range,
    StateReader,
    default_bins,
    true_field,
)
from hideleaf.core.settings_file import ListedValue
from hideleaf.core.tables import Batch
from hideleaf.spec.canonical import fold

if TYPE_CHECKING:
    from hideleaf.core.methods.sampling import Questionnaire

ANSWERS_FIELD, REST = "(answers)", "(the rest)"
DEFAULT_BANDS, MAX_EDGES = 4, 63


class Sample(Randomized):
    method: Literal["sample"]
    missing: bool = False
    range: Range | None = None
    bins: int = Field(0, ge=2, le=MAX_BINS)
    edges: list[float] | None = Field(None, min_length=1, max_length=MAX_EDGES)
    """Where each of a number's bands but the first starts."""
    values: list[ListedValue] | None = Field(None, min_length=1, max_length=MAX_VALUES)
    other: bool = False
    common: list[ListedValue] | None = Field(None, min_length=1)
    """The values that have a band each. All others share one."""
    weight: float = Field(1.0, ge=0.01, le=100)
    """Multiplies the weight of each question in which a `*` stands for this column."""

    shows: ClassVar = "answers"
    shares_epsilon: ClassVar = True
    _questionnaire: "Questionnaire" = PrivateAttr()

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.range is None) == (self.values is None):
            raise ValueError("give either `range`, for a number, or `values`, for a category")
        for setting in ("other", "common") if self.range else ("bins", "edges"):
            if setting in self.model_fields_set:
                raise ValueError(
                    f"`{setting}` belongs with `{'values' if self.range else 'range'}`"
                )
        if self.range:
            even = np.linspace(self.range[0], self.range[1], DEFAULT_BANDS + 1)[1:-1].tolist()
            self._fill(bins=self.bins or default_bins(self.range), edges=self.edges or even)
            edges = self.edges or []
            if np.diff([self.range[0], *edges]).min() <= 0 or edges[-1] > self.range[1]:
                raise ValueError("`edges` must rise, and lie within `range`")
            if (
                isinstance(self.states, Bins)
                and self.states.whole
                and len(set(np.ceil(edges))) < len(edges)
            ):
                raise ValueError("`edges` must have a whole number between each two")
            return self
        check_values(self.values or [], len(self.values or ()) + self.other + self.missing)
        names = {fold(name): name for name in self._names}
        if self.common:
            wanted = {fold(value) for value in self.common}
            if not wanted <= names.keys():
                raise ValueError("`common` names a value that `values` does not")
            self._fill(common=[name for key, name in names.items() if key in wanted])
        return self

    @property
    def questionnaire(self) -> "Questionnaire":
        return self._questionnaire

    def asked_by(self, questionnaire: "Questionnaire") -> None:
        self._questionnaire = questionnaire

    @cached_property
    def states(self) -> Bins | Values:
        """The column in full detail."""
        if self.range:
            return Bins(self.range[0], self.range[1], self.bins, self.missing)
        return Values(self.values or [], self.other, self.missing)

    @property
    def _names(self) -> list[str]:
        return self.states.names if isinstance(self.states, Values) else [MISSING] * self.missing

    @property
    def named_bands(self) -> list[str]:
        """The bands that are no range of numbers. They come last."""
        common = self.common or self._names
        return [*common, *[REST] * (len(common) < len(self._names))]

    @cached_property
    def bands(self) -> int:
        return len(self.named_bands) + (len(self.edges) + 1 if self.edges else 0)

    @property
    def band_of_value(self) -> Array:
        places = {name: place for place, name in enumerate(self.common or self._names)}
        return np.array([places.get(name, len(places)) for name in self._names])

    def bands_in(self, reading: Reading) -> Array:
        """Return each cell's band, or NO_STATE where it has no state."""
        if reading.numbers is None:
            bands = self.band_of_value[reading.states]
        else:
            inside = np.searchsorted(self.edges or [], reading.numbers, "right")
            bands = np.where(reading.states == self.bins, self.bands - 1, inside)
        return np.where(reading.states == NO_STATE, NO_STATE, bands)

    def guarantee(self) -> Guarantee:
        return Guarantee("local", self.questionnaire.sampling.epsilon)

    @property
    def treatment(self) -> str:
        return "randomize"

    def protection(self) -> tuple[str, str]:
        sampling = self.questionnaire.sampling
        asked = f"{sampling.answers} of {len(sampling.questions):,} questions"
        return f"Randomized together at epsilon {sampling.epsilon:g}, as {asked} for each row", ""

    def as_label(self, task: str) -> Self:
        if self.states.is_numeric != (task == "regress"):
            raise ValueError(
                'a randomized label needs `values` to classify, or `range` and task = "regress"'
            )
        if self.other or self.common:
            raise ValueError("a sampled label cannot have `other` or `common`")
        return self

    def protector(self, name: str, truthful: bool) -> Protector:
        # The questionnaire reports all of its columns at once, so none does by itself.
        return TrueBands(name, self) if truthful else super().protector(name, truthful)

    def field_names(self, name: str) -> list[str]:
        return [ANSWERS_FIELD]

    def field_type(self) -> pa.DataType:
        return FIELD_TYPE

    def codec(self) -> Codec:
        return self.questionnaire.codec


class TrueBands(StateReader):
    """For the owner's own scoring: the true bands, under a name that no release has."""

    def __init__(self, name: str, column: Sample) -> None:
        super().__init__(name, column, column.states, truthful=True)
        self._sample = column

    def __call__(self, batch: Batch) -> dict[str, pa.Array]:
        return {true_field(self.name.strip()): pa.array(self._sample.bands_in(self.read(batch)))}
