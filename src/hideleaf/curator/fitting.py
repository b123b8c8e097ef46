"""Fit an additive model from noisy sums of residuals.

Every step measures the whole gradient, and moves each column's effects towards their posterior
under that column's prior. Steps are damped by how much the columns overlap, and the later iterates
are averaged, which pools their noise.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.curator.column import ColumnDomain
from hideleaf.curator.measurements import PrivateTable
from hideleaf.curator.priors import Prior, fit_priors
from hideleaf.curator.refining import class_curvature, refined
from hideleaf.curator.residuals import MAX_LOSS, Iterate
from hideleaf.spec.binning import FIRST_VALUE_BIN
from hideleaf.spec.notices import report_progress

# Shares of what is left: the first look at each column, its overlap, and the closing figure.
FIRST_LOOK, OVERLAP, CLOSING = 0.1, 0.01, 0.02
# The priors are fitted again after each stage. Each has its steps and its part of the budget.
STAGES = ((5, 0.1), (7, 0.2), (14, 0.7))
MOMENTUM, MAX_MOVE = 0.35, 1.0
# How far the bias may be off at first, and may move in a step, as standard deviations.
BIAS_DOUBT, BIAS_DRIFT = 0.3, 0.05
# Errors are clipped at this many of their standard deviations. A long tail gets more, at the price
# of noise, because clipping it pulls predictions from the mean towards the median.
MIN_CLIP, MAX_CLIP = 2.5, 8.0
_RESOLUTION = 200
LENGTH, SPREAD, GAIN = range(-3, 0)


@dataclass(frozen=True, repr=False)
class Fit:
    effects: list[Array]
    """For each column, what each bin adds to each class's margin, or to the number."""
    bias: Array
    loss: float
    """The log loss or the mean squared error to expect on new rows."""
    constant_loss: float
    error: float
    """The standard error of the gap between the two."""


def fit_additive(
    table: PrivateTable,
    columns: Sequence[ColumnDomain],
    label: ColumnDomain,
    like: Array | None = None,
) -> Fit:
    """Spend all that is left. The table's binned rows are these columns, whose counts are known.

    `like` has the bins of synthetic rows, if there are any.
    """
    descent, budget = _Descent(table, columns, label), table.accountant.left
    descent.look(budget * FIRST_LOOK, budget * OVERLAP)
    for steps, part in STAGES:
        descent.run(steps, budget * (1 - FIRST_LOOK - OVERLAP - CLOSING) * part)
    if like is not None:
        descent.refine(like)
    return descent.finish(table.accountant.left)


