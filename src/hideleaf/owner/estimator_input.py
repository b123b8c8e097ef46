"""scikit-learn's X and y as protected rows."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.utils.validation import check_array

from hideleaf.core.plans import read_plan
from hideleaf.core.tables import Table, TableLike, as_frame, frame_names, is_frame
from hideleaf.owner.drafting import Goal
from hideleaf.owner.keys import KeyLike
from hideleaf.owner.planning import draft_for_training
from hideleaf.owner.sealing import KeyedPlan
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import TableError
from hideleaf.spec.wording import listed

# Every row gets a label, so that the reader never drops one as blank.
LABEL, WEIGHT = "(label)", "(weight)"


def as_table(rows: Any, labels: Sequence[Any] | None = None, weights: Any = None) -> Table:
    """Return a DataFrame, a 2-D array or a list of dicts as a table with a label and a weight."""
    count = len(rows)
    added = {
        LABEL: ["0"] * count if labels is None else list(labels),
        WEIGHT: np.ones(count) if weights is None else np.asarray(weights, float),
    }
    return Table(with_columns(rows, added))


class ShapeError(TableError, ValueError):
    """X or y does not suit the estimator. scikit-learn expects a ValueError."""


def checked(rows: Any) -> Any:
    """Return a table or a list of dicts as it is, and anything else as a 2-D array."""
    rows = as_frame(rows)
    if is_frame(rows) or (isinstance(rows, Sequence) and rows and isinstance(rows[0], dict)):
        return rows
    # The cells of a list keep their own types.
    cells = np.asarray(rows, object) if isinstance(rows, Sequence) else rows
    return check_array(cells, dtype=None, ensure_all_finite=False, input_name="X")


def require_fitted_columns(rows: Any, keyed: KeyedPlan, estimator: str) -> None:
    """Named columns may come in any order. A dict may hold more, as a record often does."""
    fitted = set(map(fold, keyed.plan.hashed))
    if isinstance(rows, np.ndarray):
        if rows.shape[1] != len(fitted):
            raise ShapeError(
                f"X has {rows.shape[1]} features, but {estimator} is expecting {len(fitted)} "
                "features as input"
            )
        return
    names = frame_names(rows) if is_frame(rows) else map(str, rows[0])
    if extra := [name for name in names if fold(name) not in fitted]:
        cause = f"X has columns that were unseen at fit time: {listed(extra)}"
        if is_frame(rows):
            raise ShapeError(f"{cause}; drop them, or fit again")
        warnings.warn(f"{cause}; they are ignored", stacklevel=2)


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


def drafted_plan(table: Table, key: KeyLike, task: str) -> KeyedPlan:
    text = draft_for_training(table, Goal(LABEL, task, WEIGHT), one_pass=False)
    return KeyedPlan.of_plan(read_plan(text.encode(), "the draft"), key)
