"""The method `central`: a column that never leaves, but for what `train` and `synthesize` learn."""

from typing import Literal, Self

from pydantic import Field, model_validator

from hideleaf.core.methods.base import Method, Protector
from hideleaf.core.methods.keep import Keep
from hideleaf.core.methods.randomize import MAX_VALUES, check_values
from hideleaf.core.methods.randomized import Range
from hideleaf.core.settings_file import ListedValue
from hideleaf.spec.errors import PlanError


class Central(Method):
    """A `range` or `values` is public knowledge, on which no budget need be spent."""

    method: Literal["central"]
    range: Range | None = None
    values: list[ListedValue] | None = Field(None, min_length=1, max_length=MAX_VALUES)

    @model_validator(mode="after")
    def _has_one_domain(self) -> Self:
        if self.range and self.values:
            raise ValueError("give `range`, for a number, or `values`, for a category, not both")
        check_values(self.values or [], 2)
        return self

    def as_label(self, task: str) -> Self:
        return self

    def protector(self, name: str, truthful: bool) -> Protector:
        if not truthful:
            raise PlanError(
                f'column {name!r} has method = "central", and its rows are never released; use '
                "this plan to `train` or `synthesize` with `epsilon=`"
            )
        return Keep(method="keep").protector(name, truthful)
