"""Reports beside their reconstruction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray

from hideleaf.report.charts import GREEN, GREY, ORANGE, chart
from hideleaf.spec.output import PathName

MAX_VALUES, MAX_GROUPS, MAX_NAME_LENGTH = 25, 8, 28
_GROUP_COLOURS = GREEN, ORANGE, "#2f6db5", "#b5402f", "#7d4fb0", "#0f9aa8", "#8a6d1b", "#c2569b"


@dataclass(frozen=True, repr=False)
class Series:
    name: str
    places: NDArray[Any] | list[str]
    """The edges of a number's bins, or a category's values."""
    shares: NDArray[Any]
    intervals: NDArray[Any] | None = None


def draw_distribution(
    output: PathName,
    title: str,
    column: str,
    estimate: Series,
    reports: Series | None = None,
    by: str | None = None,
    groups: Sequence[Series] = (),
) -> None:
    layers = [(each, colour) for each, colour in ((reports, GREY), (estimate, GREEN)) if each]
    panels = [(title, layers)]
    if groups:
        first = f", the first {MAX_GROUPS} groups" * (len(groups) > MAX_GROUPS)
        panels.append(
            (f"by {short(by or '')}{first}", list(zip(groups, _GROUP_COLOURS, strict=False)))
        )
    values = np.sort(np.argsort(-estimate.shares, kind="stable")[:MAX_VALUES])
    is_category = isinstance(estimate.places, list)
    bars = len(values) * (1 + max(len(series) for _, series in panels))
    height = min(14, max(3.5, 1.8 + 0.11 * bars)) if is_category else 4.6
    with chart(output, 7.5 if len(panels) == 1 else 12.5, height) as figure:
        all_axes = figure.subplots(1, len(panels), squeeze=False)[0]
        for axes, (heading, series) in zip(all_axes, panels, strict=True):
            handles = _bars(axes, series, values) if is_category else _curves(axes, series, column)
            axes.set_title(heading)
            names = [short(each.name) for each, _ in series]
            place = -0.5 / (height - 1.5)
            axes.legend(handles, names, loc="upper center", bbox_to_anchor=(0.5, place), ncols=4)


def draw_recovery(
    output: PathName, title: str, column: str, original: Series, reports: Series, estimate: Series
) -> None:
    """Draw a number's three stages side by side, for an owner, who has the original."""
    with chart(output, 11, 3.9) as figure:
        figure.suptitle(title, fontweight="bold")
        first, second, third = figure.subplots(1, 3, sharex=True, sharey=True)
        stages = (first, original, ORANGE), (second, reports, GREY), (third, estimate, GREEN)
        for axes, series, colour in stages:
            heights = series.shares / _widths(series)
            bars = axes.stairs(heights, series.places, fill=True, color=colour, alpha=0.75)
            axes.set(title=series.name, xlabel=short(column))
        heights = original.shares / _widths(original)
        line = third.stairs(heights, original.places, color=ORANGE, linewidth=1.5)
        third.legend([bars, line], ["reconstruction", "original"], loc="upper right")
        first.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        first.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        first.set_ylabel("Share of people")


def _widths(series: Series) -> NDArray[Any]:
    widths = np.diff(series.places)
    # A bin at the end of a range of whole numbers is drawn half as wide, but holds as much.
    if len(widths) > 2 and np.allclose(widths[[0, -1]] + 0.5, np.round(widths[[0, -1]] + 0.5)):
        widths[[0, -1]] += 0.5
    return widths


def _curves(axes: Axes, layers: Sequence[tuple[Series, str]], column: str) -> list[Any]:
    handles = []
    for series, colour in layers:
        edges, widths = np.asarray(series.places), _widths(series)
        if series.intervals is not None:
            low, high = series.intervals.T / widths
            axes.stairs(high, edges, baseline=low, fill=True, color=colour, alpha=0.18)
        filled = colour == GREY
        style = {"fill": True, "alpha": 0.35} if filled else {"linewidth": 1.6, "baseline": None}
        handles.append(axes.stairs(series.shares / widths, edges, color=colour, **style))
    axes.set(xlabel=short(column), ylabel="Share of people per unit", ylim=(0, None))
    return handles


def _bars(axes: Axes, layers: Sequence[tuple[Series, str]], values: NDArray[Any]) -> list[Any]:
    thickness, handles = 0.8 / len(layers), []
    for number, (series, colour) in enumerate(layers):
        shares = series.shares[values]
        errors = None if series.intervals is None else abs(series.intervals[values].T - shares)
        places = np.arange(len(values)) - 0.4 + thickness * (number + 0.5)
        handles.append(
            axes.barh(places, shares, thickness, xerr=errors, color=colour, error_kw={"lw": 1})
        )
    names = layers[0][0].places
    axes.set_yticks(range(len(values)), [short(names[value]) for value in values])
    axes.invert_yaxis()
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    commonest = f", for the {MAX_VALUES} commonest values" * (len(names) > MAX_VALUES)
    axes.set_xlabel(f"Share of people{commonest}")
    return handles


def short(name: str) -> str:
    return name if len(name) <= MAX_NAME_LENGTH else f"{name[: MAX_NAME_LENGTH - 1]}…"
