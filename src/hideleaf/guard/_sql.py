"""Read a query against an allow-list. None of its text goes on to a database."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import sqlglot
from sqlglot import exp

from hideleaf.guard._aggregates import is_aggregate, read_aggregate
from hideleaf.guard._expressions import Expression
from hideleaf.guard._lookups import LookupTable
from hideleaf.guard._policy import MAX_GROUPS, Policy
from hideleaf.guard._ranges import public_keys
from hideleaf.guard._scope import Scope
from hideleaf.guard._statement import ROWS, Aggregate, Grouping, Ordering, Statement, refuse
from hideleaf.guard._terms import TermReader, check_terms, has_only, joined, unsupported, written
from hideleaf.spec.canonical import fold

MAX_QUERY_CHARACTERS = 10_000
MAX_AGGREGATES = 32
MAX_GROUP_COLUMNS = 16
MAX_NAME_CHARACTERS = 1000

_SHAPE = (
    "a query is SELECT aggregates FROM t, with an optional JOIN, WHERE, GROUP BY, HAVING, "
    "ORDER BY and LIMIT"
)
_CLAUSES = "expressions", "from", "from_", "joins", "where", "group", "having", "order", "limit"


def parse(
    text: str, policy: Policy, lookups: Mapping[str, LookupTable], names: Collection[str] | None
) -> Statement:
    """`names` is what the table may be called besides t, or None for anything."""
    if len(text) > MAX_QUERY_CHARACTERS:
        refuse(f"it is over the limit of {MAX_QUERY_CHARACTERS:,} characters")
    try:
        text.encode()
        # sqlglot logs other statements as it falls back on them, so they are turned away first.
        tokens = sqlglot.tokenize(text, read="duckdb")
        if not tokens or tokens[0].token_type != sqlglot.TokenType.SELECT:
            refuse(f"it starts with {tokens[0].text[:20]}; {_SHAPE}" if tokens else _SHAPE)
        if any(token.token_type == sqlglot.TokenType.SEMICOLON for token in tokens[:-1]):
            refuse("give one statement at a time")
        select: Any = sqlglot.parse(text, read="duckdb")[0]
        if type(select) is not exp.Select:
            refuse(f"{select.key.upper()} is not supported; {_SHAPE}")
        for clause, given in select.args.items():
            if given and clause not in (*_CLAUSES, "offset"):
                refuse(f"{clause.strip('_').upper()} is not supported; {_SHAPE}")
        source = select.args.get("from_") or select.args.get("from")
        scope = Scope(policy, source and source.this, names)
        return _StatementParser(policy, scope).statement(select, lookups)
    except (sqlglot.errors.SqlglotError, UnicodeError):
        refuse(f"it is not valid SQL; {_SHAPE}")
    except RecursionError:
        refuse("it is nested too deeply")


class _StatementParser:
    def __init__(self, policy: Policy, scope: Scope) -> None:
        self._policy, self._scope = policy, scope
        self._of_rows, self._of_groups = TermReader(self._row_leaf), TermReader(self._group_leaf)
        self._aggregates: dict[Aggregate, str] = {}
        self._shown: dict[str, Expression] = {}
        self._terms = 0

    def _counted(self, term: Expression) -> Expression:
        self._terms += term.size
        check_terms(self._terms)
        return term

    def statement(self, select: Any, lookups: Mapping[str, LookupTable]) -> Statement:
        for join in select.args.get("joins") or ():
            self._scope.join(join, lookups, self._of_rows.read)
        tests = list(self._scope.conditions)
        if clause := select.args.get("where"):
            tests.append(self._of_rows.of_kind("truth", clause.this))
        for item in select.expressions:
            self._select(item)
        groups = self._groups(select.args.get("group"))
        clause = select.args.get("having")
        having = clause and self._of_groups.of_kind("truth", clause.this)
        order = self._order(select.args.get("order"))
        if not 1 <= len(self._aggregates) <= MAX_AGGREGATES:
            refuse(f"select from 1 to {MAX_AGGREGATES} aggregates, such as count(*) or avg(x)")
        if any(each.keys is None for each in groups):
            # The noisy count of rows decides which groups are shown, so it is measured first.
            self._aggregates = {ROWS: "count(*)"} | self._aggregates
        leaves = {
            each.expression: Expression("GROUP", each.expression.kind, value=place)
            for place, each in enumerate(groups)
        }
        skipped = self._whole_number(select.args.get("offset")) or 0
        limit = self._whole_number(select.args.get("limit"))
        return Statement(
            self._aggregates,
            joined("AND", tests) if tests else None,
            groups,
            {name: _over_groups(term, leaves) for name, term in self._shown.items()},
            having and _over_groups(having, leaves),
            tuple(replace(o, expression=_over_groups(o.expression, leaves)) for o in order),
            slice(skipped, None if limit is None else skipped + limit),
            self._scope.spellings | self._of_rows.spellings | self._of_groups.spellings,
        )

    def _row_leaf(self, node: Any) -> Expression | None:
        if is_aggregate(node):
            refuse(f"{written(node)[:80]} cannot be in WHERE, ON or another aggregate")
        return self._scope.column(node) if type(node) is exp.Column else None

    def _group_leaf(self, node: Any) -> Expression | None:
        if type(node) is exp.Column:
            return (not self._scope.knows(node) and self._alias(node)) or self._scope.column(node)
        if not is_aggregate(node):
            return None
        aggregate = read_aggregate(node, self._of_rows, self._scope, self._policy)
        self._aggregates.setdefault(aggregate, _usual_name(node, aggregate))
        size = 1 + sum(each.size for each in aggregate.arguments)
        return Expression("AGGREGATE", "number", value=aggregate, size=size)

    def _alias(self, node: Any) -> Expression | None:
        named = {fold(name): term for name, term in self._shown.items()}
        return named.get(fold(node.name)) if type(node) is exp.Column and not node.table else None

    def _select(self, item: Any) -> None:
        node = item.unalias()
        term = self._counted(self._of_groups.read(node))
        if has_aggregate(term) and term.kind not in ("number", "truth"):
            refuse(f"{written(node)[:80]} is not a number")
        usual = node.name if type(node) is exp.Column else written(node)
        if term.operation == "AGGREGATE":
            usual = _usual_name(node, term.value)
        self._show(item.alias or (term.value if term.operation == "COLUMN" else usual), term)

    def _show(self, name: str, term: Expression) -> None:
        if name in self._shown:
            refuse(f"two results are called {name!r}; rename one with AS")
        self._shown[name] = term

    def _by_place(self, node: Any) -> Expression | None:
        if type(node) is not exp.Literal:
            return None
        found = {str(place): term for place, term in enumerate(self._shown.values(), 1)}
        return found.get(written(node)) or refuse(f"there is no result number {written(node)[:20]}")

    def _groups(self, clause: Any) -> tuple[Grouping, ...]:
        if clause is None:
            return ()
        if not has_only(clause, "expressions", "all"):
            unsupported(clause)
        terms = [x for x in self._shown.values() if clause.args.get("all") and not has_aggregate(x)]
        for node in clause.expressions:
            terms.append(term := self._counted(self._by_place(node) or self._of_groups.read(node)))
            if has_aggregate(term):
                refuse("an aggregate cannot be in GROUP BY")
            if not any(term in each.parts() for each in self._shown.values()):
                self._show(term.value if term.operation == "COLUMN" else written(node), term)
        terms = sorted(
            set(terms), key=lambda x: fold(x.value) if x.operation == "COLUMN" else repr(x)
        )
        groups = tuple(Grouping(term, public_keys(term, self._policy)) for term in terms)
        for each in groups:
            self._check_group(each)
        if math.prod(len(each.keys or [0]) for each in groups) > MAX_GROUPS:
            refuse(f"it has over {MAX_GROUPS:,} groups")
        if sum(each.keys is None for each in groups) > MAX_GROUP_COLUMNS:
            refuse(f"it groups by over {MAX_GROUP_COLUMNS} columns")
        # Were the found groups too large to store, the failure would tell their number for free.
        if any(each.keys is None for each in groups) and (
            sum(map(_longest_public_text, terms)) > MAX_NAME_CHARACTERS
        ):
            refuse(f"its own text could name a group with over {MAX_NAME_CHARACTERS:,} characters")
        return groups

    def _check_group(self, group: Grouping) -> None:
        term, classical = group.expression, self._policy.method == "classical"
        if classical and term.operation != "COLUMN":
            refuse('GROUP BY an expression needs method = "noise"')
        if group.keys is None and (classical or not self._policy.delta):
            if term.operation == "COLUMN":
                refuse(f"GROUP BY needs the `values` of {term.value!r} in the policy")
            refuse("GROUP BY this expression needs a `delta` above 0 in the policy")

    def _order(self, clause: Any) -> list[Ordering]:
        return [
            Ordering(
                self._counted(
                    self._by_place(each.this)
                    or self._alias(each.this)
                    or self._of_groups.read(each.this)
                ),
                bool(each.args.get("desc")),
                bool(each.args.get("nulls_first")),
            )
            for each in (clause.expressions if clause else ())
        ]

    @staticmethod
    def _whole_number(clause: Any) -> int | None:
        if clause is None:
            return None
        text = written(clause.expression) if has_only(clause, "expression") else ""
        return int(text) if re.fullmatch("[0-9]{1,18}", text) else unsupported(clause)


def has_aggregate(term: Expression) -> bool:
    return any(each.operation == "AGGREGATE" for each in term.parts())


def _longest_public_text(term: Expression) -> int:
    if term.kind != "text" or term.operation == "COLUMN":
        return 0
    if term.operation in ("VALUE", "LOOKUP"):
        texts = [term.value] if term.operation == "VALUE" else term.value.values
        return max((len(text or "") for text in texts), default=0)
    return max(map(_longest_public_text, term.arguments))


def _usual_name(node: Any, aggregate: Aggregate) -> str:
    plain = all(each.operation == "COLUMN" for each in aggregate.arguments)
    if plain and aggregate.function in ("count", "sum", "avg"):
        return (
            f"{aggregate.function}({aggregate.arguments[0].value if aggregate.arguments else '*'})"
        )
    return written(node)


def _over_groups(term: Expression, leaves: Mapping[Expression, Expression]) -> Expression:
    """Return a term that reads only released figures, and never a row."""
    if term in leaves:
        return leaves[term]
    if term.operation == "COLUMN":
        refuse(f"{term.value!r} must be in GROUP BY, or inside an aggregate")
    return replace(term, arguments=tuple(_over_groups(each, leaves) for each in term.arguments))
