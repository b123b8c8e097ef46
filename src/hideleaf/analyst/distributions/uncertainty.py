"""How far a reconstruction may be from the truth.

A category's shares are linear in its reports, so their variance is known exactly. A number's fine
detail hardly shows in its reports at all, and resampling them would miss what smoothing took away.
Its intervals come instead from a Gaussian model of plausible departures from the estimate, less
what the reports rule out.
"""

import numpy as np

from hideleaf.analyst.distributions.iteration import ONE_GROUP, Axis, smooth, unbiased
from hideleaf.core.arrays import Array
from hideleaf.core.intervals import Z_95

DRAWS = 1000
# A departure is a share of the estimate: a part that varies slowly along the range, a part for
# each bin alone, and a little even where the estimate is empty.
SLOW_DEPARTURE, SLOW_LENGTH, OWN_DEPARTURE, EMPTY_DEPARTURE = 0.7, 0.15, 0.2, 0.03


def category_intervals(
    tally: Array, rows: int, shares: Array, axis: Axis, groups: Axis = ONE_GROUP
) -> tuple[Array, Array]:
    """Return 95% intervals for each group's share, and for each state's share within its group.

    They are of the people in the release, so they count the noise and no sampling error.
    """
    raw, sizes = unbiased(tally, axis, groups), shares.sum(axis=1, keepdims=True)
    of_group, of_state = _second_moments(groups), _second_moments(axis)
    size_errors = np.sqrt(((of_group @ sizes - sizes) / rows).clip(min=0))
    raw_sizes = raw.sum(axis=1, keepdims=True)
    within, mixed = shares / sizes.clip(min=1e-300), of_group @ shares
    squares = mixed @ of_state.T - 2 * within * mixed + within**2 * (of_group @ sizes)
    variance = (squares - shares * (1 - within)).clip(min=0) / rows
    known = raw_sizes > Z_95 * size_errors + 1e-12
    divisors = np.where(known, raw_sizes, 1)
    # A group that may be empty tells nothing of its members.
    errors = np.where(known, np.sqrt(variance) / divisors, np.inf)
    return _around(raw_sizes[:, 0], size_errors[:, 0]), _around(raw / divisors, errors)


def _around(estimates: Array, errors: Array) -> Array:
    ends = np.stack([estimates - Z_95 * errors, estimates + Z_95 * errors], axis=-1)
    return ends.clip(0, 1)


def _second_moments(axis: Axis) -> Array:
    """Return Q[j, x], the mean square of one person's estimate of share j, if their state is x."""
    if axis.matrix.size == 1:
        return axis.matrix
    holds = axis.matrix * axis.set_size
    own, other = holds[0, 0], holds[1, 0]
    moments: Array = (holds * (1 - other) ** 2 + (1 - holds) * other**2) / (own - other) ** 2
    return moments


def plausible_shares(
    tally: Array, rows: int, shares: Array, axis: Axis, groups: Axis = ONE_GROUP
) -> Array:
    """Return DRAWS joint distributions (groups by bins) that could as well be the truth.

    They are centred on `shares`, so some of their cells are below zero.
    """
    generator = np.random.default_rng(0)
    seen = tally / tally.sum()
    expected = groups.matrix @ shares @ axis.matrix.T
    # A set's members vary less than so many separate reports would.
    outputs = len(groups.matrix)
    spread = (
        (outputs - groups.set_size) / max(1, outputs - 1) / groups.set_size if outputs > 1 else 1
    )
    variances = (np.maximum(expected, seen / 2) + 0.1 / rows / seen.size) * spread / rows
    unmix = np.linalg.pinv(groups.matrix)
    noise = generator.standard_normal((*seen.shape, DRAWS)) * np.sqrt(variances)[..., None]
    noise, variances = np.tensordot(unmix, noise, 1), unmix**2 @ variances
    draws = np.empty((DRAWS, *shares.shape))
    for group, own in enumerate(shares):
        root = _prior_root(own, axis.ordered, float(np.sqrt(variances[group].sum())))
        weighted = axis.matrix @ root / np.sqrt(variances[group])[:, None]
        right_sides = weighted.T @ (noise[group] / np.sqrt(variances[group])[:, None])
        right_sides += generator.standard_normal(right_sides.shape)
        errors = root @ np.linalg.solve(np.eye(len(own)) + weighted.T @ weighted, right_sides)
        draws[:, group] = own + errors.T
    return np.asarray(draws / draws.sum(axis=(1, 2), keepdims=True).clip(min=1e-9))


def _prior_root(shares: Array, ordered: int, size_error: float) -> Array:
    sizes = shares.copy()
    for _ in range(ordered // 16):
        smooth(sizes, ordered, 1.0)
    sizes += (EMPTY_DEPARTURE * shares.sum() + size_error) / len(shares)
    sizes[ordered:] = shares.sum() + size_error
    places = np.arange(ordered) / ordered
    covariance = np.eye(len(shares))
    slow = SLOW_DEPARTURE**2 * np.exp(-abs(places - places[:, None]) / SLOW_LENGTH)
    covariance[:ordered, :ordered] = slow + OWN_DEPARTURE**2 * np.eye(ordered)
    root: Array = sizes[:, None] * np.linalg.cholesky(covariance)
    return root
