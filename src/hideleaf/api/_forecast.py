"""The error to expect, before anything is collected."""

from typing import Unpack

from hideleaf.analyst.forecasts import ForecastResult, forecast_plan
from hideleaf.core.plans import Plan
from hideleaf.core.tables import ReadOptions, TableLike
from hideleaf.owner.sources import Source, read_without_key
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.options import require_range
from hideleaf.spec.output import PathName, check_output

MAX_ROWS = 10**10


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
    require_range("rows", rows, 1, MAX_ROWS)
    opened = read_without_key(plan)
    planned = opened if isinstance(opened, Plan) else opened.sealed.public
    columns = planned.through_channels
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
    pilot = None if like is None else Source(like, reading).table(list(columns))
    result = forecast_plan(planned, rows, pilot)
    if result.baskets and plot is not None:
        from hideleaf.report.baskets import draw_forecast

        draw_forecast(plot, result.baskets, rows)
    return result
