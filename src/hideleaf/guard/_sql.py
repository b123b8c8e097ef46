"""Read a query against an allow-list. None of its text goes on to the database."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NoReturn

import sqlglot
from sqlglot import exp

from hideleaf.guard._policy import MAX_GROUPS, Policy
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import HideleafError

MAX_QUERY_CHARACTERS = 10_000
MAX_AGGREGATES = 32

_FUNCTIONS: dict[type, str] = {exp.Count: "count", exp.Sum: "sum", exp.Avg: "avg"}
_OPERATORS: dict[type, str] = {
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_SHAPE = "a query is SELECT aggregates FROM t, with an optional WHERE and GROUP BY"
_PREDICATES = (
    "WHERE may only compare a column with a literal (=, <>, <, <=, >, >=, BETWEEN, IN, IS NULL), "
    "and join such tests with AND, OR and NOT"
)

Condition = tuple[Any, ...]
"""("AND" | "OR" | "NOT", *conditions), or (operator, folded column name, *literals)."""


@dataclass(frozen=True)
class Aggregate:
    function: str
    column: str | None
    """The column as the policy spells it, or None for count(*)."""


@dataclass(frozen=True)
class Statement:
    aggregates: dict[str, Aggregate]
    """By the name under which each is shown."""
    where: Condition | None
    groups: tuple[str, ...]
    """In a canonical order, so that the order in a query makes it no new query."""
    shown_groups: dict[str, str]
    """The same columns in the query's order, by the name under which each is shown."""


def parse(text: str, policy: Policy) -> Statement:
    if len(text) > MAX_QUERY_CHARACTERS:
        _refuse(f"it is over the limit of {MAX_QUERY_CHARACTERS:,} characters")
    try:
        text.encode()
        # sqlglot logs other statements as it falls back on them, so they are turned away first.
        tokens = sqlglot.tokenize(text, read="duckdb")
        if not tokens or tokens[0].token_type != sqlglot.TokenType.SELECT:
            _refuse(_SHAPE)
        if any(token.token_type == sqlglot.TokenType.SEMICOLON for token in tokens[:-1]):
            _refuse("give one statement at a time")
        return _StatementParser(policy).statement(sqlglot.parse(text, read="duckdb")[0])
    except (sqlglot.errors.SqlglotError, UnicodeError):
        _refuse(f"it is not valid SQL; {_SHAPE}")
    except RecursionError:
        _refuse("it is nested too deeply")


def _refuse(cause: str) -> NoReturn:
    raise HideleafError(f"the query is refused: {cause}") from None


def _has_only(node: Any, *parts: str) -> bool:
    return all(part in parts or not value for part, value in node.args.items())


