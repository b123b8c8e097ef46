"""Protected rows as an analyst's code meets them, whether stored or made on the fly."""

from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar

from hideleaf.core.plans import SealedPlan
from hideleaf.core.tables import Batch

Result = TypeVar("Result")

# Names are trimmed, so no released column can have this one.
ID_FIELD = " id"


class ProtectedRows(Protocol):
    plan: SealedPlan
    source: str
    rereadable: bool

    def head(self, rows: int) -> list[Batch]:
        """Return the first rows without using them up."""

    def map(self, function: Callable[[Batch], Result]) -> Iterator[Result]:
        """Apply `function` to each batch of released fields, on worker threads, in order."""
