"""`joint predict`: apply a tree to one's own rows, alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hideleaf.core.cells.distinct import distinct
from hideleaf.core.cells.numbers import read_numbers
from hideleaf.core.tables import Batch, ReadOptions, Table, TableLike, write_table
from hideleaf.joint._tree import TREE_FORMAT, TREE_KIND, inner_nodes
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
        output: A table with a `prediction` for each row, in order, and from a CART tree `p_<class>`
            for each class. It is empty where the row was skipped, or has a value that an ID3 tree
            has no branch for.
        id: A column to copy to the output.
        **reading: How to read the table; see docs/tables.md.

    Example:
        >>> import hideleaf
        >>> hideleaf.joint.predict("tree.json", "new_people.csv", output="classes.csv").unanswered
        0
    """
    path = check_output(output, [tree, table])
    stored = read_header(Path(tree).read_bytes(), TREE_KIND, TREE_FORMAT, str(tree))
    root, values, ids = stored["tree"], stored.get("values", {}), [id] if id else []
    names = values.get(stored["label"], [])
    fields = [("prediction", pa.string()), *((f"p_{name}", pa.float64()) for name in names)]
    if id and fold(id) in [fold(name) for name, _ in fields]:
        raise HideleafError(f"the column in `id=` cannot be called {fold(id)}; rename it")
    tested = list(dict.fromkeys(node["column"] for node in inner_nodes(root)))
    needed = list(dict.fromkeys([*ids, *tested]))
    schema = pa.schema([*((name, pa.string()) for name in ids), *fields])
    unanswered, unmatched = 0, set[str]()

    def classified() -> Iterator[pa.RecordBatch]:
        nonlocal unanswered
        for batch in Table(table, reading, needed, blanks="places").batches(needed):
            classes = np.full(len(batch), "", object)
            chances = np.zeros((len(names), len(batch)))
            if values:
                cells = {name: _read(batch, name, values.get(name), unmatched) for name in tested}
                for leaf, rows in _leaves(root, cells, np.flatnonzero(~batch.skipped)):
                    classes[rows] = leaf["class"]
                    chances[:, rows] = [[leaf["probabilities"][name]] for name in names]
            else:
                unmatched.update(_descend(root, batch, np.flatnonzero(~batch.skipped), classes))
            unanswered += int((classes == "").sum())
            scores = [pa.array(classes), *(pa.array(each, mask=batch.skipped) for each in chances)]
            yield pa.record_batch([*(batch[name] for name in ids), *scores], schema)

    rows = write_table(path, schema, classified())
    for name in sorted(unmatched):
        fate = "that equal none in the tree" if values else "with no branch"
        log.warning("column %r has values %s: new ones, or in another form", name, fate)
    return PredictResult(rows, unanswered, path)


def _read(batch: Batch, name: str, values: list[str] | None, unmatched: set[str]) -> NDArray[Any]:
    """Return a column's numbers or, if it has `values`, each cell as those spell it, or None."""
    if values is None:
        return read_numbers(batch, name)
    known = {fold(value): value for value in values}
    by_values, (cells, places) = keyed_by_value(known), distinct(batch[name])
    spelled = np.array([known.get(x, by_values.get(by_value(x))) for x in map(fold, cells)], object)
    if any(spelled[place] is None for place in np.unique(places[~batch.skipped])):
        unmatched.add(name)
    return np.asarray(spelled[places])


def _leaves(
    node: dict[str, Any], cells: dict[str, NDArray[Any]], rows: NDArray[Any]
) -> Iterator[tuple[dict[str, Any], NDArray[Any]]]:
    """Yield each leaf of a CART tree with its rows. A missing number is below every edge."""
    if "class" in node:
        yield node, rows
        return
    own = cells[node["column"]][rows]
    passes = ~(own >= node["below"]) if "below" in node else own == node["equals"]
    yield from _leaves(node["yes"], cells, rows[passes])
    yield from _leaves(node["no"], cells, rows[~passes])


def _descend(
    node: dict[str, Any], batch: Batch, rows: NDArray[Any], classes: NDArray[Any]
) -> Iterator[str]:
    """Fill in the classes by an ID3 tree, and yield each column where a value has no branch."""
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
