"""The items in a table's cells: a column of lists, or a column for each item."""

import ast
import json
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hideleaf.core.arrays import Array
from hideleaf.core.baskets.layout import PRESENT, is_bracketed, is_flag
from hideleaf.core.cells.distinct import distinct
from hideleaf.core.tables import Batch, spell_column, split_cells
from hideleaf.spec.canonical import fold, spell
from hideleaf.spec.errors import TableError
from hideleaf.spec.numbers import read_number

_MEMBER = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^,\s][^,]*""", re.DOTALL)
_LIST = re.compile(r"""\[\s*(["'].*["']|[0-9, ]*)\s*\]""", re.DOTALL)


def holds_lists(cells: pa.Array) -> bool:
    return bool(pa.types.is_nested(cells.type) and hasattr(cells, "value_lengths"))


def as_text(cells: pa.Array, batch: Batch, column: str | None) -> pa.Array:
    try:
        return spell_column(cells)
    except (TypeError, ValueError, OverflowError, pa.ArrowException):
        cause = "an item must be a single text or number; flatten the cells"
        raise TableError(cause, batch.source, column=column) from None


def listed_items(batch: Batch, column: str, separator: str) -> tuple[Array, pa.Array]:
    """Return how many items each row lists, and all the items as text."""
    cells = batch[column]
    if not holds_lists(cells):
        cells = _split_text(as_text(cells, batch, column), batch, column, separator)
    sizes = pc.list_value_length(cells).fill_null(0).to_numpy()
    return sizes, as_text(cells.flatten(), batch, column)


def members_of(batch: Batch, column: str) -> tuple[Array, pa.Array]:
    """Like `listed_items`, but text is one item unless it is a list as JSON or Python prints it."""
    cells = batch[column]
    if not holds_lists(cells):
        cells = as_text(cells, batch, column)
        if not pc.starts_with(cells, "[").true_count:
            return np.ones(len(cells), int), cells
        texts, places = distinct(cells)
        lists = [
            (_members(text, ",") or [""]) if _LIST.fullmatch(text) else [text] for text in texts
        ]
        cells = pa.array(lists, pa.list_(pa.string())).take(places)
    return listed_items(replace(batch, columns={column: cells}), column, ",")


def _split_text(cells: pa.Array, batch: Batch, column: str, separator: str) -> pa.Array:
    if not pc.any(pc.match_substring_regex(cells, r"^\s*[\[{]")).as_py():
        return split_cells(cells, separator)
    texts, places = distinct(cells)
    lists = [_members(text.strip(), separator) for text in texts]
    bad = np.array([members is None for members in lists])[places]
    batch.reject(bad, column, "this cell is not a whole, flat list")
    return pa.array(lists, pa.list_(pa.string())).take(places)


def _members(text: str, separator: str) -> list[str] | None:
    """Read a list as JSON, Python, NumPy or PostgreSQL prints it."""
    if fold(text) in ("null", "nan", "none"):
        return []
    if not is_bracketed(text):
        cut_off = text.startswith(("['", '["'))
        return None if cut_off else text.split(None if separator == " " else separator)
    try:
        if text.startswith("["):
            return [spell(member) for member in json.loads(text)]
    except (TypeError, RecursionError):
        return None
    except ValueError:
        pass
    if re.fullmatch(r"[\d\s]*", text[1:-1]):
        return text[1:-1].split()
    try:
        return [
            str(ast.literal_eval(member)) if member[0] in "'\"" else member
            for member in _MEMBER.findall(text[1:-1])
        ]
    except (ValueError, SyntaxError):
        return None


def holds_flags(cells: pa.Array) -> bool:
    if pa.types.is_nested(cells.type):
        return False
    return all(is_flag(fold(cell)) for cell in spell_column(cells).unique().to_pylist())


def holds_only_marks(cells: pa.Array) -> bool:
    """Tell whether a column marks the items that are present, and says nothing of the others."""
    if pa.types.is_nested(cells.type):
        return False
    return {fold(cell) for cell in spell_column(cells).unique().to_pylist()} <= PRESENT | {""}


def one_hot_items(batch: Batch, columns: Sequence[str]) -> tuple[Array, Array]:
    """Return how many items each row has, and the positions of their columns, row by row."""
    present = [np.flatnonzero(_flags(batch, column)) for column in columns]
    rows = np.concatenate(present)
    positions = np.repeat(np.arange(len(columns)), list(map(len, present)))
    return np.bincount(rows, minlength=len(batch)), positions[np.argsort(rows, kind="stable")]


def _flags(batch: Batch, column: str) -> Array:
    cells = batch[column]
    if pa.types.is_boolean(cells.type):
        return np.asarray(cells.fill_null(False).to_numpy(zero_copy_only=False))
    texts, places = distinct(as_text(cells, batch, column))
    flags = np.array([_flag(fold(text)) for text in texts])[places]
    batch.reject(flags < 0, column, "this cell is not yes, no or a count")
    return np.asarray(flags > 0)


def _flag(cell: str) -> int:
    if is_flag(cell):
        return cell in PRESENT
    try:
        return int(read_number(cell)[0] > 0)
    except ValueError:
        return -1
