"""Fit a mixture of products of histograms to reports, by EM through the channels.

Noise leaves most of a histogram undetermined, so three things hold it steady: each component is
drawn towards its class, and each class towards everyone, unless it clearly differs; neighbouring
bins are smoothed; and fitting stops when held-out reports begin to lose.
"""

from collections.abc import Sequence

import numpy as np

from hideleaf.analyst.distributions.expectation import expect
from hideleaf.analyst.distributions.iteration import iterate, smooth
from hideleaf.analyst.distributions.mixture import Mixture
from hideleaf.analyst.distributions.reports import Reports
from hideleaf.analyst.distributions.variables import Variable
from hideleaf.core.arrays import Array
from hideleaf.core.parallel import one_blas_thread, ordered_map
from hideleaf.spec.notices import report_progress

MIXTURES, COMPONENTS, MAX_COMPONENTS_IN_ALL, ROWS_A_COMPONENT = 4, 32, 128, 100
MAX_ROUNDS, ROUNDS_BETWEEN_CHECKS, PATIENCE, INNER_ROUNDS = 150, 5, 6, 3
# A component whose reports differ from the usual ones by this many nats is pulled half as hard.
CLEAR_DIFFERENCE, PULL_TO_CLASS, PULL_TO_ALL = 10.0, 0.01, 0.004
TILT, TOLERANCE = 0.5, 3.0
SMOOTHING_AT_64_BINS, OVERALL_SMOOTHING = 0.1, 0.03
_FLOOR = 1e-9


@one_blas_thread()
def fit_mixture(reports: Reports, mixtures: int = MIXTURES) -> Mixture:
    """Average several mixtures, each from its own start and with its own rows held out."""
    classes = len(reports.label_matrix)
    most = min(COMPONENTS, MAX_COMPONENTS_IN_ALL // classes)
    components = max(1, min(most, len(reports) // (classes * ROWS_A_COMPONENT)))
    overall = overall_shares(reports)
    fitted = []
    for mixture in ordered_map(
        lambda n: _fit_one(reports, overall, components, n), range(mixtures)
    ):
        fitted.append(mixture)
        report_progress(f"fitted {len(fitted)} of {mixtures} mixtures")
    return Mixture.average(fitted)


def fit_independent(reports: Reports) -> Mixture:
    """Fit one component for each class, which is naive Bayes."""
    return _fit_one(reports, overall_shares(reports), 1, 0)


def overall_shares(reports: Reports) -> list[Array]:
    shares = []
    for index, variable in enumerate(reports.variables):
        tally = np.bincount(reports.of(index).ravel(), minlength=len(variable.axis.matrix))
        weight = np.array([_smoothing(variable)])
        shares.append(iterate(tally[None, None], weight, variable.axis, rounds=300)[0, 0])
    return shares


def _smoothing(variable: Variable) -> float:
    return SMOOTHING_AT_64_BINS * (variable.ordered / 64) ** 2


def _fit_one(reports: Reports, overall: Sequence[Array], components: int, number: int) -> Mixture:
    held = np.arange(len(reports)) % 10 == number
    held[100_000:] = False
    # With next to no rows there are none to spare, and they serve as their own check.
    training, checking = (
        reports.take(side) if len(reports) > 10 else reports for side in (~held, held)
    )
    mixture = _start(reports, overall, components, np.random.default_rng(number))
    best, best_score, waited = mixture, -np.inf, 0
    for _ in range(0, MAX_ROUNDS, ROUNDS_BETWEEN_CHECKS):
        for _ in range(ROUNDS_BETWEEN_CHECKS):
            mixture = _maximize(reports.variables, mixture, expect(training, mixture)[1])
        score = expect(checking, mixture)[0] * len(checking)
        # A shortfall of a few nats is chance, and the later mixture has converged further.
        waited = 0 if score > best_score - TOLERANCE else waited + 1
        best, best_score = best if waited else mixture, max(score, best_score)
        if waited == PATIENCE:
            break
    return best


def _start(
    reports: Reports, overall: Sequence[Array], components: int, generator: np.random.Generator
) -> Mixture:
    """Tilt the overall shares at random, smoothly for a number, so that components can part."""
    shape = len(reports.label_matrix), components
    tables = []
    for variable, shares in zip(reports.variables, overall, strict=True):
        tilts = generator.normal(size=(*shape, variable.states))
        if variable.ordered > 3:
            waves = np.cos(np.outer([1, 2, 3], np.linspace(0, np.pi, variable.ordered)))
            tilts[..., : variable.ordered] = tilts[..., :3] / np.sqrt([1, 2, 3]) @ waves
        tables.append(
            _normalized((shares + 0.01 / len(shares)) * np.exp(tilts * TILT * (components > 1)))
        )
    reported = np.bincount(reports.labels, minlength=shape[0]) / len(reports)
    classes = np.linalg.solve(reports.label_matrix, reported).clip(min=0.01)
    weights = np.outer(classes / classes.sum(), np.full(components, 1 / components))
    return Mixture(weights.astype(np.float32), tables)


def _maximize(variables: Sequence[Variable], mixture: Mixture, tallies: Sequence[Array]) -> Mixture:
    sizes = tallies[0].sum(axis=2, keepdims=True) + 1e-3
    weights, class_sizes = sizes / sizes.sum(), sizes.sum(axis=1, keepdims=True)
    tables = []
    for variable, table, tally in zip(variables, mixture.tables, tallies, strict=True):
        channel = variable.likelihoods.astype(np.float32).clip(min=1e-12)
        overall = (weights * table).sum(axis=(0, 1))
        of_class = (sizes * table).sum(axis=1, keepdims=True) / class_sizes
        to_class = 1 + sizes * PULL_TO_CLASS * _doubt(sizes, table, of_class, channel)
        to_overall = sizes * PULL_TO_ALL * _doubt(class_sizes, of_class, overall, channel)
        prior = to_class * of_class + (to_overall + sizes / class_sizes) * overall
        for _ in range(INNER_ROUNDS):
            table = _normalized(table * ((tally / (table @ channel.T)) @ channel) + prior)
            if variable.ordered > 1:
                _smooth_against(table, (weights * table).sum(axis=(0, 1)), variable)
        tables.append(_normalized(table))
    return Mixture(weights[..., 0], tables)


def _doubt(rows: Array, shares: Array, usual: Array, channel: Array) -> Array:
    """Return 1 where these rows' reports look like the usual ones, and near 0 where they do not."""
    seen = shares @ channel.T
    nats = (rows * seen * np.log(seen / (usual @ channel.T))).sum(axis=2, keepdims=True)
    doubt: Array = CLEAR_DIFFERENCE / (CLEAR_DIFFERENCE + nats.clip(min=0))
    return doubt


def _smooth_against(table: Array, overall: Array, variable: Variable) -> None:
    """Smooth each component's ratio to the overall shares, which leaves a common spike alone."""
    bins, common, weight = (
        table[..., : variable.ordered],
        overall[: variable.ordered],
        _smoothing(variable),
    )
    flow = np.diff(bins / common) * np.minimum(common[1:], common[:-1]) * (weight / 4)
    bins[..., :-1] += flow
    bins[..., 1:] -= flow
    if not variable.exact:
        smoothed = common.copy()
        smooth(smoothed, variable.ordered, weight * OVERALL_SMOOTHING / SMOOTHING_AT_64_BINS)
        bins *= smoothed / common


def _normalized(table: Array) -> Array:
    shares: Array = (table / table.sum(axis=-1, keepdims=True)).clip(min=_FLOOR).astype(np.float32)
    return shares