class _StatementParser:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._names = {fold(name): name for name in policy.columns}

    def statement(self, select: Any) -> Statement:
        if type(select) is not exp.Select:
            _refuse(_SHAPE)
        if not _has_only(select, "expressions", "from", "from_", "where", "group"):
            _refuse(f"{_SHAPE}, and no other clause")
        source = select.args.get("from_") or select.args.get("from")
        table: Any = source and source.this
        named = type(table) is exp.Table and type(table.this) is exp.Identifier
        if not (named and _has_only(table, "this") and table.name.lower() == "t"):
            _refuse("the table is called t, so write FROM t")
        shown = self._selected(select.expressions)
        aggregates = {name: item for name, item in shown.items() if isinstance(item, Aggregate)}
        columns = {name: item for name, item in shown.items() if isinstance(item, str)}
        if not 1 <= len(aggregates) <= MAX_AGGREGATES:
            _refuse(f"select from 1 to {MAX_AGGREGATES} counts, sums or means")
        groups = self._groups(select.args.get("group"), shown)
        if loose := [column for column in columns.values() if column not in groups]:
            _refuse(f"{loose[0]!r} must be in GROUP BY, or inside count, sum or avg")
        for column in groups:
            if column not in columns.values():
                if column in shown:
                    _refuse(f"two results are called {column!r}; rename one with AS")
                columns[column] = column
        where = select.args.get("where")
        condition = self._condition(where.this) if where else None
        return Statement(aggregates, condition, tuple(sorted(groups, key=fold)), columns)

    def _selected(self, items: list[Any]) -> dict[str, Aggregate | str]:
        shown: dict[str, Aggregate | str] = {}
        for item in items:
            node = item.this if type(item) is exp.Alias else item
            found = self._column(node) if type(node) is exp.Column else self._aggregate(node)
            usual = found if isinstance(found, str) else f"{found.function}({found.column or '*'})"
            if (name := item.alias or usual) in shown:
                _refuse(f"two results are called {name!r}; rename one with AS")
            shown[name] = found
        return shown

    def _aggregate(self, node: Any) -> Aggregate:
        if type(node) not in _FUNCTIONS or not _has_only(node, "this", "big_int"):
            _refuse("only count(*), count(column), sum(column) and avg(column) are answered")
        function, argument = _FUNCTIONS[type(node)], node.this
        every_row = type(argument) is exp.Literal or (
            type(argument) is exp.Star and _has_only(argument)
        )
        if function == "count" and every_row:
            return Aggregate(function, None)
        if type(argument) is not exp.Column:
            _refuse(f"{function} takes one plain column")
        name = self._column(argument)
        column = self._policy.columns[name]
        summable = column.range if self._policy.method == "noise" else column.kind == "number"
        if function != "count" and not summable:
            _refuse(f"{function} needs a `range` for {name!r} in the policy")
        return Aggregate(function, name)

    def _groups(self, clause: Any, shown: dict[str, Aggregate | str]) -> list[str]:
        if clause is None:
            return []
        if not _has_only(clause, "expressions", "all"):
            _refuse("GROUP BY takes plain columns")
        items = list(shown.values())
        groups = [item for item in items if isinstance(item, str)] if clause.args.get("all") else []
        places = {str(place): item for place, item in enumerate(items, 1)}
        for node in clause.expressions:
            found = None
            if type(node) is exp.Literal and not node.is_string:
                found = places.get(node.this)
            elif type(node) is exp.Column:
                is_alias = fold(node.name) not in self._names and node.name in shown
                found = shown[node.name] if is_alias else self._column(node)
            if not isinstance(found, str):
                _refuse("GROUP BY takes plain columns")
            groups.append(found)
        sizes = {name: len(self._policy.columns[name].values or []) for name in groups}
        if unlisted := [name for name, size in sizes.items() if not size]:
            _refuse(f"GROUP BY needs the `values` of {unlisted[0]!r} in the policy")
        if math.prod(sizes.values()) > MAX_GROUPS:
            _refuse(f"it has over {MAX_GROUPS:,} groups")
        return list(sizes)

    def _column(self, node: Any) -> str:
        plain = type(node) is exp.Column and type(node.this) is exp.Identifier
        if not (plain and _has_only(node, "this", "table") and node.table.lower() in ("", "t")):
            _refuse(_PREDICATES)
        if fold(node.name) not in self._names:
            _refuse(f"the policy names no column {node.name!r}")
        return self._names[fold(node.name)]

    def _condition(self, node: Any) -> Condition:
        kind = type(node)
        if kind is exp.Paren:
            return self._condition(node.this)
        if kind in (exp.And, exp.Or):
            return _joined(kind.__name__.upper(), [*map(self._condition, node.flatten())])
        if kind is exp.Not:
            return "NOT", self._condition(node.this)
        if kind is exp.Is and type(node.expression) is exp.Null:
            missing = "IS NULL", fold(self._column(node.this))
            return ("NOT", missing) if node.args.get("negate") else missing
        if kind is exp.Between and _has_only(node, "this", "low", "high"):
            ends = (">=", node.args["low"]), ("<=", node.args["high"])
            return _joined("AND", [self._test(sign, node.this, end) for sign, end in ends])
        if kind is exp.In and _has_only(node, "this", "expressions") and node.expressions:
            return _joined("OR", [self._test("=", node.this, each) for each in node.expressions])
        if kind not in _OPERATORS:
            _refuse(_PREDICATES)
        sign = _OPERATORS[kind]
        if type(node.this) is exp.Column:
            return self._test(sign, node.this, node.expression)
        return self._test(_MIRRORED.get(sign, sign), node.expression, node.this)

    def _test(self, sign: str, column: Any, literal: Any) -> Condition:
        name = self._column(column)
        kind, text = self._policy.columns[name].kind, _literal_text(literal)
        if kind == "text":
            if sign in _MIRRORED:
                _refuse(f'{name!r} is text, which has no order; the policy can say as = "number"')
            return sign, fold(name), fold(text)
        try:
            value = (
                float(text) if kind == "number" else seconds(datetime.fromisoformat(text.strip()))
            )
        except (ValueError, OverflowError):
            value = math.nan
        if not math.isfinite(value):
            wanted = "a number" if kind == "number" else "a date such as '2024-01-31'"
            _refuse(f"{name!r} can only be compared with {wanted}")
        return sign, fold(name), value + 0.0


def _joined(word: str, conditions: list[Condition]) -> Condition:
    flat = {part for each in conditions for part in (each[1:] if each[0] == word else [each])}
    return flat.pop() if len(flat) == 1 else (word, *sorted(flat, key=repr))


def _literal_text(node: Any) -> str:
    if type(node) is exp.Cast and node.to.is_type(*exp.DataType.TEMPORAL_TYPES):
        node = node.this
    if type(node) is exp.Neg and type(node.this) is exp.Literal and not node.this.is_string:
        return f"-{node.this.this}"
    if type(node) is exp.Column:
        _refuse("a column is compared only with a literal, and text goes in 'single quotes'")
    if type(node) not in (exp.Literal, exp.Boolean):
        _refuse(_PREDICATES)
    return str(node.this)


def seconds(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
