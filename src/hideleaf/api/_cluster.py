"""Find clusters through the noise."""

from collections.abc import Sequence
from dataclasses import dataclass

from hideleaf.analyst.distributions.choosing import choose_variables
from hideleaf.analyst.distributions.clusters import PARTS, find_clusters, half_widths, means
from hideleaf.analyst.distributions.reports import gather, warn_if_too_few
from hideleaf.api._releases import columns_left_out, open_release
from hideleaf.core.intervals import Interval, around
from hideleaf.core.tables import TableLike
from hideleaf.spec.errors import HideleafError, TableError
from hideleaf.spec.notices import log

MAX_CLUSTERS = 50


@dataclass(frozen=True)
class ClusterResult:
    rows: int
    centers: list[dict[str, float | str]]
    """For each cluster, largest first: each number's mean and each category's commonest value."""
    shares: list[float]
    center_intervals: list[dict[str, Interval]]
    """95% intervals: for a number of its mean, and for a category of that value's share."""
    share_intervals: list[Interval]


def cluster(release: TableLike, *, k: int, columns: Sequence[str] | None = None) -> ClusterResult:
    """Find `k` clusters of the true rows, from the randomized and kept columns of a release.

    By default every such column is used but the label and the row weight.

    Example: `hideleaf.cluster("release.parquet", k=3).centers`
    """
    if k not in range(1, MAX_CLUSTERS + 1):
        raise HideleafError(f"`k=` must be from 1 to {MAX_CLUSTERS}")
    opened = open_release(release)
    if opened.rows < PARTS * k:
        cause = f"{k} cluster(s) need at least {PARTS * k} rows, and thousands to mean much"
        raise TableError(cause, opened.source)
    without = columns_left_out(opened, columns) if columns else opened.plan.public.training_columns
    reports = gather(opened, choose_variables(opened, without, hashed=False), None)
    warn_if_too_few(reports)
    if k > 1 and len(reports.variables) < 3 and not any(each.scale for each in reports.variables):
        log.warning("so few categories fit many sets of clusters equally well; this is one of them")
    best, parts = find_clusters(reports, k)
    centers: list[dict[str, float | str]] = [{} for _ in range(k)]
    intervals: list[dict[str, Interval]] = [{} for _ in range(k)]
    for index, variable in enumerate(reports.variables):
        tables = [mixture.tables[index] for mixture in (best, *parts)]
        if variable.scale:
            whole, *by_part = (means(variable, table) for table in tables)
            shown, bounds = whole.tolist(), variable.scale.edges[[0, -1]].tolist()
        else:
            commonest = tables[0][0].argmax(axis=1)
            whole, *by_part = (table[0, range(k), commonest] for table in tables)
            shown, bounds = [variable.names[state] for state in commonest], [0.0, 1.0]
        for number, half in enumerate(half_widths(by_part).tolist()):
            centers[number][variable.name] = shown[number]
            intervals[number][variable.name] = around(float(whole[number]), half, *bounds)
    shares = (best.weights[0] / best.weights.sum(dtype=float)).tolist()
    halves = half_widths([part.weights[0] for part in parts]).tolist()
    share_intervals = [around(*figures, 0.0, 1.0) for figures in zip(shares, halves, strict=True)]
    return ClusterResult(len(reports), centers, shares, intervals, share_intervals)
