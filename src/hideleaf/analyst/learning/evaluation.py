"""A model's figures against labelled rows."""

from dataclasses import dataclass
from typing import Any

from hideleaf.analyst.learning.drift import Drift
from hideleaf.analyst.learning.examples import FEW_ROWS
from hideleaf.analyst.learning.metrics import CalibrationGroup, ClassScores
from hideleaf.analyst.learning.noisy_labels import NoisyLabel
from hideleaf.analyst.learning.scoring import Scores
from hideleaf.core.intervals import Interval
from hideleaf.core.model import TrainedModel
from hideleaf.spec.notices import log

FIGURES = ("log_loss", "auc", "accuracy", "rmse", "mae", "r2")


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
    """Of two classes, the one that `calibration` describes. Of more, it is the one predicted."""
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


def summarize(
    model: TrainedModel, scores: Scores, skipped: int, noisy: NoisyLabel | None, drift: Drift
) -> EvaluateResult:
    if scores.loss.rows < FEW_ROWS:
        log.warning("%d rows are too few for these figures to mean much", scores.loss.rows)
    figures, of_classes = scores.figures(), scores if isinstance(scores, ClassScores) else None
    mean_prediction, positive_rate = of_classes.mean_rates() if of_classes else (None, None)
    values: dict[str, Any] = {name: figures.get(name, [None])[0] for name in FIGURES}
    return EvaluateResult(
        rows=scores.loss.rows,
        skipped=skipped,
        **values,
        intervals={name: interval for name, (_, interval) in figures.items()},
        positive=model.classes[1] if len(model.classes) == 2 else None,
        mean_prediction=mean_prediction,
        positive_rate=positive_rate,
        calibration=of_classes.calibration() if of_classes else [],
        labels="true" if noisy is None else "debiased" if noisy.classes else "randomized",
        unseen=drift.unseen,
        drifted=drift.drifted,
    )
