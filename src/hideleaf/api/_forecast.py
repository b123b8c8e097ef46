"""The error to expect, before anything is collected."""

from dataclasses import dataclass
from typing import Unpack

import numpy as np

from hideleaf.analyst.baskets.forecasting import BasketForecast, forecast_baskets
from hideleaf.analyst.distributions.forecasting import expected_errors
from hideleaf.analyst.distributions.variables import Reported
from hideleaf.api._sources import Source, read_without_key
from hideleaf.core.arrays import Array
from hideleaf.core.mechanisms.channel import channel_of
from hideleaf.core.plans import Noise, Plan, Randomize, total_epsilon
from hideleaf.core.tables import ReadOptions, TableLike
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.notices import report_progress
from hideleaf.spec.output import PathName, check_output

MAX_ROWS = 10**10


@dataclass(frozen=True)
class ColumnForecast:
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
class ForecastResult:
    rows: int
    epsilon: float | None
    columns: list[ColumnForecast]
    baskets: BasketForecast | None


def forecast(
    plan: PathName,
    *,
    rows: int,
    like: TableLike | None = None,
    plot: PathName | None = None,
    **reading: Unpack[ReadOptions],
) -> ForecastResult:
    """Simulate collecting `rows` people under a plan, and return each randomized column's error.

    The error depends somewhat on the true distribution. `like` is a table, such as a pilot, to
    take it from; without one, shapes that are common in real data are assumed. For baskets the
    result is the lowest support that can be discovered, which `plot` draws.

    Example: `hideleaf.forecast("plan.toml", rows=50_000).columns`
    """
    if not 1 <= rows <= MAX_ROWS:
        raise HideleafError(f"`rows=` must be from 1 to {MAX_ROWS:,}")
    opened = read_without_key(plan)
    planned = opened if isinstance(opened, Plan) else opened.sealed.public
    columns = {
        name: each for name, each in planned.columns.items() if isinstance(each, Randomize | Noise)
    }
    if not (columns or planned.basket):
        raise HideleafError(
            f"{plan} randomizes no column, so it has no such error; see `hideleaf plan --epsilon`"
        )
    if like is not None and not columns:
        raise HideleafError("`like=` is for `randomize` and `noise` columns, not for baskets")
    if plot is not None:
        if not planned.basket:
            raise HideleafError(f"`plot=` draws the forecast for baskets, and {plan} has none")
        from hideleaf.report.charts import check_chart

        check_chart(check_output(plot, [plan]))
    variables = [Reported.coarse(name, channel_of(column)) for name, column in columns.items()]
    shares = {} if like is None else _shares_in(Source(like, reading), variables)
    forecasts = [
        _of_column(variable, column.guarantee(), rows, shares.get(variable.name))
        for variable, column in zip(variables, columns.values(), strict=True)
    ]
    baskets = forecast_baskets(*planned.basket, rows) if planned.basket else None
    if baskets and plot is not None:
        _draw(plot, baskets, rows)
    return ForecastResult(rows, total_epsilon(planned.columns.values()), forecasts, baskets)


def _of_column(
    variable: Reported, epsilon: float | None, rows: int, shares: Array | None
) -> ColumnForecast:
    report_progress(f"simulating {variable.name}")
    mechanism = variable.channel.mechanism.describe()["mechanism"]
    measure = "wasserstein" if variable.scale else "share"
    errors = expected_errors(variable, rows, shares)
    return ColumnForecast(variable.name, mechanism, epsilon, measure, **errors)


def _draw(output: PathName, baskets: BasketForecast, rows: int) -> None:
    from hideleaf.report.baskets import draw_basket_forecast

    privacy = f"epsilon {baskets.epsilon:g}" if baskets.epsilon else f"level {baskets.breach:.0%}"
    draw_basket_forecast(
        output,
        f"The rarest itemsets that can be found at {privacy}",
        rows,
        {each.rows: each.lowest_discoverable for each in baskets.by_rows},
        {each.breach: each.lowest_discoverable for each in baskets.by_breach},
    )


def _shares_in(source: Source, variables: list[Reported]) -> dict[str, Array]:
    names = [variable.name for variable in variables]
    counts = {variable.name: np.zeros(variable.states) for variable in variables}
    for batch in source.table(names).batches(names):
        for variable in variables:
            states = variable.coarsened(variable.channel.domain.read(batch, variable.name).states)
            unknown, *known = np.bincount(states[~batch.skipped] + 1, minlength=variable.states + 1)
            counts[variable.name] += np.add(known, unknown / variable.states + 1e-9)
    return {name: tally / tally.sum() for name, tally in counts.items()}
