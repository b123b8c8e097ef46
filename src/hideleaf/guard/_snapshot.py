"""The policy's columns of a table, read in full and alike for every query."""

import hashlib
import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hideleaf.core.cells.distinct import read_distinct
from hideleaf.core.cells.numbers import read_numbers
from hideleaf.core.cells.text import fold_cells
from hideleaf.core.tables import Batch, ReadOptions, Table, TableLike
from hideleaf.guard._policy import Policy
from hideleaf.guard._sql import seconds
from hideleaf.spec.canonical import fold
from hideleaf.spec.dates import read_date
from hideleaf.spec.notices import log, report_progress


@dataclass(frozen=True, repr=False)
class Snapshot:
    """Text is canonical, numbers and dates are floats, and a missing cell is null."""

    columns: dict[str, pa.Array]
    person: pa.Array
    """Each row's person as a number, or null if the row has no id."""
    digests: dict[str, str]


def take_snapshot(table: TableLike, policy: Policy, reading: ReadOptions) -> Snapshot:
    wanted = [(name, column.kind) for name, column in policy.columns.items()]
    wanted += [(policy.person, "person")] if policy.person else []
    names = list(dict.fromkeys(name for name, _ in wanted))
    pieces: dict[tuple[str, str], list[pa.Array]] = {key: [] for key in wanted}
    rows = skipped = 0
    for whole in Table(table, reading, names, guess=False).batches(names):
        batch = whole.without_skipped()
        rows, skipped = rows + len(batch), skipped + len(whole) - len(batch)
        for name, kind in wanted:
            pieces[name, kind].append(_read(batch, name, kind))
        report_progress(f"read {rows:,} rows")
    if skipped:
        tell_owner(f"{skipped:,} bad row(s) are skipped")
    cells = {key: pa.concat_arrays(pieces.pop(key)) for key in wanted}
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


def _read(batch: Batch, name: str, kind: str) -> pa.Array:
    if kind in ("text", "person"):
        folded = fold_cells(batch[name]).cast(pa.large_string())
        return pc.if_else(pc.equal(folded, ""), None, folded)
    # One person's odd cell must not decide whether a query succeeds.
    lenient = batch.lenient()
    if kind == "number":
        values = read_numbers(lenient, name)
    else:
        order = batch.options.get("day_first")
        moments, places = read_distinct(lenient, name, lambda c: read_date(c, None, order), None)
        values = np.array([seconds(each) if each else math.nan for each in moments])[places]
    if lenient.skipped.any():
        tell_owner(f"cells of {name!r} that hold no {kind} count as missing")
    return pa.array(values, from_pandas=True)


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
    for name, column in policy.columns.items():
        cells = snapshot.columns[name]
        if column.values and (unlisted := group_places(cells, column.group_keys).null_count):
            tell_owner(f"{unlisted:,} row(s) fall in no group of {name!r}")
        if column.range and policy.method == "noise":
            numbers = cells.drop_null().to_numpy()
            if outside := int((numbers != numbers.clip(*column.range)).sum()):
                tell_owner(f"sums and means clamp {outside:,} value(s) of {name!r} to its range")
