"""A run of rows, which knows where each row came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hideleaf.core.tables._grid import GridColumns
from hideleaf.core.tables._options import ReadOptions
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import TableError


@dataclass(frozen=True, repr=False)
class Batch:
    """Columns and their row numbers. A table gives text with no nulls: a missing cell is empty."""

    columns: dict[str, pa.Array]
    rows: NDArray[np.int64]
    source: str
    options: ReadOptions
    typed: Mapping[str, NDArray[np.int64]] = field(default_factory=dict)
    """By column, the rows that held typed numbers, whose mark is a point whatever options say."""
    skipped: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, bool))
    formatted: frozenset[str] = frozenset()
    """The columns that were stored as numbers or times, which text may have in another form."""

    def __post_init__(self) -> None:
        if len(self.skipped) != len(self.rows):
            object.__setattr__(self, "skipped", np.zeros(len(self.rows), bool))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, column: str) -> pa.Array:
        if column in self.columns:
            return self.columns[column]
        # Two plans with one fingerprint may still spell a name in different letter case.
        return {fold(name): cells for name, cells in self.columns.items()}[fold(column)]

    def error(self, index: int, column: str | None, cause: str) -> TableError:
        return TableError(cause, self.source, int(self.rows[index]), column)

    def reject(
        self, bad: NDArray[np.bool_], column: str | None, cause: str, other: str = ""
    ) -> None:
        """Raise for the first bad row or, under `skip_bad_rows`, mark them all as skipped.

        `other` offers a remedy that costs no row.
        """
        if self.options.get("skip_bad_rows"):
            self.skipped[bad] = True
        elif bad.any():
            remedy = f"mend it, {other}or pass `skip_bad_rows=True`"
            raise TableError(cause, self.source, int(self.rows[bad.argmax()]), column, remedy)

    def take(self, indexes: NDArray[Any]) -> "Batch":
        """Return the rows at these positions."""
        rows, columns = self.rows[indexes], cast(Any, self.columns)
        return replace(
            self,
            columns=columns.take(indexes)
            if isinstance(columns, GridColumns)
            else {name: cells.take(indexes) for name, cells in columns.items()},
            rows=rows,
            typed={name: rows[np.isin(rows, typed)] for name, typed in self.typed.items()},
            skipped=self.skipped[indexes],
        )

    def lenient(self) -> "Batch":
        """Return the same rows, in which a bad cell reads as missing and marks only the copy."""
        options: ReadOptions = {**self.options, "skip_bad_rows": True}
        return Batch(self.columns, self.rows, self.source, options, self.typed)

    def without_skipped(self) -> "Batch":
        return self.take(np.flatnonzero(~self.skipped)) if self.skipped.any() else self


def joined(batches: Sequence[Batch]) -> Batch:
    """Return the rows of all, under the first's source."""
    first = batches[0]
    typed = {
        name: np.concatenate([each.typed[name] for each in batches if name in each.typed])
        for name in {name for each in batches for name in each.typed}
    }
    return Batch(
        {name: pa.concat_arrays([each[name] for each in batches]) for name in first.columns},
        np.concatenate([each.rows for each in batches]),
        first.source,
        first.options,
        typed,
        np.concatenate([each.skipped for each in batches]),
    )
