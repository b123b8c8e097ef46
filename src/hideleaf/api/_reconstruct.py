"""Recover the distribution of a randomized column."""

from functools import partial

from hideleaf.analyst.distributions.reconstruction import ReconstructResult, reconstruct_column
from hideleaf.core.tables import TableLike
from hideleaf.owner.sources import open_release
from hideleaf.spec.output import PathName, check_chart
from hideleaf.workers.cluster import ClusterLike, by_file, workers_of


def reconstruct(
    release: TableLike,
    *,
    column: str,
    by: str | None = None,
    plot: PathName | None = None,
    cluster: ClusterLike = None,
) -> ReconstructResult:
    """Estimate a column's true distribution from its reports (Agrawal and Srikant, SIGMOD 2000).

    Args:
        release: One release, or several that were made under one plan.
        column: A randomized or kept column.
        by: Another such column, for a distribution within each of its groups. Under a plan with
            a `period`, that name gives the trend.
        plot: A .png, .svg or .pdf file for a chart of the reports and the estimate.
        cluster: `local`, a Dask scheduler's address or a `Client`, to share the rows among.

    Example:
        >>> import hideleaf
        >>> result = hideleaf.reconstruct("survey.parquet", column="sex")
        >>> [each.value for each in result.bins]
        ['Female', 'Male']
    """
    check_chart(plot, [release])
    opened = open_release(release)
    with workers_of(cluster) as workers:
        result, variable, tally = reconstruct_column(opened, column, by, partial(by_file, workers))
    if plot is not None:
        from hideleaf.report.reconstruction import draw

        draw(plot, result, variable, tally)
    return result
