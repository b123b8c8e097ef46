"""One sampled column within each band of another, from the questions that ask for both."""

import numpy as np

from hideleaf.analyst.answers.shrinking import likely_shares
from hideleaf.analyst.answers.tables import CrossTable
from hideleaf.analyst.answers.variables import Answered
from hideleaf.analyst.distributions.groups import groups_of_draws
from hideleaf.analyst.distributions.histograms import GroupDistribution
from hideleaf.analyst.distributions.marginals import ColumnFit
from hideleaf.analyst.distributions.uncertainty import DRAWS, Draws, plausible_shares
from hideleaf.analyst.distributions.variables import Banded
from hideleaf.core.arrays import Array

# Nothing shows how groups differ within a band. They may, by about this much in log odds.
WITHIN_A_BAND = 1.0


def banded_groups(
    variable: Answered,
    column: ColumnFit,
    tally: Array,
    by: Banded,
    alone: CrossTable | None,
    table: CrossTable | None,
) -> list[GroupDistribution]:
    """`alone` is the table of `by`, and `table` that of both, with the bands of `by` first."""
    generator, band_of = np.random.default_rng(0), variable.band_of
    sizes = likely_shares(alone, (by.states, by.ordered))
    # The draws lie around what was measured, since `sizes` lean towards equal groups.
    measured, size_errors = (alone.shares, np.sqrt(alone.variances)) if alone else (sizes, 0.5)
    usual = np.bincount(band_of, column.shares)
    shares = np.outer(sizes, usual)
    # The groups' sizes are known from many more answers than this table has.
    drawn = measured + generator.standard_normal((DRAWS, len(sizes))) * size_errors
    drawn = (drawn + (1 - drawn.sum(axis=1, keepdims=True)) / len(sizes)).clip(min=1e-12)
    if table is None:
        cells = drawn[..., None] * generator.dirichlet(
            np.full(len(usual), 0.1), (DRAWS, len(sizes))
        )
    else:
        # A cell is pulled towards independence, the more so the noisier it is.
        spread = (shares + 0.1 / shares.size) ** 2
        shares += (table.shares - shares) * spread / (spread + table.variances)
        shares = shares.clip(min=0) + 1e-9
        shares *= (sizes / shares.sum(axis=1))[:, None]
        noise = generator.standard_normal((DRAWS, *shares.shape)) * np.sqrt(table.variances)
        cells = table.shares + noise
        cells += (drawn - cells.sum(axis=2))[..., None] / len(usual)

    def shapes(weights: Array) -> Array:
        """Return each state's part of its band."""
        weights = weights.clip(min=0) + 1e-12
        return np.asarray(weights / (weights @ np.eye(len(usual))[band_of])[..., band_of])

    ranks = np.array(
        [np.mean(np.flatnonzero(band_of == band) < state) for state, band in enumerate(band_of)]
    )
    tilts = generator.standard_normal((DRAWS, len(sizes), len(band_of)))
    if column.scale:
        tilts = (tilts[..., band_of] + tilts[..., -1:]) * (2 * ranks - 1)
    overall = plausible_shares(tally[None], column.shares[None], column.axis)
    tilted = shapes(column.shares * np.exp(WITHIN_A_BAND * tilts))
    # It also moves with all that is unknown of everyone's shape within a band.
    unknown = overall.free - column.shares
    unknown -= (unknown @ np.eye(len(usual))[band_of])[..., band_of] * shapes(column.shares)
    joint = cells[..., band_of] * (tilted + unknown / usual[band_of].clip(min=0.02))
    draws = Draws(joint, joint)
    estimate = shares[:, band_of] * shapes(column.shares)
    return groups_of_draws(column, by.names, by.scale, estimate, draws)
