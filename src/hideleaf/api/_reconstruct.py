"""Recover the distribution of a randomized column."""

import functools
import operator
from dataclasses import dataclass

from hideleaf.analyst.distributions.choosing import kept_variable, sample_of
from hideleaf.analyst.distributions.histograms import (
    GROUP_BANDS,
    Distribution,
    Group,
    distribution_of,
    groups_of,
    tally_of,
)
from hideleaf.analyst.distributions.variables import Reported, Variable
from hideleaf.api._releases import find_column, open_release
from hideleaf.api._workers import ClusterLike, Workers, by_file, workers_of
from hideleaf.core.arrays import Array
from hideleaf.core.mechanisms.channel import channel_of
from hideleaf.core.plans import Noise, Randomize
from hideleaf.core.release import Release
from hideleaf.core.tables import TableLike
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.notices import log
from hideleaf.spec.output import PathName, check_output

MAX_CELLS, MAX_CATEGORY_CELLS = 8000, 70_000
# An interval wider than this, for a share, says next to nothing.
VAGUE, FEW_ROWS = 0.2, 100


@dataclass(frozen=True)
class ReconstructResult(Distribution):
    column: str
    rows: int
    epsilon: float | None
    smoothing: float
    """The weight of smoothing that best predicted held-out reports, from 0 to 1."""
    reliable: bool
    """False where the reports are too few for the shares to mean much."""
    by: str | None
    groups: list[Group] | None


def reconstruct(
    release: TableLike,
    *,
    column: str,
    by: str | None = None,
    plot: PathName | None = None,
    cluster: ClusterLike = None,
) -> ReconstructResult:
    """Estimate a column's true distribution from its reports (Agrawal and Srikant, SIGMOD 2000).

    `by` names another randomized or kept column, for a distribution within each of its groups.
    `plot` names a .png, .svg or .pdf file.

    Example: `hideleaf.reconstruct("release.parquet", column="age").mean`
    """
    if plot is not None:
        from hideleaf.report.charts import check_chart

        check_chart(check_output(plot, [release]))
    opened = open_release(release)
    variable = _variable(opened, column)
    pair = _pair(opened, variable, _variable(opened, by)) if by is not None else None
    with workers_of(cluster) as workers:
        tally = _total_tally(workers, opened, variable)
        joint = _total_tally(workers, opened, *pair) if pair else tally
    whole, smoothing = distribution_of(variable, tally, opened.rows)
    groups = groups_of(*pair, joint, opened.rows) if pair else None
    settings = opened.plan.public.columns[variable.name]
    result = ReconstructResult(
        **vars(whole),
        column=variable.name,
        rows=opened.rows,
        epsilon=settings.epsilon if isinstance(settings, Randomize) else None,
        smoothing=smoothing,
        reliable=variable.exact or (opened.rows >= FEW_ROWS and not _is_vague(whole)),
        by=pair[1].name if pair else None,
        groups=groups,
    )
    if not result.reliable:
        log.warning("%s reports are too few, at this noise, to mean much", f"{opened.rows:,}")
    elif vague := sum(map(_is_vague, groups or ())):
        log.warning("%d group(s) have too few reports, at this noise, to mean much", vague)
    if plot is not None:
        from hideleaf.api._distribution_chart import draw

        draw(plot, result, variable, tally[0])
    return result


def _total_tally(workers: Workers | None, release: Release, *variables: Variable) -> Array:
    tallies = by_file(workers, release, lambda part: tally_of(part, *variables))
    return functools.reduce(operator.add, tallies)


def _variable(release: Release, asked: str) -> Variable:
    name = find_column(release, asked)
    column = release.plan.public.columns[name]
    if isinstance(column, Randomize | Noise):
        return Reported(name, channel_of(column))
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
    most = MAX_CELLS if variable.scale or by.scale else MAX_CATEGORY_CELLS
    if cells > most:
        raise HideleafError(
            f"these two columns of {release.source} make {cells:,} cells, over the limit of "
            f"{most:,}; choose a column with fewer values"
        )
    return variable, by


def _is_vague(distribution: Distribution) -> bool:
    return any(high - low > VAGUE for low, high in (band.interval for band in distribution.bands))
