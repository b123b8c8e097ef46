"""Name an answer in the ledger by everything that bears on it, and by nothing in the data.

These digests are stored, so the form of each that has been released never changes.
"""

import hashlib
from fractions import Fraction
from typing import Any

from hideleaf.guard._expressions import Expression, LookupPairs
from hideleaf.guard._policy import Policy
from hideleaf.guard._statement import Aggregate, Statement
from hideleaf.spec.canonical import fold
from hideleaf.spec.headers import canonical_json

_TESTS = "=", "<>", "<", "<=", ">", ">=", "IS NULL"


def ledger_key(policy: Policy, statement: Statement, aggregate: Aggregate, price: Fraction) -> str:
    def declared(term: Expression, *public: Any) -> list[Any]:
        if term.operation != "COLUMN":
            return [_spelled(term), *public]
        column = policy.columns[term.value]
        return [fold(term.value), column.kind, column.range, column.group_keys]

    arguments = [declared(each, aggregate.spans) for each in aggregate.arguments]
    controls = [policy.min_set, policy.max_overlap, policy.sample, policy.suppress_below]
    meaning = [
        [aggregate.function, aggregate.share] if aggregate.share else aggregate.function,
        arguments[0] if len(arguments) == 1 else arguments or None,
        statement.where and _spelled(statement.where),
        [declared(each.expression, each.keys) for each in statement.groups],
        [str(price), policy.rows_per_person, *controls],
        *([sorted(map(fold, policy.one_row_per))] if policy.one_row_per else []),
    ]
    return hashlib.sha256(canonical_json(meaning)).hexdigest()


def _spelled(term: Expression) -> tuple[Any, ...]:
    operation, arguments, value = term.operation, term.arguments, term.value
    if operation in ("AND", "OR", "NOT"):
        return operation, *sorted(map(_spelled, arguments), key=repr)
    if operation in _TESTS and [x.operation for x in arguments] in (
        ["COLUMN"],
        ["COLUMN", "VALUE"],
    ):
        return operation, fold(arguments[0].value), *(each.value for each in arguments[1:])
    value = value.digest if isinstance(value, LookupPairs) else value
    return operation, (term.kind, value), *map(_spelled, arguments)
