"""Count tokens exactly in bounded memory, for `min_count`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import IO

import numpy as np
import pyarrow as pa

from hideleaf.core.arrays import Array
from hideleaf.core.parallel import ordered_map
from hideleaf.core.plans import SealedPlan
from hideleaf.core.protected import Result
from hideleaf.core.spool import Spool
from hideleaf.core.tables import Batch, first_rows
from hideleaf.core.vocabulary import check_size, merging_rare, with_tokens
from hideleaf.owner.protecting import ProtectedTable
from hideleaf.owner.sealing import KeyedPlan
from hideleaf.spec.temporary import scratch_file

RECORD = np.dtype([("token", "u8"), ("field", "u4"), ("count", "u4")])
RECORDS_AT_ONCE = 1 << 21
PARTITIONS = 61


class CountedTable:
    """A table's protected rows, read once and kept aside while their tokens are counted."""

    rereadable = True

    def __init__(self, rows: ProtectedTable, min_counts: Mapping[str, int]) -> None:
        """`min_counts` is the `min_count` of each field that has one."""
        self.source = rows.source
        self._spool = Spool(rows.usable())
        self.skipped = rows.skipped
        self.plan = with_common_tokens(rows.plan, _tallies(self._spool, min_counts), min_counts)
        self._merge = merging_rare(self.plan)

    def head(self, rows: int) -> list[Batch]:
        return first_rows(self.usable(), rows)

    def map(self, function: Callable[[Batch], Result]) -> Iterator[Result]:
        return ordered_map(lambda batch: function(self._merge(batch)), self._spool)

    def usable(self) -> Iterator[Batch]:
        return self.map(lambda batch: batch)


def counted(rows: ProtectedTable, keyed: KeyedPlan) -> ProtectedTable | CountedTable:
    """Apply the plan's `min_count`, if it has one, to rows that were opened for counting."""
    return CountedTable(rows, keyed.min_counts) if keyed.min_counts else rows


def token_totals(batches: Iterable[Batch], min_counts: Mapping[str, int]) -> Iterator[Array]:
    """Count the tokens of some of a table's rows, for `with_common_tokens` to add up."""
    return _totals(_tallies(batches, min_counts), max(min_counts.values()))


def with_common_tokens(
    plan: SealedPlan, tallies: Iterator[Array], min_counts: Mapping[str, int]
) -> SealedPlan:
    """Return the plan with the tokens whose tallies add up to their field's `min_count`."""
    fields = sorted(min_counts)
    needed = np.array([min_counts[field] for field in fields])
    common, total = defaultdict(list), 0
    for totals in _totals(tallies, needed.max()):
        totals = totals[totals["count"] >= needed[totals["field"]]]
        check_size(total := total + len(totals))
        for number, field in enumerate(fields):
            common[field].append(totals["token"][totals["field"] == number])
    return with_tokens(plan, {field: np.concatenate(common[field]) for field in fields})


def _tallies(batches: Iterable[Batch], min_counts: Mapping[str, int]) -> Iterator[Array]:
    fields = list(enumerate(sorted(min_counts)))
    return (_tally(batch[field], number) for batch in batches for number, field in fields)


def _tally(cells: pa.Array, field: int) -> Array:
    """A list holds each token once, so these are counts of rows."""
    tally = (cells.flatten() if pa.types.is_list(cells.type) else cells).value_counts()
    records = np.empty(len(tally), RECORD)
    records["token"], records["count"] = (
        tally.field(name).to_numpy() for name in ("values", "counts")
    )
    records["field"] = field
    return records


def _summed(parts: list[Array], cap: int) -> Array:
    records = np.concatenate([np.zeros(0, RECORD), *parts])
    records = records[np.lexsort((records["token"], records["field"]))]
    first = np.ones(len(records), bool)
    first[1:] = np.diff(records["token"]).astype(bool) | np.diff(records["field"]).astype(bool)
    totals = records[first]
    totals["count"] = np.bincount(first.cumsum() - 1, records["count"]).clip(max=cap)
    return totals


def _totals(tallies: Iterator[Array], cap: int, depth: int = 0) -> Iterator[Array]:
    """Yield each token's total once. What does not fit is split by token into files, and so on."""
    waiting: list[Array] = []
    partitions: list[IO[bytes]] = []
    held = 0

    def spill() -> None:
        records = np.concatenate(waiting)
        digits = (
            (records["token"] + records["field"])
            // np.uint64(PARTITIONS**depth)
            % np.uint64(PARTITIONS)
        )
        order = np.argsort(digits.astype(np.uint8), kind="stable")
        ends = np.bincount(digits.astype(int), minlength=PARTITIONS).cumsum()
        for partition, part in zip(partitions, np.split(records[order], ends[:-1]), strict=True):
            partition.write(part.tobytes())
        waiting.clear()

    for tally in tallies:
        waiting.append(tally)
        held += len(tally)
        if held > RECORDS_AT_ONCE and not partitions:
            waiting[:] = [_summed(waiting, cap)]
            held = len(waiting[0])
            if held > RECORDS_AT_ONCE // 2:
                partitions = [scratch_file() for _ in range(PARTITIONS)]
        if partitions and held > RECORDS_AT_ONCE // 2:
            spill()
            held = 0
    if not partitions:
        yield _summed(waiting, cap)
        return
    if waiting:
        spill()
    for partition in partitions:
        with partition:
            partition.seek(0)
            yield from _totals(_records_in(partition), cap, depth + 1)


def _records_in(partition: IO[bytes]) -> Iterator[Array]:
    while content := partition.read(RECORD.itemsize * (RECORDS_AT_ONCE // 4)):
        yield np.frombuffer(content, RECORD)
