"""Reconstruct one column of a release, alone or for each group of another."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from hideleaf.analyst.answers.groups import banded_groups
from hideleaf.analyst.answers.tables import cross_tables, tally_answers
from hideleaf.analyst.answers.variables import Answered
from hideleaf.analyst.distributions.choosing import kept_variable, sample_of
from hideleaf.analyst.distributions.columns import find_column, guarantee_over
from hideleaf.analyst.distributions.discovery import Discovery, discover, string_reader
from hideleaf.analyst.distributions.groups import groups_of
from hideleaf.analyst.distributions.histograms import (
    Bin,
    Distribution,
    GroupDistribution,
    distribution_of,
    tally_of,
)
from hideleaf.analyst.distributions.marginals import marginal_of
from hideleaf.analyst.distributions.trends import (
    by_period,
    discounted,
    period_sizes,
    shares_by_period,
    trend_of,
    worth_of,
)
from hideleaf.analyst.distributions.variables import Banded, Reported, Variable
from hideleaf.core.arrays import Array
from hideleaf.core.guarantee import Guarantee
from hideleaf.core.methods.discover import Discover
from hideleaf.core.parallel import ByFile, one_blas_thread
from hideleaf.core.periods import PERIOD_COLUMN
from hideleaf.core.release import Release
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.notices import log

# An interval wider than this, for a share, says next to nothing.
MAX_INTERVAL_WIDTH, FEW_ROWS = 0.2, 100


@dataclass(frozen=True)
class ReconstructResult(Distribution):
    """A column's estimated true distribution, from `reconstruct`."""

    column: str
    rows: int
    epsilon: float | None
    smoothing: float
    """The weight of smoothing that best predicted held-out reports, from 0 to 1, times the
    share of people who are in no point mass."""
    reliable: bool
    """False where the reports are too few for the shares to mean much."""
    by: str | None
    groups: list[GroupDistribution] | None
    privacy: Guarantee | None = None
    smallest_share: float | None = None
    """For a `discover` column: a string with at least this share is nearly sure to be listed."""
    over_time: bool = False
    """True if the groups are the plan's periods, in order, each reconstructed by itself."""


@one_blas_thread()
def reconstruct_column(
    opened: Release, column: str, by: str | None, by_file: ByFile
) -> tuple[ReconstructResult, Variable | None, Array]:
    """Return the result and, for its chart, the column's variable and its tally of reports."""
    strings = opened.plan.public.of_type(Discover)
    names = [find_column(opened, name) for name in (column, by) if name is not None]
    sizes = period_sizes(opened, by_file)
    over_time = bool(sizes) and names[1:] == [PERIOD_COLUMN]
    if by is not None and not over_time and strings.keys() & set(names):
        raise HideleafError("a `discover` column cannot be studied by groups; leave out `by=`")
    if names[0] in strings:
        return _of_strings(opened, names, strings[names[0]], sizes, by_file), None, np.zeros(0)

    if len(set(names)) < len(names):
        raise HideleafError("`by=` must name another column than `column=`")

    worth = worth_of(sizes) if set(names) - set(opened.plan.public.showing("text")) else 1.0
    rows = max(1, round(opened.rows * worth))

    def total(count: Callable[..., Array], *variables: Variable) -> Array:
        counts = sum(by_file(opened, lambda part: count(part, *variables)))
        return discounted(np.asarray(counts), worth)

    questionnaire = opened.plan.public.questionnaire
    sampled = [name for name in names if questionnaire and name in questionnaire.columns]
    answers = total(tally_answers) if sampled else np.zeros(0)
    variables = [
        Answered.of_tally(name, questionnaire, answers)
        if questionnaire and name in sampled
        else _variable(opened, name)
        for name in names
    ]
    variable, tally = variables[0], total(tally_of, variables[0])[0]
    found, groups = marginal_of(variable, tally), None
    whole = distribution_of(found, tally, rows)
    if over_time:
        groups = shares_by_period(opened, variable, sizes, by_file)
    elif questionnaire and isinstance(variable, Answered) and len(sampled) == 2:
        tables, bands = (
            cross_tables(questionnaire, answers),
            Banded(names[1], questionnaire.columns[names[1]]),
        )
        if (table := tables.of(names[1], names[0])) is None:
            log.warning(
                "nobody was asked %r and %r together, so nothing shows how the groups differ; add "
                "such a question to the plan",
                *names,
            )
        groups = banded_groups(variable, found, tally, bands, tables.of(names[1]), table)
    elif by is not None:
        grouping = marginal_of(variables[1], total(tally_of, variables[1])[0], quick=True)
        groups = groups_of(found, grouping, total(tally_of, *variables), rows)
    own = guarantee_over(opened, [variable.name])
    result = ReconstructResult(
        **vars(whole),
        column=variable.name,
        rows=opened.rows,
        epsilon=own and own.epsilon,
        smoothing=found.smoothing,
        reliable=variable.exact or (rows >= FEW_ROWS and not is_imprecise(whole)),
        by=None if by is None else names[1],
        groups=groups,
        privacy=guarantee_over(opened, names),
        over_time=over_time,
    )
    if not result.reliable:
        log.warning("%s reports are too few, at this noise, to mean much", f"{opened.rows:,}")
    elif imprecise := sum(map(is_imprecise, groups or ())):
        log.warning("%d group(s) have too few reports, at this noise, to mean much", imprecise)
    return result, variable, tally


def _of_strings(
    release: Release, names: list[str], column: Discover, sizes: Mapping[str, int], by_file: ByFile
) -> ReconstructResult:
    name, over_time, rows, groups = names[0], len(names) > 1, release.rows, None
    read, mechanism = string_reader(release, name, column), column.mechanism()
    if sizes:
        reports, latest = by_period(release, name, read, by_file), max(sizes)
        wanted = sizes if over_time else [latest]
        found = {period: discover(mechanism, np.vstack(reports[period])) for period in wanted}
        discovery, rows = found[latest], sizes[latest]
        if over_time:
            groups = trend_of(sizes, lambda period: _listed(found[period]))
        if len(sizes) > 1:
            log.warning("repeated reports would mislead a search, so the list is %s's", latest)
    else:
        discovery = discover(mechanism, np.vstack(list(release.map(read, [name]))))
    reliable = discovery.smallest_share <= MAX_INTERVAL_WIDTH
    if not reliable:
        log.warning("%s reports are too few, at this noise, to find much", f"{rows:,}")
    return ReconstructResult(
        **vars(_listed(discovery)),
        column=name,
        rows=rows,
        epsilon=column.epsilon,
        smoothing=0.0,
        reliable=reliable,
        by=names[1] if over_time else None,
        groups=groups,
        privacy=guarantee_over(release, names),
        smallest_share=discovery.smallest_share,
        over_time=over_time,
    )


def _listed(discovery: Discovery) -> Distribution:
    bins: list[Bin] = list(discovery.found)
    return Distribution(bins, bins, None, None)


def _variable(release: Release, asked: str) -> Variable:
    name = find_column(release, asked)
    if column := release.plan.public.through_channels.get(name):
        return Reported(name, column.channel())
    return kept_variable(sample_of(release, [name]), name)


def is_imprecise(distribution: Distribution) -> bool:
    return any(
        high - low > MAX_INTERVAL_WIDTH
        for low, high in (band.interval for band in distribution.bands)
    )
