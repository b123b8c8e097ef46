"""The expectation step of EM through the channels: which component explains which report."""

import numpy as np

from hideleaf.analyst.distributions.mixture import Mixture
from hideleaf.analyst.distributions.reports import Reports
from hideleaf.core.arrays import Array
from hideleaf.core.kernels import kernel, unsigned

# No single cell may rule a component out, and no product may underflow between rescalings.
_MIN_CHANCE = 1e-8


def expect(reports: Reports, mixture: Mixture) -> tuple[float, list[Array]]:
    """Return the mean log likelihood of the reports, up to a constant, and for each variable the
    expected tally by class, component and output."""
    classes, components = mixture.weights.shape
    by_output = [
        variable.likelihoods.astype(np.float32) @ table.reshape(mixture.weights.size, -1).T
        for variable, table in zip(reports.variables, mixture.tables, strict=True)
    ]
    offsets = np.cumsum([0, *map(len, by_output)])
    chances = np.vstack(by_output).clip(min=_MIN_CHANCE).astype(np.float32)
    priors = (reports.label_matrix[:, :, None] * mixture.weights).reshape(classes, -1)
    # A label that is not randomized leaves only its own class's components to weigh.
    kept = bool(reports.label_matrix.diagonal().min() == 1)
    tallies = np.zeros(chances.shape, np.float32)
    distinct, counts = reports.distinct
    total = _expect(
        distinct.members,
        counts,
        reports.spans,
        offsets,
        distinct.labels,
        priors.astype(np.float32),
        components if kept else 0,
        chances,
        tallies,
    )
    parts = np.split(tallies, offsets[1:-1])
    return total / len(reports), [part.T.reshape(classes, components, -1) for part in parts]


@kernel
def _expect(
    members: Array,
    counts: Array,
    spans: Array,
    offsets: Array,
    labels: Array,
    priors: Array,
    stride: int,
    chances: Array,
    tallies: Array,
) -> float:
    width = unsigned(stride if stride else chances.shape[1])
    weights, sums = np.empty(width, np.float64), np.empty((len(spans), width), np.float32)
    shares = np.empty(width, np.float32)
    total = 0.0
    for row in range(len(members)):
        first = unsigned(labels[row] * stride)
        label = unsigned(labels[row])
        for k in range(width):
            weights[k] = priors[label, first + k]
        for variable in range(len(spans) - 1):
            start, stop = spans[variable], spans[variable + 1]
            if stop - start == 1:
                output = unsigned(offsets[variable] + members[row, start])
                for k in range(width):
                    weights[k] *= chances[output, first + k]
            else:
                for k in range(width):
                    sums[variable, k] = 0
                for place in range(start, stop):
                    output = unsigned(offsets[variable] + members[row, place])
                    for k in range(width):
                        sums[variable, k] += chances[output, first + k]
                for k in range(width):
                    weights[k] *= sums[variable, k]
            if variable % 24 == 23 or variable == len(spans) - 2:
                likelihood = 1e-300
                for k in range(width):
                    likelihood += weights[k]
                total += counts[row] * np.log(likelihood)
                scale = 1 / likelihood
                for k in range(width):
                    weights[k] *= scale
        for k in range(width):
            shares[k] = counts[row] * max(weights[k], 1e-15)
        for variable in range(len(spans) - 1):
            start, stop = spans[variable], spans[variable + 1]
            for place in range(start, stop):
                output = unsigned(offsets[variable] + members[row, place])
                if stop - start == 1:
                    for k in range(width):
                        tallies[output, first + k] += shares[k]
                else:
                    for k in range(width):
                        part = chances[output, first + k] / sums[variable, k]
                        tallies[output, first + k] += shares[k] * part
    return total
