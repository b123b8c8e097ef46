"""The error to expect from a plan that randomizes, column by column."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np

from hideleaf.analyst.answers.forecasting import ModelForecast
from hideleaf.analyst.answers.variables import Answered
from hideleaf.analyst.baskets.forecasting import BasketForecast, forecast_baskets
from hideleaf.analyst.distributions.discovery import smallest_share
from hideleaf.analyst.distributions.forecasting import expected_errors
from hideleaf.analyst.distributions.variables import Reported
from hideleaf.analyst.pilots import forecast_label, shares_in
from hideleaf.core.guarantee import Guarantee
from hideleaf.core.kinds import SAMPLE_ROWS
from hideleaf.core.methods.discover import Discover
from hideleaf.core.plans import Plan, PublicPlan
from hideleaf.core.tables import Batch, Table, even_sample, joined
from hideleaf.spec.errors import TableError
from hideleaf.spec.notices import report_progress

MAX_NEEDED = 10**12


@dataclass(frozen=True)
class ColumnForecast:
    """The error to expect in one randomized column."""

    name: str
    mechanism: str
    epsilon: float | None
    measure: str
    """`share` for a category, and `wasserstein` for a number."""
    error: float
    """The root mean square error of a value's share, or the mean Wasserstein-1 distance between
    the reconstruction and the truth, in the column's units."""
    mean_error: float | None = None
    """The root mean square error of a number's mean."""
    rows_needed: int | None = None
    """About how many people give the error that was asked for."""


@dataclass(frozen=True)
class CentralForecast:
    """What `train` and `synthesize` can expect of a clear table, under central privacy."""

    columns: int
    rows_needed: int
    """A smaller table is refused."""
    rows_of_a_value: list[int]
    """A value is seldom named if fewer rows than the first hold it, and nearly always if more
    than the second do."""
    share_error: float
    """The root mean square error of a named value's share in a synthetic table."""
    auc: float
    """Of a private model of a made-up table of this size."""
    best_auc: float
    """Of that table's true model."""


@dataclass(frozen=True)
class ForecastResult:
    """The errors to expect under a plan, from `forecast`."""

    rows: int
    epsilon: float | None
    columns: list[ColumnForecast]
    baskets: BasketForecast | None
    privacy: Guarantee | None = None
    central: CentralForecast | None = None
    model: ModelForecast | None = None
    smallest_shares: dict[str, float] = field(default_factory=dict)
    """For each `discover` column, the least share that is nearly sure to be found."""
    rows_needed: int | None = None
    """The most that any column needs."""


def forecast_plan(
    plan: Plan | PublicPlan, rows: int, pilot: Table | None, wanted: float | None = None
) -> ForecastResult:
    """The true distributions are taken from `pilot`, or else assumed. `wanted` is an error in a
    share, or in a number as a part of its range."""
    names, sample = plan.showing("reports", "answers"), None
    if pilot is not None:
        if not (batches := even_sample(pilot.batches(names), SAMPLE_ROWS)):
            raise TableError("every row was skipped, so there is no pilot", pilot.source)
        sample = joined(batches)
    forecasts = [_of_column(plan, name, rows, sample, wanted) for name in names]
    strings = {name: each.mechanism() for name, each in plan.of_type(Discover).items()}
    needs = [each.rows_needed for each in forecasts if each.rows_needed]
    if wanted:
        needs += [
            rows_for(partial(smallest_share, each), rows, wanted) for each in strings.values()
        ]
    privacy = plan.guarantee
    return ForecastResult(
        rows,
        privacy and privacy.epsilon,
        forecasts,
        plan.basket and forecast_baskets(*plan.basket, rows),
        privacy,
        model=forecast_label(plan, rows, sample),
        smallest_shares={name: smallest_share(each, rows) for name, each in strings.items()},
        rows_needed=max(needs, default=None),
    )


def _of_column(
    plan: Plan | PublicPlan, name: str, rows: int, sample: Batch | None, wanted: float | None
) -> ColumnForecast:
    report_progress(f"simulating {name}")
    variable: Reported | Answered
    if name in plan.through_channels:
        variable, each = Reported.coarse(name, plan.through_channels[name].channel()), None
        mechanism = variable.channel.mechanism.describe()["mechanism"]
    else:
        asked = plan.questionnaire
        assert asked
        variable, mechanism = Answered(name.strip(), asked, asked.expected_people(rows)), "sampled"
        each = variable.members_in_all / rows
    shares = shares_in(sample, variable, plan)

    @cache
    def errors(people: int) -> dict[str, float]:
        return expected_errors(variable, people, shares, each and each * people)

    unit = float(np.ptp(variable.scale.edges)) if variable.scale else 1.0
    needed = (
        rows_for(lambda people: errors(people)["error"] / unit, rows, wanted) if wanted else None
    )
    measure, privacy = "wasserstein" if variable.scale else "share", plan.columns[name].guarantee()
    found = errors(rows)
    return ColumnForecast(
        name,
        mechanism,
        privacy and privacy.epsilon,
        measure,
        found["error"],
        found.get("mean_error"),
        needed,
    )


def rows_for(error_at: Callable[[int], float], rows: int, wanted: float) -> int:
    """An error falls about as the root of the people, so a few steps by that law come close."""
    for _ in range(3):
        ratio = error_at(rows) / wanted
        rows = min(MAX_NEEDED, max(10, math.ceil(rows * ratio**2)))
        if 0.8 < ratio < 1.25:
            break
    return round(float(f"{rows:.2g}"))
