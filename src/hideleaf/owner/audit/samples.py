"""The samples that the attacks need, taken in one reading of a release or a clear table."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hideleaf.core.arrays import Array
from hideleaf.core.spool import Spool
from hideleaf.core.tables import Batch
from hideleaf.owner.counting import token_totals
from hideleaf.owner.grouped_sample import GroupedSample, RunSample
from hideleaf.spec.errors import TableError

SAMPLE_ROWS, RUN_BITS, NO_ID = 1 << 17, 9, 0

Codes = Callable[[Batch], Array]


@dataclass(frozen=True, repr=False)
class IdReader:
    """Reads a column that may tell people apart, as codes that are NO_ID for a blank."""

    exact: Codes
    released: Codes | None
    """What a recipient can link rows by, if the release has the column."""


class HeadCount(NamedTuple):
    people: int
    rows: int
    most: int
    """The most rows that one person has."""


class Samples:
    """`even` is spread over all rows. `runs` holds neighbours, and `by_id` all the rows of some
    ids: those two have only the `reported` columns, and up to `max_rows` rows."""

    def __init__(
        self,
        batches: Iterable[Batch],
        source: str,
        reported: Collection[str] = (),
        max_rows: int = SAMPLE_ROWS,
        ids: Mapping[str, IdReader] | None = None,
    ) -> None:
        readers = ids or {}
        even, runs = RunSample(SAMPLE_ROWS), RunSample(max_rows, RUN_BITS)
        self.by_id = {name: GroupedSample(max_rows) for name, r in readers.items() if r.released}

        def read() -> Iterator[Batch]:
            seen = 0
            for batch in batches:
                part = replace(batch, columns={name: batch[name] for name in reported})
                # A row with no id is linked to no other.
                own = np.arange(seen + 1, (seen := seen + len(batch)) + 1, dtype=np.uint64)
                for name, reader in readers.items():
                    if reader.released:
                        keys = reader.released(batch)
                        self.by_id[name].add(part, np.where(keys == NO_ID, own, keys))
                codes = {name: pa.array(reader.exact(batch)) for name, reader in readers.items()}
                even.extend(batch)
                runs.extend(part)
                if codes and not batch.skipped.all():
                    yield replace(batch, columns=codes, typed={}).without_skipped()

        self._codes = Spool(read())
        if not (rows := even.rows()):
            raise TableError("every row was skipped, so there is nothing to audit", source)
        self.even, self.runs = rows, runs.rows() or rows

    def head_count(self, name: str) -> HeadCount:
        """Count every row, since a sample could miss the person who has most."""
        people = rows = most = 0
        for totals in token_totals(self._codes, {name: 2**32 - 1}):
            sizes = totals["count"][totals["token"] != NO_ID]
            people, rows = people + len(sizes), rows + int(sizes.sum())
            most = max(most, int(sizes.max(initial=0)))
        return HeadCount(people, rows, most)
