"""Temper a mixture's class probabilities, which heavy noise leaves overconfident on clear rows.

The mixture stays near naive Bayes, and counts columns that say the same thing as separate evidence.
Each column's noise is independent, so the covariance between the columns' parts of the score can
still be read from the reports. Where the score varies more within a class than the mixture
believes, it is scaled down by that ratio of variances, as in a linear discriminant. The mixture
also fits some of the noise, and held-out reports show how much.
"""

import numpy as np

from hideleaf.analyst.distributions.mixture import Mixture
from hideleaf.analyst.distributions.reports import Reports
from hideleaf.analyst.distributions.trees import softmax
from hideleaf.core.arrays import Array

_MIN_CHANCE, _SWEEPS, _ROWS = 1e-4, 5, 30_000
# Prior standard deviations: of the missed variance over the modelled one, and of a scale around 1.
_RATIO_PRIOR_SD, _SCALE_PRIOR_SD = 2, 0.5


def tempered(chances: Array, mixture: Mixture, scale: float) -> Array:
    prior = _prior(mixture)
    return softmax(prior + scale * (np.log(chances.clip(min=1e-12)) - prior))


def scale_for_fitted_noise(mixture: Mixture, held_out: Reports) -> float:
    """Return the likeliest scale, up to 1, given the labels of rows that were not fitted."""
    chances, channel = mixture.class_chances(held_out.evidence()), held_out.label_matrix

    def log_posterior(scale: float) -> float:
        likelihoods = (tempered(chances, mixture, scale) * channel[held_out.labels]).sum(axis=1)
        return float(np.log(likelihoods).sum() - ((1 - scale) / _SCALE_PRIOR_SD) ** 2 / 2)

    return float(max(np.linspace(0.05, 1, 20), key=log_posterior))


def scale_for_correlation(chances: Array, classes: Array, states: Array, reports: Reports) -> float:
    """`classes` and `states` are rows drawn from the mixture, and `chances` its view of them."""
    scores, classes = np.log(chances[:_ROWS].clip(min=_MIN_CHANCE)), classes[:_ROWS]
    scores -= scores.mean(axis=1, keepdims=True)
    # Two classes have the same score but for its sign.
    sides = scores.T[:1] if scores.shape[1] == 2 else scores.T
    members = [classes == each for each in np.unique(classes)]
    within = sum(sides[:, rows].var(axis=1).sum() * rows.mean() for rows in members) + 1e-12
    hidden, error = np.sum([_hidden_variance(side, states[:_ROWS], reports) for side in sides], 0)
    hidden /= 1 + (error / (_RATIO_PRIOR_SD * within)) ** 2
    return float(within / (within + max(0, hidden)))


def _prior(mixture: Mixture) -> Array:
    return np.asarray(np.log(mixture.weights.sum(axis=1, dtype=float)))


def _hidden_variance(score: Array, states: Array, reports: Reports) -> Array:
    """Return how much more the score's parts covary in the reports than in the drawn rows, and
    the standard error of that."""
    seen, expected = [], []
    for index, part in enumerate(_additive_parts(score, states, reports)):
        channel, column = reports.variables[index].axis.matrix, states[:, index]
        shares = np.bincount(column, minlength=len(part)) / len(column)
        part = part - shares @ part
        of_output = channel @ (shares * part) / (channel @ shares + 1e-12)
        of_state = of_output @ channel
        # The noise shrinks what an output says of the part, and this undoes that.
        stretch = shares @ part**2 / (shares @ (part * of_state) + 1e-12)
        seen.append(stretch * of_output[reports.of(index)].mean(axis=1))
        expected.append(stretch * of_state[column])
    variances = np.array([column.var() for column in seen])
    error = np.sqrt(2 * max(0, variances.sum() ** 2 - variances @ variances) / len(reports))
    return np.array([_covariance_between(seen) - _covariance_between(expected), error])


def _additive_parts(score: Array, states: Array, reports: Reports) -> list[Array]:
    """Return what each state of each variable adds to the score, by backfitting."""
    parts = [np.zeros(variable.states) for variable in reports.variables]
    rest = score - score.mean()
    for _ in range(_SWEEPS):
        for part, column in zip(parts, states.T, strict=True):
            step = np.bincount(column, rest, len(part)) / (np.bincount(column, None, len(part)) + 1)
            part += step
            rest -= step[column]
    return parts


def _covariance_between(columns: list[Array]) -> float:
    return float(np.var(sum(columns)) - sum(column.var() for column in columns))
