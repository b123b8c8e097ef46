"""Draw rows of bins that follow noisy tables of pairs.

Columns are drawn one after another. Each follows a softmax of one parameter for its bin and one
for each measured pair with an earlier column. The parameters are fitted on rows drawn so far, by
proportional fitting with a ridge that grows with the noise.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hideleaf.core.arrays import Array
from hideleaf.curator.balancing import MAX_COLUMNS, balanced_draw
from hideleaf.curator.measurements import Marginal

RIDGE = 0.12


@dataclass(frozen=True, repr=False)
class MeasuredPair:
    marginal: Marginal
    counts: Array
    sigma: float

    def ending_in(self, column: int) -> "MeasuredPair":
        if self.marginal.columns[1] == column:
            return self
        turned = Marginal(self.marginal.columns[::-1], self.marginal.groups[::-1])
        return MeasuredPair(turned, self.counts.T, self.sigma)

    def dependence(self) -> float:
        apart = np.outer(self.counts.sum(axis=1), self.counts.sum(axis=0)) / max(
            1, self.counts.sum()
        )
        return max(1.0, float(abs(self.counts - apart).sum()) - 0.8 * self.sigma * self.counts.size)


class _Conditional:
    """One column, given the earlier columns of its measured pairs."""

    def __init__(self, counts: Array, pairs: Sequence[MeasuredPair]) -> None:
        self._counts, self._pairs = counts, pairs
        self._own = (counts / counts.sum()).astype(np.float32)
        self._parameters = [np.zeros(pair.counts.shape) for pair in pairs]

    def _kinds(self, rows: Array) -> tuple[Array, list[Array]]:
        """Number the different combinations of the earlier columns' groups."""
        groups = [
            pair.marginal.groups[0][rows[:, pair.marginal.columns[0]]] for pair in self._pairs
        ]
        firsts, kinds = np.zeros(1, int), np.zeros(len(rows), int)
        for each in groups:
            _, firsts, kinds = np.unique(kinds * (each.max() + 1) + each, True, True)
        return kinds, [each[firsts] for each in groups]

    def fit(self, rows: Array, sweeps: int) -> None:
        kinds, groups = self._kinds(rows)
        sizes = (np.bincount(kinds) * self._counts.sum() / len(rows)).astype(np.float32)
        odds = np.tile(self._own, (len(sizes), 1))
        members = [
            sparse.csc_array(
                (sizes, each, np.arange(len(sizes) + 1)), (len(pair.counts), len(sizes))
            )
            for each, pair in zip(groups, self._pairs, strict=True)
        ]
        for _ in range(sweeps * bool(self._pairs)):
            for pair, parameters, each, member in zip(
                self._pairs, self._parameters, groups, members, strict=True
            ):
                own = pair.marginal.groups[1]
                fitted = member @ odds @ np.eye(pair.counts.shape[1])[own]
                change = _step(fitted, pair.counts, parameters, RIDGE * pair.sigma + 0.1)
                parameters += change
                odds *= np.exp(change, dtype=np.float32)[:, own][each]
                odds /= odds.sum(axis=1, keepdims=True)
            correction = (self._counts / (sizes @ odds + 1e-9)).clip(0.1, 10).astype(np.float32)
            self._own *= correction
            odds *= correction
            odds /= odds.sum(axis=1, keepdims=True)

    def draw(self, rows: Array, others: Sequence[int], generator: np.random.Generator) -> Array:
        kinds, groups = self._kinds(rows)
        logs = np.zeros((kinds.max() + 1, len(self._own)), np.float32)
        for pair, parameters, each in zip(self._pairs, self._parameters, groups, strict=True):
            logs += parameters.astype(np.float32)[:, pair.marginal.groups[1]][each]
        logs[:, self._own == 0] = -np.inf
        odds = self._own * np.exp(logs - logs.max(axis=1, keepdims=True))
        earlier = dict.fromkeys([*(pair.marginal.columns[0] for pair in self._pairs), *others])
        return balanced_draw(odds, kinds, rows[:, list(earlier)[:MAX_COLUMNS]], generator)


def _step(fitted: Array, measured: Array, parameters: Array, ridge: float) -> Array:
    """Solve measured - fitted = ridge * parameter in each cell, up to a constant for each row,
    since a row's total is set by the earlier column."""
    change, totals = np.zeros(fitted.shape), fitted.sum(axis=1, keepdims=True)
    for _ in range(3):
        now = fitted * np.exp(change)
        now *= totals / (now.sum(axis=1, keepdims=True) + 1e-12)
        gaps, weights = measured - now - ridge * (parameters + change), now / (now + ridge)
        level = (weights * gaps).sum(axis=1, keepdims=True) / (
            weights.sum(axis=1, keepdims=True) + 1e-12
        )
        change += ((gaps - level) / (now + ridge)).clip(-1, 1)
    return change


class Chain:
    def __init__(self, counts: Sequence[Array], pairs: Sequence[MeasuredPair]) -> None:
        """Place next the column that is most tied to those already placed."""
        ties = np.zeros((len(counts), len(counts)))
        for pair in pairs:
            ties[pair.marginal.columns] += pair.dependence()
        ties += ties.T
        self._steps: dict[int, _Conditional] = {}
        while len(self._steps) < len(counts):
            pull = ties[list(self._steps)].sum(axis=0) + 1e-3 * ties.sum(axis=0)
            pull[list(self._steps)] = -1
            column = int(pull.argmax())
            own = [pair.ending_in(column) for pair in pairs if column in pair.marginal.columns]
            earlier = [pair for pair in own if pair.marginal.columns[0] in self._steps]
            self._steps[column] = _Conditional(counts[column], earlier)

    def draw(self, count: int, generator: np.random.Generator, sweeps: int = 0) -> Array:
        """With `sweeps`, fit each column on the way."""
        rows = np.zeros((count, len(self._steps)), np.uint16, order="F")
        for done, (column, conditional) in enumerate(self._steps.items()):
            if sweeps:
                conditional.fit(rows, sweeps)
            rows[:, column] = conditional.draw(rows, list(self._steps)[:done], generator)
        return rows
