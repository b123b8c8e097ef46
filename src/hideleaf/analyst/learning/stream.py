"""Protected rows as a stream of examples."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hideleaf.analyst.learning.examples import FEW_ROWS, Examples
from hideleaf.analyst.learning.features import Featurizer, Views, choose_views
from hideleaf.analyst.learning.noisy_labels import NoisyLabel
from hideleaf.analyst.learning.profile import Knows, Profile
from hideleaf.analyst.learning.sampling import Sampler
from hideleaf.core.arrays import Array
from hideleaf.core.cells.labels import Classes, reject_unlabelled, require_two_classes
from hideleaf.core.cells.targets import read_targets, read_weights
from hideleaf.core.protected import ProtectedRows
from hideleaf.core.tables import Batch
from hideleaf.spec.errors import TableError
from hideleaf.spec.label_range import widened
from hideleaf.spec.notices import log

PROFILED_FEATURES = 1 << 20


class ExampleStream:
    """Each iteration is one pass. `rows` and `skipped` count the latest.

    A row's target is its class's number or, where `classes` is None, its label as a number.
    """

    def __init__(
        self,
        rows: ProtectedRows,
        featurizer: Featurizer,
        classes: Classes | None,
        profiled: bool = True,
    ) -> None:
        self._profiled = profiled
        self._protected, self.featurizer, self.classes = rows, featurizer, classes
        self.plan, self._public = rows.plan, rows.plan.public
        self._label = str(self._public.label)
        self.noisy = NoisyLabel.of(self._public)
        self.source, self.rereadable = rows.source, rows.rereadable
        self.known = len(self.class_names)
        """How many classes were known before any row was read."""
        self.rows = self.skipped = self._passes = 0
        self.extremes: list[float] = []
        """The least and the greatest number met as a label."""
        self._sampler = Sampler(PROFILED_FEATURES)

    @classmethod
    def of(
        cls, rows: ProtectedRows, views: Views | None = None, classes: Sequence[str] = ()
    ) -> "ExampleStream":
        """`views` and `classes` are those known before any row is read."""
        public = rows.plan.public
        featurizer = Featurizer(public, choose_views(rows) if views is None else views)
        if not featurizer.fields:
            raise TableError("there is no column to learn from besides the label", rows.source)
        noisy = NoisyLabel.of(public)
        known = Classes(str(public.label), classes or (noisy.classes if noisy else ()), fixed=False)
        return cls(rows, featurizer, None if public.task == "regress" else known)

    @property
    def class_names(self) -> list[str]:
        return self.classes.names if self.classes else []

    @property
    def range(self) -> list[float] | None:
        """The bounds for predictions of a number. Noise hides those of a randomized one."""
        return widened(None, *self.extremes) if self.extremes and not self.noisy else None

    def __iter__(self) -> Iterator[Examples]:
        return (examples for examples, _ in self.with_keys(lambda batch: batch.rows))

    def with_keys(self, keys: Callable[[Batch], Array]) -> Iterator[tuple[Examples, Array]]:
        """Yield beside the examples a number for each row, which `keys` reads from the batch."""
        self.rows, self.skipped, self._passes = 0, 0, self._passes + 1
        for examples, labels, skipped, own in self._protected.map(partial(self._prepare, keys)):
            # New classes are numbered here, on one thread, so that their order is repeatable.
            if self.classes:
                examples = examples._replace(targets=self.classes.number(labels).astype(float))
            else:
                self.meet(examples.targets[examples.weights > 0])
            if self._passes == 1 and self._profiled:
                self._sampler.add(examples, own)
            self.rows += examples.rows
            self.skipped += skipped
            yield examples, own

    def meet(self, labels: Array) -> None:
        if len(met := np.append(labels, self.extremes)):
            self.extremes = [float(met.min()), float(met.max())]

    def profile(self, knows: Knows, bits: int, sample: Examples | None = None) -> Profile:
        """Sum up the first pass, or the `sample` of it that a model learned from."""
        return Profile.of(
            sample or self._sampler.taken()[0], self.rows, self.featurizer, knows, bits
        )

    def require_something_to_learn(self) -> None:
        if not self.rows:
            raise TableError(
                "every row was skipped, so there is nothing to learn from", self.source
            )
        if self.classes:
            require_two_classes(self.classes.names, self.source, self.classes.column)

    def warn_if_too_few(self) -> None:
        # Classes are known beforehand where a model is only learning a little more.
        if self.rows < FEW_ROWS and (self.noisy or not self.known):
            log.warning("%d rows are too few for the model or its loss to mean much", self.rows)

    def _prepare(
        self, keys: Callable[[Batch], Array], batch: Batch
    ) -> tuple[Examples, Batch, int, Array]:
        numbers = {}
        if self.classes is None:
            noisy = self.noisy
            numbers["targets"] = noisy.numbers(batch) if noisy else read_targets(batch, self._label)
        elif not self.noisy:
            reject_unlabelled(batch, self._label)
            if self.classes.fixed:
                self.classes.number(batch)
        if self._public.weight:
            numbers["weights"] = read_weights(batch, self._public.weight)
        own = keys(batch)
        usable, examples = self.featurizer.of_usable(batch)
        examples = examples._replace(
            **{name: each[~batch.skipped] for name, each in numbers.items()}
        )
        labels = replace(usable, columns={self._label: usable[self._label]})
        return examples, labels, int(np.count_nonzero(batch.skipped)), own[~batch.skipped]
