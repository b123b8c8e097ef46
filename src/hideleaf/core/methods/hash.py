"""The method `hash`: keyed tokens. `owner.sealing` joins these settings with the key."""

import itertools
from functools import partial
from typing import ClassVar, Literal, Self

import pyarrow as pa
from pydantic import Field, model_validator

from hideleaf.core.methods.base import Codec, Method, json_integer, json_list
from hideleaf.spec.tokens import DEFAULT_BITS

MAX_EDGES = 4095
_KIND_OF_SETTING = {
    "edges": "number",
    "exact": "number",
    "percent": "number",
    "unit": "number",
    "format": "date",
    "parts": "date",
    "digits": "text",
    "by_value": "text",
}


class _Tokens(Method):
    method: Literal["hash"]

    shows: ClassVar = "tokens"

    def protection(self) -> tuple[str, str]:
        return "Hashed, which hides names and values but not frequencies", ""


class Hash(_Tokens):
    kind: Literal["text", "number", "date", "words"] = Field("text", alias="as")
    bits: int = Field(DEFAULT_BITS, ge=1, le=64)
    min_count: int = Field(1, ge=1, le=1_000_000)
    digits: bool = False
    by_value: bool = False
    edges: list[float] | None = Field(None, min_length=1, max_length=MAX_EDGES)
    exact: bool = False
    percent: bool = False
    unit: str | None = Field(None, max_length=64)
    format: str | None = None
    parts: list[Literal["year", "month", "weekday", "day", "hour"]] | None = Field(
        None, min_length=1
    )

    descriptive: ClassVar[set[str]] = {"digits", "format", "unit"}

    @model_validator(mode="after")
    def _settings_suit_the_kind(self) -> Self:
        for setting, kind in _KIND_OF_SETTING.items():
            if getattr(self, setting) and self.kind != kind:
                raise ValueError(f'`{setting}` belongs with as = "{kind}"')
        if self.kind == "number" and not self.edges:
            raise ValueError("a number needs `edges`, which `hideleaf plan` drafts")
        if any(low >= high for low, high in itertools.pairwise(self.edges or ())):
            raise ValueError("`edges` must rise strictly")
        if self.parts and len(set(self.parts)) < len(self.parts):
            raise ValueError("`parts` names a part twice")
        return self

    @classmethod
    def public_type(cls) -> type[Method]:
        return HashedFields

    def as_label(self, task: str) -> Self:
        raise ValueError('a hashed label cannot be learned; give it method = "keep"')

    @property
    def treatment(self) -> str:
        return self.kind


class HashedFields(_Tokens):
    """All that an analyst learns of a hashed column's settings."""

    kind: Literal["text", "number", "date", "words"] = Field(alias="as")
    bits: int = Field(ge=1, le=64)
    fields: list[str]
    rare: list[int] | None = None
    """Under `min_count`, each field's token for rare values."""

    def field_type(self) -> pa.DataType:
        token = pa.uint32() if self.bits <= 32 else pa.uint64()
        return pa.list_(token) if self.kind == "words" else token

    def field_names(self, name: str) -> list[str]:
        return self.fields

    def codec(self) -> Codec:
        token = json_integer(1 << self.bits)
        shape = json_list(token, min_length=1) if self.kind == "words" else token
        return Codec(shape, partial(pa.array, type=self.field_type()))
