"""`joint predict`: apply a tree to one's own rows, alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hideleaf.core.cells.distinct import distinct
from hideleaf.core.tables import Batch, ReadOptions, Table, TableLike, write_table
from hideleaf.joint._tree import TREE_FORMAT, TREE_KIND
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.headers import read_header
from hideleaf.spec.notices import log
from hideleaf.spec.output import PathName, check_output
from hideleaf.spec.values import by_value, keyed_by_value


@dataclass(frozen=True)
class PredictResult:
    """How many rows `predict` classified, and where it wrote them."""

    rows: int
    unanswered: int
    """Rows with an empty prediction: skipped, or with a value that the tree has no branch for."""
    output: Path


def predict(
    tree: PathName,
    table: TableLike,
    *,
    output: PathName,
    id: str | None = None,
    **reading: Unpack[ReadOptions],
) -> PredictResult:
    """Classify your own rows with a joint tree. No other party takes part.

    Args:
        tree: A file that `hideleaf.joint.tree` wrote.
        table: The rows to classify.
        output: A table with a `prediction` for each row, in order. It is empty where the row was
            skipped, or has a value that the tree has no branch for.
        id: A column to copy to the output.
        **reading: How to read the table; see docs/tables.md.

    Example:
        >>> import hideleaf
        >>> hideleaf.joint.predict("tree.json", "new_people.csv", output="classes.csv").unanswered
        0
    """
    path = check_output(output, [tree, table])
    if id and fold(id) == "prediction":
        raise HideleafError("the column in `id=` cannot be called prediction; rename it")
    root = read_header(Path(tree).read_bytes(), TREE_KIND, TREE_FORMAT, str(tree))["tree"]
    ids = [id] if id else []
    needed = list(dict.fromkeys([*ids, *_columns(root)]))
    schema = pa.schema([(name, pa.string()) for name in [*ids, "prediction"]])
    unanswered, unmatched = 0, set[str]()

    def classified() -> Iterator[pa.RecordBatch]:
        nonlocal unanswered
        for batch in Table(table, reading, needed, blanks="places").batches(needed):
            classes = np.full(len(batch), "", object)
            unmatched.update(_descend(root, batch, np.flatnonzero(~batch.skipped), classes))
            unanswered += int((classes == "").sum())
            yield pa.record_batch([*(batch[name] for name in ids), pa.array(classes)], schema)

    rows = write_table(path, schema, classified())
    for name in sorted(unmatched):
        log.warning("column %r has values with no branch: new ones, or in another form", name)
    return PredictResult(rows, unanswered, path)


def _columns(node: dict[str, Any]) -> Iterator[str]:
    if "column" in node:
        yield node["column"]
        for child in node["branches"].values():
            yield from _columns(child)


def _descend(
    node: dict[str, Any], batch: Batch, rows: NDArray[Any], classes: NDArray[Any]
) -> Iterator[str]:
    """Fill in the rows' classes, and yield each column in which a value has no branch."""
    if "class" in node:
        classes[rows] = node["class"]
        return
    branches = {fold(value): child for value, child in node["branches"].items()}
    by_values = keyed_by_value(branches)
    cells, places = distinct(batch[node["column"]].take(rows))
    for place, cell in enumerate(cells):
        if child := branches.get(fold(cell)) or by_values.get(by_value(fold(cell))):
            yield from _descend(child, batch, rows[places == place], classes)
        else:
            yield node["column"]
