"""Describe clusters by their centres and shares, each with its interval."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hideleaf.analyst.answers.rows import AnsweredRows, posterior_half_widths, sampled_among
from hideleaf.analyst.answers.tables import tally_answers
from hideleaf.analyst.distributions.choosing import choose_variables
from hideleaf.analyst.distributions.clusters import PARTS, find_clusters, half_widths, means
from hideleaf.analyst.distributions.columns import columns_left_out, guarantee_over
from hideleaf.analyst.distributions.marginals import ColumnFit
from hideleaf.analyst.distributions.mixture import Mixture
from hideleaf.analyst.distributions.reports import Reports, gather, warn_if_too_few
from hideleaf.analyst.distributions.variables import Variable
from hideleaf.core.arrays import Array
from hideleaf.core.guarantee import Guarantee
from hideleaf.core.intervals import Interval, around
from hideleaf.core.release import Release
from hideleaf.spec.errors import TableError
from hideleaf.spec.notices import log


@dataclass(frozen=True)
class ClusterResult:
    """The centres and shares of the clusters that `cluster` found."""

    rows: int
    centers: list[dict[str, float | str]]
    """For each cluster, largest first: each number's mean and each category's commonest value."""
    shares: list[float]
    center_intervals: list[dict[str, Interval]]
    """95% intervals: for a number of its mean, and for a category of that value's share."""
    share_intervals: list[Interval]
    privacy: Guarantee | None = None


def cluster_release(opened: Release, k: int, columns: Sequence[str] | None) -> ClusterResult:
    if opened.rows < PARTS * k:
        cause = f"{k} cluster(s) need at least {PARTS * k} rows, and thousands to mean much"
        raise TableError(cause, opened.source)
    without = columns_left_out(opened, columns) if columns else opened.plan.public.training_columns
    public = opened.plan.public
    names = sampled_among(public, [name for name in public.columns if name not in without])
    if public.questionnaire and names:
        answered = AnsweredRows(public.questionnaire, tally_answers(opened), names)
        return replace(
            clusters_in_answers(answered, opened.rows, k), privacy=guarantee_over(opened, names)
        )
    reports = gather(opened, choose_variables(opened, without, hashed=False), None)
    warn_if_too_few(reports)
    if k > 1 and len(reports.variables) < 3 and not any(each.scale for each in reports.variables):
        log.warning("so few categories fit many sets of clusters equally well; this is one of them")
    privacy = guarantee_over(opened, (variable.name for variable in reports.variables))
    return replace(describe_clusters(reports, k), privacy=privacy)


def describe_clusters(reports: Reports, k: int) -> ClusterResult:
    variables = {variable.name: (variable, 0.0) for variable in reports.variables}
    return _described(len(reports), variables, *find_clusters(reports, k), half_widths)


def clusters_in_answers(answered: AnsweredRows, rows: int, k: int) -> ClusterResult:
    unseen = zip(answered.details, answered.unseen_in_means(rows), strict=True)
    variables = {each.variable.name: (each.marginal, more) for each, more in unseen}
    return _described(rows, variables, *answered.clusters(k), posterior_half_widths)


def _described(
    rows: int,
    variables: Mapping[str, tuple[Variable | ColumnFit, float]],
    best: Mixture,
    parts: Sequence[Mixture],
    half_widths: Callable[[Sequence[Array]], Array],
) -> ClusterResult:
    """Each variable comes with an error in its means that the fits to `parts` do not show."""
    k = best.weights.size
    centers: list[dict[str, float | str]] = [{} for _ in range(k)]
    intervals: list[dict[str, Interval]] = [{} for _ in range(k)]
    for index, (name, (variable, unseen)) in enumerate(variables.items()):
        tables = [mixture.tables[index] for mixture in (best, *parts)]
        if variable.scale:
            whole, *by_part = (means(variable.scale, table) for table in tables)
            shown, bounds = whole.tolist(), variable.scale.edges[[0, -1]].tolist()
        else:
            commonest = tables[0][0].argmax(axis=1)
            whole, *by_part = (table[0, range(k), commonest] for table in tables)
            shown, bounds = [variable.names[state] for state in commonest], [0.0, 1.0]
        for number, half in enumerate(np.hypot(half_widths(by_part), unseen).tolist()):
            centers[number][name] = shown[number]
            intervals[number][name] = around(float(whole[number]), half, *bounds)
    shares = (best.weights[0] / best.weights.sum(dtype=float)).tolist()
    halves = half_widths([part.weights[0] for part in parts]).tolist()
    share_intervals = [around(*figures, 0.0, 1.0) for figures in zip(shares, halves, strict=True)]
    return ClusterResult(rows, centers, shares, intervals, share_intervals)
