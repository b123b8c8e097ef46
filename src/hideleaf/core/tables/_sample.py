"""Bounded samples of a stream. The rows chosen do not depend on where batches begin."""

import itertools
from collections.abc import Iterable

import numpy as np

from hideleaf.core.tables._batch import Batch, joined

SAMPLE_BYTES = 64 << 20


def first_rows(batches: Iterable[Batch], rows: int) -> list[Batch]:
    """Return the first rows: fewer than asked, if they are very long."""
    head: list[Batch] = []
    for batch in batches:
        head.append(batch)
        if sum(map(len, head)) >= rows or _size(head) > SAMPLE_BYTES:
            break
    return even_sample(head, rows, within=rows)


def even_sample(batches: Iterable[Batch], rows: int, within: int | None = None) -> list[Batch]:
    """Return at most `rows` rows, evenly spread over the first `within` (by default, all)."""
    kept: list[Batch] = []
    seen, stride, size = 0, 1, 0
    for batch in batches:
        stop = len(batch) if within is None else min(len(batch), within - seen)
        kept.append(batch.take(np.arange(-seen % stride, stop, stride)))
        seen, size = seen + stop, size + _size(kept[-1:])
        kept = _merged(kept)
        while (count := sum(map(len, kept))) > rows or (count > 100 and size > SAMPLE_BYTES):
            kept, stride = _every_other(kept), stride * 2
            size = _size(kept)
        if seen == within:
            break
    return [batch for batch in map(Batch.without_skipped, kept) if len(batch)]


def _every_other(batches: list[Batch]) -> list[Batch]:
    starts = itertools.accumulate(map(len, batches), initial=0)
    halves = (
        batch.take(np.arange(start % 2, len(batch), 2))
        for batch, start in zip(batches, starts, strict=False)
    )
    return [batch for batch in halves if len(batch)]


def _merged(batches: list[Batch]) -> list[Batch]:
    """Join a small last batch to the one before, so that a long stream leaves few."""
    *others, last = batches
    if not others or others[-1].source != last.source or len(others[-1]) + len(last) > 4096:
        return batches
    first = others.pop()
    return [*others, joined([first, last])]


def _size(batches: list[Batch]) -> int:
    return sum(cells.nbytes for batch in batches for cells in batch.columns.values())
