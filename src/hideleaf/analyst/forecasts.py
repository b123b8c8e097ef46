"""The error to expect from a plan that randomizes, column by column."""

from dataclasses import dataclass

import numpy as np

from hideleaf.analyst.baskets.forecasting import BasketForecast, forecast_baskets
from hideleaf.analyst.distributions.forecasting import expected_errors
from hideleaf.analyst.distributions.variables import Reported
from hideleaf.core.arrays import Array
from hideleaf.core.guarantee import Guarantee
from hideleaf.core.plans import Plan, PublicPlan
from hideleaf.core.tables import Table
from hideleaf.spec.notices import report_progress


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


def forecast_plan(plan: Plan | PublicPlan, rows: int, pilot: Table | None) -> ForecastResult:
    """The true distributions are taken from `pilot`, or else assumed."""
    variables = [Reported.coarse(name, channel) for name, channel in plan.channels().items()]
    shares = {} if pilot is None else _shares_in(pilot, variables)
    forecasts = [
        _of_column(each, plan.columns[each.name].guarantee(), rows, shares.get(each.name))
        for each in variables
    ]
    baskets, privacy = plan.basket and forecast_baskets(*plan.basket, rows), plan.guarantee
    return ForecastResult(rows, privacy and privacy.epsilon, forecasts, baskets, privacy)


def _of_column(
    variable: Reported, privacy: Guarantee | None, rows: int, shares: Array | None
) -> ColumnForecast:
    report_progress(f"simulating {variable.name}")
    mechanism = variable.channel.mechanism.describe()["mechanism"]
    measure = "wasserstein" if variable.scale else "share"
    errors = expected_errors(variable, rows, shares)
    return ColumnForecast(variable.name, mechanism, privacy and privacy.epsilon, measure, **errors)


def _shares_in(table: Table, variables: list[Reported]) -> dict[str, Array]:
    names = [variable.name for variable in variables]
    counts = {variable.name: np.zeros(variable.states) for variable in variables}
    for batch in table.batches(names):
        for variable in variables:
            states = variable.coarsened(variable.channel.domain.read(batch, variable.name).states)
            unknown, *known = np.bincount(states[~batch.skipped] + 1, minlength=variable.states + 1)
            counts[variable.name] += np.add(known, unknown / variable.states + 1e-9)
    return {name: tally / tally.sum() for name, tally in counts.items()}
