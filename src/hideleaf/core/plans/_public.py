"""A plan as it travels: the half that an analyst may read, and the rest under seal."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import pyarrow as pa
from pydantic import ValidationError, model_validator

from hideleaf.core.methods.hash import HashedFields
from hideleaf.core.methods.sampling import Sampling
from hideleaf.core.periods import PERIOD_COLUMN, Period
from hideleaf.core.plans._columns import PublicColumn, WithColumns
from hideleaf.spec.errors import MismatchError, StoredFileError
from hideleaf.spec.wording import listed

MARK_DIGITS = 16


class PublicPlan(WithColumns):
    fingerprint: str
    period: Period | None = None
    key_check: str | None = None
    label: str | None = None
    task: Literal["classify", "regress"] = "classify"
    weight: str | None = None
    sampling: Sampling | None = None
    columns: dict[str, PublicColumn]

    @model_validator(mode="after")
    def _has_its_questions(self) -> Self:
        if self.period and PERIOD_COLUMN not in self.showing("text"):
            raise ValueError("`period` needs its kept column")
        self._ask_sampled(self.sampling, self.label)
        return self

    @property
    def hashed(self) -> dict[str, HashedFields]:
        return self.of_type(HashedFields)

    @property
    def training_columns(self) -> list[str]:
        """The label and the row weight, which rows that are only to be scored do not need."""
        return [name for name in (self.label, self.weight) if name]

    @property
    def features(self) -> list[str]:
        return [name for name in self.columns if name not in self.training_columns]

    @property
    def keeps_label(self) -> bool:
        return self.label in self.showing("text")

    @property
    def label_field(self) -> str | None:
        """The field that holds the label or its reports."""
        column = self.columns.get(self.label or "")
        return column.field_names(self.label or "")[0] if column else None

    def release_schema(self, labelled: bool = True) -> pa.Schema:
        """Return a release's fields: hashed ones by name, then the others, then the label."""
        hashed = self.hashed
        names = sorted(
            self.columns, key=lambda name: (name == self.label, name not in hashed, name)
        )
        types = {
            field: self.columns[name].field_type()
            for name in names
            if labelled or name not in self.training_columns
            for field in self.columns[name].field_names(name)
        }
        return pa.schema(pa.field(field, kind, False) for field, kind in types.items())


@dataclass(frozen=True, repr=False)
class SealedPlan:
    public: PublicPlan
    stored: Mapping[str, Any]
    """`public` and `sealed` exactly as written, because the seal authenticates those bytes."""
    link: Mapping[str, Any] | None = None
    """While linked rows are being released: what the release's header says of the link."""

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any], source: str) -> "SealedPlan":
        try:
            plan = cls(PublicPlan.model_validate(stored["public"]), stored)
            for owner in plan.owners:
                if not owner.columns.keys() <= plan.public.columns.keys():
                    raise KeyError(owner.name)
            return plan
        except (ValidationError, KeyError, TypeError, AttributeError):
            raise StoredFileError(
                f"{source} holds a plan that this hideleaf does not know; it needs a newer one"
            ) from None

    @cached_property
    def owners(self) -> list["OwnerPlan"]:
        """Of a joined release or its model: each owner's own plan. Otherwise none."""
        owners = []
        for each in self.stored.get("owners", ()):
            own = SealedPlan.from_stored(each["plan"], "a joined release")
            fields, common = own.public.release_schema().names, self.stored.get("vocabulary", {})
            if vocabulary := {field: common[field] for field in fields if field in common}:
                own = replace(own, stored={**own.stored, "vocabulary": vocabulary})
            owners.append(OwnerPlan(each["name"], own, each["renamed"], "optional" in each))
        return owners

    @property
    def mark(self) -> str:
        """The start of its fingerprint, by which a later plan names it."""
        return self.public.fingerprint[:MARK_DIGITS]

    def covers(self, other: "SealedPlan") -> bool:
        """Say whether this is the other plan, perhaps with columns added."""
        if self.public.fingerprint == other.public.fingerprint:
            return True
        if self.owners or other.owners:
            return len(self.owners) == len(other.owners) and not self._unmet(other)
        own, theirs = self.public.release_schema(), other.public.release_schema()
        return other.mark in self.stored.get("extends", ()) and set(theirs) <= set(own)

    def _unmet(self, other: "SealedPlan") -> list[str]:
        """Name the other's owners whose columns this plan does not have."""
        return [o.name for o in other.owners if not any(own.covers(o) for own in self.owners)]

    def mismatch(self, other: "SealedPlan", source: str, other_source: str) -> MismatchError:
        """Say why the other's tokens cannot be used with this model, or beside these tokens."""
        if len(self.owners) != len(other.owners):
            counts = [len(plan.owners) or 1 for plan in (other, self)]
            return MismatchError(
                f"{other_source} has the columns of {counts[0]} owner(s), and {source} those of "
                f"{counts[1]}; give the release of the same owners, which `hideleaf join` makes"
            )
        if self.owners:
            return MismatchError(
                f"{other_source} lacks the columns of {listed(other._unmet(self) or ['an owner'])} "
                f"as {source} has them; that owner can protect again with `--plan {source}` and "
                "its own key"
            )
        own, theirs = self.public, other.public
        again = f"`hideleaf protect TABLE --plan {source} --key KEY`"
        differs, remedy = "plan", f"the owner can make one that fits with {again}"
        if own.key_check and theirs.key_check and own.key_check != theirs.key_check:
            differs, remedy = (
                "key or scope",
                f"only the owner of {source} can make one that fits, with {again}",
            )
        elif (own.label, own.task) != (theirs.label, theirs.task):
            remedy = "they do not have the same label, so use them apart"
        elif theirs.hashed and theirs.columns.keys() - own.columns.keys():
            remedy = (
                f"to add its new columns, the owner runs `hideleaf plan TABLE --extend {source} "
                "--key KEY -o PLAN`, and protects that table under PLAN"
            )
        elif own.hashed and own.columns.keys() - theirs.columns.keys():
            remedy = (
                f"it lacks some of the columns: {remedy}, or add them to its plan with "
                f"`hideleaf plan TABLE --extend {other_source} --key KEY -o PLAN` and train anew"
            )
        return MismatchError(
            f"{other_source} was made under another {differs} than {source}; {remedy}"
        )


@dataclass(frozen=True, repr=False)
class OwnerPlan:
    """One owner's part of a joined plan."""

    name: str
    plan: SealedPlan
    renamed: Mapping[str, str]
    """The new names of the columns whose own names another owner has too."""
    optional: bool
    """Whether the join kept the people whom this owner lacks."""

    @property
    def columns(self) -> dict[str, str]:
        """The name that each of its columns has in the join, and in its own plan."""
        return {self.renamed.get(name, name): name for name in self.plan.public.columns}

    def covers(self, other: "OwnerPlan") -> bool:
        return self.plan.covers(other.plan) and other.columns.items() <= self.columns.items()
