"""Tell whole numbers that count something from those that name something."""

import re
from dataclasses import dataclass

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.core.kinds._edges import BUCKETS, choose_edges

_CODE_WORDS = frozenset(["id", "code", "zip", "zipcode", "postcode", "phone", "sku", "ssn", "key"])
# A pattern counts once it stands this many standard errors from chance.
_MIN_Z_SCORE = 4.0


@dataclass(frozen=True)
class Verdict:
    is_quantity: bool
    reason: str
    exact: bool = False


def name_words(name: str) -> list[str]:
    return re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())


def named_as_code(name: str) -> bool:
    return not _CODE_WORDS.isdisjoint(name_words(name))


def judge_integers(name: str, numbers: Array, target: Array | None) -> Verdict:
    """`target` is the label as a number for each row, where there is a label."""
    values, places, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    if named_as_code(name):
        return Verdict(False, "whole numbers under a name that suggests a code")
    if len(values) <= 2:
        return Verdict(False, "no more than two values")
    if identifier := _identifier(numbers, values):
        return Verdict(False, identifier)
    firm_sign = _firm_sign_of_quantity(values, counts)
    sign = firm_sign or _weak_sign_of_quantity(counts)
    if target is not None and target.std():
        scores = np.bincount(places, (target - target.mean()) / target.std())
        ordered = _neighbours_agree(scores / counts, counts, min_correlation=0.3)
        buckets = np.searchsorted(choose_edges(numbers), values, "right")
        if _values_differ_within(buckets, scores, counts):
            if ordered or firm_sign:
                return Verdict(True, "quantities whose exact value also bears on the label", True)
            return Verdict(False, "whole numbers whose exact value, not size, bears on the label")
        if ordered:
            sign = sign or "whole numbers whose size bears on the label"
    return Verdict(bool(sign), sign or "whole numbers whose frequency is unrelated to their size")


def _identifier(numbers: Array, values: Array) -> str | None:
    if not len(values) == len(numbers) > 20:
        return None
    steps = np.diff(numbers)
    if steps.max() <= 2 * steps.min():
        return "a row number"
    # Times in seconds or milliseconds also have one length, but they lie in a narrow band.
    if 1e8 <= values[0] < values[-1] / 2 < 5 * values[0]:
        return "long numbers of one length that never repeat"
    return None


def _firm_sign_of_quantity(values: Array, counts: Array) -> str | None:
    near_zero = values[0] <= 200 * (values[-1] - values[0])
    if np.mean(np.diff(values) == 1) >= 0.5 and len(values) <= BUCKETS and near_zero:
        return "a run of whole numbers"
    if counts[values == 0].sum() > 1.5 * counts[values != 0].max():
        return "whole numbers, of which zero is by far the commonest"
    is_round = values % 5 == 0
    others = np.arange(len(values)) != counts.argmax()
    if max(is_round.mean(), np.average(is_round[others], weights=counts[others])) > 0.6:
        return "mostly round numbers"
    return None


def _weak_sign_of_quantity(counts: Array) -> str | None:
    rows = counts.sum()
    if _neighbours_agree(np.log(counts), np.ones(len(counts)), min_correlation=0.6):
        return "whole numbers whose frequency changes smoothly with size"
    if counts.max() <= max(3, rows / 200) and len(counts) > rows / 4:
        return "whole numbers that seldom repeat"
    return "whole numbers, too few to tell from codes" if rows < 200 else None


def _neighbours_agree(series: Array, weights: Array, min_correlation: float) -> bool:
    """Say whether each value's figure clearly resembles the next value's."""
    centred = (series - np.average(series, weights=weights)) * np.sqrt(weights)
    if len(centred) < 4 or not centred.any():
        return False
    correlation = centred[1:] @ centred[:-1] / (centred @ centred)
    return bool(correlation > max(min_correlation, min(0.7, _MIN_Z_SCORE / np.sqrt(len(centred)))))


def _values_differ_within(buckets: Array, scores: Array, counts: Array) -> bool:
    """Analysis of variance: would the buckets blur values that differ in their label?"""
    sizes, totals = np.bincount(buckets, counts), np.bincount(buckets, scores)
    used = sizes > 0
    between_df = len(counts) - used.sum()
    explained = (scores**2 / counts).sum() - (totals[used] ** 2 / sizes[used]).sum()
    within_df = counts.sum() - len(counts)
    if min(between_df, within_df) < 2:
        return False
    noise = max((counts.sum() - (scores**2 / counts).sum()) / within_df, 1e-9)
    excess = explained / between_df / noise - 1
    return bool(excess > max(0.2, _MIN_Z_SCORE * np.sqrt(2 / between_df + 2 / within_df)))
