"""Charts of a model's quality."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hideleaf.analyst.learning.metrics import ClassScores, NumberScores
from hideleaf.core.intervals import Interval
from hideleaf.report.charts import GREEN, GREY, chart
from hideleaf.spec.output import PathName

MAX_CURVES_NAMED = 10


def draw_classes(
    output: PathName,
    title: str,
    curves: Mapping[str, NDArray[Any]],
    calibration: Sequence[tuple[float, float, Interval]],
) -> None:
    """`calibration` holds each group's predicted rate, observed rate and the latter's interval."""
    with chart(output, 9, 4.6) as figure:
        figure.suptitle(title)
        left, right = figure.subplots(1, 2)
        named = {"guessing": left.plot([0, 1], [0, 1], "--", color=GREY)[0]}
        for name, rates in curves.items():
            named[name] = left.plot(*rates, color=GREEN if len(curves) == 1 else None)[0]
        left.set(title="ROC", xlabel="False positive rate", ylabel="True positive rate")
        if len(curves) <= MAX_CURVES_NAMED:
            left.legend(named.values(), named.keys(), loc="lower right")

        predicted, observed, intervals = map(np.array, zip(*calibration, strict=True))
        span = [min(predicted.min(), intervals.min()), max(predicted.max(), intervals.max())]
        right.plot(span, span, "--", color=GREY, label="perfect")
        errors = abs(intervals.T - observed)
        right.errorbar(
            predicted, observed, errors, fmt="o-", ms=4, color=GREEN, label="model, 95% interval"
        )
        right.set(title="Calibration", xlabel="Predicted probability", ylabel="Observed rate")
        right.legend(loc="upper left")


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
    plot: PathName, label: str, classes: list[str], scores: ClassScores | NumberScores
) -> None:
    title, figures = f"{label}, on {scores.loss.rows:,} rows", scores.figures()
    if isinstance(scores, NumberScores):
        draw_numbers(plot, f"{title}: RMSE {figures['rmse'][0]:.4g}", scores.sample)
        return
    title += f": AUC {figures['auc'][0]:.3f}" if "auc" in figures else ""
    curves = {f"class {classes[number]}": rates for number, rates in scores.roc_curves().items()}
    points = [(group.predicted, group.observed, group.interval) for group in scores.calibration()]
    draw_classes(plot, title, curves, points)