class _Descent:
    def __init__(
        self, table: PrivateTable, columns: Sequence[ColumnDomain], label: ColumnDomain
    ) -> None:
        self._table, self._priors = table, [Prior(_places(column)) for column in columns]
        self._cuts = np.cumsum([column.binning.size for column in columns])[:-1]
        self._model, self._rows = _constant(label)
        labelled = self._rows / label.counts.sum()
        # A bin that seems empty may hold a few rows, whose steps must not be taken as huge.
        self._counts = (
            np.concatenate([c.counts + 0.001 * c.counts.sum() for c in columns])[:, None] * labelled
        )
        self._set_curvature(np.zeros((len(self._counts), len(self._model.bias))))
        self._model = self._model._replace(weights=np.zeros(self._curvature.shape))
        self._emphasis, self._damping = np.ones(len(columns)), float(len(columns))
        self._noise = np.ones(self._counts.shape)
        self._doubt = np.full(len(self._model.bias), BIAS_DOUBT**2)
        self._steps: list[tuple[Iterate, Array, Array]] = []
        """The last stage's models, each with its noisy sums and their variance."""

    def _by_column(self, *arrays: Array) -> list[tuple[Array, ...]]:
        return list(zip(*(np.split(each, self._cuts) for each in arrays), strict=True))

    def _set_curvature(self, moves: Array) -> None:
        """Work out each bin's curvature, and its residuals' variance, from its own class shares."""
        model = self._model
        if not len(model.basis):
            self._curvature, self._variance = (
                self._counts / model.clip,
                self._counts / model.clip**2,
            )
            return
        base = np.exp(-model.baseline)
        shares = base + moves @ model.basis.T @ (np.diag(base) - np.outer(base, base))
        shares = shares.clip(min=base / 4)
        shares /= shares.sum(axis=1, keepdims=True)
        self._curvature, self._variance = (self._counts * x for x in class_curvature(shares, model))

    def _measure(self, model: Iterate, share: float) -> tuple[Array, Array, float]:
        """Return the summed residuals, their noise's variance, and a row's mean squared one."""
        emphasis = np.ceil(_RESOLUTION * self._emphasis / self._emphasis.max()).astype(np.int64)
        of_length = math.ceil(0.15 * np.linalg.norm(emphasis))
        noisy = self._table.residuals(model, np.append(emphasis, [of_length, 0, 0]), share)
        sizes = [len(each) for each in noisy.totals[:-3]]
        noise = np.repeat((noisy.sigma / emphasis) ** 2, sizes)[:, None]
        length = float(noisy.totals[LENGTH][0] + noisy.sigma / of_length) / self._rows
        return np.vstack(noisy.totals[:-3]), noise, length

    def _total(self, model: Iterate, which: int, share: float) -> tuple[float, float]:
        emphasis = np.zeros(len(self._priors) + 3, np.int64)
        emphasis[which] = 1
        noisy = self._table.residuals(model, emphasis, share)
        return float(noisy.totals[which][0]) / self._rows, noisy.sigma / self._rows

    def _precisions(self) -> Array:
        return np.asarray(self._curvature**2 / (self._variance + self._noise))

    def _shrunk(self, effects: Array, precisions: Array) -> Array:
        """Shrink each column's effects, and centre them so that the bias alone sets the level."""
        parts = []
        for prior, (own, precision, curvature) in zip(
            self._priors, self._by_column(effects, precisions, self._curvature), strict=True
        ):
            shrunk = prior.shrink(own, precision)
            parts.append(shrunk - np.average(shrunk, axis=0, weights=curvature))
        return np.vstack(parts)

    def _refit_priors(self, effects: Array) -> None:
        fit_priors(self._priors, *zip(*self._by_column(effects, self._precisions()), strict=True))

    def _aim(self, share: float) -> None:
        """Share the coming budget among the columns by how much loss their noise would cause."""
        for _ in range(3):
            parts = self._emphasis**2 / (self._emphasis @ self._emphasis)
            sigma = self._table.accountant.sigma(share) * self._table.rows_each
            sizes = np.diff(self._cuts, prepend=0, append=len(self._counts))
            self._noise = np.repeat(sigma**2 / parts, sizes)[:, None]
            harm = (
                np.array(
                    [
                        (prior.trust(precision) ** 2 / curvature).sum()
                        for prior, (precision, curvature) in zip(
                            self._priors,
                            self._by_column(self._precisions(), self._curvature),
                            strict=True,
                        )
                    ]
                )
                ** 0.5
            )
            self._emphasis = np.sqrt(harm + 0.1 * harm.mean())

    def look(self, share: float, for_overlap: float) -> None:
        """Measure each column's effect by itself, and how much those effects repeat one another."""
        sums, self._noise, _ = self._measure(self._model, share)
        self._refit_priors(sums / self._curvature)
        alone = self._shrunk(sums / self._curvature, self._precisions())
        apart = float((self._counts * alone**2).sum()) / self._rows + 1e-12
        # At this scale, the sum of the effects is seldom clipped, even if they all agree.
        scale = 1 / math.sqrt(apart * min(len(self._priors), 16) * 2)
        together, error = self._total(
            self._model._replace(weights=alone * scale), SPREAD, for_overlap
        )
        overlap = (together + error) / scale**2 / apart
        self._damping = min(len(self._priors), max(1.5, overlap))
        self._set_curvature(alone)

    def run(self, steps: int, share: float) -> None:
        self._aim(share * 0.7)
        model, precisions = self._model, self._precisions()
        before, iterates, lengths, self._steps = model.weights, [], [], []
        for step in range(steps):
            report_progress(f"fitting the model, step {step + 1} of {steps}")
            sums, noise, length = self._measure(model, share / steps)
            self._steps.append((model, sums, noise))
            columns = self._by_column(sums, self._curvature, self._variance + noise)
            # Every column's sums add up to the bias's gradient, each with its own noise.
            levels = [
                (own.sum(axis=0), each.sum(axis=0), 1 / wrong.sum(axis=0))
                for own, each, wrong in columns
            ]
            gradient, curvature, trust = np.array(levels).swapaxes(0, 1)
            level = np.average(gradient / curvature, axis=0, weights=trust)
            moves = sums / self._curvature - level.clip(-MAX_MOVE, MAX_MOVE)
            shift = self._filtered(level, 1 / (trust * curvature**2).sum(axis=0))
            target = self._shrunk(model.weights + moves / self._damping, precisions * self._damping)
            iterates.append((target, model.bias + shift, model.weights + moves))
            lengths.append(length)
            change = (target - model.weights).clip(-MAX_MOVE, MAX_MOVE) + MOMENTUM * (
                model.weights - before
            )
            before, model = (
                model.weights,
                model._replace(weights=model.weights + change, bias=model.bias + shift),
            )
        late = np.minimum(np.arange(1, steps + 1), steps / 3) ** 2
        weights, bias, effects = (
            np.average(each, axis=0, weights=late) for each in zip(*iterates, strict=True)
        )
        self._model = model._replace(weights=weights, bias=bias)
        self._rescale(float(np.average(lengths, weights=late)))
        self._refit_priors(effects)

    def _filtered(self, level: Array, noise: Array) -> Array:
        """Step the bias as a Kalman filter would. Noisy log odds average to wrong ones."""
        gain = self._doubt / (self._doubt + noise)
        self._doubt = self._doubt * (1 - gain) + BIAS_DRIFT**2
        return np.asarray((gain * level).clip(-MAX_MOVE, MAX_MOVE))

    def _rescale(self, length: float) -> None:
        """The better the fit, the smaller the residuals, and so the curvature or the clip."""
        expected = float(self._variance.sum()) / len(self._priors) / self._rows
        ratio = min(1.0, max(0.1, length / expected))
        if len(self._model.basis):
            self._curvature, self._variance = self._curvature * ratio, self._variance * ratio
        else:
            self._model = self._model._replace(clip=self._model.clip * math.sqrt(ratio))
            self._curvature = self._counts / self._model.clip

    def refine(self, like: Array) -> None:
        models, sums, noises = zip(*self._steps, strict=True)
        mean = models[0]._replace(
            weights=np.mean([each.weights for each in models], axis=0),
            bias=np.mean([each.bias for each in models], axis=0),
        )
        measured = np.mean(sums, axis=0), noises[0][:, 0] / len(noises)
        covariances = [prior.covariance for prior in self._priors]
        ratio = float(self._variance.sum() / self._curvature.sum())
        self._model = refined(mean, *measured, covariances, like, self._rows, ratio) or self._model

    def finish(self, share: float) -> Fit:
        model = self._model
        gain, error = (MAX_LOSS * each for each in self._total(model, GAIN, share))
        # The rows that were fitted flatter the model by its effective number of parameters.
        fitted = (
            sum(
                float((prior.trust(precision) * variance / curvature).sum())
                for prior, (precision, variance, curvature) in zip(
                    self._priors,
                    self._by_column(self._precisions(), self._variance, self._curvature),
                    strict=True,
                )
            )
            / self._rows
        )
        if len(model.basis):
            constant, gain = float(np.exp(-model.baseline) @ model.baseline), gain - fitted
            weights, bias = model.weights @ model.basis.T, model.basis @ model.bias
        else:
            constant = model.scale**2
            gain, error = (
                constant * (MAX_LOSS * gain - 2 * model.clip * fitted),
                constant * MAX_LOSS * error,
            )
            weights, bias = model.weights * model.scale, model.center + model.bias * model.scale
        return Fit(
            np.split(weights, self._cuts), bias, max(0.0, float(constant - gain)), constant, error
        )


