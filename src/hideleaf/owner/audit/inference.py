"""Guess true values from randomized reports by Bayes' rule, alone and with a second column."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from hideleaf.core.arrays import Array
from hideleaf.core.mechanisms.channel import Channel
from hideleaf.core.mechanisms.domains import NO_STATE, Bins

TINY = 1e-30
_FITTING_ROUNDS, _SIGMAS = 60, 3


@dataclass(frozen=True, repr=False)
class Evidence:
    """For each sampled row, the chance of what the release shows under each state.

    A guess is scored by its class: a value, or the tenth of a range that holds several states.
    """

    likelihoods: Array
    prior: Array
    truth: Array | None
    """Each row's true class, where the original is at hand, or NO_STATE where it has none."""
    starts: Array | None = None
    """Each class's first state, unless each state is a class."""
    has_rest: bool = False
    """Whether the last class holds all other values, and so is no guess."""

    def __len__(self) -> int:
        return len(self.likelihoods)

    @property
    def named(self) -> slice:
        return slice(-1 if self.has_rest else None)

    def by_class(self) -> "Evidence":
        if self.starts is None:
            return self
        prior = np.add.reduceat(self.prior, self.starts)
        joint = np.add.reduceat(self.likelihoods * self.prior, self.starts, axis=1)
        return replace(self, likelihoods=joint / prior, prior=prior, starts=None)

    def ratios(self) -> Array:
        """Return the factor by which each row's report changes the chance of each state."""
        return np.asarray(self.likelihoods / (self.likelihoods @ self.prior + TINY)[:, None])

    def posteriors(self) -> Array:
        return normalized(self.likelihoods * self.prior)

    def accuracy(self, posteriors: Array, rows: Array | slice = slice(None)) -> float:
        """Return the share of right guesses or, with no truth, the share to be expected."""
        if self.starts is not None:
            posteriors = np.add.reduceat(posteriors, self.starts, axis=1)
        named = posteriors[:, self.named]
        if self.truth is None:
            return min(1.0, float(named.max(axis=1).mean(dtype=float)))
        truth = self.truth[rows]
        return float(np.sum(named.argmax(axis=1) == truth) / max(1, np.sum(truth != NO_STATE)))

    def top_share_lower_bound(self) -> float:
        """Return the commonest state's share, less three standard errors if it is an estimate."""
        top = int(self.prior[self.named].argmax())
        share = float(self.prior[top])
        if self.truth is not None:
            return share
        if len(self.prior) == 1:
            return 1.0
        rest = (
            np.delete(self.likelihoods, top, axis=1)
            @ normalized(np.delete(self.prior, top)[None])[0]
        )
        gradients = (self.likelihoods[:, top] - rest) / (self.likelihoods @ self.prior + TINY)
        return share - _SIGMAS / float(np.sqrt((gradients**2).sum()) + TINY)


def as_prior(shares: Array) -> Array:
    """No state is ruled out, since the shares come from a sample."""
    return np.asarray((shares + 1e-9) / (shares + 1e-9).sum(), np.float32)


def members_of(groups: Array) -> sparse.csc_array:
    """Return the matrix that adds up the rows of each group."""
    rows = len(groups)
    return sparse.csc_array((np.ones(rows, np.float32), groups, np.arange(rows + 1)))


def spread_between(values: Array, groups: Array) -> float:
    """Return by how many sigmas, at least, rows differ more between groups than within them.

    It is an analysis of variance, which spares unrelated columns the costlier attacks.
    """
    sizes = np.bincount(groups)
    freedom = np.array([count := np.count_nonzero(sizes), len(groups)]) - [1, count]
    if not freedom.all():
        return 0.0
    centred = values - values.mean(axis=0, dtype=float).astype(np.float32)
    between = float(((members_of(groups) @ centred) ** 2).sum(axis=1) @ (1 / sizes.clip(min=1)))
    within = max(TINY, float(np.einsum("ij,ij->i", centred, centred).sum(dtype=float)) - between)
    return float((between / within * freedom[1] / freedom[0] - 1) / np.sqrt((2 / freedom).sum()))


def sharpened(
    target: Evidence, other: Evidence | Array, scored: Array, informed: bool = True
) -> float | None:
    """Return the accuracy on `scored` rows when another column's reports or states are read too.

    The two columns' joint distribution is learned from the remaining rows: from their truth, if
    that is at hand and the recipient is taken to be `informed`. The answer is None unless it
    explains the scored rows clearly better than independence does.
    """
    truth = target.truth if informed else None
    shown = target.likelihoods
    if truth is not None:
        # A cell with no state shows nothing, and takes the last row.
        shown = np.vstack([np.eye(len(target.prior), dtype="f4"), target.prior * 0 + 1])[truth]
    groups = other.likelihoods.argmax(axis=1) if isinstance(other, Evidence) else other
    if spread_between(normalized(shown * target.prior), groups) < _SIGMAS:
        return None
    if isinstance(other, Evidence):
        seen = taught = other.likelihoods
        shares = other.prior
        if truth is not None and other.truth is not None:
            taught = np.vstack([np.eye(len(shares), dtype="f4"), shares * 0 + 1])[other.truth]
    else:
        seen = taught = members_of(other).T.tocsr()
        shares = as_prior(np.bincount(other))
    rounds = _FITTING_ROUNDS if truth is None else 2
    joint = _fitted(shown[~scored], taught[~scored], np.outer(shares, target.prior), rounds)
    beliefs = normalized(seen[scored] @ joint)
    gains = np.log((shown[scored] * beliefs).sum(axis=1) + TINY)
    gains -= np.log(shown[scored] @ joint.sum(axis=0) + TINY)
    if gains.mean() <= _SIGMAS * gains.std() / np.sqrt(len(gains)):
        return None
    return target.accuracy(normalized(target.likelihoods[scored] * beliefs), scored)


def _fitted(own: Array, second: Array, apart: Array, rounds: int) -> Array:
    """Return the joint shares by EM. Each state of `second` gets one made-up, independent row."""
    joint, made_up = apart, normalized(apart)
    for _ in range(rounds):
        chances = np.einsum("ij,ij->i", second @ joint, own) + TINY
        joint = joint * (second.T @ (own / chances[:, None])) + made_up
        joint /= joint.sum()
    return joint


def narrowed_share(channel: Channel, tally: Array, widest: float) -> float:
    """Return the share of reports that, in practice, only this part of the range can produce."""
    bins = channel.domain
    if not isinstance(bins, Bins):
        return 0.0
    matrix = channel.mechanism.matrix()[:, : bins.count]
    possible = (matrix > 1e-4 * matrix.max(axis=1, keepdims=True)).sum(axis=1)
    return float(tally[possible <= widest * bins.count + 1].sum() / tally.sum())


def normalized(rows: Array) -> Array:
    shares: Array = rows / (rows.sum(axis=1, keepdims=True) + TINY)
    return shares
