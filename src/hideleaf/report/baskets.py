"""The lowest discoverable support, against the number of baskets and against the breach level."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, NullFormatter

from hideleaf.analyst.baskets.forecasting import BasketForecast
from hideleaf.core.guarantee import Guarantee
from hideleaf.report.charts import GREEN, GREY, ORANGE, chart
from hideleaf.spec.output import PathName

_LINES = [("items", GREEN, "o"), ("pairs", ORANGE, "s"), ("triples", GREY, "^")]
_PERCENT = FuncFormatter(lambda share, _: f"{100 * share:g}%")


def draw_forecast(output: PathName, baskets: BasketForecast, rows: int) -> None:
    level = (
        Guarantee("local", baskets.epsilon) if baskets.epsilon else f"level {baskets.breach:.0%}"
    )
    by_rows = {each.rows: each.lowest_discoverable for each in baskets.by_rows}
    by_breach = {each.breach: each.lowest_discoverable for each in baskets.by_breach}
    with chart(output, 9.5, 4.4) as figure:
        figure.suptitle(f"The rarest itemsets that can be found at {level}")
        left, right = figure.subplots(1, 2)
        _draw_supports(left, by_rows)
        left.set(title="Under this plan", xlabel="Baskets", xscale="log")
        left.set_ylabel("Lowest discoverable support")
        left.xaxis.set_major_formatter(EngFormatter(sep=""))
        left.axvline(rows, color=GREY, linestyle=":", label=f"{rows:,} baskets")
        left.legend()
        _draw_supports(right, by_breach)
        right.set_title(f"Retuned to each level, at {rows:,} baskets")
        right.set_xlabel("Breach level, from a prior of 5% (lower is more private)")
        right.xaxis.set_major_formatter(_PERCENT)


def _draw_supports(axes: Axes, supports: Mapping[Any, Sequence[float]]) -> None:
    for values, (label, color, marker) in zip(
        zip(*supports.values(), strict=True), _LINES, strict=False
    ):
        axes.plot(list(supports), values, color=color, marker=marker, ms=4, label=label)
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    steps = (1,) if high > 1000 * low else (1, 2, 5) if high > 10 * low else (1, 1.5, 2, 3, 5, 7)
    axes.yaxis.set_major_locator(LogLocator(subs=steps))
    axes.yaxis.set_major_formatter(_PERCENT)
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.grid(axis="y", alpha=0.25)
