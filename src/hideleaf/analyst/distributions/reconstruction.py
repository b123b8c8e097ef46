"""Reconstruct one column of a release, alone or for each group of another."""

from dataclasses import dataclass

import numpy as np

from hideleaf.analyst.distributions.choosing import kept_variable, sample_of
from hideleaf.analyst.distributions.columns import find_column, guarantee_over
from hideleaf.analyst.distributions.discovery import discover, read_strings
from hideleaf.analyst.distributions.histograms import (
    GROUP_BANDS,
    Bin,
    Distribution,
    GroupDistribution,
    distribution_of,
    groups_of,
    tally_of,
)
from hideleaf.analyst.distributions.variables import Reported, Variable
from hideleaf.core.arrays import Array
from hideleaf.core.guarantee import Guarantee
from hideleaf.core.methods.discover import Discover
from hideleaf.core.parallel import ByFile
from hideleaf.core.release import Release
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.notices import log

MAX_CELLS, MAX_CATEGORY_CELLS = 8000, 70_000
# An interval wider than this, for a share, says next to nothing.
MAX_INTERVAL_WIDTH, FEW_ROWS = 0.2, 100


@dataclass(frozen=True)
class ReconstructResult(Distribution):
    """A column's estimated true distribution, from `reconstruct`."""

    column: str
    rows: int
    epsilon: float | None
    smoothing: float
    """The weight of smoothing that best predicted held-out reports, from 0 to 1."""
    reliable: bool
    """False where the reports are too few for the shares to mean much."""
    by: str | None
    groups: list[GroupDistribution] | None
    privacy: Guarantee | None = None
    smallest_share: float | None = None
    """For a `discover` column: a string with at least this share is nearly sure to be listed."""


def reconstruct_column(
    opened: Release, column: str, by: str | None, by_file: ByFile
) -> tuple[ReconstructResult, Variable | None, Array]:
    """Return the result and, for its chart, the column's variable and its tally of reports."""
    strings = opened.plan.public.of_type(Discover)
    names = [find_column(opened, name) for name in (column, by) if name is not None]
    if by is not None and strings.keys() & set(names):
        raise HideleafError("a `discover` column cannot be studied by groups; leave out `by=`")
    if names[0] in strings:
        return _of_strings(opened, names[0], strings[names[0]]), None, np.zeros(0)

    def total(*variables: Variable) -> Array:
        return np.asarray(sum(by_file(opened, lambda part: tally_of(part, *variables))))

    variable = _variable(opened, column)
    pair = _pair(opened, variable, _variable(opened, by)) if by is not None else None
    tally = total(variable)
    whole, smoothing = distribution_of(variable, tally, opened.rows)
    groups = groups_of(*pair, total(*pair), opened.rows) if pair else None
    own = guarantee_over(opened, [variable.name])
    result = ReconstructResult(
        **vars(whole),
        column=variable.name,
        rows=opened.rows,
        epsilon=own and own.epsilon,
        smoothing=smoothing,
        reliable=variable.exact or (opened.rows >= FEW_ROWS and not is_imprecise(whole)),
        by=pair[1].name if pair else None,
        groups=groups,
        privacy=guarantee_over(opened, [each.name for each in pair or [variable]]),
    )
    if not result.reliable:
        log.warning("%s reports are too few, at this noise, to mean much", f"{opened.rows:,}")
    elif imprecise := sum(map(is_imprecise, groups or ())):
        log.warning("%d group(s) have too few reports, at this noise, to mean much", imprecise)
    return result, variable, tally[0]


def _of_strings(release: Release, name: str, column: Discover) -> ReconstructResult:
    discovery = discover(column.mechanism(), read_strings(release, name, column))
    bins: list[Bin] = list(discovery.found)
    reliable = discovery.smallest_share <= MAX_INTERVAL_WIDTH
    if not reliable:
        log.warning("%s reports are too few, at this noise, to find much", f"{release.rows:,}")
    return ReconstructResult(
        **vars(Distribution(bins, bins, None, None)),
        column=name,
        rows=release.rows,
        epsilon=column.epsilon,
        smoothing=0.0,
        reliable=reliable,
        by=None,
        groups=None,
        privacy=guarantee_over(release, [name]),
        smallest_share=discovery.smallest_share,
    )


def _variable(release: Release, asked: str) -> Variable:
    name = find_column(release, asked)
    if column := release.plan.public.through_channels.get(name):
        return Reported(name, column.channel())
    return kept_variable(sample_of(release, [name]), name)


def _pair(release: Release, variable: Variable, by: Variable) -> tuple[Variable, Variable]:
    """Return the two columns with few enough bins to be reconstructed together."""
    if variable.name == by.name:
        raise HideleafError("`by=` must name another column than `column=`")
    if isinstance(variable, Reported):
        variable = Reported.coarse(variable.name, variable.channel)
    if by.scale:
        # Against a category, each band is kept in five parts, so that it need not be flat.
        by = by.merged(by.scale.round_bands(GROUP_BANDS, parts=1 if variable.scale else 5))
    cells = variable.states * by.states
    max_cells = MAX_CELLS if variable.scale or by.scale else MAX_CATEGORY_CELLS
    if cells > max_cells:
        raise HideleafError(
            f"these two columns of {release.source} make {cells:,} cells, over the limit of "
            f"{max_cells:,}; choose a column with fewer values"
        )
    return variable, by


def is_imprecise(distribution: Distribution) -> bool:
    return any(
        high - low > MAX_INTERVAL_WIDTH
        for low, high in (band.interval for band in distribution.bands)
    )
