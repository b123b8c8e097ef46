"""Choose the learning rates and the number of passes, at a bounded cost."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hideleaf.analyst.learning.examples import Examples
from hideleaf.analyst.learning.metrics import losses_of
from hideleaf.analyst.learning.recipes import Initializer
from hideleaf.analyst.learning.validation import Fold, folds_of_runs
from hideleaf.analyst.learning.weights import Weights
from hideleaf.core.arrays import Array
from hideleaf.spec.notices import report_progress

MIN_RATE, MAX_RATE = 0.0005, 3.0
MAX_PASSES = 30
UPDATES_PER_TRIAL = 150_000_000
STEPS_PER_PASS = 4


@dataclass(frozen=True, repr=False)
class Choice:
    initializer: Initializer
    rate: float
    pair_rate: float
    passes: int
    loss: float

    def weights(self) -> Weights:
        return self.initializer.weights(self.rate, self.pair_rate)


Trial = Callable[[float, float], Choice]


def shuffled_steps(rows: Array, shuffler: np.random.Generator) -> list[Array]:
    """Split one shuffled pass into steps. The weights after each are averaged into the model."""
    return np.array_split(shuffler.permutation(rows), STEPS_PER_PASS)


def rate_for_ordered_pass(initializer: Initializer, examples: Examples) -> float:
    """Judge rates by progressive loss on the later half, which is more like the rows to come."""
    linear = replace(initializer, recipe=replace(initializer.recipe, pairs=(), factored=()))
    half = examples.rows // 2

    def trial(rate: float, pair_rate: float) -> Choice:
        weights = linear.weights(rate)
        weights.add_outputs(0 if initializer.recipe.regress else int(examples.targets.max()) + 1)
        weights.learn(examples.slice(0, half))
        return Choice(linear, rate, pair_rate, 1, weights.learn(examples.slice(half)))

    return _hill_climb([trial], initializer.recipe.rate, 0.0, [(2, 1)]).rate


def choose_by_holding_out(
    initializers: Sequence[Initializer],
    examples: Examples,
    passes: range,
    fixed_rate: bool,
    folds: list[Fold] | int,
) -> Choice:
    """Judge each setting by its best number of shuffled passes, among `passes`.

    The best of `initializers` has its rates tuned. `folds` may be a limit on folds of runs.
    """
    recipe = initializers[0].recipe
    terms = examples.size + examples.rows * (len(recipe.pairs) + len(recipe.factored) ** 2)
    affordable_passes = UPDATES_PER_TRIAL / (terms * len(initializers[0].biases))
    # Where even a few passes cost too much, the trials see only some of the rows.
    share, max_folds = affordable_passes / 2, max(1, int(affordable_passes / 10))
    if isinstance(folds, int):
        examples = examples.slice(0, max(1000, int(examples.rows * share)))
        used = folds_of_runs(examples.rows, min(folds, max_folds))
    else:
        used = [Fold(*(_thinned(rows, share) for rows in fold)) for fold in folds[:max_folds]]
    used = [fold.for_outputs(len(initializers[0].biases)) for fold in used]
    max_passes = min(passes[-1], max(4, int(affordable_passes / len(used))))
    held_weight = sum(float(examples.weights[fold.held].sum()) for fold in used) or 1.0

    def trial(initializer: Initializer, rate: float, pair_rate: float) -> Choice:
        # Folds run side by side, so that each stops at the pass that is best for all.
        curves = [
            _held_out_losses(initializer.weights(rate, pair_rate), examples, fold) for fold in used
        ]
        best = Choice(initializer, rate, pair_rate, passes[0], np.inf)
        for done in range(1, max_passes + 1):
            loss = sum(map(next, curves)) / held_weight
            if done <= passes[0] or loss < best.loss * (1 - 1e-4):
                best = Choice(initializer, rate, pair_rate, max(done, passes[0]), loss)
            elif done >= best.passes + 2:
                break
        return best

    moves = [] if fixed_rate else [(2, 2)]
    if recipe.pair_rate and not recipe.l1:
        moves += [(1, 2)] if fixed_rate else [(1, 2), (2, 1)]
    trials = [functools.partial(trial, each) for each in initializers]
    return _hill_climb(trials, recipe.rate, recipe.pair_rate, moves)


def _hill_climb(
    trials: Sequence[Trial], rate: float, pair_rate: float, moves: list[tuple[int, int]]
) -> Choice:
    """Take the trial that starts best, and scale its two rates by each move, up or down, for as
    long as that lowers the loss."""

    @functools.cache
    def tried(trial: Trial, rate: float, pair_rate: float) -> Choice:
        report_progress(f"trying a learning rate of {rate:.3g}")
        choice = trial(rate, pair_rate)
        return choice if math.isfinite(choice.loss) else replace(choice, loss=math.inf)

    trial = min(trials, key=lambda each: tried(each, rate, pair_rate).loss)
    best = tried(trial, rate, pair_rate)
    for factor, pair_factor in moves:
        for power in (-1, 1):
            while True:
                rates = best.rate * factor**power, best.pair_rate * pair_factor**power
                in_range = min(filter(None, rates)) >= MIN_RATE and max(rates) <= MAX_RATE
                if not in_range or tried(trial, *rates).loss >= best.loss:
                    break
                best = tried(trial, *rates)
    return best


def _thinned(rows: Array, share: float) -> Array:
    count = min(len(rows), max(1000, int(len(rows) * share)))
    return np.sort(np.random.default_rng(0).permutation(rows)[:count])


def margins_of(choice: Choice, examples: Examples, fold: Fold) -> Array:
    """Return the margins of a fold's held rows, from a model that learned the others."""
    passes = _held_out_margins(choice.weights(), examples, fold)
    return next(itertools.islice(passes, choice.passes - 1, None))


def _held_out_margins(weights: Weights, examples: Examples, fold: Fold) -> Iterator[Array]:
    """Yield, after each pass, the held rows' margins under that pass's averaged weights."""
    shuffler = np.random.default_rng(0)
    learn, margins = weights.learner(examples), weights.scorer(examples)
    while True:
        total = np.zeros(())
        for number, step in enumerate(shuffled_steps(fold.learned, shuffler), 1):
            learn(step)
            total = total + number * margins(fold.held)
        yield weights.in_label_units(total / sum(range(STEPS_PER_PASS + 1)))


def _held_out_losses(weights: Weights, examples: Examples, fold: Fold) -> Iterator[float]:
    for margins in _held_out_margins(weights, examples, fold):
        losses = losses_of(margins, examples.targets[fold.held], weights.noise_rate)
        yield float((losses * examples.weights[fold.held]).sum())
