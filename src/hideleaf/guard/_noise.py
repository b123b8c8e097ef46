"""Differentially private answers: OpenDP's discrete Laplace noise on whole numbers.

Two tables are neighbours if one has all the rows of one more person. That person has at most
`rows_per_person` selected rows across all cells, and each moves one total by at most a known
number of steps. Their product is the L1 sensitivity of the whole vector of cells. The groups come
from the policy, so an empty one is answered like any other. Running time is not covered.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray
from opendp.domains import atom_domain, vector_domain
from opendp.measurements import make_laplace
from opendp.metrics import l1_distance
from opendp.mod import enable_features

from hideleaf.guard._answer import Answer
from hideleaf.guard._engine import STEPS, Engine, Selection
from hideleaf.guard._policy import Policy


def noisy_answers(
    engine: Engine, policy: Policy, function: str, selection: Selection, epsilon: Fraction
) -> list[Answer]:
    rows = policy.rows_per_person or 1
    if function == "count":
        counts, margin = _with_noise(engine.bounded_totals(selection)[0], rows, epsilon, 0.05)
        return [_count(count, margin) for count in counts]
    low, high = bounds = policy.columns[str(selection.column)].range or []
    # Measuring a mean from the middle of its range halves its noise, or better.
    centre = (low + high) / 2 if function == "avg" else 0.0
    step = max(abs(low - centre), abs(high - centre), 1e-200) / STEPS
    exact_counts, exact_sums = engine.bounded_totals(selection, bounds, centre, step)
    if function == "sum":
        sums, margin = _with_noise(exact_sums, rows * STEPS, epsilon, 0.05)
        return [_sum(total * step, margin * step, low, high) for total in sums]
    # Each half misses its margin 2.5% of the time, so both hold at least 95% of the time.
    counts, count_margin = _with_noise(exact_counts, rows, epsilon / 2, 0.025)
    sums, sum_margin = _with_noise(exact_sums, rows * STEPS, epsilon / 2, 0.025)
    return [
        _mean(total * step, sum_margin * step, count, count_margin, centre, bounds)
        for total, count in zip(sums, counts, strict=True)
    ]


def _with_noise(
    exact: NDArray[Any], sensitivity: int, epsilon: Fraction, alpha: float
) -> tuple[list[int], int]:
    """Return noisy totals, and a margin that the noise exceeds with a chance of at most `alpha`."""
    measurement, scale = laplace(sensitivity, epsilon)
    # P(|noise| > m) = 2 q^(m + 1) / (1 + q), where q = exp(-1 / scale).
    margin = math.ceil(scale * math.log(2 / (alpha * (1 + math.exp(-1 / scale))))) - 1
    return measurement(exact.tolist()), margin


def laplace(sensitivity: int, epsilon: Fraction) -> tuple[Any, float]:
    """Return a measurement whose loss, by OpenDP's own account, is within `epsilon`."""
    enable_features("contrib")
    space = vector_domain(atom_domain(T="i64")), l1_distance(T="i64")
    scale = float(sensitivity / epsilon)
    while (measurement := make_laplace(*space, scale)).map(sensitivity) > epsilon:
        scale = math.nextafter(scale, math.inf)
    return measurement, scale


def _count(count: int, margin: int) -> Answer:
    interval = max(0, count - margin), max(0, count + margin)
    return Answer(max(0, count), interval, "too few" if 0 < margin >= count else None)


def _sum(total: float, margin: float, low: float, high: float) -> Answer:
    possible = -math.inf if low < 0 else 0, math.inf if high > 0 else 0
    value, lower, upper = np.clip([total, total - margin, total + margin], *possible).tolist()
    return Answer(value, (lower, upper), "too few" if abs(total) <= margin else None)


def _mean(
    total: float,
    total_margin: float,
    count: int,
    count_margin: int,
    centre: float,
    bounds: Sequence[float],
) -> Answer:
    if count <= count_margin:
        return Answer(None, (bounds[0], bounds[1]), "too few")
    corners = [
        (total + up * total_margin) / (count + more * count_margin)
        for up in (-1, 1)
        for more in (-1, 1)
    ]
    offsets = np.array([total / count, min(corners), max(corners)])
    value, lower, upper = (centre + offsets).clip(*bounds).tolist()
    return Answer(value, (lower, upper), "too few" if [lower, upper] == bounds else None)
