"""Draft the range or value list of a column that is to be randomized.

These become public, so ranges are rounded outward and rare values are left out.
"""

import math
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from hideleaf.core.cells.distinct import distinct
from hideleaf.core.cells.numbers import read_numbers
from hideleaf.core.methods.randomized import DEFAULT_BINS
from hideleaf.core.tables import Batch
from hideleaf.spec.canonical import fold, fold_label
from hideleaf.spec.numbers import MISSING_SPELLINGS

MIN_ROWS_OF_A_VALUE = 5
MIN_SHARE_OF_A_VALUE = 0.001
MAX_VALUES = 200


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
    return {"range": [low, high], "bins": bins, **_flags(missing=len(numbers) < len(cells))}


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
    # Sorting by name hides which values are commonest.
    return {"values": [spellings[name] for name in sorted(common)], **flags}


def _flags(**flags: bool) -> dict[str, bool]:
    return {name: True for name, wanted in flags.items() if wanted}


def _round_step(rough: float, whole: bool) -> Decimal:
    """Return the least of 1, 2, 5, 10, 20... (or their tenths) that is at least `rough`."""
    power = Decimal(10) ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    return max(step, Decimal(1)) if whole else step
