"""A randomized label, and quality measured against one.

A reported class is the true one, or with probability `noise_rate` a uniform one. So each rate
that is measured on reports is a known linear function of the true rate.
"""

from dataclasses import dataclass, replace

import numpy as np

from hideleaf.analyst.learning.metrics import CalibrationGroup, ClassScores, Figure
from hideleaf.core.arrays import Array
from hideleaf.core.cells.labels import Classes, reject_unlabelled
from hideleaf.core.cells.targets import read_targets, read_weights
from hideleaf.core.intervals import Interval
from hideleaf.core.mechanisms.channel import Channel, NumberChannel, ValueChannel
from hideleaf.core.plans import PublicPlan
from hideleaf.core.tables import Batch


@dataclass(frozen=True, repr=False)
class NoisyLabel:
    column: str
    channel: Channel

    @classmethod
    def of(cls, public: PublicPlan) -> "NoisyLabel | None":
        channel = public.channels().get(public.label or "")
        return cls(str(public.label), channel) if channel else None

    @property
    def classes(self) -> list[str]:
        return self.channel.domain.names if isinstance(self.channel, ValueChannel) else []

    @property
    def noise_rate(self) -> float:
        return self.channel.mechanism.noise_rate if isinstance(self.channel, ValueChannel) else 0.0

    def numbers(self, batch: Batch) -> Array:
        """Return reports of a number, stretched so that the mean of each is the true value."""
        channel = self.channel
        assert isinstance(channel, NumberChannel)
        means, centres = channel.grid @ channel.mechanism.matrix(), channel.domain.centres
        stretch = (centres[-1] - centres[0]) / (means[-1] - means[0])
        stretched: Array = centres[0] + (channel.grid - means[0]) * stretch
        return stretched.take(channel.reports(batch, self.column))

    def debiased_shares(self, tally: Array, rows: int) -> Array:
        """Return each class's share. One that the noise cannot tell from none keeps a little."""
        truthful = 1 - self.noise_rate
        shares = (tally / tally.sum() - self.noise_rate / len(tally)) / truthful
        shares = shares.clip(min=np.sqrt(self.noise_rate / len(tally) / rows) / truthful / 2 + 1e-9)
        return np.asarray(shares / shares.sum())


def targets_and_weights(
    batch: Batch, public: PublicPlan, classes: Classes, noisy: NoisyLabel | None
) -> tuple[Array, Array]:
    """Read each row's class number or numeric label, and its weight. Bad rows are rejected."""
    if noisy:
        targets = classes.number(batch) if classes.names else noisy.numbers(batch)
    else:
        reject_unlabelled(batch, classes.column)
        targets = classes.number(batch) if classes.names else read_targets(batch, classes.column)
    return targets, read_weights(batch, public.weight) if public.weight else np.ones(len(batch))


class DebiasedScores(ClassScores):
    """Takes reported classes, and estimates the figures that the true ones would give."""

    def __init__(self, classes: int, noise_rate: float, positive: int | None = None) -> None:
        super().__init__(classes, positive)
        self._truthful, self._by_chance = 1 - noise_rate, noise_rate / classes

    def _losses(self, logs: Array, targets: Array) -> Array:
        reported = super()._losses(logs, targets)
        losses: Array = (reported + self._by_chance * logs.sum(axis=1)) / self._truthful
        return losses

    def figures(self) -> dict[str, Figure]:
        figures = super().figures()
        loss, (low, high) = figures["log_loss"]
        figures["log_loss"] = max(loss, 0.0), (low, max(high, 0.0))
        accuracy, interval = figures["accuracy"]
        figures["accuracy"] = self._rate(accuracy), self._interval(interval)
        return figures

    def calibration(self) -> list[CalibrationGroup]:
        return [
            replace(
                group, observed=self._rate(group.observed), interval=self._interval(group.interval)
            )
            for group in super().calibration()
        ]

    def mean_rates(self) -> tuple[float, float]:
        predicted, observed = super().mean_rates()
        return predicted, self._rate(observed)

    def roc_curves(self) -> dict[int, Array]:
        curves = super().roc_curves()
        for ranked, (false, true) in curves.items():
            lower, upper = self._purities(self._counts[self.ranked.index(ranked)])
            gap = (true - false) / (upper - lower)
            unmixed = np.stack([false - lower * gap, true + (1 - upper) * gap])
            # Noise makes the curve jitter, which the mean of its two monotone hulls takes out.
            below = np.minimum.accumulate(unmixed[:, ::-1], axis=1)[:, ::-1]
            curves[ranked] = ((below + np.maximum.accumulate(unmixed, axis=1)) / 2).clip(0, 1)
        return curves

    def _auc(self, counts: Array) -> tuple[float, float]:
        (auc, error), (lower, upper) = super()._auc(counts), self._purities(counts)
        return min(1.0, max(0.0, 0.5 + (auc - 0.5) / (upper - lower))), error / (upper - lower)

    def _purities(self, counts: Array) -> tuple[float, float]:
        """Return the class's true share among rows that report another, and among its own."""
        rate = min(0.999, max(0.001, self._rate(counts[1].sum() / counts.sum())))
        hit, reported = self._truthful + self._by_chance, self._truthful * rate + self._by_chance
        return rate * (1 - hit) / (1 - reported), rate * hit / reported

    def _rate(self, reported: float) -> float:
        return min(1.0, max(0.0, float(reported - self._by_chance) / self._truthful))

    def _interval(self, reported: Interval) -> Interval:
        return self._rate(reported[0]), self._rate(reported[1])
