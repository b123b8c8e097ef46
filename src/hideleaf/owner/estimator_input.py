"""scikit-learn's X and y as protected rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from hideleaf.core.plans import read_plan
from hideleaf.core.tables import Table, TableLike, as_frame, is_frame
from hideleaf.owner.drafting import Goal
from hideleaf.owner.keys import KeyLike
from hideleaf.owner.planning import draft_for_training
from hideleaf.owner.sealing import KeyedPlan

# Every row gets a label, so that the reader never drops one as blank.
LABEL, WEIGHT = "(label)", "(weight)"


def as_table(rows: Any, labels: Sequence[str] | None = None, weights: Any = None) -> Table:
    """Return a DataFrame, a 2-D array or a list of dicts as a table with a label and a weight."""
    count = len(rows)
    added = {
        LABEL: ["0"] * count if labels is None else list(labels),
        WEIGHT: np.ones(count) if weights is None else np.asarray(weights, float),
    }
    return Table(with_columns(rows, added))


def with_columns(rows: Any, added: Mapping[str, Any]) -> TableLike:
    count = len(rows)
    if any(len(column) != count for column in added.values()):
        raise ValueError("X, y and sample_weight must have the same number of rows")
    rows = as_frame(rows)
    if hasattr(rows, "iloc"):
        return rows.reset_index(drop=True).assign(**added)
    if is_frame(rows):
        table = pa.table(rows)
        for name, column in added.items():
            table = table.append_column(name, pa.array(column))
        return table
    if count and isinstance(rows[0], dict):
        return [row | {name: added[name][at] for name in added} for at, row in enumerate(rows)]
    matrix = np.asarray(rows, None if isinstance(rows, np.ndarray) else object)
    if matrix.ndim != 2:
        raise ValueError("X must be a DataFrame, a Series, a 2-D array or a list of dicts")
    return {**{str(place): column for place, column in enumerate(matrix.T)}, **added}


def drafted_plan(table: Table, key: KeyLike) -> KeyedPlan:
    text = draft_for_training(table, Goal(LABEL, "classify", WEIGHT), one_pass=False)
    return KeyedPlan.of_plan(read_plan(text.encode(), "the draft"), key)
