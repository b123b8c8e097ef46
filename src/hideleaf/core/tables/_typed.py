"""Parquet files and tables in memory: pandas, Polars and Arrow."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from hideleaf.core.tables._input import Input, reading
from hideleaf.core.tables._isolating import readable
from hideleaf.core.tables._part import BATCH_ROWS, Block, Part, row_numbers
from hideleaf.core.tables._spelling import spell_values
from hideleaf.spec.canonical import spell


def is_frame(source: object) -> bool:
    return hasattr(source, "__arrow_c_stream__") or _is_pandas(source)


def as_frame(source: Any) -> Any:
    """Return a pandas or Polars Series as a table of one column, and anything else as it is."""
    return source.to_frame() if hasattr(type(source), "to_frame") else source


def frame_names(frame: Any) -> list[str]:
    # pandas and DuckDB have no schema, and would take the word for a column's name.
    names = frame.schema if hasattr(type(frame), "schema") else getattr(frame, "columns", ())
    return [str(getattr(name, "name", name)) for name in names]


def open_parquet(opened: Input, groups: range | None = None, first_row: int = 1) -> Part:
    import pyarrow.parquet as pq

    with reading(opened.name):
        file = pq.ParquetFile(opened.file, page_checksum_verification=True, pre_buffer=False)
    batches = file.iter_batches(BATCH_ROWS, groups, use_threads=False)
    return Part(opened.name, file.schema_arrow.names, _blocks(opened.name, batches, first_row))


def open_frame(source: str, frame: Any, guess: bool) -> Part:
    if _is_pandas(frame):
        if any(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index()
        return Part(source, [spell(name) for name in frame.columns], _pandas_blocks(frame, guess))
    reader = pa.RecordBatchReader.from_stream(frame)
    return Part(source, reader.schema.names, _blocks(source, reader))


def _is_pandas(source: object) -> bool:
    return "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame)


def _blocks(source: str, batches: Iterable[pa.RecordBatch], next_row: int = 1) -> Iterator[Block]:
    with reading(source):
        for batch in batches:
            for start in range(0, len(batch), BATCH_ROWS):
                piece = batch.slice(start, BATCH_ROWS)
                yield Block(piece.columns, row_numbers(next_row, len(piece)))
                next_row += len(piece)


def _pandas_blocks(frame: Any, guess: bool) -> Iterator[Block]:
    for start in range(0, len(frame), BATCH_ROWS):
        piece = frame.iloc[start : start + BATCH_ROWS]
        columns = [_from_series(series, guess) for _, series in piece.items()]
        yield Block(columns, row_numbers(start + 1, len(piece)))


def _from_series(series: Any, guess: bool) -> pa.Array:
    # Arrow refuses, or coerces, a column that mixes types.
    if series.dtype == object:
        return spell_values(series.tolist() if guess else list(map(readable, series.tolist())))
    if hasattr(series, "sparse"):
        return _from_series(series.sparse.to_dense(), guess)
    if series.dtype == "category":
        return spell_values([str(value) if hasattr(value, "left") else value for value in series])
    cells = pa.array(series, from_pandas=True)
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
