"""Learn on many machines: each takes the same weights through its own file, and a round ends by
averaging what they changed, weighted by what each added to a slot's accumulator."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from hideleaf.analyst.learning.examples import Windows
from hideleaf.analyst.learning.features import Featurizer, Views
from hideleaf.analyst.learning.progress import Progress
from hideleaf.analyst.learning.shuffled import SHUFFLE_FEATURES, ShuffledLearner
from hideleaf.analyst.learning.stream import ExampleStream
from hideleaf.analyst.learning.weights import Weights
from hideleaf.core.arrays import Array
from hideleaf.core.cells.labels import Classes
from hideleaf.core.protected import ProtectedRows


@dataclass(frozen=True, repr=False)
class Update:
    changes: list[tuple[Array, Array]]
    """For each part of the weights, the slots that were touched and what was added to them."""
    classes: Classes | None
    progress: Progress
    rows: int
    skipped: int
    extremes: list[float]


@dataclass(frozen=True, repr=False)
class RoundTask:
    """A worker's job. It changes `weights`, so each file needs a copy of its own."""

    weights: Weights
    views: Views
    classes: Classes | None

    def __call__(self, rows: ProtectedRows) -> Update:
        weights, regress = self.weights, self.weights.recipe.regress
        featurizer = Featurizer(rows.plan.public, self.views)
        stream = ExampleStream(rows, featurizer, self.classes)
        before, progress = [part.copy() for part in weights.parts], Progress(regress)
        ShuffledLearner(weights, progress).learn_pass(Windows(stream, SHUFFLE_FEATURES))
        changes = [_change(old, new) for old, new in zip(before, weights.parts, strict=True)]
        return Update(changes, self.classes, progress, stream.rows, stream.skipped, stream.extremes)


Round = Callable[[RoundTask], Iterable[Update]]
"""Gives a task to each of a few files at once."""


def learn_round(run: Round, task: RoundTask) -> list[Update]:
    """Move the task's weights by one round, and return the files' updates."""
    classes, weights = task.classes, task.weights
    while True:
        known = len(classes.names) if classes else 0
        weights.add_outputs(known)
        updates = list(run(task))
        for update in updates:
            if classes and update.classes:
                classes.merge(update.classes)
        # Workers number new classes in their own order, so a round that meets one is run again.
        if not classes or len(classes.names) == known:
            break
    for index, part in enumerate(weights.parts):
        _add_average(part, [update.changes[index] for update in updates])
    return updates


def _change(old: Array, new: Array) -> tuple[Array, Array]:
    added = new[: len(old)] - old
    slots = np.flatnonzero(added.any(axis=1)).astype(np.uint32)
    return slots, added[slots]


def _add_average(part: Array, changes: list[tuple[Array, Array]]) -> None:
    """The accumulators are averaged too: their sum would shrink steps already averaged."""
    sums, totals = np.zeros(part.shape), np.zeros((len(part), 1))
    for slots, added in changes:
        # An accumulator that has grown large can be too coarse to show a small step.
        weights = np.maximum(added[:, -1:], 1e-12, dtype=np.float64)
        sums[slots] += added * weights
        totals[slots] += weights
    touched = np.flatnonzero(totals)
    part[touched] += sums[touched] / totals[touched]
