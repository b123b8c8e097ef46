"""How good a stream of predictions is, in fixed memory."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.core.intervals import Z_95, Interval, around, wilson
from hideleaf.spec.canonical import fold_label

# Scores are tallied in fine bins of log odds. Rows in one bin count as tied for the AUC.
BINS = 1 << 18
MIN_BINS = 1 << 11
CALIBRATION_GROUPS = 10
CHARTED_ROWS = 3000

Figure = tuple[float, Interval]


@dataclass(frozen=True)
class CalibrationGroup:
    """Rows with similar scores: their mean predicted probability beside the rate observed."""

    rows: int
    predicted: float
    observed: float
    interval: Interval


def log_probabilities(margins: Array) -> Array:
    # Reducing over the first axis is much the faster where there are few classes.
    logs: Array = margins.T.copy() if margins.shape[1] < 32 else margins.copy().T
    logs -= logs.max(axis=0)
    logs -= np.log(np.exp(logs).sum(axis=0))
    return logs.T


def losses_of(margins: Array, targets: Array, noise_rate: float = 0.0) -> Array:
    """Return each row's log loss or, where the margins are one column, its squared error."""
    if margins.shape[1] == 1:
        return np.asarray((margins[:, 0] - targets) ** 2)
    losses: Array = -log_probabilities(margins)[np.arange(len(targets)), targets.astype(int)]
    return (
        -np.log((1 - noise_rate) * np.exp(-losses) + noise_rate / margins.shape[1])
        if noise_rate
        else losses
    )


def in_sorted_order(margins: Array, classes_as_met: Sequence[str]) -> Array:
    return margins.take(sorted_places(*classes_as_met), axis=1) if classes_as_met else margins


@functools.lru_cache(maxsize=8)
def sorted_places(*classes: str) -> Sequence[int]:
    return sorted(range(len(classes)), key=lambda place: fold_label(classes[place]))


class Mean:
    """A weighted mean, whose interval counts the rows as Kish's effective number."""

    def __init__(self) -> None:
        self.rows, self.weight, self.mean = 0, 0.0, 0.0
        self._squared_weight = self._deviations = 0.0

    def add(self, values: Array, weights: Array) -> None:
        more = Mean()
        more.rows, more.weight = len(values), float(weights.sum())
        more.mean = float((values * weights).sum()) / (more.weight or 1)
        more._deviations = float(((values - more.mean) ** 2 * weights).sum())
        more._squared_weight = float((weights**2).sum())
        self.merge(more)

    def merge(self, more: "Mean") -> None:
        self.rows += more.rows
        if more.weight:
            share = more.weight / (self.weight + more.weight)
            between = (more.mean - self.mean) ** 2 * self.weight * share
            self._deviations += more._deviations + between
            self.mean += (more.mean - self.mean) * share
            self.weight += more.weight
            self._squared_weight += more._squared_weight

    @property
    def effective_rows(self) -> float:
        return self.weight**2 / self._squared_weight

    @property
    def variance(self) -> float:
        return self._deviations / self.weight

    def figure(self) -> Figure:
        """Return the mean of values that are never negative."""
        error = math.sqrt(self.variance / max(1, self.effective_rows - 1))
        return self.mean, around(self.mean, Z_95 * error, 0, math.inf)


class NumberScores:
    def __init__(self) -> None:
        self.loss, self._absolute, self._targets = Mean(), Mean(), Mean()
        self.sample: list[tuple[float, float]] = []
        """The first predictions and their labels, for a chart."""

    def add(self, predicted: Array, targets: Array, weights: Array) -> None:
        errors = predicted[:, 0] - targets
        self.loss.add(errors**2, weights)
        self._absolute.add(abs(errors), weights)
        self._targets.add(targets, weights)
        room = max(0, CHARTED_ROWS - len(self.sample))
        self.sample += zip(predicted[:room, 0].tolist(), targets[:room].tolist(), strict=True)

    def merge(self, more: "NumberScores") -> None:
        self.loss.merge(more.loss)
        self._absolute.merge(more._absolute)
        self._targets.merge(more._targets)
        self.sample = (self.sample + more.sample)[:CHARTED_ROWS]

    def figures(self) -> dict[str, Figure]:
        squared, (low, high) = self.loss.figure()
        figures = {
            "rmse": (math.sqrt(squared), (math.sqrt(low), math.sqrt(high))),
            "mae": self._absolute.figure(),
        }
        if spread := self._targets.variance:
            figures["r2"] = 1 - squared / spread, (1 - high / spread, 1 - low / spread)
        return figures


