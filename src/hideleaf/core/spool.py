"""Protected rows held in temporary files, so that they can be read again or in a random order."""

import contextlib
import math
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from hideleaf.core.mechanisms.randomness import integers, words64
from hideleaf.core.tables import Batch, joined
from hideleaf.spec.temporary import scratch_file

BYTES_SHUFFLED_AT_ONCE = 48 << 20
MAX_BUCKETS = 64


class Spool:
    """An unnamed temporary file, which the system removes even if the process is killed."""

    def __init__(self, batches: Iterable[Batch] = ()) -> None:
        self._file = scratch_file()
        self._sizes: list[int] = []
        self._like: Batch | None = None
        self.rows = 0
        for batch in batches:
            self.add(batch)

    @property
    def size(self) -> int:
        return sum(self._sizes)

    def add(self, batch: Batch) -> None:
        if len(batch):
            self._like = self._like or batch.take(np.zeros(1, int))
            message = _as_record_batch(batch).serialize()
            self._file.write(message)
            self._sizes.append(len(message))
            self.rows += len(batch)

    def __iter__(self) -> Iterator[Batch]:
        if like := self._like:
            schema = _as_record_batch(like).schema
            position = 0
            for size in self._sizes:
                self._file.seek(position)
                *cells, rows = pa.ipc.read_record_batch(
                    pa.py_buffer(self._file.read(size)), schema
                ).columns
                position += size
                yield Batch(
                    dict(zip(like.columns, cells, strict=True)),
                    rows.to_numpy(),
                    like.source,
                    like.options,
                )

    def close(self) -> None:
        self._file.close()


def _as_record_batch(batch: Batch) -> pa.RecordBatch:
    return pa.record_batch([*batch.columns.values(), batch.rows], [*batch.columns, " row"])


def shuffled(spool: Spool) -> Iterator[Batch]:
    """Yield the rows in a uniformly random order, drawn from the cryptographic source.

    Rows are split at random among buckets until each fits in memory (Rao 1961; Sandelius 1962).
    """
    with contextlib.closing(spool):
        if spool.size <= BYTES_SHUFFLED_AT_ONCE or spool.rows == 1:
            if batches := list(spool):
                whole = joined(batches)
                yield whole.take(np.lexsort((words64(len(whole)), words64(len(whole)))))
            return
        buckets = [
            Spool()
            for _ in range(min(MAX_BUCKETS, math.ceil(1.5 * spool.size / BYTES_SHUFFLED_AT_ONCE)))
        ]
        for batch in spool:
            chosen = integers(len(buckets), len(batch))
            for number, bucket in enumerate(buckets):
                bucket.add(batch.take(np.flatnonzero(chosen == number)))
    for bucket in buckets:
        yield from shuffled(bucket)
