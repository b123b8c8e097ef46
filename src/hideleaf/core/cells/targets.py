"""Numeric labels and row weights."""

import numpy as np
import pyarrow.compute as pc

from hideleaf.core.arrays import Array
from hideleaf.core.cells.labels import reject_unlabelled
from hideleaf.core.cells.numbers import read_numbers
from hideleaf.core.plans import PublicPlan
from hideleaf.core.tables import Batch
from hideleaf.spec.notices import log

MAX_TARGET = 1e30
MAX_WEIGHT = 1e12
_MIN_COMPARED = 5


def read_targets(batch: Batch, column: str) -> Array:
    targets = read_numbers(batch, column)
    batch.reject(np.isnan(targets), column, "the label is missing")
    batch.reject(abs(targets) > MAX_TARGET, column, f"a label is at most {MAX_TARGET:g}")
    if pc.match_substring(batch[column][:_MIN_COMPARED], "%").true_count:
        log.warning(
            "%s: the label %r is in percent, and 25%% is read as 25 where a spreadsheet stores "
            "0.25; save all of a model's tables one way",
            batch.source,
            column,
        )
    return targets


def warn_of_other_scale(source: str, column: str, targets: Array, predictions: Array) -> None:
    if len(targets) < _MIN_COMPARED:
        return
    small, large = sorted([abs(targets), abs(predictions)], key=np.mean)
    if small.max() <= 2 and 50 * small.mean() < large.mean() < 200 * small.mean():
        log.warning(
            "%s: the label %r and its predictions differ about a hundredfold; if it is a "
            "percentage, one table has 0.25 where the other has 25, so save both one way",
            source,
            column,
        )


def read_weights(batch: Batch, column: str) -> Array:
    weights = read_numbers(batch, column)
    usable = (weights >= 0) & (weights <= MAX_WEIGHT)
    batch.reject(~usable, column, f"a weight must be a number from 0 to {MAX_WEIGHT:g}")
    return weights


def reject_bad_targets(batch: Batch, public: PublicPlan) -> None:
    """Reject the rows whose kept label or weight an analyst could not use."""
    if public.label and public.keeps_label:
        read = read_targets if public.task == "regress" else reject_unlabelled
        read(batch, public.label)
    if public.weight:
        read_weights(batch, public.weight)
