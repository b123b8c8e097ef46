"""The error to expect, before anything is collected."""

from typing import Unpack

from hideleaf.analyst.forecasts import ForecastResult, forecast_plan
from hideleaf.core.plans import Plan
from hideleaf.core.tables import ReadOptions, TableLike
from hideleaf.curator.terms import PrivacyTerms
from hideleaf.owner.curating import forecast_central
from hideleaf.owner.sources import Source, read_without_key
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.options import require_range
from hideleaf.spec.output import PathName, check_chart

MAX_ROWS = 10**10


def forecast(
    plan: PathName | None = None,
    *,
    rows: int | None = None,
    like: TableLike | None = None,
    error: float | None = None,
    plot: PathName | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    columns: int | None = None,
    **reading: Unpack[ReadOptions],
) -> ForecastResult:
    """Simulate a collection under a plan, and return each column's error and the model's quality.

    For baskets the result is the lowest support that can be discovered. With `epsilon` it is
    what a clear table can expect under central privacy, and no budget is spent.

    Args:
        plan: A TOML plan, or a release or model whose plan is to be used. With `epsilon`, a clear
            table whose rows and columns are to be counted, if any.
        rows: How many people will report, or how many rows the clear table has.
        like: A table, such as a pilot, to take the true distributions from. The error depends
            somewhat on them. By default, shapes that are common in real data are assumed.
        error: Also say how many people give this error: in a share, or in a number as a part of
            its range. For `discover` it is the smallest share to be found.
        plot: For baskets, a .png, .svg or .pdf file for a chart of the forecast.
        epsilon: Forecast `train` and `synthesize` on a clear table at this loss.
        delta: The probability with which that guarantee may fail. By default 1e-6.
        columns: How many columns the clear table has, the label among them.
        **reading: How to read the table; see docs/tables.md.

    Example:
        >>> import hideleaf
        >>> result = hideleaf.forecast("survey.toml", rows=50_000)
        >>> [(column.name, column.measure) for column in result.columns]
        [('age', 'wasserstein'), ('sex', 'share')]
    """
    require_range("rows", rows, 1, MAX_ROWS)
    require_range("error", error, 1e-5, 0.5)
    if epsilon is not None:
        if any(each is not None for each in (like, error, plot)):
            raise HideleafError("`like=`, `error=` and `plot=` go with a plan, not with `epsilon=`")
        table = None if plan is None else Source(plan, reading)
        return forecast_central(table, PrivacyTerms(epsilon, delta), rows, columns)
    if delta is not None or columns is not None:
        raise HideleafError("`delta=` and `columns=` go with `epsilon=`")
    if plan is None or rows is None:
        raise HideleafError("give a plan and `rows=` or, for central privacy, `epsilon=`")
    opened = read_without_key(plan)
    planned = opened if isinstance(opened, Plan) else opened.sealed.public
    randomized, strings = planned.showing("reports", "answers"), planned.showing("strings")
    if not (randomized or strings or planned.basket):
        raise HideleafError(
            f"{plan} randomizes no column, so it has no such error; see `hideleaf plan --epsilon`"
        )
    if like is not None and not randomized:
        raise HideleafError("`like=` is for numbers and categories, not for baskets or strings")
    if error is not None and not (randomized or strings):
        raise HideleafError("`error=` is not for baskets; their forecast lists several sizes")
    if plot is not None and not planned.basket:
        raise HideleafError(f"`plot=` draws the forecast for baskets, and {plan} has none")
    check_chart(plot, [plan])
    pilot = None if like is None else Source(like, reading).table(randomized)
    result = forecast_plan(planned, rows, pilot, error)
    if result.baskets and plot is not None:
        from hideleaf.report.baskets import draw_forecast

        draw_forecast(plot, result.baskets, rows)
    return result
