"""What a merge tells its user: where categories went, and which items to look at."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from hideleaf.catalog._items import Items
from hideleaf.core.arrays import Array

RUNNERS_UP = 2


@dataclass(frozen=True)
class Destination:
    category: str
    items: int
    share: float


@dataclass(frozen=True)
class Flow:
    incoming: str | None
    """None stands for the items that had no category."""
    items: int
    went_to: list[Destination]


@dataclass(frozen=True)
class Doubt:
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
    chances: Array

    def _group(self, number: int) -> str | None:
        return self.group_names[number] if number >= 0 else None

    def table(self) -> pa.Table:
        columns = {"id": pa.array(self.items.ids, pa.string())}
        for place in range(1 + RUNNERS_UP):
            absent = self.best[:, place] < 0
            name = f"runner_up_{place}" if place else "category"
            columns[name] = pa.array(self.names).take(pa.array(self.best[:, place], mask=absent))
            chances = pa.array(self.chances[:, place].round(4), mask=absent)
            columns[f"{name}_confidence" if place else "confidence"] = chances
        return pa.table(columns)

    def summary(self) -> list[Flow]:
        tallies: dict[int, Counter[int]] = defaultdict(Counter)
        for group, category in zip(self.groups.tolist(), self.best[:, 0].tolist(), strict=True):
            tallies[group][category] += 1
        flows = []
        for group, tally in tallies.items():
            total = tally.total()
            went_to = [Destination(self.names[c], n, n / total) for c, n in tally.most_common()]
            flows.append(Flow(self._group(group), total, went_to))
        return sorted(flows, key=lambda flow: -flow.items)

    def review(self, count: int, settled: Array) -> list[Doubt]:
        """Return the least sure items, without spending the list on one kind of doubt."""
        rows = np.flatnonzero(~settled)
        rows = rows[np.argsort(self.chances[rows, 0], kind="stable")]
        alike: Counter[tuple[int, int]] = Counter()
        worth = 1 - self.chances[rows, 0]
        kinds = zip(self.groups[rows].tolist(), self.best[rows, 0].tolist(), strict=True)
        for place, kind in enumerate(kinds if count else ()):
            alike[kind] += 1
            worth[place] /= alike[kind] ** 0.5
        return [
            Doubt(
                self.items.ids[row],
                self.items.texts[row],
                self._group(self.groups[row]),
                self.names[self.best[row, 0]],
                round(float(self.chances[row, 0]), 4),
                self.names[self.best[row, 1]] if self.best[row, 1] >= 0 else None,
            )
            for row in rows[np.argsort(-worth, kind="stable")[:count]]
        ]


def review_table(doubts: list[Doubt]) -> pa.Table:
    """Return a form whose empty `category` column, once filled in, makes it a file of labels."""
    columns = {
        "id": [doubt.id for doubt in doubts],
        "category": [None] * len(doubts),
        "suggested": [doubt.category for doubt in doubts],
        "runner_up": [doubt.runner_up for doubt in doubts],
        "incoming_category": [doubt.incoming for doubt in doubts],
        "text": [doubt.text for doubt in doubts],
    }
    return pa.table({name: pa.array(cells, pa.string()) for name, cells in columns.items()})
