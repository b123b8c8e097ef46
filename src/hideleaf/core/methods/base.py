"""The interface of a column method.

The analyst's code never asks which method a column has, only what the release `shows` of it.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import pyarrow as pa
from pydantic import ConfigDict, Field, with_config
from typing_extensions import TypedDict

from hideleaf.core.guarantee import Guarantee, composed
from hideleaf.core.settings_file import Settings
from hideleaf.core.tables import Batch

DRAFTED_DOMAINS = "the ranges and lists that were read from the data"
LINKED_ID = "the linked id"
Protector = Callable[[Batch], dict[str, pa.Array]]
"""Takes clear rows, and returns one column's released fields."""


class Caution(NamedTuple):
    """A finding of the audit that follows from a column's settings alone."""

    kind: str
    severity: str
    text: str
    mend: str


@dataclass(frozen=True)
class Codec:
    """How one field of a report travels to a collector."""

    shape: Any
    """The JSON that the field takes, as a type."""
    to_cells: Callable[[list[Any]], pa.Array]
    to_json: Callable[[Batch, str], list[Any]] = lambda batch, name: batch[name].to_pylist()


class Method(Settings):
    """A column's table in a plan. The defaults suit a method that releases one field of text."""

    method: str

    shows: ClassVar[Literal["text", "tokens", "reports", "answers", "strings", "baskets"]] = "text"
    randomizes: ClassVar[bool] = False
    """If so, a second reading of a row would give a second report, and spend privacy again."""
    shares_epsilon: ClassVar[bool] = False
    """If so, all such columns of a plan have one report between them, and cost one epsilon."""

    @classmethod
    def public_type(cls) -> type["Method"]:
        """Return the class of the settings that a release carries in the clear."""
        return cls

    @property
    def treatment(self) -> str:
        return self.method

    def protection(self) -> tuple[str, str]:
        """Return a heading for such columns in what `protect` prints, and this one's detail."""
        return f"Under the method {self.method}", ""

    def guarantee(self) -> Guarantee | None:
        return None

    @property
    def domain_from_data(self) -> bool:
        return False

    def as_label(self, task: str) -> Self:
        """Return the settings that a label needs. Raises ValueError if it cannot be one."""
        raise ValueError('a label cannot have this method; give it method = "keep"')

    def protector(self, name: str, truthful: bool) -> Protector:
        """`truthful` asks for no noise, because the owner is scoring clear rows."""
        # A method that does not say how must never fall through to the clear.
        raise RuntimeError(f"no protector for method {self.method}")

    def field_names(self, name: str) -> list[str]:
        return [name]

    def field_type(self) -> pa.DataType:
        return pa.string()

    def codec(self) -> Codec:
        return Codec(str, partial(pa.array, type=pa.string()))

    def cautions(self, is_label: bool) -> Iterator[Caution]:
        if self.shows == "text":
            text = "It is in the clear, with its name."
            yield Caution("clear-column", "high", text, "Hash it, randomize it, or leave it out.")


def uncovered_columns(columns: Mapping[str, Method]) -> list[str]:
    return [name for name, column in columns.items() if not column.guarantee()]


def guarantee_of(columns: Mapping[str, Method]) -> Guarantee | None:
    """Return what protects one row of these columns, or None if none of them has a guarantee."""
    apart = [column for column in columns.values() if not column.shares_epsilon]
    together = [column for column in columns.values() if column.shares_epsilon]
    total = composed(column.guarantee() for column in apart + together[:1])
    drafted = [DRAFTED_DOMAINS] * any(column.domain_from_data for column in columns.values())
    return total and replace(total, uncovered=uncovered_columns(columns) + drafted)


def beside_link(guarantee: Guarantee | None, link: object) -> Guarantee | None:
    """No epsilon covers a link token, if there is one."""
    if guarantee and link:
        return replace(guarantee, uncovered=[*guarantee.uncovered, LINKED_ID])
    return guarantee


def json_object(title: str, /, **members: Any) -> Any:
    strict = ConfigDict(extra="forbid", strict=True)
    return with_config(strict)(TypedDict(title, members))  # type: ignore[operator]


def json_list(item: Any, **bounds: Any) -> Any:
    return Annotated[list[item], Field(fail_fast=True, **bounds)]


def json_integer(bound: int) -> Any:
    return Annotated[int, Field(ge=0, le=bound - 1)]
