"""Choose and measure the pairs of columns that the synthetic rows get most wrong.

As in AIM (McKenna et al. 2022), a pair's score is its L1 error less the noise that measuring it
would add. Each column is offered at several coarsenesses, so a weak link can be measured cheaply.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.curator.chain import Chain, MeasuredPair
from hideleaf.curator.column import ColumnDomain
from hideleaf.curator.measurements import Marginal, PrivateTable, tallies
from hideleaf.spec.notices import report_progress

GROUPS = (4, 10, 24, 100)
ROUNDS, PAIRS_A_COLUMN, CHOOSING = 10, 3.6, 0.08
# The error that measuring leaves in a cell, in sigmas. Fitting takes it below the noise's own 0.8.
COST = 0.35
MAX_PAIRS_SCORED, MAX_CELLS = 400, 5000
SWEEPS, LAST_SWEEPS = 5, 15
MIN_FITTED_ROWS, MAX_FITTED_ROWS = 10_000, 40_000


def fit_chain(
    table: PrivateTable,
    columns: Sequence[ColumnDomain],
    share: float,
    generator: np.random.Generator,
) -> Chain:
    counts, measured = [column.counts for column in columns], list[MeasuredPair]()
    rows, groupings = counts[0].sum(), [_groupings(column) for column in columns]
    drawn = int(np.clip(rows, MIN_FITTED_ROWS, MAX_FITTED_ROWS))
    pairs = list(itertools.combinations(range(len(columns)), 2))
    rounds = min(ROUNDS, len(pairs))
    for number in range(rounds):
        report_progress(f"measuring pairs of columns, round {number + 1} of {rounds}")
        each = min(
            len(pairs), MAX_PAIRS_SCORED // 4, math.ceil(PAIRS_A_COLUMN * len(columns) / ROUNDS)
        )
        sigma = table.accountant.sigma(share * (1 - CHOOSING) / rounds / each) * table.rows_each
        offered = [pairs[at] for at in generator.permutation(len(pairs))[:MAX_PAIRS_SCORED]]
        candidates = [
            candidate
            for left, right in offered
            for groups in itertools.product(groupings[left], groupings[right])
            if math.prod((candidate := Marginal((left, right), groups)).shape) <= MAX_CELLS
        ]
        synthetic = Chain(counts, measured).draw(drawn, generator, sweeps=SWEEPS)
        estimates = [(tally * rows / drawn).round() for tally in tallies(candidates, synthetic)]
        costs = np.array([COST * sigma * estimate.size for estimate in estimates])
        places = table.worst_marginals(
            candidates, estimates, costs, each, share * CHOOSING / rounds
        )
        chosen = [candidates[place] for place in places]
        noisy = table.marginals(chosen, share * (1 - CHOOSING) / rounds)
        measured += [
            MeasuredPair(*pair, noisy.sigma) for pair in zip(chosen, noisy.totals, strict=True)
        ]
    chain = Chain(counts, measured)
    chain.draw(drawn, generator, sweeps=LAST_SWEEPS)
    return chain


def _groupings(column: ColumnDomain) -> list[Array]:
    different = {groups.max(): groups for groups in (group_bins(column, most) for most in GROUPS)}
    return list(different.values())


def group_bins(column: ColumnDomain, most: int) -> Array:
    """Return each bin's group. The commonest named values keep their own, and quantities are
    joined with their neighbours."""
    counts, centres = column.counts, column.centres()
    ordered = [
        place
        for place in np.argsort(centres).tolist()
        if counts[place] and not np.isnan(centres[place])
    ]
    named = [
        place for place in np.argsort(-counts).tolist() if counts[place] and place not in ordered
    ]
    room = min(most // 2, len(named)) if ordered else most
    runs, lumps = [[place] for place in ordered], [[place] for place in named[: room - 1]]
    lumps += [named[room - 1 :]] if named[max(0, room - 1) :] else []
    while len(runs) > most - len(lumps):
        sizes = np.array([counts[run].sum() for run in runs])
        at = int((sizes[:-1] * sizes[1:]).argmin())
        runs[at : at + 2] = [runs[at] + runs[at + 1]]
    groups = np.full(len(counts), len(runs + lumps) - 1)
    for number, members in enumerate(runs + lumps):
        groups[members] = number
    return groups
