"""`guard perturb`: a sampled or value-swapped copy of a table, with no formal guarantee."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hideleaf.core.cells.text import fold_cells
from hideleaf.core.mechanisms import randomness
from hideleaf.core.tables import ReadOptions, Table, TableLike, write_table
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.output import PathName, check_output

_ROWS_PER_BATCH = 16_384


@dataclass(frozen=True)
class PerturbResult:
    """The table that `perturb` wrote."""

    rows: int
    skipped: int
    changed: dict[str, float]
    """For each swapped column, the share of written rows whose value is another than before."""
    guarantee: None
    output: Path


def perturb(
    table: TableLike,
    *,
    output: PathName,
    sample: float | None = None,
    swap: Sequence[str] = (),
    rate: float = 1.0,
    within: Sequence[str] = (),
    drop: Sequence[str] = (),
    **reading: Unpack[ReadOptions],
) -> PerturbResult:
    """Write a sampled or value-swapped copy of a table, with its rows in a random order.

    This gives no formal guarantee. Data swapping is from Dalenius and Reiss (1982).

    Args:
        table: The clear rows.
        output: The table to write.
        sample: The probability that each row is kept. By default all are.
        swap: Columns to shuffle among the rows, each by itself.
        rate: The share of rows that take part in a swap.
        within: Swap only among rows that agree on these columns.
        drop: Columns to leave out.
        **reading: How to read the table; see docs/tables.md.

    Example:
        >>> import hideleaf
        >>> result = hideleaf.guard.perturb("people.csv", swap=["age"], output="swapped.csv")
        >>> result.changed["age"] > 0.5
        True
    """
    path = check_output(output, [table])
    if sample is None and not swap:
        raise HideleafError("set `sample=`, `swap=` or both")
    if not swap and (within or rate != 1):
        raise HideleafError("`rate=` and `within=` need `swap=`")
    if not (0 < rate <= 1 and (sample is None or 0 < sample < 1)):
        raise HideleafError("`sample=` and `rate=` are shares, such as 0.2")
    named = [[each] if isinstance(each, str) else each for each in (swap, within, drop)]
    opened = Table(table, reading, [name for names in named for name in names])
    swap, within, drop = ([*dict.fromkeys(map(opened.find, names))] for names in named)
    if both := set(swap) & {*within, *drop}:
        raise HideleafError(f"{min(both)!r} is in `swap=`, so it cannot be in `within=` or `drop=`")
    if not (written := [name for name in opened.names if name not in drop]):
        raise HideleafError("`drop=` leaves no column")

    pieces, skipped = [], 0
    for whole in opened.batches():
        skipped += int(whole.skipped.sum())
        batch = whole.without_skipped()
        kept = batch.take(np.flatnonzero(randomness.chances(sample or 1.0, len(batch))))
        pieces.append(pa.table(kept.columns))
    rows = pa.concat_tables(pieces)
    # One array with long offsets makes each later `take` cost only what it takes.
    cells = {name: rows[name].cast(pa.large_string()).combine_chunks() for name in opened.names}
    strata = np.zeros(len(rows), np.int64)
    for name in within:
        pairs = strata * len(rows) + _codes(rows[name])
        strata = np.unique(pairs, return_inverse=True)[1]
    changed = {}
    for name in swap:
        donors, codes = _donors(strata, rate), _codes(rows[name])
        changed[name] = float((codes != codes[donors]).sum() / max(1, len(rows)))
        cells[name] = cells[name].take(donors)

    order = np.argsort(randomness.words64(len(rows)))
    schema = pa.schema([(name, pa.string()) for name in written])
    batches = (
        pa.record_batch([cells[name].take(part).cast(pa.string()) for name in written], schema)
        for part in np.split(order, range(_ROWS_PER_BATCH, len(order), _ROWS_PER_BATCH))
    )
    return PerturbResult(write_table(path, schema, batches), skipped, changed, None, path)


def _codes(cells: pa.ChunkedArray) -> NDArray[Any]:
    folded = pa.chunked_array([fold_cells(chunk) for chunk in cells.chunks], pa.string())
    encoded = folded.cast(pa.large_string()).combine_chunks().dictionary_encode()
    return np.asarray(encoded.indices)


def _donors(strata: NDArray[Any], rate: float) -> NDArray[Any]:
    """Return the row that each row takes its value from."""
    chosen = np.flatnonzero(randomness.chances(rate, len(strata)))
    in_order = chosen[np.argsort(strata[chosen], kind="stable")]
    donors = np.arange(len(strata))
    donors[in_order] = chosen[np.lexsort((randomness.words64(len(chosen)), strata[chosen]))]
    return donors
