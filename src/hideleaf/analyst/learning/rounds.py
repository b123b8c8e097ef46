"""Learn on many machines. Each keeps a replica of the weights, and in a round takes a copy through
its own share of the rows. Their changes are averaged, and every replica adds that average.

No function here changes its arguments, so a step that was lost can be run again.
"""

import contextlib
import copy
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from hideleaf.analyst.learning.changes import Change
from hideleaf.analyst.learning.examples import Examples, Windows
from hideleaf.analyst.learning.features import Featurizer, Views
from hideleaf.analyst.learning.progress import Progress
from hideleaf.analyst.learning.shuffled import SHUFFLE_FEATURES
from hideleaf.analyst.learning.stream import ExampleStream
from hideleaf.analyst.learning.weights import Weights
from hideleaf.core.cells.labels import Classes
from hideleaf.core.protected import ProtectedRows
from hideleaf.spec.errors import NoRowsError


@dataclass(repr=False)
class RoundTotals:
    """All that the caller hears of a round."""

    progress: Progress
    rows: int = 0
    skipped: int = 0
    extremes: list[float] = field(default_factory=list)
    new_classes: Classes | None = None
    """All the classes, if some were new. Shares number those differently, so the round is void."""

    def add(self, more: "RoundTotals") -> None:
        self.progress.merge(more.progress, 1)
        self.rows, self.skipped = self.rows + more.rows, self.skipped + more.skipped
        met = sorted(self.extremes + more.extremes)
        self.extremes = met[:1] + met[-1:]
        if self.new_classes and more.new_classes:
            self.new_classes.merge(more.new_classes)
        self.new_classes = self.new_classes or copy.deepcopy(more.new_classes)


@dataclass(frozen=True, repr=False)
class Update:
    changes: list[Change]
    """One for each part of the weights."""
    totals: RoundTotals

    def merged(self, other: "Update", last: bool) -> "Update":
        totals = copy.deepcopy(self.totals)
        totals.add(other.totals)
        pairs = zip(self.changes, other.changes, strict=True)
        return Update([ours.averaged(theirs, last) for ours, theirs in pairs], totals)

    def __sizeof__(self) -> int:
        return sum(change.nbytes for change in self.changes)


@dataclass(frozen=True, repr=False)
class Replica:
    weights: Weights
    views: Views
    classes: Classes | None
    ordered: bool
    """Whether a share is learned in its order, rather than in shuffled windows."""

    def update_from(self, share: Iterable[ProtectedRows]) -> Update:
        weights, classes = copy.deepcopy((self.weights, self.classes))
        totals, shuffler = RoundTotals(Progress(classes is None)), np.random.default_rng(0)
        stream = self._examples(share, classes, totals)
        for examples in stream if self.ordered else Windows(stream, SHUFFLE_FEATURES):
            weights.add_outputs(len(classes.names) if classes else 0)
            order = None if self.ordered else shuffler.permutation(examples.rows)
            loss = weights.learn(examples, order)
            totals.progress.add(examples.rows, float(examples.weights.sum()), loss)
        if classes and self.classes and len(classes.names) > len(self.classes.names):
            totals.new_classes = classes
        return Update(list(map(Change.between, self.weights.parts, weights.parts)), totals)

    def after(self, update: Update) -> "Replica":
        weights, classes = copy.deepcopy(self.weights), update.totals.new_classes
        if classes:
            weights.add_outputs(len(classes.names))
        else:
            for change, part in zip(update.changes, weights.parts, strict=True):
                change.add_to(part)
        return Replica(weights, self.views, classes or self.classes, self.ordered)

    def _examples(
        self, share: Iterable[ProtectedRows], classes: Classes | None, totals: RoundTotals
    ) -> Iterator[Examples]:
        for rows in share:
            featurizer = Featurizer(rows.plan.public, self.views)
            stream = ExampleStream(rows, featurizer, classes, profiled=False)
            with contextlib.suppress(NoRowsError):
                yield from stream
            totals.add(RoundTotals(Progress(False), stream.rows, stream.skipped, stream.extremes))

    def __sizeof__(self) -> int:
        return sum(part.nbytes for part in self.weights.parts)


class Replicas(Protocol):
    """The replicas on a cluster's workers."""

    def start_from(self, replica: Replica) -> None: ...

    def learn_pass(self) -> Iterator[RoundTotals]: ...

    def fetch(self) -> Replica: ...
