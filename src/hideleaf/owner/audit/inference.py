"""Guess true values from randomized reports by Bayes' rule, alone and with a second column."""

from dataclasses import dataclass

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.core.mechanisms.channel import Channel
from hideleaf.core.mechanisms.domains import Bins

INTERVALS = 10
MAX_STATES = 32
_FITTING_ROUNDS = 60
_TINY = 1e-30


@dataclass(frozen=True, repr=False)
class Evidence:
    """For each sampled row, the chance of what the release shows under each state."""

    likelihoods: Array
    prior: Array
    truth: Array | None
    """Each row's true state, where the original is at hand."""
    named: int
    """How many states are single values or intervals. One more may hold all other values."""

    @classmethod
    def exact(cls, states: Array) -> "Evidence":
        count = int(states.max()) + 1
        prior = np.bincount(states) / len(states)
        return cls(np.eye(count, dtype=np.float32)[states], prior, states, count)

    @classmethod
    def of_reports(
        cls, channel: Channel, reports: Array, shares: Array, truth: Array | None
    ) -> "Evidence":
        """Group the channel's states, whose distribution is `shares`: a number's into tenths."""
        if isinstance(bins := channel.domain, Bins):
            groups = np.arange(len(shares)) * min(INTERVALS, bins.count) // bins.count
            groups[bins.count :] = groups[bins.count - 1] + 1
            named = int(groups.max()) + 1
        else:
            groups = np.argsort(-shares, kind="stable").argsort().clip(max=MAX_STATES)
            named = min(len(shares), MAX_STATES)
        within = np.eye(groups.max() + 1)[groups] * (shares[:, None] + 1e-9)
        prior = within.sum(axis=0)
        parts = np.array_split(reports, 1 + len(reports) * len(shares) // 4_000_000)
        likelihoods = np.vstack(
            [channel.mechanism.likelihoods(part) @ (within / prior) for part in parts]
        )
        likelihoods /= likelihoods.max(axis=1, keepdims=True) + _TINY
        true_groups = None if truth is None else groups[truth]
        return cls(likelihoods.astype(np.float32), prior / prior.sum(), true_groups, named)

    def posteriors(self) -> Array:
        return _normalized(self.likelihoods * self.prior)

    def accuracy(self, posteriors: Array, rows: Array | slice = slice(None)) -> float:
        """Return the share of right guesses or, with no truth, the share to be expected."""
        named = posteriors[:, : self.named]
        if self.truth is None:
            return float(named.max(axis=1).mean())
        return float(np.mean(named.argmax(axis=1) == self.truth[rows]))

    def top_share_lower_bound(self) -> float:
        """Return the commonest state's share, less three standard errors if it is an estimate."""
        top = int(self.prior[: self.named].argmax())
        share = float(self.prior[top])
        if self.truth is not None:
            return share
        if len(self.prior) == 1:
            return 1.0
        rest = (
            np.delete(self.likelihoods, top, axis=1)
            @ _normalized(np.delete(self.prior, top)[None])[0]
        )
        gradients = (self.likelihoods[:, top] - rest) / (self.likelihoods @ self.prior + _TINY)
        return share - 3 / float(np.sqrt((gradients**2).sum()) + _TINY)


def sharpened(target: Evidence, other: Evidence, scored: Array) -> float | None:
    """Return the accuracy on `scored` rows when another column is read too.

    The two columns' joint distribution is learned from the remaining rows. The answer is None
    unless it explains the scored rows clearly better than independence does.
    """
    own, second = target.likelihoods[~scored], other.likelihoods[~scored]
    joint = np.outer(target.prior, other.prior).astype(np.float32)
    if target.truth is not None and other.truth is not None:
        np.add.at(joint, (target.truth[~scored], other.truth[~scored]), 1)
    else:
        for _ in range(_FITTING_ROUNDS):
            chances = np.einsum("ij,ij->i", own @ joint, second) + _TINY
            joint = joint * (own.T @ (second / chances[:, None])) / len(own) + 1e-9
    joint /= joint.sum()
    own, second = target.likelihoods[scored], other.likelihoods[scored]
    together = own * (second @ joint.T)
    apart = (own @ joint.sum(axis=1)) * (second @ joint.sum(axis=0))
    gains = np.log(together.sum(axis=1) + _TINY) - np.log(apart + _TINY)
    if gains.mean() <= 3 * gains.std() / np.sqrt(len(gains)):
        return None
    return target.accuracy(_normalized(together), scored)


def narrowed_share(channel: Channel, tally: Array, widest: float) -> float:
    """Return the share of reports that, in practice, only this part of the range can produce."""
    bins = channel.domain
    if not isinstance(bins, Bins):
        return 0.0
    matrix = channel.mechanism.matrix()[:, : bins.count]
    possible = (matrix > 1e-4 * matrix.max(axis=1, keepdims=True)).sum(axis=1)
    return float(tally[possible <= widest * bins.count + 1].sum() / tally.sum())


def _normalized(rows: Array) -> Array:
    shares: Array = rows / (rows.sum(axis=1, keepdims=True) + _TINY)
    return shares