class ClassScores:
    """The figures are those of the `positive` class against the rest. With none, they are means
    over the classes, and calibration is that of the predicted class."""

    def __init__(self, classes: int, positive: int | None = None) -> None:
        self.loss, self._correct = Mean(), Mean()
        self.ranked = (
            [positive] if positive is not None else [1] if classes == 2 else [*range(classes)]
        )
        self._bins = max(MIN_BINS, BINS // len(self.ranked))
        self._counts = np.zeros((len(self.ranked), 2, self._bins))
        self._calibration = np.zeros((4, self._bins))

    def add(self, margins: Array, targets: Array, weights: Array) -> None:
        logs, targets = log_probabilities(margins), targets.astype(int)
        rows = np.arange(len(targets))
        chosen = margins.argmax(axis=1)
        self.loss.add(self._losses(logs, targets), weights)
        self._correct.add(chosen == targets, weights)
        one, ranked = len(self.ranked) == 1, np.array(self.ranked)
        bins = self._bins_of(logs[:, ranked] if one else logs)
        sides = 2 * np.arange(len(ranked)) + (targets[:, None] == ranked)
        places = (sides * self._bins + bins).ravel()
        np.add.at(self._counts.reshape(-1), places, weights.repeat(len(ranked)))
        judged = np.full_like(chosen, ranked[0]) if one else chosen
        tallies = (
            weights > 0,
            weights,
            weights * np.exp(logs[rows, judged]),
            weights * (judged == targets),
        )
        for totals, tally in zip(self._calibration, tallies, strict=True):
            np.add.at(totals, bins[rows, 0 if one else judged], tally.astype(float))

    def _bins_of(self, logs: Array) -> Array:
        # These steps work in place, since fresh memory would cost more than they do.
        work = np.minimum(logs, -1e-300)
        odds = logs - np.log(np.negative(np.expm1(work, work), work), work)
        # The squashing keeps every score in range, and in order.
        odds /= np.add(np.abs(odds, work), 4, work)
        odds += 1
        odds *= self._bins / 2
        return np.asarray(odds.astype(np.int32).clip(0, self._bins - 1))

    def merge(self, more: "ClassScores") -> None:
        self.loss.merge(more.loss)
        self._correct.merge(more._correct)
        self._counts += more._counts
        self._calibration += more._calibration

    def _losses(self, logs: Array, targets: Array) -> Array:
        losses: Array = -logs[np.arange(len(targets)), targets]
        return losses

    def figures(self) -> dict[str, Figure]:
        accuracy, rows = min(1.0, self._correct.mean), self._correct.effective_rows
        figures = {
            "log_loss": self.loss.figure(),
            "accuracy": (accuracy, wilson(accuracy * rows, rows)),
        }
        if aucs := [self._auc(counts) for counts in self._counts if counts.any(axis=1).all()]:
            # The mean of the errors bounds the error of the mean, however the AUCs are related.
            auc, error = np.mean(aucs, axis=0).tolist()
            figures["auc"] = auc, around(auc, Z_95 * error, 0, 1)
        return figures

    def _auc(self, counts: Array) -> tuple[float, float]:
        """Return an AUC and DeLong's standard error."""
        negatives, positives = counts * (self.loss.effective_rows / self.loss.weight)
        beaten = (negatives.cumsum() - negatives / 2) / negatives.sum()
        beating = 1 - (positives.cumsum() - positives / 2) / positives.sum()
        auc = float(np.average(beaten, weights=positives))
        variance = sum(
            np.average((shares - auc) ** 2, weights=sizes) / max(1, sizes.sum() - 1)
            for shares, sizes in ((beaten, positives), (beating, negatives))
        )
        return auc, math.sqrt(variance)

    def precision_curves(self) -> dict[int, Array]:
        """Return each ranked class's recall and precision at each threshold."""
        curves = {}
        for ranked, counts in zip(self.ranked, self._counts, strict=True):
            if counts[1].any():
                wrong, right = counts[:, counts.any(axis=0)][:, ::-1].cumsum(axis=1)
                curves[ranked] = np.stack([right / right[-1], right / (right + wrong)])
        return curves

    def average_precision(self) -> Figure | None:
        """Return the area under those curves. Its interval treats it as a share of the positive
        rows, after Boyd, Eng and Page (2013)."""
        areas = []
        for ranked, (recall, precision) in self.precision_curves().items():
            area = min(1.0, float(np.diff(recall, prepend=0) @ precision))
            rows = self._counts[self.ranked.index(ranked), 1].sum() / self.loss.weight
            rows *= self.loss.effective_rows
            areas.append([area, *wilson(area * rows, rows)])
        if not areas:
            return None
        area, low, high = np.mean(areas, axis=0).tolist()
        return area, (low, high)

    def roc_curves(self) -> dict[int, Array]:
        """Return each ranked class's false and true positive rates at each threshold."""
        curves = {}
        for ranked, counts in zip(self.ranked, self._counts, strict=True):
            if counts.any(axis=1).all():
                passed = counts[:, counts.any(axis=0)][:, ::-1].cumsum(axis=1)
                curves[ranked] = np.pad(passed / passed[:, -1:], ((0, 0), (1, 0)))
        return curves

    def calibration(self) -> list[CalibrationGroup]:
        sizes = self._calibration[0]
        group = ((sizes.cumsum() - sizes / 2) * CALIBRATION_GROUPS // sizes.sum()).astype(int)
        totals = (np.bincount(group, tally).tolist() for tally in self._calibration)
        rows_per_weight = self.loss.effective_rows / self.loss.weight
        return [
            CalibrationGroup(
                int(rows),
                predicted / weight,
                hits / weight,
                wilson(min(hits, weight) * rows_per_weight, weight * rows_per_weight),
            )
            for rows, weight, predicted, hits in zip(*totals, strict=True)
            if rows
        ]

    def mean_rates(self) -> tuple[float, float]:
        """Return the mean predicted probability and the observed rate, over all groups."""
        _, weight, predicted, hits = self._calibration.sum(axis=1).tolist()
        return predicted / weight, hits / weight
