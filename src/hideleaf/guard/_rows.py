"""The clear rows as floats: each one's person, its values and its group."""

import functools
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from hideleaf.core.arrays import Array
from hideleaf.guard._expressions import Calculator, Expression, Key, Vocabulary, places
from hideleaf.guard._snapshot import Snapshot
from hideleaf.guard._statement import Grouping

GroupKeys = tuple[Key, ...]


class ClearRows:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self._words = snapshot, Vocabulary()
        self.person: Array = snapshot.person.fill_null(-1).to_numpy()
        self.values = Calculator(functools.cache(self._column), len(self.person), self._words)

    def _column(self, column: Expression) -> Array:
        cells = self.snapshot.columns[column.value]
        if cells.type == pa.float64():
            numbers = cells.to_numpy(zero_copy_only=False)
            return np.where(np.isfinite(numbers), numbers, np.nan)
        texts = cells.dictionary_encode(null_encoding="encode")
        return np.asarray(
            self._words.encode(texts.dictionary.to_pylist())[texts.indices.to_numpy()]
        )

    def meeting(self, where: Expression | None) -> Array:
        return np.asarray((self.person >= 0) & (self.values(where) == 1 if where else True))

    def cells(self, groups: Sequence[Grouping], keys: Sequence[GroupKeys]) -> Array:
        """Return each row's place among these groups, or -1."""
        if not keys:
            return np.full(len(self.person), -1)
        of_rows, of_keys = np.zeros(len(self.person)), np.zeros(len(keys))
        for group, column in zip(groups, zip(*keys, strict=True), strict=True):
            listed = self._words.encode(column)
            found = places(self.values(group.expression), listed)
            of_rows = np.where((found < 0) | (of_rows < 0), -1, of_rows * len(keys) + found)
            of_keys = of_keys * len(keys) + places(listed, listed)
            of_rows, of_keys = places(of_rows, of_keys), places(of_keys, of_keys)
        return of_rows.astype(np.int64)

    def in_listed_groups(self, groups: Sequence[Grouping]) -> Array:
        found = np.ones(len(self.person), bool)
        for each in groups:
            if each.keys is not None:
                found &= places(self.values(each.expression), self._words.encode(each.keys)) >= 0
        return found

    def occurring(self, groups: Sequence[Grouping], chosen: Array) -> tuple[Array, Array]:
        """Return the different groups of the chosen rows, as codes, and the rows in each."""
        values = np.column_stack([self.values(each.expression)[chosen] for each in groups])
        return np.unique(np.nan_to_num(values, nan=np.inf) + 0.0, axis=0, return_counts=True)

    def keys(self, groups: Sequence[Grouping], codes: Array) -> list[GroupKeys]:
        columns = zip(groups, codes.T, strict=True)
        return list(
            zip(*(self._words.decode(c, g.expression.kind) for g, c in columns), strict=True)
        )
