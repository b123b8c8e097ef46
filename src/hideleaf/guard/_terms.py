"""Turn sqlglot's expressions into ours, against an allow-list."""

import math
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, NoReturn

from sqlglot import exp

from hideleaf.guard._cells import seconds
from hideleaf.guard._expressions import Expression, Kind
from hideleaf.guard._statement import refuse
from hideleaf.spec.canonical import fold

MAX_TERMS, MAX_DEPTH, MAX_PATTERN_CHARACTERS = 20_000, 100, 200
NULL = Expression("VALUE", "number")

_COMPARISONS = {"eq": "=", "neq": "<>", "lt": "<", "lte": "<=", "gt": ">", "gte": ">="}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_BINARY = {"add": "+", "sub": "-", "mul": "*", "div": "/", "mod": "%", "pow": "power"}
_UNARY = {"abs", "ceil", "exp", "floor", "ln", "sqrt"}
_WANTED = {
    "number": "a number",
    "text": "text",
    "date": "a date such as '2024-01-31'",
    "truth": "a condition",
}


def has_only(node: Any, *parts: str) -> bool:
    return all(part in parts or not value for part, value in node.args.items())


def written(node: Any) -> str:
    return str(node.sql("duckdb", normalize_functions="lower", comments=False))


def unsupported(node: Any) -> NoReturn:
    refuse(f"{written(node)[:80]} is not supported")


def check_terms(count: int) -> None:
    """IN, BETWEEN and aliases repeat a part, so a short query could stand for a vast one."""
    if count > MAX_TERMS:
        refuse(f"written out, it has over {MAX_TERMS:,} terms")


def apply(operation: str, kind: Kind, *arguments: Expression, value: Any = None) -> Expression:
    size = 1 + sum(each.size for each in arguments)
    depth = 1 + max(each.depth for each in arguments)
    check_terms(size)
    if depth > MAX_DEPTH:
        refuse("it is nested too deeply")
    return Expression(operation, kind, arguments, value, size, depth)


def joined(word: str, conditions: Sequence[Expression]) -> Expression:
    check_terms(sum(each.size for each in conditions))
    flat = {term for each in conditions for term in each.terms(word)}
    return flat.pop() if len(flat) == 1 else apply(word, "truth", *sorted(flat, key=repr))


def is_present(term: Expression) -> Expression:
    return apply("NOT", "truth", apply("IS NULL", "truth", term))


def number(value: float) -> Expression:
    return Expression("VALUE", "number", value=value + 0.0)


