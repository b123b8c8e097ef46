"""The classes of a label column, and the slips that would make two classes of one."""

import functools
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hideleaf.core.cells.distinct import distinct
from hideleaf.core.tables import Batch
from hideleaf.spec.canonical import MISSING_LABELS, fold_label
from hideleaf.spec.errors import TableError

MAX_CLASSES = 1000
_SYNONYMS = dict.fromkeys(["y", "true", "t", "1"], "yes") | dict.fromkeys(
    ["n", "false", "f", "0"], "no"
)


def reject_unlabelled(batch: Batch, column: str) -> None:
    cells, places = distinct(batch[column])
    if missing := [at for at, cell in enumerate(cells) if fold_label(cell) in MISSING_LABELS]:
        batch.reject(np.isin(places, missing), column, "the label is missing")


def require_two_classes(names: Sequence[str], source: str, column: str | None) -> None:
    if len(names) < 2:
        raise TableError("the label has one class only; give rows of each", source, column=column)


class Classes:
    """Numbers classes in order of appearance, after any that are `known`."""

    def __init__(self, column: str, known: Sequence[str] = (), fixed: bool = True) -> None:
        self.column = column
        self.names = list(known)
        self.fixed = fixed and bool(known)
        self._numbers = {fold_label(name): number for number, name in enumerate(known)}
        self._first_seen = [("the model", 0)] * len(known)

    def number(self, batch: Batch) -> NDArray[Any]:
        """Return each row's class. Rows of a class that a fixed list lacks are rejected."""
        cells, places = distinct(batch[self.column])
        firsts = None
        for place, cell in enumerate(cells):
            if not self.fixed and fold_label(cell) not in self._numbers:
                firsts = np.unique(places, return_index=True)[1] if firsts is None else firsts
                self._add(cell, batch.source, int(batch.rows[firsts[place]]))
        numbers = np.array([self._numbers.get(fold_label(cell), -1) for cell in cells], np.int32)
        if numbers.min(initial=0) < 0:
            cause = "this label is none of the model's classes (is it spelled another way?)"
            batch.reject(numbers[places] < 0, self.column, cause)
        return numbers.take(places)

    def merge(self, other: "Classes") -> None:
        """Add the classes that were met elsewhere."""
        for name, (source, row) in zip(other.names, other._first_seen, strict=True):
            if fold_label(name) not in self._numbers:
                self._add(name, source, row)

    def sorted_order(self) -> list[int]:
        """Return the class numbers in the order of their canonical names."""
        return [self._numbers[name] for name in sorted(self._numbers)]

    def _add(self, cell: str, source: str, row: int) -> None:
        if len(self.names) == MAX_CLASSES:
            cause = f"the label has over {MAX_CLASSES:,} classes; is it the right column?"
            raise TableError(cause, source, row, self.column)
        name = fold_label(cell)
        for other, number in self._numbers.items():
            if _same_meaning(name, other, self._numbers):
                earlier, first = self._first_seen[number]
                place = f"row {first}" if first else earlier
                place += f" of {earlier}" if first and earlier != source else ""
                cause = f"a label is spelled two ways, here and in {place}; spell it one way"
                raise TableError(cause, source, row, self.column)
        self._numbers[name] = len(self.names)
        shown = " ".join(cell.split()).removesuffix(".")
        self.names.append(name if shown == f"{name}.0" else shown)
        self._first_seen.append((source, row))


def _same_meaning(name: str, other: str, names: Iterable[str]) -> bool:
    if _bare(name) == _bare(other):
        return True
    # 1 beside yes is a slip only where every class is some spelling of yes or no.
    return _SYNONYMS.get(name, name) == _SYNONYMS.get(other, other) and all(
        _SYNONYMS.get(each, each) in ("yes", "no") for each in [*names, name]
    )


@functools.lru_cache(maxsize=2 * MAX_CLASSES)
def _bare(name: str) -> str:
    return re.sub(r"""[\s_"']|(?<=[^\W\d])-(?=[^\W\d])|[.,;!]+$""", "", name)
