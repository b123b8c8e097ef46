"""A Gaussian prior on each column's effects, whose size and smoothness are estimated too."""

from collections.abc import Sequence

import numpy as np

from hideleaf.core.arrays import Array

# An effect's standard deviation, in log odds or in the label's spread.
_SIZES = np.geomspace(0.01, 2.0, 12)
# The part of an ordered column's variance that neighbouring bins share.
_SMOOTHNESS = (0.0, 0.8, 0.97, 1.0)
# Before any evidence a column more likely matters little than much, so noise alone moves little.
_SIZE_ODDS = _SIZES**-0.5 / (_SIZES**-0.5).sum()
_COLUMNS_OF_PRIOR_EVIDENCE = 3
# Newer evidence replaces older unless it has less than this part of its precision.
_STALE = 0.2


class Prior:
    """`places` puts a column's ordered bins on a scale from 0 to 1, and is NaN for the others."""

    def __init__(self, places: Array) -> None:
        gaps = abs(places[:, None] - places)
        smooth = np.nan_to_num(np.exp(-gaps / 0.7) * 2)
        np.fill_diagonal(smooth, np.where(np.isnan(places), 1, 2))
        ordered = np.count_nonzero(~np.isnan(places)) > 2
        identity = np.eye(len(places))
        self._shapes = [s * smooth + (1 - s) * identity for s in _SMOOTHNESS] if ordered else []
        self._most_precise, self._logs = 0.0, np.zeros(0)
        self.covariance = np.ones(len(places))
        """A matrix or, where the bins are independent, its diagonal."""

    def evidence(self, effects: Array, precisions: Array) -> Array:
        """Return the log likelihood of each smoothness and size, given noisy effects by output."""
        # A close fit has so little curvature that its gradient says nothing of the effects' size.
        if precisions.sum() < self._most_precise * _STALE:
            return self._logs
        self._most_precise = max(self._most_precise, precisions.sum())
        logs = self._logs = np.zeros((len(self._shapes) or 1, len(_SIZES)))
        for effect, precision in zip(effects.T, precisions.T, strict=True):
            root = np.sqrt(precision)
            for row, shape in zip(logs, self._shapes or [None], strict=True):
                spectrum, seen, level = precision, root * effect, root
                if shape is not None:
                    spectrum, axes = np.linalg.eigh(root[:, None] * shape * root)
                    seen, level = seen @ axes, level @ axes
                variances = 1 + np.outer(_SIZES**2, spectrum.clip(min=0))
                # The bias takes whatever all bins have in common, so that is integrated out.
                of_level = (level**2 / variances).sum(axis=1)
                explained = (level * seen / variances).sum(axis=1) ** 2 / of_level
                row -= (np.log(variances) + seen**2 / variances).sum(axis=1) / 2
                row += (explained - np.log(of_level)) / 2
        return logs

    def settle(self, posterior: Array) -> None:
        # A mean of the variances would be ruled by large sizes that the evidence cannot exclude.
        variance = float(posterior.sum(axis=0) @ _SIZES) ** 2
        shapes = np.tensordot(posterior.sum(axis=1), self._shapes, 1) if self._shapes else None
        self.covariance = variance * (np.ones(len(self.covariance)) if shapes is None else shapes)

    def shrink(self, effects: Array, precisions: Array) -> Array:
        """Return the posterior mean, apart from what all bins have in common."""
        shrunk = np.empty(effects.shape)
        for output, (effect, precision) in enumerate(zip(effects.T, precisions.T, strict=True)):
            sides = np.column_stack([effect, np.ones(len(effect))])
            if self._shapes:
                solved = np.linalg.solve(self.covariance + np.diag(1 / precision), sides)
            else:
                solved = sides / (self.covariance + 1 / precision)[:, None]
            pull = solved[:, 0] - solved[:, 1] * solved[:, 0].sum() / solved[:, 1].sum()
            shrunk[:, output] = self.covariance @ pull if self._shapes else self.covariance * pull
        return shrunk

    def trust(self, precisions: Array) -> Array:
        """Return the share of each bin's noise that shrinking lets through."""
        if not self._shapes:
            return np.asarray(1 / (1 + 1 / (self.covariance[:, None] * precisions)))
        inverses = (np.linalg.inv(self.covariance + np.diag(1 / each)) for each in precisions.T)
        return np.column_stack([(self.covariance * each).sum(axis=1) for each in inverses])


def fit_priors(
    priors: Sequence[Prior], effects: Sequence[Array], precisions: Sequence[Array]
) -> None:
    """Columns inform one another: where most matter little, so probably does a doubtful one."""
    logs = [prior.evidence(*each) for prior, *each in zip(priors, effects, precisions, strict=True)]
    likelihoods, odds = [np.exp(each - each.max()) for each in logs], _SIZE_ODDS
    for _ in range(10):
        posteriors = [each * odds / (each * odds).sum() for each in likelihoods]
        odds = (
            sum(each.sum(axis=0) for each in posteriors) + _COLUMNS_OF_PRIOR_EVIDENCE * _SIZE_ODDS
        )
    for prior, posterior in zip(priors, posteriors, strict=True):
        prior.settle(posterior)
