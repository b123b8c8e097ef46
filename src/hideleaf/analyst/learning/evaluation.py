"""A model's figures against labelled rows."""

from dataclasses import dataclass, field
from typing import Any

from hideleaf.analyst.joining.results import OwnerGain
from hideleaf.analyst.learning.drift import Drift
from hideleaf.analyst.learning.examples import FEW_ROWS
from hideleaf.analyst.learning.metrics import CalibrationGroup, ClassScores
from hideleaf.analyst.learning.noisy_labels import NoisyLabel
from hideleaf.analyst.learning.scoring import Measured
from hideleaf.core.intervals import Interval
from hideleaf.core.model import TrainedModel
from hideleaf.spec.notices import log

FIGURES = {
    "log_loss": "Log loss",
    "auc": "AUC",
    "average_precision": "Average precision",
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "rmse": "RMSE",
    "mae": "Mean error",
    "r2": "R squared",
}


@dataclass(frozen=True)
class EvaluateResult:
    """A model's quality on labelled rows. A figure that does not apply is None."""

    rows: int
    skipped: int
    log_loss: float | None
    auc: float | None
    accuracy: float | None
    rmse: float | None
    mae: float | None
    r2: float | None
    intervals: dict[str, Interval]
    """A 95% interval for each figure that applies."""
    positive: str | None
    """The class that the figures describe. With none, they are means over the classes, and
    `calibration` describes the one predicted."""
    mean_prediction: float | None
    positive_rate: float | None
    calibration: list[CalibrationGroup]
    labels: str
    """`true`; `debiased`, for figures estimated from randomized classes; or `randomized`, for
    errors that include the noise of a randomized number."""
    unseen: dict[str, float] | None = None
    """By column, the share of cells that are new to the model. None if it has no profile."""
    drifted: list[str] | None = None
    """The columns that are unlike those of training."""
    precision: float | None = None
    recall: float | None = None
    average_precision: float | None = None
    """The area under the precision-recall curve."""
    threshold: float | None = None
    """The probability from which `positive` is chosen, if one was given or sought."""
    classes: list[str] = field(default_factory=list)
    confusion: list[list[float]] | None = None
    """For each true class, its rows (or their weight) by the class that was chosen."""
    owners: list[OwnerGain] | None = None
    """For a joined release, what each owner's columns add."""


def summarize(
    model: TrainedModel, measured: Measured, noisy: NoisyLabel | None, drift: Drift
) -> EvaluateResult:
    scores, decisions = measured.scores, measured.decisions
    if scores.loss.rows < FEW_ROWS:
        log.warning("%d rows are too few for these figures to mean much", scores.loss.rows)
    figures, of_classes = scores.figures(), scores if isinstance(scores, ClassScores) else None
    mean_prediction, positive_rate = of_classes.mean_rates() if of_classes else (None, None)
    decided: dict[str, Any] = {}
    if of_classes and decisions:
        figures |= decisions.figures(scores.loss.effective_rows / scores.loss.weight)
        if area := of_classes.average_precision():
            figures["average_precision"] = area
        decided["threshold"], confusion = decisions.outcome()
        decided["confusion"] = (
            confusion if model.plan.public.weight else confusion.astype(int)
        ).tolist()
    values: dict[str, Any] = {name: figures.get(name, [None])[0] for name in FIGURES}
    ranked = of_classes.ranked if of_classes else []
    return EvaluateResult(
        rows=scores.loss.rows,
        skipped=measured.skipped,
        **values,
        intervals={name: interval for name, (_, interval) in figures.items()},
        positive=model.classes[ranked[0]] if len(ranked) == 1 else None,
        mean_prediction=mean_prediction,
        positive_rate=positive_rate,
        calibration=of_classes.calibration() if of_classes else [],
        labels="true" if noisy is None else "debiased" if noisy.classes else "randomized",
        unseen=drift.unseen,
        drifted=drift.drifted,
        classes=model.classes,
        **decided,
    )
