"""What a merge tells its user: where categories went, and which items to look at."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from hideleaf.catalog._items import Items
from hideleaf.core.arrays import Array

RUNNERS_UP = 2


@dataclass(frozen=True)
class CategoryShare:
    """The part of an incoming category that went to one master category."""

    category: str
    items: int
    share: float


@dataclass(frozen=True)
class CategoryFlow:
    """Where the items of one incoming category were filed."""

    incoming: str | None
    """None stands for the items that had no category."""
    items: int
    went_to: list[CategoryShare]
    fits_nowhere: int = 0
    """How many of the items fit nowhere. `went_to` has them under their nearest category."""


@dataclass(frozen=True)
class ReviewItem:
    """A filed item that a person should check."""

    id: str
    text: str
    incoming: str | None
    category: str
    confidence: float
    runner_up: str | None


@dataclass(frozen=True, repr=False)
class Outcome:
    items: Items
    groups: Array
    group_names: list[str]
    names: list[str]
    best: Array
    proba: Array
    fits_nowhere: Array
    duplicate_of: list[str | None]

    def _group(self, number: int) -> str | None:
        return self.group_names[number] if number >= 0 else None

    def table(self) -> pa.Table:
        columns = {"id": pa.array(self.items.ids, pa.string())}
        for place in range(1 + RUNNERS_UP):
            absent = self.best[:, place] < 0
            name = f"runner_up_{place}" if place else "category"
            columns[name] = pa.array(self.names).take(pa.array(self.best[:, place], mask=absent))
            proba = pa.array(self.proba[:, place].round(4), mask=absent)
            columns[f"{name}_confidence" if place else "confidence"] = proba
        columns["fits_nowhere"] = pa.array(self.fits_nowhere)
        columns["duplicate_of"] = pa.array(self.duplicate_of, pa.string())
        return pa.table(columns)

    def to_merge(self, keep_all: bool) -> Items:
        """Return the items that join the master, under its categories."""
        rows = [row for row, twin in enumerate(self.duplicate_of) if keep_all or twin is None]
        items, is_aside = self.items, self.fits_nowhere & (not keep_all)
        return replace(
            items,
            ids=[items.ids[row] for row in rows],
            texts=[items.texts[row] for row in rows],
            categories=["" if is_aside[row] else self.names[self.best[row, 0]] for row in rows],
            others={name: c.take(np.array(rows, np.int64)) for name, c in items.others.items()},
        )

    def summary(self) -> list[CategoryFlow]:
        counts: dict[int, Counter[int]] = defaultdict(Counter)
        for group, category in zip(self.groups.tolist(), self.best[:, 0].tolist(), strict=True):
            counts[group][category] += 1
        flows, aside = [], Counter(self.groups[self.fits_nowhere].tolist())
        for group, tally in counts.items():
            total = tally.total()
            went_to = [CategoryShare(self.names[c], n, n / total) for c, n in tally.most_common()]
            flows.append(CategoryFlow(self._group(group), total, went_to, aside[group]))
        return sorted(flows, key=lambda flow: -flow.items)

    def review(self, count: int, settled: Array) -> list[ReviewItem]:
        """Return the least confident items, discounting repeats of one pair of categories."""
        rows = np.flatnonzero(~settled)
        rows = rows[np.argsort(self.proba[rows, 0], kind="stable")]
        alike: Counter[tuple[int, int]] = Counter()
        priority = 1 - self.proba[rows, 0]
        chosen = np.where(self.fits_nowhere[rows], -1, self.best[rows, 0])
        kinds = zip(self.groups[rows].tolist(), chosen.tolist(), strict=True)
        for place, kind in enumerate(kinds if count else ()):
            alike[kind] += 1
            priority[place] /= alike[kind] ** 0.5
        return [
            ReviewItem(
                self.items.ids[row],
                self.items.texts[row],
                self._group(self.groups[row]),
                self.names[self.best[row, 0]],
                round(float(self.proba[row, 0]), 4),
                self.names[self.best[row, 1]] if self.best[row, 1] >= 0 else None,
            )
            for row in rows[np.argsort(-priority, kind="stable")[:count]]
        ]


def review_form(to_review: list[ReviewItem]) -> pa.Table:
    """Return a form whose empty `category` column, once filled in, makes it a file of labels."""
    columns = {
        "id": [item.id for item in to_review],
        "category": [None] * len(to_review),
        "suggested": [item.category for item in to_review],
        "runner_up": [item.runner_up for item in to_review],
        "incoming_category": [item.incoming for item in to_review],
        "text": [item.text for item in to_review],
    }
    return pa.table({name: pa.array(cells, pa.string()) for name, cells in columns.items()})
