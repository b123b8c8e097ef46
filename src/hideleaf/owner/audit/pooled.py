"""Guess a row's value from the reports of other rows that are likely to share it.

Each attack chooses its strength by the likelihood of the reports, as a recipient could, and gives
no figure unless that is far above the likelihood of independent rows.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from hideleaf.core.arrays import Array
from hideleaf.core.kernels import kernel
from hideleaf.owner.audit.codes import alternate_halves
from hideleaf.owner.audit.inference import (
    TINY,
    Evidence,
    members_of,
    normalized,
    sharpened,
    spread_between,
)

LOYALTIES = (0.4, 0.7, 0.9, 0.999)
SWITCHES = (0.5, 0.2, 0.05, 1e-2, 1e-3, 1e-4)
STEPS = (0.3, 0.05, 0.01, 0.002)
# Each period up to 12 divides one of these.
PERIODS, STRETCHES = (7, 8, 9, 10, 11, 12), 32
# For independent rows, a likelihood ratio exceeds e^10 with a chance of under 1 in 20,000.
MIN_LOG_RATIO = 10


class Pooled(NamedTuple):
    recovered: float
    loyalty: float
    """The chance that a row has its group's value, and not one drawn afresh."""


def within_groups(evidence: Evidence, groups: Array) -> Pooled | None:
    """Pool the rows of each group, such as a person's. `groups` are numbered from 0."""
    if spread_between(evidence.posteriors(), groups) < 2:
        return None
    ratios, members, prior = evidence.ratios(), members_of(groups), evidence.prior

    def votes(loyalty: float) -> tuple[Array, Array]:
        each = np.log(loyalty * ratios + (1 - loyalty))
        return each, members @ each + np.log(prior)

    fits = [logsumexp(votes(loyalty)[1], axis=1).sum(dtype=float) for loyalty in LOYALTIES]
    if max(fits) < MIN_LOG_RATIO:
        return None
    own, totals = votes(loyalty := LOYALTIES[np.argmax(fits)])
    beliefs = loyalty * softmax(totals[groups] - own, axis=1) + (1 - loyalty) * prior
    return Pooled(evidence.accuracy(normalized(beliefs * ratios)), loyalty)


def along_the_order(evidence: Evidence, positions: Array) -> float | None:
    """Return the best accuracy from runs of one value, values that take turns, or a slow drift."""
    posteriors, rows = evidence.posteriors(), len(evidence)
    turns = max(
        ((positions % period).astype(np.int64) for period in PERIODS),
        key=lambda groups: spread_between(posteriors, groups),
    )
    in_turn, stretches = within_groups(evidence, turns), np.arange(rows) * STRETCHES // rows
    reached = [
        _within_runs(evidence),
        in_turn and in_turn.recovered,
        sharpened(evidence.by_class(), stretches, alternate_halves(rows), informed=False),
    ]
    return max((share for share in reached if share is not None), default=None)


def _within_runs(evidence: Evidence) -> float | None:
    """A hidden Markov chain: a row has the value of the row before it or, at a switch, any.

    A number may also step to the next state, as it does in a sorted table.
    """
    ratios, prior = np.ascontiguousarray(evidence.ratios(), np.float32), evidence.prior
    before, after = np.empty_like(ratios), np.empty_like(ratios)
    chains = [(switch, 0.0) for switch in SWITCHES]
    chains += [(SWITCHES[-1], step) for step in STEPS if evidence.starts is not None]
    fits = [_forward(ratios, prior, *chain, before) for chain in chains]
    if max(fits) < MIN_LOG_RATIO:
        return None
    chain = chains[np.argmax(fits)]
    _forward(ratios, prior, *chain, before)
    # The chain is the same read backwards.
    _forward(ratios[::-1].copy(), prior, *chain, after)
    return evidence.accuracy(normalized(before / prior * after[::-1] * ratios))


@kernel
def _forward(ratios: Array, prior: Array, switch: float, step: float, expected: Array) -> float:
    """Fill in each row's chances given the rows before it, and return the log likelihood ratio."""
    belief, scale, total = prior.astype(np.float64), 1.0, 0.0
    # Metropolis's rule: a step to a rarer state is rarer in proportion, which keeps the prior.
    up = step * np.minimum(1, prior[1:] / prior[:-1])
    down = step * np.minimum(1, prior[:-1] / prior[1:])
    flows = np.zeros(len(prior) + 1)
    for row in range(len(ratios)):
        for state in range(len(up) if step else 0):
            flows[state + 1] = up[state] * belief[state] - down[state] * belief[state + 1]
        stay, scale = (1 - switch) / scale, TINY
        for state in range(len(prior)):
            moved = belief[state] + flows[state] - flows[state + 1]
            expected[row, state] = stay * moved + switch * prior[state]
            belief[state] = expected[row, state] * ratios[row, state]
            scale += belief[state]
        total += math.log(scale)
    return total
