"""Temper a mixture's class probabilities, which heavy noise leaves overconfident on clear rows.

The mixture stays near naive Bayes, and counts columns that say the same thing as separate evidence.
Each column's noise is independent, so the covariance between the columns' parts of the score can
still be read from the reports. Where the score varies more within a class than the mixture
believes, it is scaled down by that ratio of variances, as in a linear discriminant. The mixture
also fits some of the noise, and held-out reports show how much. Where the reports hardly depend on
the label at all, the score is scaled towards the base rate.
"""

import itertools

import numpy as np

from hideleaf.analyst.distributions.mixture import Mixture
from hideleaf.analyst.distributions.reports import Reports
from hideleaf.analyst.distributions.trees import softmax
from hideleaf.core.arrays import Array

_MIN_CHANCE, _SWEEPS, _ROWS = 1e-4, 5, 30_000
# Prior standard deviations: of the missed variance over the modelled one, and of a scale around 1.
_RATIO_PRIOR_SD, _SCALE_PRIOR_SD = 2, 0.5
# Until the reports show otherwise, two columns' parts of the score have this correlation.
_USUAL_CORRELATION = 0.12
# A number's reports are compared in so many bands, and a model needs this many standard errors.
_BANDS, _MIN_ERRORS = 4, 3.0
_TESTED_ROWS, _PAIRED_COLUMNS = 200_000, 12


def tempered(chances: Array, mixture: Mixture, scale: float) -> Array:
    prior = _prior(mixture)
    return softmax(prior + scale * (np.log(chances.clip(min=1e-12)) - prior))


def tempered_mixture(mixture: Mixture, scale: float) -> Mixture:
    """Temper naive Bayes, which has one component for each class."""
    weights, tables = mixture.weights.astype(float), []
    for table in mixture.tables:
        overall = (mixture.weights[..., None] * table).sum(axis=0)
        raised = overall * (table / overall) ** scale
        weights *= raised.sum(axis=2)
        tables.append(raised / raised.sum(axis=2, keepdims=True))
    return Mixture(weights / weights.sum(), tables)


def scale_for_evidence(reports: Reports) -> tuple[float, bool]:
    """Return the share of the reports' dependence on the label that is not chance, and whether
    any of it is beyond doubt. Pairs of columns count too, as one may matter only with another."""
    classes = np.eye(len(reports.label_matrix))[reports.labels[:_TESTED_ROWS]]
    scores = [_scores(reports, index) for index in range(len(reports.variables))]
    singles = [_dependence(each, classes) for each in scores]
    pairs = [
        _dependence((one[:, :_BANDS, None] * two[:, None, :_BANDS]).reshape(len(one), -1), classes)
        for one, two in itertools.combinations(scores[:_PAIRED_COLUMNS], 2)
    ]
    scale, informative = 0.0, False
    for tests in filter(None, (singles, pairs)):
        found, freedom = np.array(tests).T
        # Wilson and Hilferty's cube root turns a chi-square into standard errors.
        found, freedom = (
            np.append(found, found.sum()),
            np.append(freedom, freedom.sum()).clip(min=1),
        )
        errors = (np.cbrt(found / freedom) - 1 + 2 / (9 * freedom)) * np.sqrt(4.5 * freedom)
        sure = max(errors[-1], errors.max() - np.sqrt(np.log(len(tests))) * 0.6)
        excess = (found - freedom)[:-1].clip(min=0)
        real = excess @ (excess / (excess + freedom[:-1])) / (excess.sum() + 1e-12)
        scale = max(scale, real / (1 + np.exp(2 * (_MIN_ERRORS - sure))))
        informative |= bool(sure >= _MIN_ERRORS)
    return max(float(scale), 1e-3), informative


def _scores(reports: Reports, index: int) -> Array:
    """Return uncorrelated columns of variance 1 that say which band each report is in."""
    variable, members = reports.variables[index], reports.of(index)[:_TESTED_ROWS]
    counts = np.bincount(members.ravel())
    if variable.ordered:
        bands = (
            ((counts.cumsum() - counts / 2) / counts.sum() * _BANDS)
            .astype(int)
            .clip(max=_BANDS - 1)
        )
    else:
        bands = np.argsort(-counts).argsort().clip(max=2 * _BANDS)
    held = sum(np.eye(bands.max() + 1)[bands[column]] for column in members.T)
    return _whitened(np.asarray(held)).astype(np.float32)


def _whitened(columns: Array) -> Array:
    centred = columns - columns.mean(axis=0)
    values, vectors = np.linalg.eigh(centred.T @ centred / len(centred))
    kept = np.flatnonzero(values > 1e-4)[::-1]
    return np.asarray(centred @ (vectors[:, kept] / np.sqrt(values[kept])))


def _dependence(columns: Array, classes: Array) -> tuple[float, int]:
    """Return Pearson's chi-square, and its degrees of freedom."""
    products = _whitened(columns).T @ _whitened(classes)
    return float((products**2).sum() / len(columns)), products.size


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
    hidden, error, usual = np.sum(
        [_hidden_variance(side, states[:_ROWS], reports) for side in sides], 0
    )
    hidden = usual + (hidden - usual) / (1 + (error / (_RATIO_PRIOR_SD * within)) ** 2)
    return float(within / (within + max(0, hidden)))


def _prior(mixture: Mixture) -> Array:
    return np.asarray(np.log(mixture.weights.sum(axis=1, dtype=float)))


def _hidden_variance(score: Array, states: Array, reports: Reports) -> Array:
    """Return how much more the score's parts covary in the reports than in the drawn rows,
    the standard error of that, and what is usual."""
    seen, expected, sizes = [], [], []
    for index, part in enumerate(_additive_parts(score, states, reports)):
        channel, column = reports.variables[index].axis.matrix, states[:, index]
        shares = np.bincount(column, minlength=len(part)) / len(column)
        part = part - shares @ part
        sizes.append(np.sqrt(shares @ part**2))
        of_output = channel @ (shares * part) / (channel @ shares + 1e-12)
        of_state = of_output @ channel
        # The noise shrinks what an output says of the part, and this undoes that.
        stretch = shares @ part**2 / (shares @ (part * of_state) + 1e-12)
        seen.append(stretch * of_output[reports.of(index)].mean(axis=1))
        expected.append(stretch * of_state[column])
    variances = np.array([column.var() for column in seen])
    error = np.sqrt(2 * max(0, variances.sum() ** 2 - variances @ variances) / len(reports))
    usual = _USUAL_CORRELATION * (sum(sizes) ** 2 - np.dot(sizes, sizes))
    return np.array([_covariance_between(seen) - _covariance_between(expected), error, usual])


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
