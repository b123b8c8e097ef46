"""Divide a source into shares of about equal size, by grouping small files and cutting big ones."""

import math
from collections import defaultdict
from collections.abc import Collection
from typing import Any, TypeVar

import numpy as np

from hideleaf.core.parallel import ordered_map
from hideleaf.core.release import Release
from hideleaf.owner.sources import Source
from hideleaf.spec.notices import log
from hideleaf.workers.tasks import Workers

MIN_SHARE_BYTES, MAX_SHARE_BYTES = 8 << 20, 1 << 30
# A file is left whole rather than lose less than this part of a share.
_SLACK = 1 / 8

Whole = TypeVar("Whole", Source, Release)


def most_shares(size: int) -> int:
    return max(1, size // MIN_SHARE_BYTES)


def shares_of(
    workers: Workers,
    whole: Whole,
    columns: Collection[str] | None,
    min_each: int = 1,
    max_bytes: int = MAX_SHARE_BYTES,
) -> list[list[Whole]]:
    """Return the shares in order, each as its files or spans of files.

    There are about `min_each` for each worker, or more. `columns` are those that a clear table will
    be read for. With None, its files are not cut.
    """
    files: list[Any] = list(whole.by_file())
    bounds = np.cumsum([0, *(file.size for file in files)])
    total = max(1, int(bounds[-1]))
    wanted = workers.count * max(min_each, math.ceil(total / workers.count / max_bytes))
    count = min(wanted, most_shares(total))
    bounds = bounds * (count / total)

    def numbered(index: int) -> list[tuple[int, Any]]:
        file, (start, stop) = files[index], bounds[index : index + 2]
        cuts = range(math.ceil(start + _SLACK), math.floor(stop - _SLACK) + 1)
        places, spans = [(cut - start) / (stop - start) for cut in cuts], [file]
        if places and isinstance(file, Release):
            spans = file.cut(places)
        elif places and (file.release or columns is not None):
            spans = file.cut(places, columns or (), workers.map)
        first = cuts[0] - 1 if len(spans) > 1 else min(int((start + stop) / 2), count - 1)
        return [(number, span) for number, span in enumerate(spans, first) if span]

    shares = defaultdict(list)
    for spans in ordered_map(numbered, range(len(files)), workers.count):
        for number, span in spans:
            shares[number].append(span)
    if (busy := sum(map(len, shares.values()))) < min(workers.count, count):
        log.warning(
            "these files cannot be cut, so only %d of the %d workers can share them; save the rows "
            "as more files",
            busy,
            workers.count,
        )
    return list(shares.values())


def pieces_of(workers: Workers, whole: Whole, columns: Collection[str] | None) -> list[Whole]:
    """Return every file and span in order, for a job that takes them one at a time."""
    return [piece for share in shares_of(workers, whole, columns) for piece in share]
