"""Write results as CSV that is safe in a spreadsheet, or as Parquet."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from hideleaf.spec.output import PathName, replacing

GROUP_BYTES_A_COLUMN = 1 << 16
_FORMULA_START = r"^(\s*[-=+@]|[\t\r])"
_NO_FORMULA = r"^\s*([-=+@]|[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)\s*$"


def write_table(output: PathName, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> int:
    """Write Parquet if the name ends in `.parquet`, or else CSV. Return the number of rows."""
    parquet = Path(output).suffix.lower() == ".parquet"
    rows = 0
    with replacing(output) as temporary, _writer(temporary, schema, parquet) as writer:
        for run in _row_groups(batches) if parquet else map(_defused, batches):
            writer.write(run)
            rows += len(run)
            # The next is gathered before this name is bound again.
            del run
    return rows


def _row_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """A writer remembers each column of each group, so a wide table needs few groups."""
    waiting, size = [], 0
    for batch in batches:
        waiting.append(batch)
        if (size := size + batch.nbytes) >= GROUP_BYTES_A_COLUMN * batch.num_columns:
            yield pa.Table.from_batches(waiting)
            waiting, size = [], 0
    if waiting:
        yield pa.Table.from_batches(waiting)


def write_or_hold(
    output: PathName | None, schema: pa.Schema, batches: Iterable[pa.RecordBatch]
) -> pa.Table | None:
    """Write the rows or, with no output, return them."""
    if output is None:
        return pa.Table.from_batches(batches, schema)
    write_table(output, schema, batches)
    return None


def _writer(path: Path, schema: pa.Schema, parquet: bool) -> csv.CSVWriter:
    if parquet:
        import pyarrow.parquet as pq

        repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
        return pq.ParquetWriter(path, schema, write_page_checksum=True, use_dictionary=repeating)
    return csv.CSVWriter(path, _defused(pa.RecordBatch.from_pylist([], schema)).schema)


def _defused(batch: pa.RecordBatch) -> pa.RecordBatch:
    columns = [_as_text(cells) if cells.type == pa.string() else cells for cells in batch.columns]
    return pa.record_batch(columns, names=_as_text(pa.array(batch.schema.names)).to_pylist())


def _as_text(cells: pa.Array) -> pa.Array:
    """Put an apostrophe before each cell that a spreadsheet would run as a formula."""
    formula = pc.and_not(
        pc.match_substring_regex(cells, _FORMULA_START),
        pc.match_substring_regex(cells, _NO_FORMULA),
    )
    return pc.if_else(formula, pc.binary_join_element_wise("'", cells, ""), cells)
