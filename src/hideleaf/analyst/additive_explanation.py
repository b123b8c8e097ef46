"""Explain an additive model from its own effects and counts."""

import dataclasses
import datetime
import math

import numpy as np

from hideleaf.analyst.additive import AdditiveModel
from hideleaf.analyst.explanation import ColumnStrength, ExplainResult, ValueEffect
from hideleaf.analyst.learning.metrics import log_probabilities
from hideleaf.core.arrays import Array
from hideleaf.core.mechanisms.domains import MISSING, OTHER
from hideleaf.core.tables import Batch
from hideleaf.spec.binning import EPOCH, Binning
from hideleaf.spec.canonical import spell


def explain_model(model: AdditiveModel, top: int) -> ExplainResult:
    centred, every, strengths = _centred(model), [], []
    for name, start in model.starts.items():
        bins = np.arange(start, start + model.binnings[name].size)
        counts, own = model.counts[bins], centred[bins]
        strengths.append(ColumnStrength([name], math.sqrt((counts @ own**2).mean() / counts.sum())))
        # Named bins come first, and then the quantities in their order.
        ordered = bins[np.argsort(np.nan_to_num(model.centres[bins], nan=-np.inf), kind="stable")]
        every += _described(model, centred, ordered[model.counts[ordered] >= 1], None)
    strongest = sorted(every, key=lambda each: -abs(each.weight) * math.sqrt(each.rows))
    strengths.sort(key=lambda each: -each.strength)
    rows = round(float(model.counts.sum()) / len(model.binnings))
    none = None, None, None, None
    return ExplainResult(rows, strongest[:top], [], strengths[:top], *none, every, model.privacy)


def explain_row(model: AdditiveModel, batch: Batch, row: int, top: int) -> ExplainResult:
    """`batch` is that one row."""
    (bins,), margins, centred = model.bins(batch), model.margins(batch), _centred(model)
    best, classes = int(margins.argmax()), model.classes
    score = _against_others(margins)[0, best]
    reasons = sorted(_described(model, centred, bins, best), key=lambda each: -abs(each.weight))
    return dataclasses.replace(
        explain_model(model, top),
        features=reasons[:top],
        row=row,
        prediction=classes[best] if classes else float(score),
        probability=float(np.exp(log_probabilities(margins))[0, best]) if classes else None,
        average=float(score - centred[bins, best].sum()),
    )


def _against_others(margins: Array) -> Array:
    """Turn margins into each class's log odds against the mean of the others."""
    count = margins.shape[1]
    if count == 1:
        return margins
    return np.asarray((margins - margins.mean(axis=1, keepdims=True)) * count / (count - 1))


def _centred(model: AdditiveModel) -> Array:
    cuts, effects = list(model.starts.values())[1:], _against_others(model.effects.astype(float))
    parts = zip(np.split(effects, cuts), np.split(model.counts, cuts), strict=True)
    return np.vstack([own - counts @ own / counts.sum() for own, counts in parts])


def _described(
    model: AdditiveModel, centred: Array, bins: Array, target: int | None
) -> list[ValueEffect]:
    columns = [(name, text) for name, each in model.binnings.items() for text in bin_names(each)]
    described = []
    for place in bins.tolist():
        many = target is None and len(model.classes) > 2
        output = int(centred[place].argmax()) if many else -1 if target is None else target
        name, centre = model.classes[output] if model.classes else None, float(model.centres[place])
        (column, value), rows = columns[place], round(float(model.counts[place]))
        at = None if math.isnan(centre) else centre
        described.append(ValueEffect(column, value, float(centred[place, output]), name, rows, at))
    return described


def bin_names(binning: Binning) -> list[str]:
    def shown(quantity: float) -> str:
        return spell(
            EPOCH + datetime.timedelta(seconds=round(quantity * 86_400))
            if binning.kind == "date"
            else quantity
        )

    names = [MISSING, OTHER, *binning.values, *map(shown, binning.points)]
    if binning.kind == "text":
        return names
    for low, high in zip([-math.inf, *binning.edges], [*binning.edges, math.inf], strict=True):
        if math.isinf(low):
            span = "any value" if math.isinf(high) else f"under {shown(high)}"
        else:
            span = (
                f"{shown(low)} or more"
                if math.isinf(high)
                else f"{shown(low)} to under {shown(high)}"
            )
        names.append(span + " (the rest)" * any(low <= point < high for point in binning.points))
    return names
