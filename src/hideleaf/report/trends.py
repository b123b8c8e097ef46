"""How a column's shares, and a number's mean, move from period to period."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from hideleaf.analyst.distributions.histograms import GroupDistribution
from hideleaf.core.intervals import Interval
from hideleaf.report.charts import GREEN, chart
from hideleaf.report.distributions import short
from hideleaf.spec.output import PathName

MAX_PANELS, _MAX_MARKED = 12, 60

_Points = Sequence[tuple[float, Interval] | None]


def draw_trend(output: PathName, title: str, periods: Sequence[GroupDistribution]) -> None:
    """Each value has a panel of its own, since intervals that overlap cannot be read."""
    means = [(p.mean.value, p.mean.interval) if p.mean else None for p in periods]
    shares, room = _shares(periods), MAX_PANELS - any(means)
    ranked = sorted(shares, key=lambda name: -max(each[0] for each in shares[name] if each))
    panels: list[tuple[str, _Points]] = [("Mean", means)] if any(means) else []
    panels += [(name, points) for name, points in shares.items() if name in ranked[:room]]
    panels = panels or [("Nothing was found", means)]
    across = min(3, len(panels)) if len(panels) != 4 else 2
    down, labels = math.ceil(len(panels) / across), dict(enumerate(p.group.name for p in periods))
    with chart(output, max(7, 4.2 * across), 1.4 + 2.4 * down) as figure:
        figure.suptitle(title, fontweight="bold")
        some = f". These are the {room} commonest of {len(shares):,}" * (len(shares) > room)
        figure.supxlabel(f"Periods that have reports, with 95% intervals{some}", fontsize="medium")
        for number, (name, points) in enumerate(panels, 1):
            axes = figure.add_subplot(down, across, number, title=short(name))
            _line(axes, points)
            if points is not means:
                axes.yaxis.set_major_formatter(PercentFormatter(1))
            axes.xaxis.set_major_locator(MaxNLocator(3, integer=True, min_n_ticks=1))
            axes.xaxis.set_major_formatter(FuncFormatter(lambda at, _: short(labels.get(at, ""))))


def _shares(periods: Sequence[GroupDistribution]) -> dict[str, _Points]:
    found = [{band.name: (band.share, band.interval) for band in each.bands} for each in periods]
    names = dict.fromkeys(name for each in found for name in each)
    return {name: [each.get(name) for each in found] for name in names}


def _line(axes: Axes, points: _Points) -> None:
    values, low, high = np.array([(p[0], *p[1]) if p else (np.nan,) * 3 for p in points]).T
    places = np.arange(len(points))
    axes.fill_between(places, low, high, color=GREEN, alpha=0.18, linewidth=0)
    # A period with no neighbour has no width to shade.
    axes.vlines(places, low, high, color=GREEN, alpha=0.3, linewidth=1)
    marker = "o" if len(points) <= _MAX_MARKED else ""
    axes.plot(places, values, color=GREEN, marker=marker, markersize=3)
