"""The FROM clause: which tables a query reads, and what its column names mean."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from sqlglot import exp

from hideleaf.guard._expressions import Expression, Kind
from hideleaf.guard._lookups import LookupTable
from hideleaf.guard._policy import Policy
from hideleaf.guard._statement import refuse
from hideleaf.guard._terms import apply, has_only, is_present, unsupported, written
from hideleaf.spec.canonical import fold

MAX_JOINS = 4
_JOIN = "a join is JOIN or LEFT JOIN of a lookup table, with ON a = b or USING (a)"


@dataclass(frozen=True)
class _Joined:
    table: LookupTable
    key: str
    probe: Expression
    shared: bool
    """Under USING, the key's bare name is the private table's column."""

    def column(self, name: str) -> Expression:
        kind: Kind = "text" if self.probe.kind == "text" else "number"
        pairs = self.table.pairs(self.key, kind, name) or refuse(
            f"the lookup table has a value of {self.key!r} twice, so a join would repeat rows"
        )
        return apply("LOOKUP", self.table.kind(name), self.probe, value=pairs)


class Scope:
    def __init__(self, policy: Policy, source: Any, names: Collection[str] | None) -> None:
        """`names` is what the table may be called besides t, or None for anything."""
        self._policy, self._columns = policy, {fold(name): name for name in policy.columns}
        self._joins: dict[str, _Joined] = {}
        self.conditions: list[Expression] = []
        self.spellings: dict[str, str] = {}
        name = _table_name(source)
        if name is None or not (names is None or name in {"t", *map(fold, names)}):
            refuse(f"the table is called {' or '.join(['t', *(names or ())][:2])}, so write FROM t")
        self._own = {"", name, fold(source.alias)}

    def join(
        self, node: Any, lookups: Mapping[str, LookupTable], read: Callable[[Any], Expression]
    ) -> None:
        plain = has_only(node, "this", "on", "using", "side", "kind") and node.side in ("", "LEFT")
        on, using = node.args.get("on"), node.args.get("using") or []
        if not (plain and node.kind in ("", "INNER", "OUTER") and (on or len(using) == 1)):
            refuse(_JOIN)
        if (name := _table_name(node.this)) is None or name not in lookups:
            refuse(f"the policy names no lookup table {written(node.this)[:80]}")
        table, alias = lookups[name], fold(node.this.alias) or name
        if alias in {*self._own, *self._joins} or len(self._joins) == MAX_JOINS:
            refuse(f"join at most {MAX_JOINS} tables, each under a name of its own")
        if using:
            key, other = using[0].name, exp.column(using[0].name)
        else:
            key, other = self._sides(on.unnest(), alias)
        if fold(key) not in table.names:
            refuse(f"the lookup table has no column {key!r}")
        if (probe := read(other)).kind == "date":
            refuse("a join's key is text or a number")
        joined = self._joins[alias] = _Joined(table, table.names[fold(key)], probe, bool(using))
        matched = is_present(joined.column(joined.key))
        self.conditions += [] if node.side else [matched]
        self.spellings |= table.spellings

    def _sides(self, on: Any, alias: str) -> tuple[str, Any]:
        if type(on) is exp.EQ:
            for key, other in ((on.this, on.expression), (on.expression, on.this)):
                if type(key) is exp.Column and (
                    fold(key.table) == alias or not (key.table or self.knows(key))
                ):
                    return key.name, other
        return refuse(_JOIN)

    def knows(self, node: Any) -> bool:
        tables = [self._columns, *(each.table.names for each in self._joins.values())]
        return any(fold(node.name) in names for names in tables)

    def is_person(self, node: Any) -> bool:
        own = type(node) is exp.Column and fold(node.table) in self._own
        return own and fold(node.name) == fold(self._policy.person or "") != ""

    def column(self, node: Any) -> Expression:
        if type(node.this) is not exp.Identifier or not has_only(node, "this", "table"):
            unsupported(node)
        name, table, found = fold(node.name), fold(node.table), []
        if table in self._own and (own := self._columns.get(name)):
            found.append(Expression("COLUMN", self._policy.columns[own].kind, value=own))
        for alias, each in self._joins.items():
            spelled = each.table.names.get(name)
            hidden = each.shared and spelled == each.key
            if spelled and (table == alias or not (table or hidden)):
                found.append(each.column(spelled))
        if not found:
            called = f"{node.table}.{node.name}" if node.table else node.name
            hint = "; text goes in 'single quotes'" * bool(node.this.quoted)
            refuse(f"the policy names no column {called!r}{hint}")
        if len(found) > 1:
            refuse(f"two tables have a column {node.name!r}; write the table's name before it")
        return found[0]


def _table_name(node: Any) -> str | None:
    if type(node) is not exp.Table or type(node.this) is not exp.Identifier:
        return None
    if not has_only(node, "this", "db", "alias") or node.alias_column_names:
        return None
    return fold(".".join(filter(None, [node.db, node.name])))
