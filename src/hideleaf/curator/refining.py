"""One Newton step on a fitted model, with the curvature taken from synthetic rows.

Descent treats each column alone. Rows that are like the real ones show how the columns overlap, at
no cost in privacy, so the same noisy gradient can be read more exactly.
"""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, sparse, special

from hideleaf.core.arrays import Array
from hideleaf.curator.residuals import Iterate

# The work is cubic in the bins, so wide tables keep the descent's result.
MAX_WORK = 2000**3
_BIAS_VARIANCE = 10


def refined(
    model: Iterate,
    sums: Array,
    noise: Array,
    covariances: Sequence[Array],
    like: Array,
    rows: float,
    variance_ratio: float,
) -> Iterate | None:
    """`sums` were measured at `model` on `rows` rows, with `noise` as their variance. `like` has
    the bins of synthetic rows. `variance_ratio` is a residual's variance over its curvature."""
    size, outputs = model.weights.shape
    if outputs * size**3 > MAX_WORK:
        return None
    starts = np.cumsum([0, *map(len, covariances)])[:-1]
    ends = np.arange(0, like.size + 1, len(starts))
    design = sparse.csr_array(
        (np.ones(like.size), (like + starts).ravel(), ends), (len(like), size)
    )
    # The bias is spread over all the bins, as a part that they have in common.
    weights = model.weights + model.bias / len(starts)
    prior = linalg.block_diag(*(each if each.ndim == 2 else np.diag(each) for each in covariances))
    prior += _BIAS_VARIANCE / len(starts) ** 2
    if len(model.basis):
        curvatures = class_curvature(special.softmax(design @ weights @ model.basis.T, 1), model)[0]
    else:
        curvatures = np.full((len(like), 1), 1 / model.clip)
    for output, curvature in enumerate(curvatures.T * rows / len(like)):
        hessian = (design.T @ design.multiply(curvature[:, None])).toarray()
        spread = (gain := prior @ hessian).T @ hessian + variance_ratio * hessian + np.diag(noise)
        seen = sums[:, output] + hessian @ weights[:, output]
        weights[:, output] = gain @ np.linalg.solve(spread, seen)
    return model._replace(weights=weights, bias=np.zeros(outputs))


def class_curvature(shares: Array, model: Iterate) -> tuple[Array, Array]:
    """Return how fast a row's residual falls with each output, and that residual's variance."""
    longest = np.sqrt(1 - 2 * shares.min(axis=1) + (shares**2).sum(axis=1))[:, None]
    curvature = (shares @ model.basis**2 - (shares @ model.basis) ** 2) / longest
    return curvature, curvature / longest
