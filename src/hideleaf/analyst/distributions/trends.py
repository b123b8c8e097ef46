"""A release that was collected period after period, from devices that repeat their reports.

Each period is reconstructed from its own reports alone, so its intervals hold for it. The errors of
different periods are largely the same error, and do not average out.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hideleaf.analyst.answers.variables import Answered
from hideleaf.analyst.distributions.histograms import (
    Distribution,
    GroupDistribution,
    ValueShare,
    distribution_of,
)
from hideleaf.analyst.distributions.marginals import marginal_of
from hideleaf.analyst.distributions.variables import Variable
from hideleaf.core.arrays import Array
from hideleaf.core.parallel import ByFile
from hideleaf.core.periods import PERIOD_COLUMN, split_by_period
from hideleaf.core.release import Release
from hideleaf.core.tables import Batch
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.notices import log, report_progress

MAX_PERIODS = 4000


def by_period(
    release: Release, field: str, summarize: Callable[[Batch], Any], by_file: ByFile
) -> dict[str, list[Any]]:
    """Return, for each period in order, the summaries of its rows in each batch."""

    def of_batch(batch: Batch) -> dict[str, Any]:
        runs = split_by_period(batch[PERIOD_COLUMN])
        return {period: summarize(batch.take(rows)) for period, rows in runs.items()}

    found: dict[str, list[Any]] = {}
    for batches in by_file(release, lambda part: list(part.map(of_batch, [field, PERIOD_COLUMN]))):
        for summaries in batches:
            for period, summary in summaries.items():
                found.setdefault(period, []).append(summary)
    return dict(sorted(found.items()))


def period_sizes(release: Release, by_file: ByFile) -> Counter[str]:
    """Return how many reports each period has. It is empty unless the plan has a period."""
    if not release.plan.public.period:
        return Counter()
    found = by_period(release, PERIOD_COLUMN, len, by_file)
    return Counter({period: sum(sizes) for period, sizes in found.items()})


def worth_of(sizes: Mapping[str, int]) -> float:
    """Return what one report is worth, in independent ones, when all the periods are pooled.

    The standard error of a weighted mean is at most that mean of the standard errors, however the
    errors go together. So these reports are as good as N^2 / (sum of root n)^2 unrelated ones.
    """
    counts = np.array(list(sizes.values()))
    return float(counts.sum() / np.sqrt(counts).sum() ** 2) if len(counts) > 1 else 1.0


def discounted(tally: Array, worth: float) -> Array:
    """Scale a tally down. Rounding its running total keeps what small counts hold together."""
    if worth == 1:
        return tally
    totals = np.rint(tally.cumsum() * worth).astype(np.int64)
    return np.asarray(np.diff(totals, prepend=0).reshape(tally.shape))


def trend_of(
    sizes: Mapping[str, int], estimate: Callable[[str], Distribution]
) -> list[GroupDistribution]:
    if len(sizes) > MAX_PERIODS:
        raise HideleafError(f"a trend has at most {MAX_PERIODS:,} periods, not {len(sizes):,}")
    groups = []
    for period, size in sizes.items():
        report_progress(f"reconstructing {period}")
        share = size / sum(sizes.values())
        label = ValueShare(period, share, (share, share))
        groups.append(GroupDistribution(**vars(estimate(period)), group=label))
    return groups


def shares_by_period(
    release: Release, variable: Variable, sizes: Mapping[str, int], by_file: ByFile
) -> list[GroupDistribution]:
    asked = release.plan.public.questionnaire if isinstance(variable, Answered) else None
    tallies = by_period(release, variable.field, (asked or variable).tally, by_file)

    def estimate(period: str) -> Distribution:
        own, tally = variable, np.sum(tallies[period], axis=0)
        if asked:
            own = answered = Answered.of_tally(variable.name, asked, tally)
            tally = answered.own_part(tally)
        return distribution_of(marginal_of(own, tally), tally, sizes[period])

    return trend_of(sizes, estimate)


def warn_of_repeats(release: Release) -> None:
    """For work that takes each row to be another person's."""
    if (count := len(period_sizes(release, lambda whole, job: iter([job(whole)])))) > 1:
        log.warning(
            "this release holds %d periods, in which the same devices repeat their reports, so "
            "intervals and scores will be too sure; take one with `hideleaf export --period`",
            count,
        )
