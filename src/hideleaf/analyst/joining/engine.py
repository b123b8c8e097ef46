"""The join itself, in DuckDB, which spills to a private folder past a fixed amount of memory.

Tables and columns are numbered, so no user's text becomes SQL. The result is in the order of
side 0. DuckDB's own order would follow the link tokens, and so be known to the key's holders.
"""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence

import duckdb
import numpy as np
import pyarrow as pa

from hideleaf.analyst.joining.sides import Side
from hideleaf.core.tables import Batch
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.links import LINK_FIELD
from hideleaf.spec.notices import report_progress
from hideleaf.spec.temporary import scratch_folder

MEMORY_BYTES = 600 << 20
# The engine works on whole groups of rows, so each field needs some room of its own.
BYTES_PER_FIELD = 6 << 20
# More threads would each need their own share of the memory.
THREADS = 2
_CHUNK_BYTES = 32 << 20
_BATCH_ROWS = 32_768
_ID = "high, low"


class JoinEngine:
    def __init__(self, database: duckdb.DuckDBPyConnection, sides: Sequence[Side]) -> None:
        self._database, self._sides = database, sides

    def load(self, number: int) -> None:
        side, waiting, rows = self._sides[number], list[pa.Table](), 0
        names, start = side.schema.names, f"CREATE TABLE t{number} AS"

        def numbered(batch: Batch) -> pa.Table:
            tokens = batch[LINK_FIELD]
            halves = np.frombuffer(tokens.buffers()[1], np.uint64)[2 * tokens.offset :]
            high, low = halves[: 2 * len(tokens)].reshape(-1, 2).T.copy()
            fields = {f"c{place}": batch[name] for place, name in enumerate(names)}
            return pa.table({"high": high, "low": low, **fields})

        for table in side.release.map(numbered):
            waiting.append(table.append_column("place", [np.arange(rows, rows + len(table))]))
            rows += len(table)
            if rows == side.release.rows or sum(each.nbytes for each in waiting) > _CHUNK_BYTES:
                self._database.register("chunk", pa.concat_tables(waiting))
                self._database.execute(f"{start} SELECT * FROM chunk")
                self._database.unregister("chunk")
                waiting, start = [], f"INSERT INTO t{number}"
                report_progress(f"read {rows:,} rows of {side.name}")

    def find_repeats(self, number: int) -> tuple[int, int]:
        """Return how many ids come more than once in a side, and in how many rows."""
        self._database.execute(
            f"CREATE TABLE repeats{number} AS SELECT {_ID}, count(*) AS n, min(place) AS earliest, "
            f"max(place) AS latest FROM t{number} GROUP BY {_ID} HAVING n > 1"
        )
        ids, rows = self._row(f"SELECT count(*), coalesce(sum(n), 0) FROM repeats{number}")
        return ids, rows

    def shared_repeats(self, first: int, second: int) -> int:
        both = f"repeats{first} JOIN repeats{second} USING ({_ID})"
        return self._row(f"SELECT count(*) FROM {both}")[0]

    def remove_repeats(self, number: int, repeats: str) -> None:
        spared = {"first": "r.earliest", "last": "r.latest", "drop": "-1"}[repeats]
        self._database.execute(
            f"DELETE FROM t{number} t USING repeats{number} r "
            f"WHERE t.high = r.high AND t.low = r.low AND t.place <> {spared}"
        )

    def matching(self, number: int, others: Sequence[int]) -> int:
        """Count a side's rows whose id is in all these others."""
        joins = " ".join(f"SEMI JOIN t{other} USING ({_ID})" for other in others)
        return self._row(f"SELECT count(*) FROM t{number} {joins}")[0]

    def rows(self, keep_unmatched: bool) -> Iterator[list[pa.RecordBatch]]:
        """Yield the joined rows as a batch for each side, which has nulls where it has no row."""
        schemas = [side.schema for side in self._sides]
        fields = [f"t{n}.c{c} AS t{n}c{c}" for n, s in enumerate(schemas) for c in range(len(s))]
        joins = " ".join(
            f"{'LEFT' if keep_unmatched else 'INNER'} JOIN t{number} "
            f"ON t0.high = t{number}.high AND t0.low = t{number}.low"
            for number in range(1, len(schemas))
        )
        order = ", ".join(f"t{number}.place" for number in range(len(schemas)))
        result = self._database.sql(f"SELECT {', '.join(fields)} FROM t0 {joins} ORDER BY {order}")
        # The method was renamed in DuckDB 1.5.
        read = result.to_arrow_reader if hasattr(type(result), "to_arrow_reader") else None
        for batch in (read or result.fetch_arrow_reader)(_BATCH_ROWS):
            columns = iter(batch.columns)
            yield [
                pa.record_batch([next(columns).cast(field.type) for field in schema], schema.names)
                for schema in schemas
            ]

    def _row(self, query: str) -> list[int]:
        return list(map(int, self._database.execute(query).fetchall()[0]))


@contextlib.contextmanager
def open_engine(sides: Sequence[Side]) -> Iterator[JoinEngine]:
    memory = max(MEMORY_BYTES, BYTES_PER_FIELD * sum(len(side.schema) for side in sides))
    # Only its owner can enter this folder, whatever modes DuckDB gives the files in it.
    with scratch_folder() as folder:
        settings: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "preserve_insertion_order": False,
            "memory_limit": f"{memory}B",
            "threads": THREADS,
            "temp_directory": str(folder / "spill"),
        }
        with duckdb.connect(config=settings) as database:
            database.execute("SET enable_progress_bar = false")
            try:
                yield JoinEngine(database, sides)
            except (duckdb.Error, pa.ArrowException, OSError, RuntimeError) as error:
                raise _without_cells(error) from None


def _without_cells(error: Exception) -> BaseException:
    """DuckDB's messages may quote cells. Through Arrow, its errors come with no number."""
    if isinstance(error, OSError) and error.errno:
        return error
    if "interrupt" in str(error).lower():
        return KeyboardInterrupt()
    return HideleafError(
        f"the join stopped with {type(error).__name__}; check that {tempfile.gettempdir()} has "
        "room for three times the releases, or name another folder in TMPDIR"
    )
