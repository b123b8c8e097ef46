"""Recover the distribution of a randomized column."""

from functools import partial

from hideleaf.analyst.distributions.reconstruction import ReconstructResult, reconstruct_column
from hideleaf.core.tables import TableLike
from hideleaf.owner.sources import open_release
from hideleaf.spec.output import PathName, check_output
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

    `by` names another randomized or kept column, for a distribution within each of its groups.
    `plot` names a .png, .svg or .pdf file.

    Example: `hideleaf.reconstruct("release.parquet", column="age").mean`
    """
    if plot is not None:
        from hideleaf.report.charts import check_chart

        check_chart(check_output(plot, [release]))
    opened = open_release(release)
    with workers_of(cluster) as workers:
        result, variable, tally = reconstruct_column(opened, column, by, partial(by_file, workers))
    if plot is not None:
        from hideleaf.report.reconstruction import draw

        draw(plot, result, variable, tally)
    return result
