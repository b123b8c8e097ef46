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
from hideleaf.spec.notices import log, report_progress

HELD_FEATURES = 1 << 24
# More folds steady the choices on a small table, and cost too much on a larger one.
FEATURES_IN_ALL_FOLDS = 1_000_000
# Labels that differ by less than these parts of their usual difference are nearly the same.
ALIKE_NEIGHBOURS, ALIKE_IN_A_GROUP = 0.5, 0.1
MAX_ROWS_OF_AN_ID = 20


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
        if not validation.chosen:
            validation = _guarded(stream, examples, validation)
        cost = max(examples.size, 16 * examples.rows) * max(1, len(stream.class_names) - 1)
        folds = validation.folds(keys, max(1, FEATURES_IN_ALL_FOLDS // cost))
        if validation.scheme == "time" and len(folds[0].held) > len(folds[0].learned):
            log.warning(
                "most rows share the latest time, so settings are chosen on only %s earlier ones",
                f"{len(folds[0].learned):,}",
            )
        folds = [fold.for_outputs(len(stream.class_names) - 1) for fold in folds]
        return cls(stream, examples, validation, folds, sampler.is_partial)

    def loss(self, margins: Array) -> float:
        """Return the mean loss of the margins of the held rows of the first folds in turn."""
        held = np.concatenate([fold.held for fold in self.folds])[: len(margins)]
        losses = losses_of(margins, self.examples.targets[held])
        return float(np.average(losses, weights=self.examples.weights[held]))


def _guarded(stream: ExampleStream, examples: Examples, validation: Validation) -> Validation:
    """Rows held out at random flatter a model if each has a near copy among the others."""
    targets, rows = examples.targets, examples.rows

    def difference(one: Array, other: Array) -> float:
        return float(np.mean(one != other if stream.class_names else (one - other) ** 2))

    usual = difference(targets, np.random.default_rng(0).permutation(targets))
    if difference(targets[1:], targets[:-1]) < ALIKE_NEIGHBOURS * usual:
        return Validation("runs")
    for name, (kind, fields) in stream.featurizer.columns.items():
        if kind in ("number", "date", "words"):
            continue
        order = (tokens := stream.featurizer.features_of(examples, fields[0])).argsort()
        repeats = np.flatnonzero(np.diff(tokens[order]) == 0)
        if max(100, rows / 4) < len(repeats) < rows * (1 - 1 / MAX_ROWS_OF_AN_ID) and (
            difference(targets[order[repeats]], targets[order[repeats + 1]])
            < ALIKE_IN_A_GROUP * usual
        ):
            log.warning(
                "column %r looks like an id whose rows share their label, so the model and its "
                "loss will be far too sure of new ids; hold out its groups with `validate=`",
                name,
            )
    return validation
