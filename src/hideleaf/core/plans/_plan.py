"""The owner's plan, and its TOML file."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from hideleaf.core.guarantee import Guarantee
from hideleaf.core.methods.base import beside_link
from hideleaf.core.methods.hash import Hash
from hideleaf.core.methods.keep import Keep
from hideleaf.core.methods.sampling import Sampling
from hideleaf.core.periods import PERIOD_COLUMN, Period
from hideleaf.core.plans._columns import Column, WithColumns
from hideleaf.core.settings_file import checked_settings, parse_toml
from hideleaf.spec.canonical import fold
from hideleaf.spec.links import LINK_FIELD, IdKind
from hideleaf.spec.tokens import HASHED_FIELD

PLAN_FORMAT = 1
MAX_PLAN_BYTES = 32 << 20
MAX_LINK_COLUMNS = 16


class Plan(WithColumns):
    format: Literal[1]
    title: str | None = None
    period: Period | None = None
    label: str | None = None
    task: Literal["classify", "regress"] = "classify"
    weight: str | None = None
    scope: str = ""
    link: dict[str, IdKind] | None = Field(None, min_length=1, max_length=MAX_LINK_COLUMNS)
    """The columns that make up each row's id, in order, and how each is compared."""
    sampling: Sampling | None = None
    columns: dict[str, Column] = Field(min_length=1)

    # A model never sees the link, so a change to it leaves the model's plan as it was.
    descriptive: ClassVar[set[str]] = {"title", "link"}

    @model_validator(mode="after")
    def _keeps_its_period(self) -> Self:
        if self.period:
            kept = Keep(method="keep")
            named = self._column_called(PERIOD_COLUMN) or PERIOD_COLUMN
            if named != PERIOD_COLUMN or self.columns.setdefault(named, kept) != kept:
                raise ValueError(f"{named!r} cannot name a column beside `period`")
            if PERIOD_COLUMN in (self.label_column, self.weight_column):
                raise ValueError("the `period` cannot be the label or the weight")
        return self

    @model_validator(mode="after")
    def _names_are_usable(self) -> Self:
        seen: dict[str, str] = {}
        for name in self.columns:
            if not fold(name) or HASHED_FIELD.fullmatch(name):
                raise ValueError(f"{name!r} cannot name a column")
            if seen.setdefault(fold(name), name) != name:
                raise ValueError(f"{seen[fold(name)]!r} and {name!r} name the same column")
        if len(self.showing("baskets")) > 1:
            raise ValueError("a plan can have only one basket column")
        for shown in self.basket[1].layout_columns if self.basket else ():
            if shown and self._column_called(shown) in self.hashed:
                raise ValueError(f"{shown!r} cannot be hashed: the basket's layout shows its name")
        if self.label is not None:
            if fold(self.label) not in seen:
                raise ValueError(f"the label {self.label!r} needs its own table under `columns`")
            label = seen[fold(self.label)]
            self.columns[label] = self.columns[label].as_label(self.task)
        if self.weight is not None:
            weight = self.columns.get(self.weight_column or "")
            if not weight or weight.method != "keep" or self.weight_column == self.label_column:
                raise ValueError('`weight` must name a column, not the label, with method = "keep"')
        self._ask_sampled(self.sampling, self.label)
        return self

    @model_validator(mode="after")
    def _can_be_linked(self) -> Self:
        if self.link and self.sampling:
            raise ValueError(
                "`[link]` cannot go with `[sampling]`, whose answers are learned from alone; give "
                'those columns method = "randomize"'
            )
        if self.link and self.period:
            raise ValueError("`period` is for a collector, whose reports carry no `[link]`")
        if self.link and self._column_called(LINK_FIELD):
            raise ValueError(f"{LINK_FIELD!r} cannot name a column beside `[link]`")
        if self.label and fold(self.label) in map(fold, self.link or ()):
            raise ValueError("the label cannot be part of the id under `[link]`")
        return self

    @property
    def guarantee(self) -> Guarantee | None:
        return beside_link(super().guarantee, self.link)

    @property
    def hashed(self) -> dict[str, Hash]:
        return self.of_type(Hash)

    @property
    def label_column(self) -> str | None:
        """The label, spelled as its column is."""
        return self._column_called(self.label)

    @property
    def weight_column(self) -> str | None:
        return self._column_called(self.weight)

    def _column_called(self, wanted: str | None) -> str | None:
        return next((name for name in self.columns if fold(name) == fold(wanted or "")), None)

    def protective(self) -> dict[str, Any]:
        columns = {fold(name): column.protective() for name, column in self.columns.items()}
        return {
            **super().protective(),
            "label": self.label and fold(self.label),
            "columns": columns,
            **({"weight": fold(self.weight)} if self.weight else {}),
            **({"sampling": asked.sampling.protective()} if (asked := self.questionnaire) else {}),
        }


def read_plan(content: bytes, source: str) -> Plan:
    return parse_plan(parse_toml(content, f"the plan {source}", MAX_PLAN_BYTES), source)


def parse_plan(settings: Mapping[str, Any], source: str) -> Plan:
    return checked_settings(settings, Plan, source, "plan", PLAN_FORMAT)
