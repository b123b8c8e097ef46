"""Read an aggregate, and find the public range of each of its arguments."""

from typing import Any

from sqlglot import exp

from hideleaf.guard._expressions import Expression
from hideleaf.guard._moments import STATISTICS
from hideleaf.guard._policy import Policy
from hideleaf.guard._ranges import Span, declared_span
from hideleaf.guard._scope import Scope
from hideleaf.guard._statement import ROWS, Aggregate, refuse
from hideleaf.guard._terms import TermReader, apply, has_only, number, unsupported, written

MAX_SPAN = 1e30
_FUNCTIONS = {
    **{name.replace("_", ""): name for name in (*STATISTICS, "count", "sum", "median")},
    **dict.fromkeys(["quantile", "quantilecont", "quantiledisc"], "quantile"),
    **dict.fromkeys(["percentilecont", "percentiledisc"], "quantile"),
    "countif": "count_if",
    "mean": "avg",
    "stddev": "stddev_samp",
    "variance": "var_samp",
    "variancepop": "var_pop",
    "wavg": "weighted_avg",
}


def _function_of(node: Any) -> str | None:
    return _FUNCTIONS.get(
        node.name.lower().replace("_", "") if node.key == "anonymous" else node.key
    )


def is_aggregate(node: Any) -> bool:
    return isinstance(node, exp.AggFunc | exp.Filter | exp.WithinGroup) or bool(_function_of(node))


def read_aggregate(node: Any, terms: TermReader, scope: Scope, policy: Policy) -> Aggregate:
    call = node.this if type(node) is exp.Filter else node
    only = terms.of_kind("truth", node.expression.this) if call is not node else None
    function, nodes = _call(call)
    aggregate = _aggregate(function, nodes, terms, scope, policy) or unsupported(call)
    if only:
        first, *others = aggregate.arguments or [number(1)]
        chosen = apply("CASE", first.kind, only, first, Expression("VALUE", first.kind))
        aggregate = Aggregate(
            aggregate.function, (chosen, *others), aggregate.spans, aggregate.share
        )
    plain = all(each.operation == "COLUMN" for each in aggregate.arguments)
    # An expression could pick out one row from a set that passes for large.
    if policy.method == "classical" and not (
        plain and aggregate.function in ("count", "sum", "avg")
    ):
        refuse(f'{written(node)[:80]} needs method = "noise"')
    return aggregate


def _call(node: Any) -> tuple[str, list[Any]]:
    if type(node) is exp.WithinGroup and _function_of(node.this) == "quantile":
        order = node.expression.expressions
        if len(order) == 1 and not order[0].args.get("desc"):
            return "quantile", [order[0].this, node.this.this]
    if node.key in ("min", "max"):
        refuse(f"{node.key} is one person's value; ask for a quantile, such as quantile(x, 0.99)")
    function = _function_of(node) or unsupported(node)
    if node.key == "anonymous":
        return function, node.expressions
    if not has_only(node, "this", "expression", "quantile", "big_int", "null_on_zero_variance"):
        unsupported(node)
    return function, [
        x for part in ("this", "expression", "quantile") if (x := node.args.get(part))
    ]


def _aggregate(
    function: str, nodes: list[Any], terms: TermReader, scope: Scope, policy: Policy
) -> Aggregate | None:
    if function == "count":
        return _count(nodes[0], terms, scope) if len(nodes) == 1 else None if nodes else ROWS
    if function == "count_if" and len(nodes) == 1:
        test, nothing = terms.of_kind("truth", nodes[0]), Expression("VALUE", "number")
        return Aggregate("count", (apply("CASE", "number", test, number(1), nothing),))
    share = 0.5 if function == "median" else None
    if function == "quantile" and len(nodes) == 2:
        *nodes, last = nodes
        given = terms.of_kind("number", last)
        if not (given.operation == "VALUE" and 0.001 <= (share := given.value or 0) <= 0.999):
            refuse("a quantile's share is a number from 0.001 to 0.999")
    elif function == "quantile":
        return None
    if len(nodes) != (len(STATISTICS[function].degrees) if function in STATISTICS else 1):
        return None
    arguments = tuple(terms.of_kind("number", each) for each in nodes)
    if policy.method == "classical":
        return Aggregate(function, arguments)
    spans = [_span(*pair, policy) for pair in zip(nodes, arguments, strict=True)]
    if function == "weighted_avg":
        spans[1] = 0.0, max(spans[1][1], 0.0)
    return Aggregate("quantile" if share else function, arguments, tuple(spans), share)


def _count(node: Any, terms: TermReader, scope: Scope) -> Aggregate | None:
    if type(node) is exp.Literal or (type(node) is exp.Star and has_only(node)):
        return ROWS
    if type(node) is not exp.Distinct:
        hidden_id = scope.is_person(node) and not scope.knows(node)
        return ROWS if hidden_id else Aggregate("count", (terms.read(node),))
    if len(node.expressions) != 1:
        return None
    if scope.is_person(node.expressions[0]):
        return Aggregate("people")
    return Aggregate("distinct", (terms.read(node.expressions[0]),))


def _span(node: Any, argument: Expression, policy: Policy) -> Span:
    low, high = declared_span(argument, policy)
    if not -MAX_SPAN <= low <= high <= MAX_SPAN:
        if argument.operation == "COLUMN":
            refuse(f"the policy gives no `range` for {argument.value!r}")
        refuse(
            f"{written(node)[:80]} has no known range; bound it, as in least(greatest(x, 0), 100)"
        )
    return low, high
