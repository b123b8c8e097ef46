"""A release that another tool has rewritten: it still has the fields, but not their plan."""

import re
from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from hideleaf.core.plans import PublicPlan
from hideleaf.core.tables import Batch, Input, Table
from hideleaf.spec.errors import MismatchError, StoredFileError, TableError
from hideleaf.spec.tokens import HASHED_FIELD


def header_of(opened: Input) -> str:
    if opened.is_parquet:
        import pyarrow.parquet as pq

        return " ".join(pq.read_schema(opened.file).names)
    return opened.start.decode("latin-1")


def is_stripped(header: str) -> bool:
    """`header` is the names of a table that is no release, or the first bytes of its text."""
    return bool(re.search(rf"\b{HASHED_FIELD.pattern}\b", header))


def stripped_error(source: str) -> StoredFileError:
    return StoredFileError(
        f"{source} has a release's columns but not its metadata, which pandas, DuckDB, Polars and "
        "CSV drop; give the release as `protect` wrote it or, to `train`, `evaluate` and "
        "`predict`, name that release in `plan=`"
    )


def restored(table: Table, public: PublicPlan, plan_source: str, labelled: bool) -> Iterator[Batch]:
    """Yield the table's rows as the fields of a release under this plan."""
    schema = public.release_schema(labelled)
    hashed = {field for column in public.hashed.values() for field in column.fields}
    if not hashed or not hashed <= set(table.names):
        raise MismatchError(
            f"{table.source} does not have the hashed columns of {plan_source}; keep them all, "
            "and name in `plan=` the release that these rows came from"
        )
    # Numbers pass through their text, which is the same whatever type another tool gave them.
    as_text = (pa.string(), pa.uint32(), pa.uint64(), pa.float64())
    as_stored = [field.name for field in schema if field.type not in as_text]
    for batch in table.batches(schema.names, as_stored=as_stored):
        yield replace(batch, columns={field.name: _cells(batch, field) for field in schema})


def _cells(batch: Batch, field: pa.Field) -> pa.Array:
    cells = batch[field.name]
    try:
        if field.type == pa.float64():
            cells = pc.if_else(pc.equal(cells, ""), "nan", cells)
        cells = cells.cast(field.type)
        is_list = pa.types.is_list(field.type)
        if cells.null_count or (is_list and cells.flatten().null_count):
            raise ValueError
        if is_list and pc.min(cells.value_lengths()).as_py() == 0:
            raise ValueError
    except (ValueError, pa.ArrowException):
        cause = "some cells are empty, or not as the release had them; filter rows only"
        raise TableError(cause + ", and save as Parquet", batch.source, column=field.name) from None
    return cells
