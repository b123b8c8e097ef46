"""The policy: who is protected, how, and which columns a query may name."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hideleaf.core.settings_file import ListedValue, Settings, read_settings
from hideleaf.spec.canonical import fold
from hideleaf.spec.numbers import read_number
from hideleaf.spec.output import PathName

POLICY_FORMAT = 1
MAX_GROUPS = 10_000
MIN_EPSILON, MAX_EPSILON = 1e-4, 1e6
MAX_BOUND = 1e15
MAX_ROWS_PER_PERSON = 1000
OWNER = "owner"
_NOISY = {"budget", "delta", "epsilon", "one_row_per", "researchers", "rows_per_person"}
_RESEARCHER = re.compile(r"\w[\w.@-]{0,63}")
_CLASSICAL = {"min_set", "max_overlap", "sample", "suppress_below"}


class Column(Settings):
    declared_kind: Literal["text", "number", "date"] | None = Field(None, alias="as")
    range: list[float] | None = Field(None, min_length=2, max_length=2)
    values: list[ListedValue] | None = Field(None, min_length=1, max_length=MAX_GROUPS)

    @property
    def kind(self) -> Literal["text", "number", "date"]:
        return self.declared_kind or ("number" if self.range else "text")

    @property
    def group_keys(self) -> list[str | float | None]:
        """The values as the snapshot holds them. The empty text is the group of missing cells."""
        folded = [fold(value) for value in self.values or []]
        if self.kind == "number":
            return [read_number(value, ".")[0] if value else None for value in folded]
        return [value or None for value in folded]

    @model_validator(mode="after")
    def _validate(self) -> Self:
        if self.range and self.kind != "number":
            raise ValueError("only a number has a `range`")
        if self.range and not -MAX_BOUND <= self.range[0] < self.range[1] <= MAX_BOUND:
            raise ValueError(f"`range` is [low, high], within ±{MAX_BOUND:g}")
        if self.values and self.kind == "date":
            raise ValueError("a date has no `values`")
        try:
            keys = self.group_keys
        except ValueError:
            raise ValueError("the `values` of a number must be numbers") from None
        if len(set(keys)) < len(keys):
            raise ValueError("`values` holds one value twice")
        return self


class Policy(Settings):
    format: Literal[1]
    method: Literal["noise", "classical"] = "noise"
    unit: Literal["row", "person"]
    person: str | None = None
    rows_per_person: int | None = Field(None, ge=1, le=MAX_ROWS_PER_PERSON)
    one_row_per: list[str] | None = Field(None, min_length=1)
    drafted: bool = False
    ledger: str | None = Field(None, min_length=1)
    budget: float | None = Field(None, gt=0)
    epsilon: float = Field(0.1, ge=MIN_EPSILON, le=MAX_EPSILON)
    delta: float = Field(1e-6, ge=0, le=1e-3)
    min_set: int | None = Field(None, ge=1)
    max_overlap: int | None = Field(None, ge=0)
    sample: float | None = Field(None, gt=0, lt=1)
    suppress_below: int | None = Field(None, ge=2)
    columns: dict[str, Column] = Field(default_factory=dict)
    lookups: dict[str, str] = Field(default_factory=dict)
    researchers: dict[str, Annotated[float, Field(ge=0)]] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _validate(self) -> Self:
        given = self.model_fields_set
        if len(set(map(fold, self.columns))) < len(self.columns):
            raise ValueError("two columns have one name")
        if self.unit == "row" and given & {"person", "rows_per_person"}:
            raise ValueError('`person` and `rows_per_person` need unit = "person"')
        if self.one_row_per and not (self.person and set(self.one_row_per) <= set(self.columns)):
            raise ValueError('`one_row_per` needs unit = "person", and lists the policy\'s columns')
        names = [name.lower() for name in self.researchers]
        if len({OWNER, *names}) <= len(names) or not all(map(_RESEARCHER.fullmatch, names)):
            raise ValueError(
                "each of the `researchers` needs a name of their own, other than owner, "
                "in up to 64 letters, digits and . _ - @"
            )
        if self.unit == "person" and not self.person:
            raise ValueError('unit = "person" needs `person`, the column that tells people apart')
        if self.method == "classical":
            if extra := given & _NOISY:
                raise ValueError(f'`{min(extra)}` has no effect under method = "classical"')
            if not given & _CLASSICAL:
                raise ValueError(f"name at least one of {', '.join(sorted(_CLASSICAL))}")
        elif extra := given & _CLASSICAL:
            raise ValueError(
                f'`{min(extra)}` gives no formal guarantee, and needs method = "classical"'
            )
        elif self.budget is None:
            raise ValueError("`budget` is missing")
        elif self.person and self.rows_per_person is None:
            raise ValueError("`rows_per_person` is missing")
        return self


def read_policy(path: PathName) -> Policy:
    return read_settings(path, Policy, "policy", POLICY_FORMAT)
