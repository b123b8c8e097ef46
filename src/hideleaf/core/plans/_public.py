"""A plan as it travels: the half that an analyst may read, and the rest under seal."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

import pyarrow as pa
from pydantic import ValidationError, model_validator

from hideleaf.core.methods.hash import HashedFields
from hideleaf.core.methods.sampling import Sampling
from hideleaf.core.plans._columns import PublicColumn, WithColumns
from hideleaf.spec.errors import MismatchError, StoredFileError


class PublicPlan(WithColumns):
    fingerprint: str
    key_check: str | None = None
    label: str | None = None
    task: Literal["classify", "regress"] = "classify"
    weight: str | None = None
    sampling: Sampling | None = None
    columns: dict[str, PublicColumn]

    @model_validator(mode="after")
    def _has_its_questions(self) -> Self:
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

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any], source: str) -> "SealedPlan":
        try:
            return cls(PublicPlan.model_validate(stored["public"]), stored)
        except (ValidationError, KeyError):
            raise StoredFileError(
                f"{source} holds a plan that this hideleaf does not know; it needs a newer one"
            ) from None

    def require_same(self, other: "SealedPlan", source: str, other_source: str) -> None:
        """Refuse to use tokens with a model, or beside tokens, of another key or plan."""
        if self.public.fingerprint == other.public.fingerprint:
            return
        checks = self.public.key_check, other.public.key_check
        differs = "key or scope" if all(checks) and checks[0] != checks[1] else "plan"
        raise MismatchError(
            f"{other_source} was made under another {differs} than {source}; the owner can make "
            f"one that fits with `hideleaf protect TABLE --plan {source} --key KEY`"
        )