class TermReader:
    def __init__(self, resolve: Callable[[Any], Expression | None]) -> None:
        """`resolve` reads columns and aggregates, and returns None for any other node."""
        self._resolve = resolve
        self._known: dict[int, tuple[Any, Expression]] = {}
        self.spellings: dict[str, str] = {}

    def read(self, node: Any) -> Expression:
        if id(node) not in self._known:
            self._known[id(node)] = node, self._read(node)
        return self._known[id(node)][1]

    def _read(self, node: Any) -> Expression:
        if found := self._resolve(node):
            return found
        key = node.key
        if key in _COMPARISONS:
            return self._compare(_COMPARISONS[key], node.this, node.expression)
        if key in _BINARY:
            return self._arithmetic(_BINARY[key], node)
        if key in _UNARY and has_only(node, "this"):
            return apply(key, "number", self.of_kind("number", node.this))
        if key in ("and", "or"):
            return joined(key.upper(), [self.of_kind("truth", each) for each in node.flatten()])
        if key in ("coalesce", "greatest", "least"):
            terms = self._alike([node.this, *node.expressions])
            if key != "coalesce" and terms[0].kind == "text":
                unsupported(node)
            return apply(key, _common_kind(terms), *terms)
        found = self._value(node) or self._test(node) or self._function(node) or unsupported(node)
        return apply("NOT", "truth", found) if node.args.get("negate") else found

    def of_kind(self, kind: Kind, node: Any) -> Expression:
        return self._converted(kind, node, self.read(node))

    def _converted(self, kind: Kind, node: Any, term: Expression) -> Expression:
        """A literal takes the kind of what it meets. Nothing else is ever converted."""
        if term.kind == kind or (term.kind, kind) == ("truth", "number"):
            return term
        if term.operation == "VALUE" and term.value is None:
            return Expression("VALUE", kind)
        if (text := _literal_text(node)) is not None and kind != "truth":
            return self._literal(kind, text)
        declarable = term.operation == "COLUMN" and kind in ("number", "date")
        hint = f'; the policy can say as = "{kind}"' if declarable else ""
        return refuse(f"{written(node)[:80]} is not {_WANTED[kind]}{hint}")

    def _alike(self, nodes: Sequence[Any]) -> list[Expression]:
        terms = list(map(self.read, nodes))
        leader = max(
            terms, key=lambda t: (t.operation != "VALUE", t.value is not None, t.kind == "date")
        )
        kinds = {term.kind for term in terms if term != NULL}
        kind = "number" if kinds == {"truth", "number"} else leader.kind
        return [self._converted(kind, *pair) for pair in zip(nodes, terms, strict=True)]

    def _literal(self, kind: Kind, text: str) -> Expression:
        if kind == "text":
            self.spellings[fold(text)] = text
            return Expression("VALUE", kind, value=fold(text))
        try:
            value = (
                float(text) if kind == "number" else seconds(datetime.fromisoformat(text.strip()))
            )
        except (ValueError, OverflowError):
            value = math.nan
        if not math.isfinite(value):
            refuse(f"{text[:80]!r} is not {_WANTED[kind]}")
        return Expression("VALUE", kind, value=value + 0.0)

    def _value(self, node: Any) -> Expression | None:
        match node.key:
            case "paren":
                return self.read(node.this)
            case "null":
                return NULL
            case "boolean":
                return Expression("VALUE", "truth", value=float(node.this))
            case "literal":
                return self._literal("text" if node.is_string else "number", node.this)
            case "neg":
                term = self.of_kind("number", node.this)
                is_number = term.operation == "VALUE" and term.value is not None
                return number(-term.value) if is_number else apply("-", "number", number(0), term)
        return None

    def _compare(self, sign: str, left: Any, right: Any) -> Expression:
        first, second = self._alike([left, right])
        if first.kind == "text" and sign in _MIRRORED:
            name = written(right if first.operation == "VALUE" else left)[:80]
            refuse(f'{name} is text, which has no order; the policy can say as = "number"')
        if first.operation == "VALUE":
            sign, first, second = _MIRRORED.get(sign, sign), second, first
        return apply(sign, "truth", first, second)

    def _test(self, node: Any) -> Expression | None:
        match node.key:
            case "not":
                return apply("NOT", "truth", self.of_kind("truth", node.this))
            case "is" if type(node.expression) is exp.Null:
                return apply("IS NULL", "truth", self.read(node.this))
            case "between" if has_only(node, "this", "low", "high"):
                ends = (">=", node.args["low"]), ("<=", node.args["high"])
                return joined("AND", [self._compare(sign, node.this, end) for sign, end in ends])
            case "in" if has_only(node, "this", "expressions") and node.expressions:
                return joined("OR", [self._compare("=", node.this, x) for x in node.expressions])
            case "like" | "ilike":
                pattern = self.of_kind("text", node.expression).value
                if not node.expression.is_string or len(pattern) > MAX_PATTERN_CHARACTERS:
                    refuse(f"LIKE takes a 'pattern' of up to {MAX_PATTERN_CHARACTERS} characters")
                return apply("LIKE", "truth", self.of_kind("text", node.this), value=pattern)
        return None

    def _arithmetic(self, sign: str, node: Any) -> Expression:
        first = self.read(node.this)
        if sign == "-" and first.kind == "date":
            apart = apply("-", "number", first, self.of_kind("date", node.expression))
            return apply("/", "number", apart, number(86_400))
        first = self._converted("number", node.this, first)
        return apply(sign, "number", first, self.of_kind("number", node.expression))

    def _function(self, node: Any) -> Expression | None:
        match node.key:
            case "case":
                return self._case(node.this, node.args["ifs"], node.args.get("default"))
            case "if":
                return self._case(None, [node], node.args.get("false"))
            case "nullif":
                term, same = self.read(node.this), self._compare("=", node.this, node.expression)
                return apply("CASE", term.kind, same, Expression("VALUE", term.kind), term)
            case "intdiv":
                return apply("trunc", "number", self._arithmetic("/", node))
            case "round" if has_only(node, "this", "decimals", "casts_non_integer_decimals"):
                digits = self.of_kind("number", node.args.get("decimals") or exp.Literal.number(0))
                if digits.operation == "VALUE" and digits.value in range(-15, 16):
                    return apply("round", "number", self.of_kind("number", node.this), digits)
            case "log" if not node.expression or written(node.this) == "10":
                return apply(
                    "log10", "number", self.of_kind("number", node.expression or node.this)
                )
            case "lower" | "upper" | "trim" if has_only(node, "this"):
                return self.of_kind("text", node.this)
            case "year" | "month":
                return apply(node.key, "number", self.of_kind("date", node.this))
            case "extract" if node.name.lower() in ("year", "month"):
                return apply(node.name.lower(), "number", self.of_kind("date", node.expression))
            case "cast" | "trycast":
                return self._cast(node)
        return None

    def _case(self, subject: Any, branches: Sequence[Any], default: Any) -> Expression:
        *outcomes, last = self._alike([*(b.args["true"] for b in branches), default or exp.Null()])
        tests = [
            self._compare("=", subject, each.this) if subject else self.of_kind("truth", each.this)
            for each in branches
        ]
        pairs = (term for pair in zip(tests, outcomes, strict=True) for term in pair)
        return apply("CASE", _common_kind([*outcomes, last]), *pairs, last)

    def _cast(self, node: Any) -> Expression | None:
        if node.to.is_type(*exp.DataType.TEMPORAL_TYPES) and node.this.is_string:
            return self.of_kind("date", node.this)
        if node.to.is_type(*exp.DataType.INTEGER_TYPES):
            return apply("rint", "number", self.of_kind("number", node.this))
        if node.to.is_type(*exp.DataType.REAL_TYPES):
            return apply("+", "number", self.of_kind("number", node.this), number(0))
        return None


def _common_kind(terms: Sequence[Expression]) -> Kind:
    """Only truths and numbers can be mixed."""
    return terms[0].kind if len({each.kind for each in terms}) == 1 else "number"


def _literal_text(node: Any) -> str | None:
    if type(node) is exp.Cast and node.to.is_type(*exp.DataType.TEMPORAL_TYPES):
        node = node.this
    if type(node) is exp.Neg and type(node.this) is exp.Literal and not node.this.is_string:
        return f"-{node.this.this}"
    return str(node.this) if type(node) in (exp.Literal, exp.Boolean) else None
