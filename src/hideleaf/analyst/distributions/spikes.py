"""Point masses in a number: an amount that is zero, a capped value, or 40 hours a week.

Smoothing would spread them out. Each is found by a score test against the smooth shapes that are
plausible, and then has a state of its own that is not smoothed.
"""

from dataclasses import replace

import numpy as np

from hideleaf.analyst.distributions.iteration import Axis, iterate
from hideleaf.analyst.distributions.uncertainty import report_variances
from hideleaf.core.arrays import Array

MAX_SPIKES, ROUNDS, SMOOTHING = 8, 300, 0.3
# A smooth shape departs from the fit by about this part of it, and over this part of the range.
DEPARTURE, LENGTH = 0.7, 0.05
# In standard errors. Less is asked at the ends and at zero, where point masses are common.
MIN_SCORE, MIN_LIKELY_SCORE = 3.6, 2.5
_FEW_BINS = 12


def with_spikes(tally: Array, axis: Axis, zero: int | None) -> tuple[Axis, Array]:
    """Return the axis with its point masses, and a quick estimate. `zero` is the bin of 0."""
    seen, states = tally / max(1, tally.sum()), axis.matrix.shape[1]
    needed = np.full(axis.ordered, MIN_SCORE)
    if axis.ordered:
        needed[[0, -1, zero or 0]] = MIN_LIKELY_SCORE
    weight = np.array([SMOOTHING * min(1, axis.ordered / 64) ** 2])
    places = np.arange(states) / states / LENGTH
    closeness = DEPARTURE**2 * np.exp(-((places - places[:, None]) ** 2) / 2)
    while True:
        apart = axis.with_spikes_apart()
        fitted = iterate(tally[None, None], weight, apart, rounds=ROUNDS)[0, 0]
        if axis.ordered <= _FEW_BINS or len(axis.spikes) >= MAX_SPIKES:
            return axis, axis.gathered(fitted)
        expected, rest = apart.matrix @ fitted, fitted[:states]
        free, bins = apart.matrix[:, axis.ordered :], axis.matrix[:, : axis.ordered]
        covariance = axis.matrix @ (closeness * np.outer(rest, rest)) @ axis.matrix.T
        covariance += free @ free.T + np.diag(report_variances(tally, expected))
        weighted = np.linalg.solve(covariance, bins)
        scores = (seen - expected) @ weighted / np.sqrt((weighted * bins).sum(axis=0))
        scores[list(axis.spikes)] = 0
        if (scores <= needed).all():
            return axis, axis.gathered(fitted)
        best = (scores.clip(min=0) ** 2 - needed**2).argmax()
        axis = replace(axis, spikes=(*axis.spikes, int(best)))
