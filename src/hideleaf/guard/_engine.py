"""Exact totals from DuckDB, which sees the snapshot and nothing else."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hideleaf.guard._policy import Policy
from hideleaf.guard._snapshot import Snapshot, group_places
from hideleaf.guard._sql import Condition
from hideleaf.spec.canonical import fold

STEPS = 1 << 30
"""A bounded sum is taken in whole steps, with this many to its largest possible term."""

# With no temporary folder, rows are never spilled to disk.
_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
}


@dataclass(frozen=True)
class Selection:
    """The rows that meet a condition and have a value in `column`, in the cells of `groups`."""

    where: Condition | None
    groups: Sequence[str]
    column: str | None = None


@dataclass(frozen=True, repr=False)
class Totals:
    """One entry for each cell. `moments` holds sums over people of n², n·y and y²."""

    people: NDArray[Any]
    rows: NDArray[Any]
    total: NDArray[Any]
    moments: NDArray[Any]


class Engine:
    """Column names are numbered and literals are bound, so no user's text becomes SQL."""

    def __init__(self, snapshot: Snapshot, policy: Policy) -> None:
        self._policy = policy
        self._numbers = {fold(name): number for number, name in enumerate(policy.columns)}
        columns = {"place": pa.array(np.arange(len(snapshot.person))), "person": snapshot.person}
        for number, (name, column) in enumerate(policy.columns.items()):
            columns[f"c{number}"] = snapshot.columns[name]
            if column.values:
                columns[f"g{number}"] = group_places(snapshot.columns[name], column.group_keys)
        self.database = duckdb.connect(config=_SETTINGS)
        self.database.execute("SET enable_external_access = false; SET lock_configuration = true")
        self.database.register("t", pa.table(columns))

    def shape(self, groups: Sequence[str]) -> tuple[int, ...]:
        return tuple(len(self._policy.columns[name].values or []) for name in groups)

    def cells(self, groups: Sequence[str]) -> int:
        return math.prod(self.shape(groups))

    def bounded_totals(
        self, selection: Selection, bounds: Sequence[float] = (), centre: float = 0, step: float = 1
    ) -> NDArray[np.int64]:
        """Return each cell's rows, and its sum of clamped values as whole steps from `centre`.

        Only a person's first `rows_per_person` selected rows count, across all cells.
        """
        params: list[Any] = []
        rows = self._rows(selection, params)
        if cap := self._policy.rows_per_person:
            rows += f" QUALIFY row_number() OVER (PARTITION BY person ORDER BY place) <= {cap}"
        steps = "0"
        if bounds:
            low, high, middle, size = (_bind(x, params) for x in (*bounds, centre, step))
            steps = f"round((least(greatest(y, {low}), {high}) - {middle}) / {size})::BIGINT"
            # This integer clamp guarantees the sensitivity, whatever the floats rounded to.
            steps = f"least(greatest({steps}, -{STEPS}), {STEPS})"
        text = f"SELECT cell, count(*), sum({steps}) FROM ({rows}) GROUP BY cell"
        return self._by_cell(text, params, selection, 2, np.int64)

    def totals(self, selection: Selection, sample: tuple[str, float] | None = None) -> Totals:
        """Return exact totals, or those of a `sample`, which is a secret and a share of people.

        As in Denning's random sample queries (1980), the sample depends on the set of rows, so
        that another wording of one query cannot draw a fresh one.
        """
        params: list[Any] = []
        people = f"""SELECT cell, person, count(*)::DOUBLE n, coalesce(fsum(y), 0) y,
            sum(md5_number_lower(place::TEXT)) hash FROM ({self._rows(selection, params)})
            GROUP BY cell, person"""
        if sample:
            secret = _bind(sample[0], params)
            cut = _bind(f"{int(sample[1] * 2**64):016x}", params)
            people = f"""SELECT * FROM ({people}) QUALIFY
                sha256(concat({secret}, sum(hash) OVER (PARTITION BY cell), ':', person)) < {cut}"""
        text = f"""SELECT cell, count(*), sum(n), fsum(y), sum(n * n), sum(n * y), sum(y * y)
            FROM ({people}) GROUP BY cell"""
        found = self._by_cell(text, params, selection, 6, np.float64)
        return Totals(found[0], found[1], found[2], found[3:])

    def people_outside(self, selection: Selection) -> NDArray[np.int64]:
        """Return, for each cell, how many people have a row with a value that the cell lacks."""
        params: list[Any] = []
        whole = Selection(None, (), selection.column)
        inside, everywhere = (
            f"SELECT cell, person, count(*) n FROM ({self._rows(each, params)}) GROUP BY ALL"
            for each in (selection, whole)
        )
        text = f"""SELECT a.cell, count(*) FROM ({inside}) a JOIN ({everywhere}) b USING (person, n)
            GROUP BY a.cell"""
        wholly_inside = self._by_cell(text, params, selection, 1, np.int64)[0]
        return np.asarray(int(self.totals(whole).people[0]) - wholly_inside)

    def largest_overlap(self, new: Selection, old: Selection) -> int:
        """Return the most people that a cell of one shares with a different cell of the other."""
        params: list[Any] = []
        first, second = (
            f"SELECT *, count(*) OVER (PARTITION BY cell) size FROM ({self._rows(each, params)})"
            for each in (new, old)
        )
        text = f"""SELECT max(shared) FROM (
            SELECT count(DISTINCT a.person) shared FROM ({first}) a JOIN ({second}) b USING (place)
            GROUP BY a.cell, b.cell, a.size, b.size HAVING count(*) < greatest(a.size, b.size))"""
        return int(self.database.execute(text, params).fetchall()[0][0] or 0)

    def _by_cell(
        self, text: str, params: list[Any], selection: Selection, width: int, kind: type
    ) -> NDArray[Any]:
        found: NDArray[Any] = np.zeros((width, self.cells(selection.groups)), kind)
        for cell, *values in self.database.execute(text, params).fetchall():
            found[:, cell] = values
        return found

    def _rows(self, selection: Selection, params: list[Any]) -> str:
        cell, value, tests = "0", "NULL::DOUBLE", ["person IS NOT NULL"]
        for name, size in zip(selection.groups, self.shape(selection.groups), strict=True):
            cell = f"({cell} * {size} + g{self._numbers[fold(name)]})"
        if selection.column:
            column = f"c{self._numbers[fold(selection.column)]}"
            tests.append(f"{column} IS NOT NULL")
            value = column if self._policy.columns[selection.column].kind == "number" else value
        if selection.where:
            tests.append(self._condition(selection.where, params))
        return f"""SELECT place, person, {cell} AS cell, {value} AS y FROM t
            WHERE {cell} IS NOT NULL AND {" AND ".join(tests)}"""

    def _condition(self, condition: Condition, params: list[Any]) -> str:
        word, *parts = condition
        if word == "NOT":
            return f"(NOT {self._condition(parts[0], params)})"
        if word in ("AND", "OR"):
            return "(" + f" {word} ".join(self._condition(part, params) for part in parts) + ")"
        literal = "".join(_bind(value, params) for value in parts[1:])
        return f"(c{self._numbers[parts[0]]} {word} {literal})"


def _bind(value: str | float, params: list[Any]) -> str:
    params.append(value)
    return f"${len(params)}::{'TEXT' if isinstance(value, str) else 'DOUBLE'}"
