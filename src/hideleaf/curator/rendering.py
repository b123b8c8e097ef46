"""Turn bins back into plain cells."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hideleaf.core.arrays import Array
from hideleaf.core.mechanisms.domains import OTHER
from hideleaf.curator.column import ColumnDomain
from hideleaf.curator.spellings import MAX_PLACES
from hideleaf.spec.binning import OTHER_BIN

_LARGEST_WHOLE = 2**53
_REDRAWS = 4


def cell_type(column: ColumnDomain) -> pa.DataType:
    """Quantities that come mixed with text, such as `unknown`, are text too."""
    worded = column.counts[OTHER_BIN : column.binning.first_point].any()
    return pa.string() if worded or not column.learned else _quantity_type(column)


def _quantity_type(column: ColumnDomain) -> pa.DataType:
    if column.binning.kind == "text":
        return pa.string()
    if column.binning.kind == "date":
        return pa.timestamp("s") if column.precision else pa.date32()
    ends = np.append(column.spans[:, :2], column.binning.points)
    whole = not column.precision and not (np.array(column.binning.points) % 1).any()
    return pa.int64() if whole and abs(ends).max() < _LARGEST_WHOLE else pa.float64()


def render(column: ColumnDomain, bins: Array, generator: np.random.Generator) -> pa.Array:
    binning = column.binning
    words = pa.array([None, OTHER, *binning.values], pa.string())
    is_word = bins < binning.first_point
    text = words.take(np.where(is_word, bins, 0))
    if binning.kind == "text":
        return text
    quantities, kind = column.centres()[bins], _quantity_type(column)
    spread = np.flatnonzero(bins >= binning.first_interval)
    # A common value has its own share already.
    for _ in range(_REDRAWS):
        if len(spread):
            quantities[spread] = _within_spans(column, bins[spread], generator)
            spread = spread[np.isin(quantities[spread], binning.points)]
    quantities[is_word] = 0
    if kind == pa.float64():
        cells = pa.array(quantities + 0.0, mask=is_word)
    else:
        steps = np.rint(quantities / column.step).astype(
            np.int32 if kind == pa.date32() else np.int64
        )
        cells = pa.array(steps, mask=is_word).cast(kind)
    return (
        cells if cell_type(column) == kind else pc.if_else(is_word, text, cells.cast(pa.string()))
    )


def _within_spans(column: ColumnDomain, bins: Array, generator: np.random.Generator) -> Array:
    starts, _, counts = column.spans.T
    own = column.span_bins()
    ends = own + _shares_within(own, counts)
    chosen = np.searchsorted(ends, bins + generator.random(len(bins)), "right").clip(
        max=len(ends) - 1
    )
    offsets = column.within(chosen, generator.random(len(bins))) - starts[chosen]
    if column.binning.kind == "number" and column.precision == MAX_PLACES:
        return np.asarray(starts[chosen] + offsets)
    quantities = (
        np.ceil(starts[chosen] / column.step - 1e-6) + np.floor(offsets / column.step)
    ) * column.step
    return np.asarray(
        quantities if column.binning.kind == "date" else quantities.round(column.precision)
    )


def _shares_within(bins: Array, counts: Array) -> Array:
    """Return each span's running share of its bin."""
    totals, running = np.bincount(bins, counts), counts.cumsum()
    return np.asarray((running - (totals.cumsum() - totals)[bins]) / totals[bins])
