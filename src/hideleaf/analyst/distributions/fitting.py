"""Fit a mixture of products of histograms to reports, by EM through the channels.

Noise leaves most of a histogram undetermined, so it is regularized in three ways: each component
is shrunk towards its class, and each class towards all rows, unless it clearly differs;
neighbouring bins are smoothed; and fitting stops early, on the likelihood of held-out reports.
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

# These are heuristics, not figures from a paper, so each comment says what its value trades off.
# benchmarks/randomized_classifiers.py measures them together, on the Quest functions.

# EM finds a local optimum, and averaging fits lowers the variance at a cost linear in their number.
# Each holds out another tenth of the rows, so there can be at most 10.
MIXTURES = 4
# For each class. More can follow finer correlations, and each adds to the time of every E-step.
COMPONENTS = 32
# Bounds that time, and the model's size, when the label has over four classes.
MAX_COMPONENTS_IN_ALL = 128
# A small release gets fewer components, so that each has this many rows on average.
ROWS_A_COMPONENT = 100

# Bounds the time of a fit that early stopping never ends.
MAX_ROUNDS = 150
# A check costs an E-step on the held-out rows, and one round changes their score little.
ROUNDS_BETWEEN_CHECKS = 5
# The held-out score is noisy, so fitting stops only after this many worse checks in a row.
PATIENCE = 6
# In nats of total held-out log likelihood: a likelihood ratio under e^3, about 20, counts as a tie.
TOLERANCE = 3.0
# An M-step is itself a Bayes iteration. It works on tallies, so it is cheap beside an E-step.
INNER_ROUNDS = 3

# Dirichlet priors, as pseudo-rows for each row of a component: towards its class's histogram, and
# towards that of all rows. They grow with the rows because noisy reports say so little each.
SHRINKAGE_TO_CLASS = 0.01
SHRINKAGE_TO_ALL = 0.004
# Both are halved where the reports differ from the prior's by this log likelihood ratio, so that
# a real difference survives them.
HALF_SHRINKAGE_NATS = 10.0

# Scales the random change to each log share at the start. Equal components would never separate.
START_JITTER = 0.5
# The weight of the (1, 2, 1) / 4 kernel in each step. It grows with the square of the number of
# bins, which keeps its width the same share of the range.
SMOOTHING_AT_64_BINS = 0.1
# The same for the histogram of all rows, which has more data than a component and so needs less.
OVERALL_SMOOTHING = 0.03
# EM multiplies shares, so one that reached zero could never recover.
_FLOOR = 1e-9


@one_blas_thread()
def fit_mixture(reports: Reports, mixtures: int = MIXTURES) -> Mixture:
    """Average several mixtures, each from its own start and with its own rows held out."""
    classes = len(reports.label_matrix)
    max_components = min(COMPONENTS, MAX_COMPONENTS_IN_ALL // classes)
    components = max(1, min(max_components, len(reports) // (classes * ROWS_A_COMPONENT)))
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
    # Ten rows or fewer are too few to hold any out, so all serve for both.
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
    """Perturb the overall shares, smoothly for a number, so that components can separate."""
    shape = len(reports.label_matrix), components
    tables = []
    for variable, shares in zip(reports.variables, overall, strict=True):
        jitter = generator.normal(size=(*shape, variable.states))
        if variable.ordered > 3:
            waves = np.cos(np.outer([1, 2, 3], np.linspace(0, np.pi, variable.ordered)))
            jitter[..., : variable.ordered] = jitter[..., :3] / np.sqrt([1, 2, 3]) @ waves
        tables.append(
            _normalized(
                (shares + 0.01 / len(shares)) * np.exp(jitter * START_JITTER * (components > 1))
            )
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
        to_class = 1 + sizes * SHRINKAGE_TO_CLASS * _shrinkage(sizes, table, of_class, channel)
        to_overall = sizes * SHRINKAGE_TO_ALL * _shrinkage(class_sizes, of_class, overall, channel)
        prior = to_class * of_class + (to_overall + sizes / class_sizes) * overall
        for _ in range(INNER_ROUNDS):
            table = _normalized(table * ((tally / (table @ channel.T)) @ channel) + prior)
            if variable.ordered > 1:
                _smooth_against(table, (weights * table).sum(axis=(0, 1)), variable)
        tables.append(_normalized(table))
    return Mixture(weights[..., 0], tables)


def _shrinkage(rows: Array, shares: Array, usual: Array, channel: Array) -> Array:
    """Return 1 where these rows' reports look like the usual ones, and near 0 where they do not."""
    seen = shares @ channel.T
    nats = (rows * seen * np.log(seen / (usual @ channel.T))).sum(axis=2, keepdims=True)
    shrinkage: Array = HALF_SHRINKAGE_NATS / (HALF_SHRINKAGE_NATS + nats.clip(min=0))
    return shrinkage


def _smooth_against(table: Array, overall: Array, variable: Variable) -> None:
    """Smooth each component's ratio to the overall shares, which leaves a common spike alone."""
    bins, common = table[..., : variable.ordered], overall[: variable.ordered]
    weight = _smoothing(variable)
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
