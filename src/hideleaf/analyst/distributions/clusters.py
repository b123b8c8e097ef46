"""Clusters found through the noise: a mixture with one Gaussian for each number of each cluster.

Clustering the reports would find the noise's shape. Here the likelihood of the reports is
maximized, by EM through the channels, from starts that k-means finds among synthetic rows.
"""

from collections.abc import Sequence

import numpy as np

from hideleaf.analyst.distributions.expectation import expect
from hideleaf.analyst.distributions.fitting import fit_mixture
from hideleaf.analyst.distributions.mixture import Mixture
from hideleaf.analyst.distributions.reports import Reports
from hideleaf.analyst.distributions.variables import Scale, Variable
from hideleaf.core.arrays import Array
from hideleaf.core.parallel import one_blas_thread, ordered_map
from hideleaf.spec.notices import report_progress

STARTS, START_ROWS, TRIAL_ROWS, TRIAL_ROUNDS = 6, 4000, 30_000, 25
MAX_ROUNDS, INNER_ROUNDS, TOLERANCE_NATS = 300, 5, 0.01
# The rows are split into this many parts, whose separate fits show the error of the whole.
PARTS, T_95 = 10, 2.262


@one_blas_thread()
def find_clusters(reports: Reports, count: int) -> tuple[Mixture, list[Mixture]]:
    """Return the clusters, largest first, and the same clusters refitted to each of PARTS parts."""
    generator, trial = np.random.default_rng(0), reports.take(slice(TRIAL_ROWS))
    _, synthetic = fit_mixture(trial, mixtures=1).draw(START_ROWS, generator)
    starts = [_start(reports.variables, synthetic, count, generator) for _ in range(STARTS)]
    report_progress("trying starts for the clusters")
    tried = ordered_map(lambda start: _run_em(trial, start, TRIAL_ROUNDS), starts)
    _, best = _run_em(reports, max(tried, key=lambda fit: fit[0])[1], MAX_ROUNDS)
    order = np.argsort(-best.weights[0])
    best = Mixture(best.weights[:, order], [table[:, order] for table in best.tables])
    report_progress("measuring the clusters' error")
    parts = (reports.take(np.arange(part, len(reports), PARTS)) for part in range(PARTS))
    return best, list(ordered_map(lambda part: _run_em(part, best, MAX_ROUNDS)[1], parts))


def half_widths(by_part: Sequence[Array]) -> Array:
    return np.asarray(T_95 * np.std(by_part, axis=0, ddof=1) / np.sqrt(PARTS))


def means(scale: Scale, table: Array) -> Array:
    """Return each cluster's mean of a number."""
    bins = table[0, :, : len(scale)].astype(float)
    return np.asarray(bins @ scale.centres / bins.sum(axis=1))


def _start(
    variables: Sequence[Variable], states: Array, count: int, generator: np.random.Generator
) -> Mixture:
    from scipy.cluster.vq import vq

    points = np.hstack([_points(each, states[:, index]) for index, each in enumerate(variables)])
    centres = points[generator.integers(len(points), size=1)]
    for _ in range(count - 1):
        odds = vq(points, centres)[1] ** 2 + 1e-12
        centres = np.vstack([centres, generator.choice(points, p=odds / odds.sum())])
    for _ in range(15):
        members = np.eye(count)[vq(points, centres)[0]].T
        centres = members @ points / members.sum(axis=1, keepdims=True).clip(min=1)
    members = members * 0.9 + 0.1 / count
    tables = [
        _fitted(each, (members @ np.eye(each.states)[states[:, index]])[None])
        for index, each in enumerate(variables)
    ]
    return Mixture(members.mean(axis=1)[None], tables)


def _points(variable: Variable, states: Array) -> Array:
    if variable.scale is None:
        return np.asarray(np.eye(variable.states)[states])
    numbers = np.append(variable.scale.centres, np.median(variable.scale.centres))[states]
    return np.asarray(numbers / (numbers.std() or 1))[:, None]


def _run_em(reports: Reports, mixture: Mixture, rounds: int) -> tuple[float, Mixture]:
    before = -np.inf
    for _ in range(rounds):
        score, tallies = expect(reports, mixture)
        if abs(score - before) * len(reports) < TOLERANCE_NATS:
            break
        before, tables = score, []
        for variable, table, tally in zip(reports.variables, mixture.tables, tallies, strict=True):
            channel = variable.likelihoods
            for _ in range(1 if variable.exact else INNER_ROUNDS):
                counts = table * ((tally / (table @ channel.T).clip(min=1e-30)) @ channel)
                table = _fitted(variable, counts)
            tables.append(table)
        sizes = tallies[0].sum(axis=2) + 1e-3
        mixture = Mixture(sizes / sizes.sum(), tables)
    return score, mixture


def _fitted(variable: Variable, counts: Array) -> Array:
    """Return a category's shares, or the bell over a number's bins with these counts' moments."""
    shares = counts + 0.01 / variable.states
    if (scale := variable.scale) and len(scale) > 3:
        bins = shares[..., : len(scale)]
        sizes = bins.sum(axis=-1, keepdims=True)
        bins[:] = sizes * _bell(bins / sizes, scale.centres, np.gradient(scale.centres))
    return np.asarray(shares / shares.sum(axis=-1, keepdims=True), np.float32).clip(min=1e-9)


def _bell(shares: Array, centres: Array, widths: Array) -> Array:
    """Match the mean and variance within the range, by Newton's method from a plain Gaussian."""
    mean = (shares @ centres)[..., None]
    variance = (shares * (centres - mean) ** 2).sum(axis=-1, keepdims=True)
    min_spread = np.interp(mean, centres, widths) / 2
    places = (centres - mean) / np.sqrt(np.maximum(variance, min_spread**2))
    terms = np.stack([places, places**2], axis=-1)
    wanted, coefficients = np.array([0.0, 1.0]), np.tile([0, -0.5], (*shares.shape[:-1], 1))
    for _ in range(4):
        logs = (terms * coefficients[..., None, :]).sum(axis=-1)
        bell = widths * np.exp(logs - logs.max(axis=-1, keepdims=True))
        bell /= bell.sum(axis=-1, keepdims=True)
        moments = (bell[..., None] * terms).sum(axis=-2)
        centred = terms - moments[..., None, :]
        curvature = (bell[..., None] * centred).swapaxes(-1, -2) @ centred + 1e-3 * np.eye(2)
        coefficients += np.linalg.solve(curvature, (wanted - moments)[..., None])[..., 0].clip(
            -1, 1
        )
        # Two humps at the ends of the range would be two clusters.
        coefficients[..., 1] = coefficients[..., 1].clip(max=0)
    return np.asarray(bell)
