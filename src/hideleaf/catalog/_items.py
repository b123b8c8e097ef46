"""Catalogues and corrections, read whole, and the two written as one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from hideleaf.catalog._columns import optional_column
from hideleaf.core.arrays import Array
from hideleaf.core.tables import Batch, ReadOptions, Table, TableLike, write_table
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import TableError
from hideleaf.spec.output import PathName

_OWN_NAMES = ("id", "text", "category")


class Categories:
    """Numbers categories as they are met. Spellings that fold alike are one category."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self._numbers = {"": -1}

    def __len__(self) -> int:
        return len(self.names)

    def number(self, cells: Iterable[str]) -> Array:
        """Return each cell's category, or -1 if it is empty."""
        cells = list(cells)
        numbers = {cell: self._one(cell) for cell in dict.fromkeys(cells)}
        return np.array([numbers[cell] for cell in cells], np.int64)

    def _one(self, cell: str) -> int:
        key = fold(cell)
        if key not in self._numbers:
            if key.startswith("'") and key[1:] in self._numbers:
                # Our own CSV puts an apostrophe before a name that looks like a formula.
                return self._numbers[key[1:]]
            self._numbers[key] = len(self.names)
            self.names.append(cell.strip())
        return self._numbers[key]


@dataclass(repr=False)
class Items:
    source: str
    ids: list[str]
    texts: list[str]
    categories: list[str]
    others: dict[str, pa.ChunkedArray]
    skipped: int


def read_items(
    source: TableLike,
    names: tuple[str | None, str | None, str | None],
    options: ReadOptions,
    *,
    is_master: bool,
    whole: bool,
) -> Items:
    """`names` are those of the id, text and category. With `whole`, keep the other columns too."""
    asked = [name or usual for name, usual in zip(names, _OWN_NAMES, strict=True)]
    table = Table(source, options, asked)
    id_name, text = optional_column(table, names[0], "id"), table.find(asked[1])
    category = table.find(asked[2]) if is_master else optional_column(table, names[2], "category")
    own = [name for name in (id_name, text, category) if name]
    others = [name for name in table.names if whole and name not in own]
    seen: set[str] = set()
    kept, skipped = [], 0
    for batch in table.batches(list(dict.fromkeys(own + others))):
        # The master's ids matter only in a merged catalogue.
        if id_name and (whole or not is_master):
            _check_ids(batch, id_name, seen)
        skipped += int(batch.skipped.sum())
        kept.append(batch.without_skipped())
    count = sum(map(len, kept))
    if not count:
        raise TableError("every row was skipped; mend the table", table.source)

    def cells(name: str | None) -> list[str]:
        return [cell for b in kept for cell in b[name].to_pylist()] if name else [""] * count

    ids = [cell.strip() or str(place) for place, cell in enumerate(cells(id_name), 1)]
    rest = {name: pa.chunked_array([batch[name] for batch in kept]) for name in others}
    return Items(table.source, ids, cells(text), cells(category), rest, skipped)


def _check_ids(batch: Batch, column: str, seen: set[str]) -> None:
    bad = np.zeros(len(batch), bool)
    for row, cell in enumerate(batch[column].to_pylist()):
        bad[row] = not cell.strip() or cell.strip() in seen
        seen.add(cell.strip())
    batch.reject(bad, column, "the id is empty, or an earlier row has it too")


def read_labels(
    source: TableLike, ids: list[str], names: tuple[str | None, str | None], options: ReadOptions
) -> tuple[dict[int, str], int]:
    """Return the category given to each incoming position, and how many rows were not usable.

    A row with no category has not been looked at yet. Of two rows for one item, the later wins.
    """
    own = {key: value for key, value in options.items() if key in ("encoding", "skip_bad_rows")}
    table = Table(source, own, ["id", "category"])  # type: ignore[arg-type]
    id_name, category = (
        optional_column(table, None, usual) or table.find(name or usual)
        for name, usual in zip(names, ("id", "category"), strict=True)
    )
    places = {name: place for place, name in enumerate(ids)}
    given, skipped = {}, 0
    for batch in table.batches([id_name, category]):
        unknown = np.zeros(len(batch), bool)
        pairs = zip(batch[id_name].to_pylist(), batch[category].to_pylist(), strict=True)
        for row, (name, label) in enumerate(pairs):
            place = places.get(name.strip(), places.get(name.strip().removeprefix("'")))
            if label.strip() and place is not None:
                given[place] = label
            unknown[row] = bool(label.strip()) and place is None
        batch.reject(unknown, id_name, "no incoming item has this id")
        skipped += int(batch.skipped.sum())
    return given, skipped


def write_merged(output: PathName, master: Items, incoming: Items) -> int:
    """Write both catalogues, with all their columns. Return how many ids had to be changed."""
    ids = list(_free_ids(incoming.ids, set(master.ids)))
    columns = {
        "id": pa.chunked_array([master.ids, ids], pa.string()),
        "text": pa.chunked_array([master.texts, incoming.texts], pa.string()),
        "category": pa.chunked_array([master.categories, incoming.categories], pa.string()),
    }
    sides = [{fold(name): cells for name, cells in i.others.items()} for i in (master, incoming)]
    spellings = {fold(name): name for name in [*master.others, *incoming.others]}
    for key, name in spellings.items():
        parts = [
            side[key].chunks if key in side else [pa.repeat("", len(items.ids))]
            for side, items in zip(sides, (master, incoming), strict=True)
        ]
        while fold(name) in columns or (fold(name) != key and fold(name) in spellings):
            name = f"original_{name}"
        columns[name] = pa.chunked_array(parts[0] + parts[1], pa.string())
    table = pa.table(columns)
    write_table(output, table.schema, table.to_batches())
    return sum(new != old for new, old in zip(ids, incoming.ids, strict=True))


def _free_ids(wanted: list[str], taken: set[str]) -> Iterator[str]:
    used = taken | set(wanted)
    for name in wanted:
        if name in taken:
            while name in used:
                name = f"incoming:{name}"
            used.add(name)
        yield name
