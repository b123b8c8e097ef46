"""Numeric labels and row weights."""

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.core.cells.labels import reject_unlabelled
from hideleaf.core.cells.numbers import read_numbers
from hideleaf.core.plans import PublicPlan
from hideleaf.core.tables import Batch

MAX_TARGET = 1e30
MAX_WEIGHT = 1e12


def read_targets(batch: Batch, column: str) -> Array:
    targets = read_numbers(batch, column)
    batch.reject(np.isnan(targets), column, "the label is missing")
    batch.reject(abs(targets) > MAX_TARGET, column, f"a label is at most {MAX_TARGET:g}")
    return targets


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
