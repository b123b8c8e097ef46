"""Passes that shuffle a window of rows at a time, and average the weights."""

from collections.abc import Iterable

import numpy as np

from hideleaf.analyst.learning.examples import Examples
from hideleaf.analyst.learning.progress import Progress
from hideleaf.analyst.learning.tuning import shuffled_steps
from hideleaf.analyst.learning.weights import Weights
from hideleaf.core.arrays import Array
from hideleaf.core.kernels import bare_kernel

SHUFFLE_FEATURES = 1 << 24


class ShuffledLearner:
    """Averages the weights over the last pass, with the n-th step weighted by n."""

    def __init__(self, weights: Weights, progress: Progress) -> None:
        self._weights, self._progress = weights, progress
        # The seed makes training repeatable. This shuffle protects nobody.
        self._shuffler = np.random.default_rng(0)
        self._means = [
            np.zeros((len(part), part.shape[1] - 1), np.float32) for part in self._parts()
        ]
        self._passes = 0

    def learn_pass(self, windows: Iterable[Examples]) -> None:
        self._passes += 1
        steps = (
            (window, rows)
            for window in windows
            for rows in shuffled_steps(np.arange(window.rows), self._shuffler)
        )
        for number, (window, rows) in enumerate(steps, 1):
            if not self._weights.recipe.regress:
                self._weights.add_outputs(int(window.targets.max()) + 1)
            loss = self._weights.learn(window, rows)
            self._progress.add(len(rows), float(window.weights[rows].sum()), loss, self._passes)
            for index, part in enumerate(self._parts()):
                if late := len(part) - len(self._means[index]):
                    self._means[index] = np.pad(self._means[index], ((0, late), (0, 0)))
                _move_towards(self._means[index], part, np.float32(2 / (number + 1)))

    def keep_average(self) -> None:
        for mean, part in zip(self._means, self._parts(), strict=True):
            part[:, :-1] = mean

    def _parts(self) -> list[Array]:
        """An average would undo L1's zeros."""
        return [] if self._weights.recipe.l1 else self._weights.parts


@bare_kernel
def _move_towards(mean: Array, part: Array, share: np.float32) -> None:
    for slot in range(len(mean)):
        for index in range(mean.shape[1]):
            mean[slot, index] += share * (part[slot, index] - mean[slot, index])
