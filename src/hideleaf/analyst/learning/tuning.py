"""Choose the learning rates and the number of passes, at a bounded cost."""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from hideleaf.analyst.learning.examples import Examples
from hideleaf.analyst.learning.metrics import row_losses
from hideleaf.analyst.learning.recipes import Initializer
from hideleaf.analyst.learning.weights import Weights
from hideleaf.core.arrays import Array
from hideleaf.spec.notices import report_progress

MIN_RATE, MAX_RATE = 0.0005, 3.0
MAX_PASSES = 30
UPDATES_PER_TRIAL = 150_000_000
FOLDS = 6
TARGET_HELD_OUT_ROWS = 40_000
STEPS_PER_PASS = 4


@dataclass(frozen=True)
class Choice:
    rate: float
    pair_rate: float
    passes: int
    loss: float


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
        return Choice(rate, pair_rate, 1, weights.learn(examples.slice(half)))

    return _hill_climb(trial, initializer.recipe.rate, 0.0, [(2, 1)]).rate


def choose_by_holding_out(
    initializer: Initializer, examples: Examples, passes: range, fixed_rate: bool
) -> Choice:
    """Judge each setting by its best number of shuffled passes, among `passes`."""
    recipe = initializer.recipe
    terms = examples.size + examples.rows * (len(recipe.pairs) + len(recipe.factored) ** 2)
    affordable_passes = UPDATES_PER_TRIAL / (terms * len(initializer.biases))
    # Where even a few passes cost too much, the trials see only the first rows.
    examples = examples.slice(0, max(1000, int(examples.rows * affordable_passes / 2)))
    folds = _folds(examples.rows, max_folds=max(1, int(affordable_passes / 10)))
    max_passes = min(passes[-1], max(4, int(affordable_passes / len(folds))))
    held_weight = sum(float(examples.weights[held].sum()) for held in folds) or 1.0

    def trial(rate: float, pair_rate: float) -> Choice:
        # Folds run side by side, so that each stops at the pass that is best for all.
        curves = [
            _held_out_losses(initializer.weights(rate, pair_rate), examples, held) for held in folds
        ]
        best = Choice(rate, pair_rate, passes[0], np.inf)
        for done in range(1, max_passes + 1):
            loss = sum(map(next, curves)) / held_weight
            if done <= passes[0] or loss < best.loss * (1 - 1e-4):
                best = Choice(rate, pair_rate, max(done, passes[0]), loss)
            elif done >= best.passes + 2:
                break
        return best

    moves = [] if fixed_rate else [(2, 2)]
    if recipe.pair_rate and not recipe.l1:
        moves += [(1, 2)] if fixed_rate else [(1, 2), (2, 1)]
    return _hill_climb(trial, recipe.rate, recipe.pair_rate, moves)


def _hill_climb(
    trial: Trial, rate: float, pair_rate: float, moves: list[tuple[int, int]]
) -> Choice:
    """Scale the two rates by each move, up or down, for as long as that lowers the loss."""

    @functools.cache
    def tried(rate: float, pair_rate: float) -> Choice:
        report_progress(f"trying a learning rate of {rate:.3g}")
        choice = trial(rate, pair_rate)
        return choice if math.isfinite(choice.loss) else replace(choice, loss=math.inf)

    best = tried(rate, pair_rate)
    for factor, pair_factor in moves:
        for power in (-1, 1):
            while True:
                rates = best.rate * factor**power, best.pair_rate * pair_factor**power
                in_range = min(filter(None, rates)) >= MIN_RATE and max(rates) <= MAX_RATE
                if not in_range or tried(*rates).loss >= best.loss:
                    break
                best = tried(*rates)
    return best


def _folds(rows: int, max_folds: int) -> list[Array]:
    """Hold out runs of neighbouring rows: single rows would leak in a file in time order."""
    run_of_row = (rows - 1 - np.arange(rows)) * min(rows, 3 * FOLDS) // rows
    count = min(FOLDS, max_folds, rows, -(-TARGET_HELD_OUT_ROWS * FOLDS // rows))
    return [run_of_row % FOLDS == fold for fold in range(count)]


def _held_out_losses(weights: Weights, examples: Examples, held: Array) -> Iterator[float]:
    """Yield, after each pass, the summed held-out loss of that pass's averaged weights."""
    held_rows, other_rows = np.flatnonzero(held), np.flatnonzero(~held)
    shuffler = np.random.default_rng(0)
    while True:
        margins = []
        for step in shuffled_steps(other_rows, shuffler):
            weights.learn(examples, step)
            margins.append(weights.margins(examples, held_rows))
        averaged = np.average(margins, axis=0, weights=np.arange(1, STEPS_PER_PASS + 1))
        losses = row_losses(
            weights.recipe, averaged, examples.targets[held_rows], weights.noise_rate
        )
        yield float((losses * examples.weights[held_rows]).sum())