def _constant(label: ColumnDomain) -> tuple[Iterate, float]:
    """Return the model that ignores every column, and how many rows have a label."""
    nothing = np.zeros((0, 1))
    if label.binning.kind != "text":
        center, scale, reach = label.spread()
        clip = min(MAX_CLIP, max(MIN_CLIP, reach))
        model = Iterate(nothing, np.zeros(1), nothing, np.zeros(0), center, scale, clip)
        return model, label.counts[label.binning.first_point :].sum() + 1e-9
    counts = label.counts[FIRST_VALUE_BIN:]
    counts = counts.clip(min=0.001 * label.counts.sum())
    shares = counts / counts.sum()
    # Along these axes the classes' residuals are uncorrelated, and there is one fewer than classes.
    basis = np.ascontiguousarray(
        np.linalg.eigh(np.diag(shares) - np.outer(shares, shares))[1][:, 1:]
    )
    return Iterate(
        nothing, np.log(shares) @ basis, basis, -np.log(shares), 0.0, 1.0, 1.0
    ), counts.sum()


def _places(column: ColumnDomain) -> Array:
    """Space ordered bins partly by their rows and partly evenly, so that a thin tail can bend."""
    centres = column.centres()
    order = np.argsort(centres)[: np.count_nonzero(~np.isnan(centres))]
    sizes = column.counts[order] / (column.counts[order].sum() or 1) + 2 / max(1, len(order))
    places = np.full(len(centres), np.nan)
    places[order] = (sizes.cumsum() - sizes / 2) / 3
    return places
