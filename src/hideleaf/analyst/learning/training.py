"""Train the online learner, in memory that does not grow with the rows."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from hideleaf.analyst.learning import tuning
from hideleaf.analyst.learning.examples import FEW_ROWS, Examples, Windows
from hideleaf.analyst.learning.held_rows import HeldRows
from hideleaf.analyst.learning.model import OnlineModel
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
    suits_poisson,
)
from hideleaf.analyst.learning.shuffled import SHUFFLE_FEATURES, ShuffledLearner
from hideleaf.analyst.learning.stream import ExampleStream
from hideleaf.analyst.learning.tuning import Choice
from hideleaf.analyst.learning.validation import FOLDS, Fold
from hideleaf.analyst.learning.weights import Weights
from hideleaf.core.arrays import Array
from hideleaf.spec.errors import HideleafError, MismatchError
from hideleaf.spec.label_range import widened
from hideleaf.spec.notices import log

if TYPE_CHECKING:
    from hideleaf.analyst.learning.rounds import Replicas

ORDERED_TUNING_FEATURES = 1 << 21
MAX_PASSES_OVER_BIG_INPUT = 3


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
        self, stream: ExampleStream, request: Hyperparameters, resumed: OnlineModel | None = None
    ) -> None:
        self._stream, self._request, self._resumed = stream, request, resumed
        self._featurizer, self._noisy = stream.featurizer, stream.noisy
        if resumed and request.pairs and not _has_pairs(resumed, request.pairs):
            raise MismatchError("the resumed model keeps its own pairs; leave out `pairs=`")
        self._regress = stream.classes is None
        self._noise_rate = self._noisy.noise_rate if self._noisy else 0.0
        self._progress = Progress(self._regress)
        self.seems_ordered = False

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
            weights = self._for_ordered_pass(first, windows.exhausted)
            stream = itertools.chain(iter([first]), windows.rest())
            # The window's memory is free again once it has been learned.
            del first, windows

        def checkpoint(position: Position) -> None:
            if save and (self._regress or len(self._stream.class_names) > 1):
                save(self._model(weights, position))

        learner = OrderedLearner(weights, self._progress, every, checkpoint)
        if self._resumed and self._resumed.stopped_at:
            stream = learner.skip_to(self._resumed.stopped_at, stream)
        learner.learn(stream)
        return self._finished(weights, 1, None)

    def _for_ordered_pass(self, first: Examples, is_all: bool) -> Weights:
        recipe = first_recipe(
            self._request, self._featurizer, first.slice(0, OPENING_ROWS), self._regress
        )
        recipe = replace(recipe, baseline=recipe.baseline and self._stream.known <= 2)
        bits = self._request.bits or DEFAULT_BITS
        initializer = Initializer(recipe, self._featurizer.layout, bits, [0.0], self._noise_rate)
        # A short input keeps the first rate, so its parts give the same model as its whole.
        tunes = not (is_all or self._request.rate)
        weights = initializer.weights(
            tuning.rate_for_ordered_pass(initializer, first) if tunes else None
        )
        weights.add_outputs(self._stream.known)
        return weights

    def shuffled(self) -> TrainingRun:
        windows = Windows(self._stream, SHUFFLE_FEATURES)
        return self._here(windows, self._first(windows, shuffles_all=True))

    def tune_on(self, rows: HeldRows) -> Choice:
        """Choose the settings on rows that have been read already, for `learn_tuned`."""
        # Unless the user knows better, runs give rates that also hold up on later rows.
        folds = rows.folds if rows.validation.chosen else len(rows.folds)
        return self._choice(rows.examples, not self._rereads(rows), folds)

    def held_out_margins(self, rows: HeldRows, choice: Choice) -> Array:
        margins = np.vstack([tuning.margins_of(choice, rows.examples, f) for f in rows.folds])
        if not self._regress:
            return np.pad(margins, ((0, 0), (0, len(self._stream.class_names) - margins.shape[1])))
        return margins.clip(*self._stream.range or (-math.inf, math.inf))

    def learn_tuned(self, rows: HeldRows, choice: Choice) -> TrainingRun:
        weights, passes = choice.weights(), choice.passes
        learner = ShuffledLearner(weights, self._progress)
        if self._rereads(rows):
            passes, windows = self._passes(passes, rows.examples), Windows((), SHUFFLE_FEATURES)
        for _ in range(passes):
            learner.learn_pass(
                windows.over(self._stream) if self._rereads(rows) else [rows.examples]
            )
        learner.keep_average()
        return self._finished(weights, passes, choice.loss)

    def _rereads(self, rows: HeldRows) -> bool:
        return rows.is_sample and self._stream.rereadable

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

    def in_rounds(self, replicas: "Replicas", ordered: bool) -> TrainingRun:
        """Tune here, on the first rows, and learn elsewhere."""
        from hideleaf.analyst.learning.rounds import Replica

        windows = Windows(self._stream, ORDERED_TUNING_FEATURES if ordered else SHUFFLE_FEATURES)
        first = self._first(windows, shuffles_all=True)
        if windows.exhausted:
            # Tuning has to read these rows anyway, and averaging learns less from so few.
            log.warning("these rows fit in memory, so they are learned here, not on the cluster")
            return self._here(windows, first)
        if ordered and not self._resumed:
            weights, suited = self._for_ordered_pass(first, is_all=False), 1
        else:
            weights, suited, _ = self._tuned(first, fits=False)
        stream = self._stream
        weights.add_outputs(len(stream.class_names))
        replicas.start_from(Replica(weights, self._featurizer.views, stream.classes, ordered))

        def learn_pass(number: int) -> None:
            stream.rows = stream.skipped = 0
            for totals in replicas.learn_pass():
                stream.rows += totals.rows
                stream.skipped += totals.skipped
                stream.meet(np.array(totals.extremes))
                self._progress.merge(totals.progress, number)

        learn_pass(1)
        passes = self._passes(suited, first)
        for number in range(2, passes + 1):
            learn_pass(number)
        learned = replicas.fetch()
        stream.classes = learned.classes
        return self._finished(learned.weights, passes, None)

    def _tuned(self, first: Examples, fits: bool) -> tuple[Weights, int, float | None]:
        """Return the weights to start from, the passes that suit `first`, and its held-out loss."""
        if self._resumed:
            allowed = _allowed_passes(self._request.passes, fits, self._stream.rereadable)
            return self._resumed.for_learning(self._noise_rate), allowed[0], None
        choice = self._choice(first, fits, FOLDS)
        self.seems_ordered = fits and first.looks_ordered
        return choice.weights(), choice.passes, choice.loss if fits else None

    def _choice(self, first: Examples, fits: bool, folds: list[Fold] | int) -> Choice:
        allowed = _allowed_passes(self._request.passes, fits, self._stream.rereadable)
        # Nothing is read during tuning, so free the reader's buffers for the trial weights.
        pa.default_memory_pool().release_unused()
        starts = [self._initializer(first, fits)]
        # The effects of randomized columns are added in the label's own units.
        if self._regress and not self._stream.plan.public.randomizes and suits_poisson(first):
            starts.append(replace(starts[0], recipe=replace(starts[0].recipe, log_link=True)))
        return tuning.choose_by_holding_out(starts, first, allowed, bool(self._request.rate), folds)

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
        if windows.exhausted:
            self._stream.require_something_to_learn()
        assert first
        if (
            not (shuffles_all and windows.exhausted)
            and first.rows >= FEW_ROWS
            and first.looks_sorted
        ):
            log.warning(
                "%s seems sorted by its label, which spoils learning: shuffle it",
                self._stream.source,
            )
        return first

    def _model(self, weights: Weights, position: Position | None = None) -> OnlineModel:
        stream, resumed = self._stream, self._resumed
        # A checkpoint may not yet have reached a class that its batch has already named.
        met = stream.class_names[: len(weights.bias) + weights.recipe.baseline]
        model = OnlineModel.of_learner(stream.plan, self._featurizer, met, weights, position)
        if not resumed:
            return replace(model, range=stream.range)
        # These rows cannot stand for those of an earlier model that kept no range.
        known = resumed.range and stream.extremes
        return replace(model, range=widened(resumed.range, *known) if known else resumed.range)

    def _profiled(self, model: OnlineModel) -> OnlineModel:
        profile = self._stream.profile(model.knows, model.weights.bits)
        # A checkpoint's rows have been read again.
        if (resumed := self._resumed) and not resumed.stopped_at:
            return replace(model, profile=resumed.profile and profile.after(resumed.profile))
        return replace(model, profile=profile)

    def _finished(self, weights: Weights, passes: int, held_out_loss: float | None) -> TrainingRun:
        stream = self._stream
        stream.require_something_to_learn()
        if not (math.isfinite(self._progress.mean) and np.isfinite(weights.bias).all()):
            raise HideleafError(
                "training overflowed; lower `rate=`, or rescale the label or weights"
            )
        if weights.recipe.log_link and stream.extremes[0] < 0:
            log.warning(
                "this model learned first from labels that were never negative, and predicts no "
                "negative one; train afresh on rows that begin with some"
            )
        model, losses = self._profiled(self._model(weights)), (self._progress.mean, held_out_loss)
        return TrainingRun(model, stream.rows, stream.skipped, passes, weights.load(), *losses)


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
