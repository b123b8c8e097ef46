"""How far a reconstruction may be from the truth.

A category's shares are linear in its reports, so their variance is known exactly. A number's fine
detail hardly shows in its reports at all, and resampling them would miss what smoothing took away.
Its intervals come instead from a Gaussian model of plausible departures from the estimate, given
the reports. The mean's interval allows any departure, since it rests on the thin tails.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hideleaf.analyst.distributions.iteration import ONE_GROUP, Axis, unbiased
from hideleaf.core.arrays import Array
from hideleaf.core.intervals import Z_95

DRAWS = 1000
# A departure is a share of the estimate: a part that varies slowly along the range, and a part for
# each bin alone, which grows as bins get finer. Where the estimate is empty, it is a share of an
# even spread.
SLOW_DEPARTURE, SLOW_LENGTH, OWN_DEPARTURE, EMPTY_DEPARTURE = 1.0, 0.1, 0.04, 0.15
# A point mass may be off by this share of itself. One that went unnoticed is likeliest at an end.
SPIKE_DEPARTURE, SPIKE_SHIFT, END_DEPARTURE = 0.5, 0.25, 0.02
# The people of a band may crowd at one end of it, as where it spans the gap between two peaks.
BAND_TILT = 1.5


@dataclass(frozen=True, repr=False)
class Draws:
    """Distributions that could as well be the truth. Some of their cells are below zero."""

    plausible: Array
    free: Array
    """The same with no belief about the shape."""

    @classmethod
    def exactly(cls, shares: Array) -> "Draws":
        return cls(shares[None], shares[None])

    def __iter__(self) -> Iterator[Array]:
        return iter((self.plausible, self.free))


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


def report_variances(tally: Array, expected: Array, *axes: Axis) -> Array:
    """Return the variance of each output's share of the tally."""
    total = max(1, tally.sum())
    variances = (np.maximum(expected, tally / total / 2) + 0.1 / total / tally.size) / total
    for axis in axes:
        # A set's members vary less than so many separate reports would.
        if axis.set_size > 1:
            variances *= (len(axis.matrix) - axis.set_size) / (len(axis.matrix) - 1)
    return np.asarray(variances)


def plausible_shares(tally: Array, shares: Array, axis: Axis, groups: Axis = ONE_GROUP) -> Draws:
    """Return DRAWS joint distributions (groups by states), given the estimate `shares`."""
    expected = groups.matrix @ shares @ axis.matrix.T
    variances = report_variances(tally, expected, axis, groups)
    gaps = tally / max(1, tally.sum()) - expected
    if groups.is_invertible:
        found = _group_by_group(shares, gaps, variances, axis, groups)
    elif axis.is_invertible:
        turned = _group_by_group(shares.T, gaps.T, variances.T, groups, axis)
        found = [each.swapaxes(1, 2) for each in turned]
    else:
        found = _all_at_once(shares, gaps, variances, axis, groups)
    return Draws(*(each / each.sum(axis=(1, 2), keepdims=True).clip(min=1e-9) for each in found))


def _group_by_group(
    shares: Array, gaps: Array, variances: Array, axis: Axis, groups: Axis
) -> list[Array]:
    """Undo the groups' channel, which leaves each group an unbiased tally of its own."""
    generator, unmix = np.random.default_rng(0), np.linalg.inv(groups.matrix)
    noise = generator.standard_normal((*gaps.shape, DRAWS)) * np.sqrt(variances)[..., None]
    gaps, variances = np.tensordot(unmix, gaps[..., None] + noise, 1), unmix**2 @ variances
    usual, found = shares.sum(axis=0), np.empty((2, DRAWS, *shares.shape))
    for group, own in enumerate(shares):
        size = own.sum() + np.sqrt(variances[group].sum())
        weighted = axis.matrix.T / variances[group]
        information, scores = weighted @ axis.matrix, weighted @ gaps[group]
        # Smoothing or noise may have emptied this group where the others are not.
        likely = np.maximum(own, usual * size / 2) if len(shares) > 1 else own
        for draws, root in zip(found, _prior_roots(likely, size, axis), strict=True):
            draws[:, group] = own + _departures(information, scores, root, generator)
    return list(found)


