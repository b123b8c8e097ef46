"""Charts of a model's quality."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from hideleaf.analyst.learning.evaluation import EvaluateResult
from hideleaf.analyst.learning.metrics import ClassScores, NumberScores
from hideleaf.core.arrays import Array
from hideleaf.report.charts import GREEN, GREY, ORANGE, chart
from hideleaf.spec.output import PathName

MAX_CLASSES_NAMED = 10


def draw_classes(output: PathName, title: str, scores: ClassScores, result: EvaluateResult) -> None:
    with chart(output, 9, 8.6 if result.confusion else 4.6) as figure:
        figure.suptitle(title)
        roc, calibration, *others = figure.subplots(2 if result.confusion else 1, 2).flat
        guessing = roc.plot([0, 1], [0, 1], "--", color=GREY)[0]
        _draw_curves(
            roc, scores.roc_curves(), result.classes, {"guessing": guessing}, "lower right"
        )
        area = "" if result.auc is None else f": area {result.auc:.3f}"
        roc.set(title="ROC" + area, xlabel="False positive rate", ylabel="True positive rate")
        _draw_calibration(calibration, result)
        if others:
            _draw_precision(others[0], scores, result)
            _draw_confusion(others[1], result)


def _draw_curves(
    axes: Axes, curves: Mapping[int, Array], classes: list[str], named: dict[str, Any], corner: Any
) -> None:
    for number, (across, up) in curves.items():
        color = GREEN if len(curves) == 1 else None
        named[f"class {classes[number]}"] = axes.plot(across, up, color=color)[0]
    if named and corner and len(curves) <= MAX_CLASSES_NAMED:
        axes.legend(named.values(), named.keys(), loc=corner)


def _draw_calibration(axes: Axes, result: EvaluateResult) -> None:
    points = [(group.predicted, group.observed, group.interval) for group in result.calibration]
    predicted, observed, intervals = map(np.array, zip(*points, strict=True))
    span = [min(predicted.min(), intervals.min()), max(predicted.max(), intervals.max())]
    axes.plot(span, span, "--", color=GREY, label="perfect")
    errors = abs(intervals.T - observed)
    axes.errorbar(
        predicted, observed, errors, fmt="o-", ms=4, color=GREEN, label="model, 95% interval"
    )
    axes.set(title="Calibration", xlabel="Predicted probability", ylabel="Observed rate")
    axes.legend(loc="upper left")


def _draw_precision(axes: Axes, scores: ClassScores, result: EvaluateResult) -> None:
    named: dict[str, Any] = {}
    if result.positive and result.precision is not None and result.recall is not None:
        named["guessing"] = axes.axhline(result.positive_rate or 0, ls="--", color=GREY)
        at = "likeliest class" if result.threshold is None else f"threshold {result.threshold}"
        named[at] = axes.plot(result.recall, result.precision, "o", color=ORANGE, zorder=3)[0]
    # Several curves leave no room for a legend, and have the colours of the ROC's.
    corner = "lower left" if result.positive else None
    _draw_curves(axes, scores.precision_curves(), result.classes, named, corner)
    area = "" if result.average_precision is None else f": area {result.average_precision:.3f}"
    axes.set(title="Precision and recall" + area, xlabel="Recall", ylabel="Precision")
    axes.set(xlim=(-0.05, 1.05), ylim=(-0.05, 1.05))


def _draw_confusion(axes: Axes, result: EvaluateResult) -> None:
    counts = np.array(result.confusion, float)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    axes.imshow(shares, cmap="Greens", vmin=0, vmax=1, aspect="auto")
    axes.set(title="Confusion", xlabel="Chosen class", ylabel="True class", xticks=[], yticks=[])
    if len(counts) <= MAX_CLASSES_NAMED:
        names = [name[:15] + "…" * (len(name) > 15) for name in result.classes]
        slanted: Any = {"rotation": 40, "ha": "right"} if len(names) > 3 else {}
        axes.set_xticks(range(len(names)), names, **slanted)
        axes.set_yticks(range(len(names)), names)
        for (row, column), count in np.ndenumerate(counts):
            text = f"{count:,.0f}" if count >= 100 else f"{count:.3g}"
            color, size = "white" if shares[row, column] > 0.6 else "black", 12 - len(names) / 2
            axes.text(column, row, text, ha="center", va="center", color=color, size=size)


def draw_numbers(output: PathName, title: str, sample: Sequence[tuple[float, float]]) -> None:
    with chart(output, 5.5, 5) as figure:
        axes = figure.subplots()
        points = np.array(sample)
        axes.scatter(
            points[:, 0],
            points[:, 1],
            s=8,
            alpha=0.35,
            color=GREEN,
            label=f"the first {len(points):,} rows",
        )
        span = [points[:, 0].min(), points[:, 0].max()]
        axes.plot(span, span, "--", color=GREY, label="perfect")
        axes.set(title=title, xlabel="Predicted", ylabel="Observed")
        axes.legend(loc="upper left")


def draw_scores(
    plot: PathName, label: str, scores: ClassScores | NumberScores, result: EvaluateResult
) -> None:
    title = f"{label}, on {result.rows:,} rows"
    if isinstance(scores, NumberScores):
        draw_numbers(plot, f"{title}: RMSE {result.rmse:.4g}", scores.sample)
    else:
        draw_classes(plot, title, scores, result)
