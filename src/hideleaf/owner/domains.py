"""Draft the range or value list of a column that is to be randomized.

These become public, so ranges are rounded outward and rare values are left out.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from hideleaf.core.arrays import Array
from hideleaf.core.cells.distinct import distinct
from hideleaf.core.cells.numbers import read_numbers
from hideleaf.core.kinds import choose_edges
from hideleaf.core.mechanisms.domains import Values
from hideleaf.core.methods.randomized import DEFAULT_BINS
from hideleaf.core.tables import Batch
from hideleaf.spec.canonical import fold, fold_label
from hideleaf.spec.numbers import MISSING_SPELLINGS

MIN_ROWS_OF_A_VALUE = 5
MIN_SHARE_OF_A_VALUE = 0.001
MAX_VALUES = 200
POINT_MASS = 0.8


def draft_range(sample: Sequence[Batch], column: str) -> dict[str, Any] | None:
    """Return a number's settings, or None if the sample has no two different numbers."""
    # The cells that are not numbers are reported when the rows are protected, not here.
    cells = np.concatenate([read_numbers(batch.lenient(), column) for batch in sample])
    numbers = cells[~np.isnan(cells)]
    if len(np.unique(numbers)) < 2:
        return None
    whole = bool((numbers == np.floor(numbers)).all())
    step = _round_step(float(np.ptp(numbers)) / 10, whole)
    low = float(math.floor(Decimal(str(numbers.min())) / step) * step)
    high = float(math.ceil(Decimal(str(numbers.max())) / step) * step)
    bins = int(high - low) + 1 if whole and high - low < DEFAULT_BINS else DEFAULT_BINS
    return {"range": [low, high], "bins": bins, "missing": True}


def draft_values(sample: Sequence[Batch], column: str, is_label: bool) -> dict[str, Any] | None:
    """Return a category's settings, or None if its common values cover under half of the rows."""
    cells, places = distinct(pa.concat_arrays([batch[column] for batch in sample]))
    counts: Counter[str] = Counter()
    spellings: dict[str, str] = {}
    for cell, count in sorted(zip(cells, np.bincount(places), strict=True), key=lambda x: -x[1]):
        name = fold_label(cell) if is_label else fold(cell)
        counts[name] += int(count)
        shown = " ".join(cell.split()).removesuffix("." if is_label else "")
        spellings.setdefault(name, name if shown == f"{name}.0" else shown)
    # NA and None may be real answers, so only signs with no letter in them count as missing.
    blanks = [name for name in MISSING_SPELLINGS if not any(map(str.isalpha, name))]
    absent = sum(counts.pop(name, 0) for name in [*blanks, "(missing)"])
    unlisted = counts.pop("(other)", 0)
    min_count = max(MIN_ROWS_OF_A_VALUE, 0 if is_label else MIN_SHARE_OF_A_VALUE * len(places))
    common = {name: count for name, count in counts.most_common(MAX_VALUES) if count >= min_count}
    unlisted += counts.total() - sum(common.values())
    flags = {} if is_label else _flags(other=unlisted > 0, missing=absent > 0)
    if not common or unlisted > sum(common.values()) or len(common) + len(flags) < 2:
        return None
    # Sorting by name hides which values are commonest. Anyone may skip a question.
    values = [spellings[name] for name in sorted(common)]
    return {"values": values, **flags, **_flags(missing=not is_label)}


def value_shares(
    sample: Sequence[Batch], column: str, domain: Mapping[str, Any]
) -> dict[str, float]:
    """Return the share of each of a category's states, among the cells that have one."""
    values = Values(domain["values"], domain.get("other", False), domain.get("missing", False))
    states = np.concatenate([values.read(batch, column).states for batch in sample])
    counts = np.bincount(states[states >= 0], minlength=len(values.names))
    return dict(zip(values.names, (counts / counts.sum()).tolist(), strict=True))


def draft_common(shares: Mapping[str, float], max_bands: int, min_share: float) -> list[str]:
    """Return the values that deserve a band each, in the order of `shares`."""
    ranked = sorted(shares, key=lambda name: -shares[name])[:max_bands]
    common = {ranked[0], *(name for name in ranked if shares[name] >= min_share)}
    # A single value that is left over may as well keep its name.
    return [name for name in shares if name in common or len(common) + 1 == len(shares)]


def draft_edges(
    sample: Sequence[Batch], column: str, max_bands: int, min_share: float
) -> list[float]:
    """Return round edges for bands of about equal size. A very common value gets its own."""
    cells = np.concatenate([read_numbers(batch.lenient(), column) for batch in sample])
    numbers = np.sort(cells[~np.isnan(cells)])
    edges = choose_edges(numbers, max_bands)
    while True:
        sizes = np.diff(numbers.searchsorted(edges), prepend=0, append=len(numbers))
        if len(edges) == 1 or sizes.min() >= min_share * len(numbers):
            break
        least = int(sizes.argmin())
        upward = not least or (least < len(edges) and sizes[least + 1] < sizes[least - 1])
        del edges[least if upward else least - 1]
    edges = sorted({_rounded(numbers, edge) for edge in edges})
    for band, inside in enumerate(np.split(numbers, numbers.searchsorted(edges))):
        if (
            not len(inside)
            or np.mean(inside == (value := float(inside[len(inside) // 2]))) < POINT_MASS
        ):
            continue
        # A band that is nearly all one value closes in on it, so that estimates can too.
        if band:
            edges[band - 1] = value
        if band < len(edges):
            gap = min(1, numbers[numbers > value][0] - value, np.ptp(numbers) / DEFAULT_BINS)
            step = 1 if not (numbers % 1).any() else Decimal(10) ** math.floor(math.log10(gap))
            edges[band] = float(Decimal(repr(value)) + step)
    return sorted(set(edges))


def _rounded(numbers: Array, edge: float) -> float:
    """Drop an edge's last digits, where that moves few rows to the next band."""
    for digits in range(1, 16):
        near = float(f"{edge:.{digits}g}")
        moved = abs(numbers.searchsorted(near) - numbers.searchsorted(edge))
        if moved <= len(numbers) / 200 and numbers[0] < near <= numbers[-1]:
            return near
    return edge


def _flags(**flags: bool) -> dict[str, bool]:
    return {name: True for name, wanted in flags.items() if wanted}


def _round_step(rough: float, whole: bool) -> Decimal:
    """Return the least of 1, 2, 5, 10, 20... (or their tenths) that is at least `rough`."""
    power = Decimal(10) ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    return max(step, Decimal(1)) if whole else step
