"""Exact totals for the classical controls, from DuckDB."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hideleaf.guard._expressions import Expression
from hideleaf.guard._policy import Policy
from hideleaf.guard._rows import ClearRows
from hideleaf.guard._statement import Grouping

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

    where: Expression | None
    groups: tuple[str, ...]
    column: str | None = None


@dataclass(frozen=True, repr=False)
class Totals:
    """One entry for each cell. `moments` holds sums over people of n², n·y and y²."""

    people: NDArray[Any]
    rows: NDArray[Any]
    total: NDArray[Any]
    moments: NDArray[Any]


class Engine:
    """The database gets only numbers, so no user's text becomes SQL."""

    def __init__(self, rows: ClearRows, policy: Policy) -> None:
        self._clear, self._policy = rows, policy
        self._names: dict[Selection, str] = {}
        self.database = duckdb.connect(config=_SETTINGS)
        self.database.execute("SET enable_external_access = false; SET lock_configuration = true")

    def shape(self, groups: Sequence[str]) -> tuple[int, ...]:
        return tuple(len(self._policy.columns[name].values or []) for name in groups)

    def cells(self, groups: Sequence[str]) -> int:
        return math.prod(self.shape(groups))

    def totals(self, selection: Selection, sample: tuple[str, float] | None = None) -> Totals:
        """Return exact totals, or those of a `sample`, which is a secret and a share of people.

        As in Denning's random sample queries (1980), the sample depends on the set of rows, so
        that another wording of one query cannot draw a fresh one.
        """
        params: list[Any] = []
        people = f"""SELECT cell, person, count(*)::DOUBLE n, coalesce(fsum(y), 0) y,
            sum(md5_number_lower(place::TEXT)) hash FROM {self._rows(selection)}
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
        whole = Selection(None, (), selection.column)
        inside, everywhere = (
            f"SELECT cell, person, count(*) n FROM {self._rows(each)} GROUP BY ALL"
            for each in (selection, whole)
        )
        text = f"""SELECT a.cell, count(*) FROM ({inside}) a JOIN ({everywhere}) b USING (person, n)
            GROUP BY a.cell"""
        wholly_inside = self._by_cell(text, [], selection, 1, np.int64)[0]
        return np.asarray(int(self.totals(whole).people[0]) - wholly_inside)

    def largest_overlap(self, new: Selection, old: Selection) -> int:
        """Return the most people that a cell of one shares with a different cell of the other."""
        first, second = (
            f"SELECT *, count(*) OVER (PARTITION BY cell) size FROM {self._rows(each)}"
            for each in (new, old)
        )
        text = f"""SELECT max(shared) FROM (
            SELECT count(DISTINCT a.person) shared FROM ({first}) a JOIN ({second}) b USING (place)
            GROUP BY a.cell, b.cell, a.size, b.size HAVING count(*) < greatest(a.size, b.size))"""
        return int(self.database.execute(text).fetchall()[0][0] or 0)

    def _by_cell(
        self, text: str, params: list[Any], selection: Selection, width: int, kind: type
    ) -> NDArray[Any]:
        found: NDArray[Any] = np.zeros((width, self.cells(selection.groups)), kind)
        for cell, *values in self.database.execute(text, params).fetchall():
            found[:, cell] = values
        return found

    def _rows(self, selection: Selection) -> str:
        """Hand the database the chosen rows, and return the name that it has for them."""
        if selection in self._names:
            return self._names[selection]
        policy, terms = self._policy, map(self._column, selection.groups)
        groups = [Grouping(term, policy.columns[term.value].group_keys) for term in terms]
        cells = self._clear.cells(groups, [*itertools.product(*(g.keys or () for g in groups))])
        chosen, values = self._clear.meeting(selection.where) & (cells >= 0), np.zeros(len(cells))
        if selection.column:
            found = self._clear.values(column := self._column(selection.column))
            chosen, values = chosen & ~np.isnan(found), found if column.kind == "number" else values
        rows = {"place": np.arange(len(cells)), "person": self._clear.person, "cell": cells}
        name = self._names[selection] = f"rows_{len(self._names)}"
        self.database.register(name, pa.table(rows | {"y": values}).filter(chosen))
        return name

    def _column(self, name: str) -> Expression:
        return Expression("COLUMN", self._policy.columns[name].kind, value=name)


def _bind(value: str | float, params: list[Any]) -> str:
    params.append(value)
    return f"${len(params)}::{'TEXT' if isinstance(value, str) else 'DOUBLE'}"
