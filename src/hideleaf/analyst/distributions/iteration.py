"""The Bayes iteration (Agrawal and Srikant, SIGMOD 2000), which is EM for a known channel.

With h the tally of reports, repeat f <- f * M^T (h / M f). For a number, each iterate is blended
with its (1, 2, 1) / 4 smoothing, at a weight chosen by how well it predicts held-out reports.
Everything here is a joint distribution of groups by states; one column alone is one group.
"""

from dataclasses import dataclass

import numpy as np

from hideleaf.core.arrays import Array

WEIGHTS = np.array([1, 0.3, 0.1, 0.03, 0.01, 0.003, 0])
FOLDS, ROUNDS = 5, 3000
_ROUNDS_BETWEEN_CHECKS = 50
# Shares stay above this, because arithmetic on denormal floats is a hundred times as slow.
_FLOOR = 1e-12


@dataclass(frozen=True, repr=False)
class Axis:
    """One column's channel matrix. Its first `ordered` states are the bins of a number."""

    matrix: Array
    ordered: int = 0
    set_size: int = 1
    spikes: tuple[int, ...] = ()
    """The bins that hold a point mass."""
    bands: tuple[int, ...] = ()
    """For a sampled number, the first state of each band."""

    @property
    def is_invertible(self) -> bool:
        """True of a category's own channel, and of whatever is seen exactly."""
        outputs, states = self.matrix.shape
        return outputs == states and (not self.ordered or bool(self.matrix.trace() > states - 1e-6))

    def with_spikes_apart(self) -> "Axis":
        """Give each point mass one more state, which is not smoothed."""
        matrix = np.hstack([self.matrix, self.matrix[:, list(self.spikes)]])
        return Axis(matrix, self.ordered, self.set_size)

    def gathered(self, shares: Array) -> Array:
        """Undo that, in the last axis of some shares."""
        states = self.matrix.shape[1]
        gathered = shares[..., :states].copy()
        gathered[..., list(self.spikes)] += shares[..., states:]
        return gathered


ONE_GROUP = Axis(np.ones((1, 1)))


def smooth(shares: Array, ordered: int, weight: Array | float) -> None:
    """Blend the first `ordered` entries of the last axis with their neighbours, in place."""
    if ordered > 1:
        flow = (shares[..., 1:ordered] - shares[..., : ordered - 1]) * (weight / 4)
        shares[..., : ordered - 1] += flow
        shares[..., 1:ordered] -= flow


def expected(shares: Array, axis: Axis, groups: Axis = ONE_GROUP) -> Array:
    """Return the distribution of reports that these shares would give."""
    return _through(shares, groups.matrix, axis.matrix.T)


def _through(tables: Array, left: Array, right: Array) -> Array:
    product: Array = (tables.reshape(-1, len(right)) @ right).reshape(*tables.shape[:-1], -1)
    return product if left.size == 1 else left @ product


def iterate(
    tallies: Array,
    weights: Array,
    axis: Axis,
    groups: Axis = ONE_GROUP,
    rounds: int = ROUNDS,
    start: Array | float = 1.0,
) -> Array:
    """Fit each of `tallies` (fits by group outputs by outputs) at its own smoothing weight."""
    forward, backward = (np.ascontiguousarray(m, np.float32) for m in (axis.matrix.T, axis.matrix))
    mixing = groups.matrix.astype(np.float32)
    for matrix in (forward, backward, mixing):
        np.maximum(matrix, _FLOOR, out=matrix)
    seen = (tallies / tallies.sum(axis=(1, 2), keepdims=True).clip(min=_FLOOR)).astype(np.float32)
    shape = len(tallies), mixing.shape[1], len(forward)
    fitted = np.full(shape, start, np.float32)
    moving, blend = np.arange(len(tallies)), weights.astype(np.float32)[:, None, None]
    for _ in range(0, rounds, _ROUNDS_BETWEEN_CHECKS):
        shares, observed, weight = fitted[moving], seen[moving], blend[moving]
        for _ in range(_ROUNDS_BETWEEN_CHECKS):
            shares *= _through(observed / _through(shares, mixing, forward), mixing.T, backward)
            smooth(shares, axis.ordered, weight)
            smooth(shares.swapaxes(1, 2), groups.ordered, weight)
            np.maximum(shares, _FLOOR, out=shares)
        changed = abs(shares - fitted[moving]).sum(axis=(1, 2)) > 2e-5
        fitted[moving] = shares
        if not len(moving := moving[changed]):
            break
    result: Array = fitted / fitted.sum(axis=(1, 2), keepdims=True, dtype=float)
    return result


def reconstruct(tally: Array, axis: Axis, groups: Axis = ONE_GROUP) -> tuple[Array, float]:
    """Return the shares (groups by states) behind a tally, and the likeliest smoothing weight."""
    if axis.spikes or groups.spikes:
        shares, weight = reconstruct(tally, axis.with_spikes_apart(), groups.with_spikes_apart())
        return groups.gathered(axis.gathered(shares).T).T, weight
    if not (axis.ordered or groups.ordered):
        return _most_likely(tally, axis, groups), 0.0
    # The seed makes results repeatable. This split protects nobody.
    folds = np.random.default_rng(0).multinomial(tally.astype(np.int64), [1 / FOLDS] * FOLDS)
    held_out = np.tile(np.moveaxis(folds, -1, 0), (len(WEIGHTS), 1, 1))
    fits = iterate(tally - held_out, WEIGHTS.repeat(FOLDS), axis, groups)
    scores = (held_out * np.log(expected(fits, axis, groups) + 1e-300)).reshape(len(WEIGHTS), -1)
    # Averaging the fits of weights that predict about equally well lowers the variance.
    odds = np.exp(scores.sum(axis=1) - scores.sum(axis=1).max())
    likely = odds > 0.01
    fits = iterate(np.tile(tally, (likely.sum(), 1, 1)), WEIGHTS[likely], axis, groups)
    return np.average(fits, axis=0, weights=odds[likely]), float(WEIGHTS[odds.argmax()])


def unbiased(tally: Array, axis: Axis, groups: Axis = ONE_GROUP) -> Array:
    """Invert the channels of categories. Some of the shares may come out below zero."""
    by_group = np.linalg.solve(groups.matrix, tally / tally.sum())
    return np.linalg.solve(axis.matrix, by_group.T).T


def _most_likely(tally: Array, axis: Axis, groups: Axis) -> Array:
    """Where the inverse is a distribution it is the iteration's limit, and otherwise near it."""
    if not (axis.is_invertible and groups.is_invertible):
        return np.asarray(iterate(tally[None], np.zeros(1), axis, groups)[0])
    inverse = unbiased(tally, axis, groups)
    if inverse.min() > -_FLOOR:
        return inverse.clip(min=0)
    start = inverse.clip(min=0.01 / inverse.size)
    fitted: Array = iterate(tally[None], np.zeros(1), axis, groups, start=start)[0]
    return fitted
