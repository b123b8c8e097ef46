"""A chart of each column's effect in an additive model."""

import math

import numpy as np
from matplotlib.axes import Axes

from hideleaf.analyst.explanation import ExplainResult, ValueEffect
from hideleaf.report.charts import GREEN, GREY, ORANGE, chart
from hideleaf.spec.output import PathName

MAX_COLUMNS, MAX_BARS, MAX_TICKS, LONGEST_NAME = 12, 10, 5, 22


def draw_effects(output: PathName, label: str, result: ExplainResult) -> None:
    names = [each.columns[0] for each in result.columns[:MAX_COLUMNS]]
    across = min(3, len(names))
    down, classes = math.ceil(len(names) / across), {each.target for each in result.effects}
    only = next(iter(classes)) if len(classes) == 1 else "the class shown"
    reach = 1.08 * max(abs(each.weight) for each in result.effects if each.column in names) or 1
    with chart(output, max(6.5, 4.6 * across), 1 + 2.6 * down) as figure:
        unit = f"the log odds of {only}" if only else label
        figure.suptitle(f"What each value adds to {unit}\nunder {result.privacy}")
        for number, name in enumerate(names, 1):
            axes = figure.add_subplot(down, across, number, title=name[:40])
            own = [each for each in result.effects if each.column == name]
            ordered = [each for each in own if each.at is not None]
            if len(ordered) > 2 and len(classes) == 1:
                _columns(axes, [each for each in own if each.at is None][:2], ordered, reach)
            else:
                _bars(axes, own, len(classes) > 1, reach)


def _colours(effects: list[ValueEffect]) -> list[str]:
    return [GREEN if each.weight > 0 else ORANGE for each in effects]


def _columns(
    axes: Axes, named: list[ValueEffect], ordered: list[ValueEffect], reach: float
) -> None:
    """Bins stand side by side in their order, whatever their widths."""
    gap = max(1.5, len(ordered) / 5)
    places = [*range(len(ordered)), *(len(ordered) - 1 + gap * (1 + np.arange(len(named))))]
    effects = ordered + named
    axes.bar(places, [each.weight for each in effects], 0.9, color=_colours(effects))
    shown = [
        *np.unique(np.linspace(0, len(ordered) - 1, MAX_TICKS - len(named)).round()),
        *range(len(ordered), len(effects)),
    ]
    ticks = [effects[int(place)] for place in shown]
    axes.set_xticks([places[int(place)] for place in shown], list(map(_tick, ticks)), size="small")
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.set_ylim(-reach, reach)


def _tick(effect: ValueEffect) -> str:
    """Name an interval by its start."""
    words = effect.value.split()
    if effect.value.endswith("(the rest)") and words[0] in ("under", "any") and "-" not in words[1]:
        # Exact values lie within it, so its bound could stand out of order.
        return f"~{effect.at:.3g}"
    return f"< {words[1]}" if words[0] == "under" else words[0] + "+" * (words[1:2] == ["or"])


def _bars(axes: Axes, effects: list[ValueEffect], with_class: bool, reach: float) -> None:
    common = sorted(effects, key=lambda each: -each.rows)[:MAX_BARS]
    common.sort(key=lambda each: each.weight)
    names = [each.value[:LONGEST_NAME] + f" → {each.target}" * with_class for each in common]
    axes.barh(range(len(common)), [each.weight for each in common], color=_colours(common))
    axes.set_yticks(range(len(common)), names, size="small")
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.set_xlim(-reach, reach)
    if len(effects) > MAX_BARS:
        axes.set_xlabel(f"the {MAX_BARS} commonest of {len(effects)} values", size="small")
