"""The policy's columns of a table, read in full and alike for every query."""

import contextlib
import hashlib
import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hideleaf.core.tables import ReadOptions, Table, TableLike
from hideleaf.guard._cells import ColumnReader
from hideleaf.guard._policy import Policy
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import NoRowsError
from hideleaf.spec.notices import log, report_progress


@dataclass(frozen=True, repr=False)
class Snapshot:
    """Text is canonical, numbers and dates are floats, and a missing cell is null."""

    columns: dict[str, pa.Array]
    person: pa.Array
    """Each row's person as a number, or null if the row has no id."""
    digests: dict[str, str]


def take_snapshot(table: TableLike, policy: Policy, reading: ReadOptions) -> Snapshot:
    wanted: list[tuple[str, str]] = [(name, column.kind) for name, column in policy.columns.items()]
    wanted += [(policy.person, "person")] if policy.person else []
    names = list(dict.fromkeys(name for name, _ in wanted))
    readers = {(name, kind): ColumnReader(name, kind) for name, kind in wanted}
    rows, skipped = 0, list[int]()
    # Whether a query is answered must not depend on one row, even the only one.
    opened = Table(table, {**reading, "skip_bad_rows": True}, names, guess=False)
    with contextlib.suppress(NoRowsError):
        for whole in opened.batches(names):
            batch = whole.without_skipped()
            rows += len(batch)
            skipped += whole.rows[whole.skipped].tolist()
            for reader in readers.values():
                reader.add(batch)
            report_progress(f"read {rows:,} rows")
    if skipped:
        tell_owner(f"{len(skipped):,} bad row(s) are skipped, from row {skipped[0]} on")
    if not rows:
        tell_owner("the table has no rows")
    for reader in readers.values():
        for doubt in reader.doubts():
            tell_owner(doubt)
    cells = {key: readers.pop(key).cells() for key in wanted}
    digests = {f"{kind} {fold(name)}": _digest(cells[name, kind]) for name, kind in wanted}
    person = pa.array(np.arange(rows))
    if policy.person:
        person = cells[policy.person, "person"].dictionary_encode().indices
    columns = {name: cells[name, column.kind] for name, column in policy.columns.items()}
    snapshot = Snapshot(columns, person, {"rows": str(rows), **digests})
    _tell_what_is_left_out(snapshot, policy)
    return snapshot


def tell_owner(text: str) -> None:
    log.warning("for the owner alone: %s", text)


def group_places(cells: pa.Array, keys: list[str | float | None]) -> pa.Array:
    return pc.index_in(cells, pa.array(keys, cells.type))


def _digest(cells: pa.Array) -> str:
    if cells.type == pa.float64():
        numbers = cells.fill_null(math.inf).to_numpy()
        return hashlib.sha256(numbers.astype("<f8").tobytes()).hexdigest()
    # Canonical text holds no line break.
    lines = pa.LargeListArray.from_arrays([0, len(cells)], cells.fill_null(""))
    joined = pc.binary_join(lines, pa.scalar("\n", pa.large_string()))[0]
    return hashlib.sha256(joined.as_buffer()).hexdigest()


def _tell_what_is_left_out(snapshot: Snapshot, policy: Policy) -> None:
    if snapshot.person.null_count:
        tell_owner(f"{snapshot.person.null_count:,} row(s) with no {policy.person!r} are left out")
    if policy.rows_per_person:
        rows = np.bincount(snapshot.person.drop_null().to_numpy())
        if many := int((rows > policy.rows_per_person).sum()):
            tell_owner(f"{many:,} person(s) have more rows than `rows_per_person` lets count")
    if policy.one_row_per:
        keys = [snapshot.person, *(snapshot.columns[name] for name in policy.one_row_per)]
        table = pa.table({str(place): cells for place, cells in enumerate(keys)}).drop_null()
        if again := len(table) - len(table.group_by(table.column_names).aggregate([])):
            tell_owner(
                f"{again:,} row(s) break `one_row_per`, so answers may leave out rows unsaid"
            )
    for name, column in policy.columns.items():
        cells = snapshot.columns[name]
        if column.values and (unlisted := group_places(cells, column.group_keys).null_count):
            tell_owner(f"{unlisted:,} row(s) fall in no group of {name!r}")
        if column.range and policy.method == "noise":
            numbers = cells.drop_null().to_numpy()
            if outside := int((numbers != numbers.clip(*column.range)).sum()):
                tell_owner(f"sums and means clamp {outside:,} value(s) of {name!r} to its range")
