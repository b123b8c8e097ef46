"""Train the online learner, in memory that does not grow with the rows."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from hideleaf.analyst.learning import tuning
from hideleaf.analyst.learning.examples import Examples, Windows
from hideleaf.analyst.learning.features import Featurizer, choose_views
from hideleaf.analyst.learning.model import OnlineModel
from hideleaf.analyst.learning.noisy_labels import NoisyLabel
from hideleaf.analyst.learning.ordered import OrderedLearner, Position
from hideleaf.analyst.learning.progress import Progress
from hideleaf.analyst.learning.recipes import (
    DEFAULT_BITS,
    OPENING_ROWS,
    Hyperparameters,
    Initializer,
    bits_for,
    first_recipe,
    prior_biases,
)
from hideleaf.analyst.learning.rounds import Round, RoundTask, learn_round
from hideleaf.analyst.learning.shuffled import SHUFFLE_FEATURES, ShuffledLearner
from hideleaf.analyst.learning.stream import ExampleStream
from hideleaf.analyst.learning.weights import Weights
from hideleaf.core.cells.labels import Classes, require_two_classes
from hideleaf.core.protected import ProtectedRows
from hideleaf.spec.errors import HideleafError, MismatchError, TableError
from hideleaf.spec.notices import log

ORDERED_TUNING_FEATURES = 1 << 22
MAX_PASSES_OVER_BIG_INPUT = 3
FEW_ROWS = 200


@dataclass(frozen=True, repr=False)
class TrainingRun:
    model: OnlineModel
    rows: int
    skipped: int
    passes: int
    load: float
    progressive_loss: float
    held_out_loss: float | None


class Training:
    """One run, from nothing or from where `resumed` stopped."""

    def __init__(
        self,
        rows: ProtectedRows,
        request: Hyperparameters,
        resumed: OnlineModel | None = None,
        classes: Sequence[str] = (),
    ) -> None:
        """`classes` are those known before any row is read."""
        public = rows.plan.public
        self._plan, self._request, self._resumed = rows.plan, request, resumed
        self._featurizer = resumed.featurizer if resumed else Featurizer(public, choose_views(rows))
        if resumed and request.pairs and not _has_pairs(resumed, request.pairs):
            raise MismatchError("the resumed model keeps its own pairs; leave out `pairs=`")
        if not (self._featurizer.layout.singles or self._featurizer.layout.lists):
            raise TableError("there is no column to learn from besides the label", rows.source)
        self._regress = public.task == "regress"
        self._noisy = NoisyLabel.of(public)
        self._noise_rate = self._noisy.noise_rate if self._noisy else 0.0
        known = (
            resumed.classes_as_met if resumed else self._noisy.classes if self._noisy else classes
        )
        self._known = len(known)
        self._classes = Classes(str(public.label), known, fixed=False)
        self._stream = ExampleStream(
            rows, self._featurizer, None if self._regress else self._classes
        )
        self._progress = Progress(self._regress)

    def in_order(
        self, every: int | None = None, save: Callable[[OnlineModel], None] | None = None
    ) -> TrainingRun:
        """Stream once, passing a checkpoint to `save` after every so many rows."""
        stream: Iterable[Examples] = self._stream
        if self._resumed:
            weights = self._resumed.for_learning(self._noise_rate)
        else:
            windows = Windows(stream, ORDERED_TUNING_FEATURES)
            first = self._first(windows, shuffles_all=False)
            recipe = first_recipe(
                self._request, self._featurizer, first.slice(0, OPENING_ROWS), self._regress
            )
            recipe = replace(recipe, baseline=recipe.baseline and self._known <= 2)
            bits = self._request.bits or DEFAULT_BITS
            initializer = Initializer(
                recipe, self._featurizer.layout, bits, [0.0], self._noise_rate
            )
            # A short input keeps the first rate, so its parts give the same model as its whole.
            tunes = not (windows.exhausted or self._request.rate)
            weights = initializer.weights(
                tuning.rate_for_ordered_pass(initializer, first) if tunes else None
            )
            weights.add_outputs(0 if self._regress else self._known)
            stream = itertools.chain([first], windows.rest())

        def checkpoint(position: Position) -> None:
            if save and (self._regress or len(self._classes.names) > 1):
                save(self._model(weights, position))

        learner = OrderedLearner(weights, self._progress, every, checkpoint)
        if self._resumed and self._resumed.stopped_at:
            stream = learner.skip_to(self._resumed.stopped_at, stream)
        learner.learn(stream)
        return self._finished(weights, 1, None)

    def shuffled(self) -> TrainingRun:
        windows = Windows(self._stream, SHUFFLE_FEATURES)
        return self._here(windows, self._first(windows, shuffles_all=True))

    def _here(self, windows: Windows, first: Examples) -> TrainingRun:
        fits = windows.exhausted
        weights, suited, held_out_loss = self._tuned(first, fits)
        learner = ShuffledLearner(weights, self._progress)
        learner.learn_pass(itertools.chain([first], windows))
        passes = self._passes(suited, first)
        for _ in range(passes - 1):
            learner.learn_pass([first] if fits else windows.over(self._stream))
        learner.keep_average()
        return self._finished(weights, passes, held_out_loss)

    def in_rounds(self, rounds: Sequence[Round]) -> TrainingRun:
        """Tune here, on the first rows, and learn elsewhere. One pass runs each round once."""
        windows = Windows(self._stream, SHUFFLE_FEATURES)
        first = self._first(windows, shuffles_all=True)
        if windows.exhausted:
            # Tuning has to read these rows anyway, and averaging learns less from so few.
            log.warning("these rows fit in memory, so they are learned here, not on the cluster")
            return self._here(windows, first)
        weights, suited, _ = self._tuned(first, fits=False)
        task, stream = RoundTask(weights, self._featurizer.views, self._classes), self._stream

        def learn_pass(number: int) -> None:
            stream.rows = stream.skipped = 0
            for update in (update for run in rounds for update in learn_round(run, task)):
                stream.rows += update.rows
                stream.skipped += update.skipped
                self._progress.merge(update.progress, number)

        learn_pass(1)
        passes = self._passes(suited, first)
        for number in range(2, passes + 1):
            learn_pass(number)
        return self._finished(weights, passes, None)

    def _tuned(self, first: Examples, fits: bool) -> tuple[Weights, int, float | None]:
        """Return the weights to start from, the passes that suit `first`, and its held-out loss."""
        allowed = _allowed_passes(self._request.passes, fits, self._stream.rereadable)
        if self._resumed:
            return self._resumed.for_learning(self._noise_rate), allowed[0], None
        # Nothing is read during tuning, so free the reader's buffers for the trial weights.
        pa.default_memory_pool().release_unused()
        initializer = self._initializer(first, fits)
        choice = tuning.choose_by_holding_out(initializer, first, allowed, bool(self._request.rate))
        weights = initializer.weights(choice.rate, choice.pair_rate)
        return weights, choice.passes, choice.loss if fits else None

    def _passes(self, suited: int, first: Examples) -> int:
        """A longer input needs fewer passes to make as many updates as suited its first window."""
        return self._request.passes or math.ceil(suited * first.rows / self._stream.rows)

    def _initializer(self, first: Examples, fits: bool) -> Initializer:
        recipe = first_recipe(self._request, self._featurizer, first, self._regress)
        if self._noisy:
            recipe = replace(recipe, baseline=len(self._noisy.classes) == 2)
        biases = prior_biases(recipe, first, self._noisy)
        bits = self._request.bits or (
            bits_for(recipe, first, len(biases)) if fits else DEFAULT_BITS
        )
        return Initializer(recipe, self._featurizer.layout, bits, biases, self._noise_rate)

    def _first(self, windows: Windows, shuffles_all: bool) -> Examples:
        first = next(windows, None)
        if first is None:
            raise self._nothing_to_learn()
        if windows.exhausted:
            self._require_two_classes()
        if not (shuffles_all and windows.exhausted) and _looks_sorted(first):
            log.warning(
                "%s seems sorted by its label, which spoils learning: shuffle it",
                self._stream.source,
            )
        return first

    def _nothing_to_learn(self) -> TableError:
        return TableError(
            "every row was skipped, so there is nothing to learn from", self._stream.source
        )

    def _require_two_classes(self) -> None:
        if not self._regress:
            require_two_classes(self._classes.names, self._stream.source, self._classes.column)

    def _model(self, weights: Weights, position: Position | None = None) -> OnlineModel:
        # A checkpoint may not yet have reached a class that its batch has already named.
        met = self._classes.names[: len(weights.bias) + weights.recipe.baseline]
        return OnlineModel.of_learner(self._plan, self._featurizer, met, weights, position)

    def _finished(self, weights: Weights, passes: int, held_out_loss: float | None) -> TrainingRun:
        stream = self._stream
        if not stream.rows:
            raise self._nothing_to_learn()
        self._require_two_classes()
        if not (math.isfinite(self._progress.mean) and np.isfinite(weights.bias).all()):
            raise HideleafError(
                "training overflowed; lower `rate=`, or rescale the label or weights"
            )
        if stream.rows < FEW_ROWS and (self._noisy or not (self._resumed or self._known)):
            log.warning("%d rows are too few for the model or its loss to mean much", stream.rows)
        losses = self._progress.mean, held_out_loss
        return TrainingRun(
            self._model(weights), stream.rows, stream.skipped, passes, weights.load(), *losses
        )


def _has_pairs(model: OnlineModel, pairs: Sequence[tuple[str, str]]) -> bool:
    column_of = {
        field: name for name, (_, fields) in model.featurizer.columns.items() for field in fields
    }
    stored = {frozenset(map(column_of.__getitem__, pair)) for pair in model.recipe.pairs}
    return stored == set(map(frozenset, pairs))


def _allowed_passes(passes: int | None, fits: bool, rereadable: bool) -> range:
    if passes and not (fits or rereadable):
        raise HideleafError(
            "this input is too long to hold and can be read only once; "
            "save it to a file, or leave out `passes=`"
        )
    if passes:
        return range(passes, passes + 1)
    max_passes = tuning.MAX_PASSES if fits else MAX_PASSES_OVER_BIG_INPUT if rereadable else 1
    return range(1, max_passes + 1)


def _looks_sorted(examples: Examples) -> bool:
    steps = np.diff(examples.targets)
    return examples.rows >= FEW_ROWS and not ((steps > 0).any() and (steps < 0).any())
