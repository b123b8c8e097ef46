"""The rows that are held in memory to compare models on: all of them, or a random sample."""

from dataclasses import dataclass

import numpy as np

from hideleaf.analyst.learning.examples import Examples
from hideleaf.analyst.learning.metrics import losses_of
from hideleaf.analyst.learning.sampling import Sampler
from hideleaf.analyst.learning.stream import ExampleStream
from hideleaf.analyst.learning.validation import FOLDS, Fold, Validation
from hideleaf.core.arrays import Array
from hideleaf.spec.errors import TableError
from hideleaf.spec.notices import report_progress

HELD_FEATURES = 1 << 24
# More folds steady the choices on a small table, and cost too much on a larger one.
FEATURES_IN_ALL_FOLDS = 1_000_000


@dataclass(frozen=True, repr=False)
class HeldRows:
    stream: ExampleStream
    examples: Examples
    validation: Validation
    folds: list[Fold]
    is_sample: bool

    @classmethod
    def read(cls, stream: ExampleStream, validation: Validation) -> "HeldRows":
        sampler = Sampler(HELD_FEATURES)
        for examples, keys in stream.with_keys(validation.keys):
            sampler.add(examples, keys)
            report_progress(f"read {stream.rows:,} rows")
        stream.require_something_to_learn()
        examples, keys = sampler.taken()
        if not examples.weights.all():
            weighed = np.flatnonzero(examples.weights)
            examples, keys = examples.take(weighed), keys[weighed]
        if examples.rows < FOLDS:
            cause = f"validation needs {FOLDS} rows that have weight, and hundreds to mean much"
            raise TableError(cause, stream.source)
        stream.warn_if_too_few()
        cost = max(examples.size, 16 * examples.rows) * max(1, len(stream.class_names) - 1)
        folds = validation.folds(keys, max(1, FEATURES_IN_ALL_FOLDS // cost))
        return cls(stream, examples, validation, folds, sampler.is_partial)

    def loss(self, margins: Array) -> float:
        """Return the mean loss of the margins of the held rows of the first folds in turn."""
        held = np.concatenate([fold.held for fold in self.folds])[: len(margins)]
        losses = losses_of(margins, self.examples.targets[held])
        return float(np.average(losses, weights=self.examples.weights[held]))