def _all_at_once(
    shares: Array, gaps: Array, variances: Array, axis: Axis, groups: Axis
) -> list[Array]:
    from scipy import linalg

    generator, left, right = np.random.default_rng(0), groups.matrix, axis.matrix
    noisy = gaps + generator.standard_normal((DRAWS, *gaps.shape)) * np.sqrt(variances)
    scores = (left.T @ (noisy / variances) @ right).reshape(DRAWS, -1).T
    operands = left, left, 1 / variances, right, right
    information = np.einsum("ag,ah,ab,bx,by->gxhy", *operands, optimize=True)
    sizes, usual = shares.sum(axis=1) + EMPTY_DEPARTURE / len(shares), shares.sum(axis=0)
    by_group = [
        _prior_roots(np.maximum(own, usual * size / 2), size, axis)
        for own, size in zip(shares, sizes, strict=True)
    ]
    found = []
    for roots in zip(*by_group, strict=True):
        # Neighbouring groups are likely to depart in the same way.
        mixing = np.linalg.cholesky(_closeness(len(shares), groups.ordered))
        root = linalg.block_diag(*roots) @ np.kron(mixing, np.eye(shares.shape[1]))
        moved = _departures(information.reshape(shares.size, -1), scores, root, generator)
        found.append(shares + moved.reshape(-1, *shares.shape))
    return found


def _departures(
    information: Array, scores: Array, root: Array, generator: np.random.Generator
) -> Array:
    """Draw from a Gaussian posterior. Each column of `scores` has had fresh noise added."""
    right_sides = root.T @ scores + generator.standard_normal(scores.shape)
    precision = np.eye(len(root)) + root.T @ information @ root
    return np.asarray(root @ np.linalg.solve(precision, right_sides)).T


def _closeness(count: int, ordered: int) -> Array:
    places, closeness = np.arange(ordered) / max(1, ordered), np.eye(count)
    closeness[:ordered, :ordered] = np.exp(-abs(places - places[:, None]) / SLOW_LENGTH)
    return closeness


def _prior_roots(shares: Array, size: float, axis: Axis) -> tuple[Array, Array]:
    """Return square roots of the covariances of plausible departures, and of free ones."""
    ordered, spikes, size = axis.ordered, list(axis.spikes), size + 1e-12
    rest, own, count = shares.copy(), np.zeros(len(shares)), len(shares)
    rest[spikes] = np.minimum(rest[spikes], np.median(shares))
    # The estimate has put some of its mass in the wrong place, so what is near it counts too.
    near = _closeness(count, ordered)
    scales = np.maximum(rest, near @ rest / near.sum(axis=1))
    scales += (EMPTY_DEPARTURE * size + max(0, size - shares.sum())) / count
    covariance = (SLOW_DEPARTURE**2 * near + OWN_DEPARTURE**2 * count * np.eye(count)) * np.outer(
        scales, scales
    )
    own[[0, ordered - 1]] = END_DEPARTURE * size
    own[spikes] += SPIKE_DEPARTURE * shares[spikes] + END_DEPARTURE * size
    own[ordered:] = size
    covariance += np.diag(own**2)
    for spike in spikes if not axis.bands else ():
        # It may also lie a little to one side.
        for other in range(max(0, spike - 2), min(ordered, spike + 3)):
            move = np.eye(1, count, spike)[0] - np.eye(1, count, other)[0]
            covariance += np.outer(move, move) * (SPIKE_SHIFT * shares[spike]) ** 2
    # A band whose share is well known can only have it spread in another way.
    starts = np.array(axis.bands or [0])
    parts = np.diff(starts, append=len(shares))
    totals = np.add.reduceat(shares, starts) + max(0, size - shares.sum()) / len(starts)
    free = np.diag(np.repeat(totals**2 / parts, parts))
    if axis.bands:
        free += _whole_bands(shares + 1e-3 * size / count, size, starts)
    root = np.linalg.cholesky(covariance + free)
    # Few people are asked a sampled number in detail, too few to vouch for any shape.
    return root if axis.bands else np.linalg.cholesky(covariance), root


def _whole_bands(shares: Array, size: float, starts: Array) -> Array:
    """Return the covariance of departures that scale a sampled number's band, or tilt it.

    A band's share is measured without bias, so it may be anything. A narrower belief around the
    estimate would count the same noise twice, most of all where the band came out nearly empty.
    """
    parts = np.diff(starts, append=len(shares))
    band_of = np.repeat(np.arange(len(starts)), parts)
    totals = np.add.reduceat(shares, starts)[band_of]
    ranks = (np.arange(len(shares)) - starts[band_of] + 0.5) / parts[band_of]
    scaled, tilted = size * shares / totals, BAND_TILT * totals * (2 * ranks - 1) / parts[band_of]
    same = band_of == band_of[:, None]
    return np.asarray((np.outer(scaled, scaled) + np.outer(tilted, tilted)) * same)
