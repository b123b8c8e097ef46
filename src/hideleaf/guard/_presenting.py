"""From released figures to a result: arithmetic, HAVING, ORDER BY and LIMIT. No row is read."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.guard._answer import Answer, Group
from hideleaf.guard._expressions import Calculator, Expression, Key, Vocabulary
from hideleaf.guard._measuring import in_order
from hideleaf.guard._policy import Policy
from hideleaf.guard._ranges import ANY, Span, span
from hideleaf.guard._rows import GroupKeys
from hideleaf.guard._sql import has_aggregate
from hideleaf.guard._statement import ROWS, Aggregate, Statement
from hideleaf.spec.canonical import spell


class Presenter:
    def __init__(
        self,
        policy: Policy,
        statement: Statement,
        keys: Sequence[GroupKeys],
        answers: Mapping[Aggregate, list[Answer]],
    ) -> None:
        self._policy, self._statement, self._keys, self._answers = policy, statement, keys, answers
        self._words = Vocabulary()
        self._evaluate = Calculator(self._leaf, len(keys), self._words)

    def _leaf(self, leaf: Expression) -> Array:
        if leaf.operation == "GROUP":
            return self._words.encode(keys[leaf.value] for keys in self._keys)
        return self._words.encode(each.value for each in self._answers[leaf.value])

    def _values(self, term: Expression) -> list[Key]:
        return self._words.decode(self._evaluate(term), term.kind)

    def groups(self) -> list[Group]:
        shown = self._statement.shown
        by = {name: self._labels(term) for name, term in shown.items() if not has_aggregate(term)}
        answers = {name: self._column(term) for name, term in shown.items() if name not in by}
        return [
            Group({n: x[cell] for n, x in by.items()}, {n: x[cell] for n, x in answers.items()})
            for cell in self._cells()
        ]

    def _cells(self) -> list[int]:
        statement = self._statement
        cells = [cell for cell in range(len(self._keys)) if not self._is_vacant(cell)]
        if statement.having:
            passed = self._evaluate(statement.having) == 1
            cells = [cell for cell in cells if passed[cell]]
        leaves = [x for term in statement.shown.values() for x in term.parts()]
        for place in reversed([x.value for x in leaves if x.operation == "GROUP"]):
            found = sorted({keys[place] for keys in self._keys}, key=lambda key: in_order((key,)))
            ranks = {key: rank for rank, key in enumerate(statement.groups[place].keys or found)}
            cells.sort(key=[ranks[keys[place]] for keys in self._keys].__getitem__)
        for each in reversed(statement.order):
            values = self._values(each.expression)
            cells.sort(key=[in_order((x,)) for x in values].__getitem__, reverse=each.descending)
            cells.sort(key=[(x is None) != each.nulls_first for x in values].__getitem__)
        return cells[statement.rows]

    def _is_vacant(self, cell: int) -> bool:
        """Nobody listed the groups of an expression, so one that looks empty is left out."""
        if all(each.expression.operation == "COLUMN" for each in self._statement.groups):
            return False
        counted = [self._answers[ROWS]] if ROWS in self._answers else self._answers.values()
        answers = [each[cell] for each in counted]
        return all(x.value is None or (x.value == 0 and isinstance(x.value, int)) for x in answers)

    def _labels(self, term: Expression) -> list[str]:
        spelled: dict[Key, str] = {None: ""}
        if term.kind == "truth":
            spelled |= {0.0: "false", 1.0: "true"}
        spelled |= self._statement.spellings.items()
        source = (
            self._statement.groups[term.value].expression if term.operation == "GROUP" else term
        )
        if source.operation == "COLUMN":
            column = self._policy.columns[source.value]
            spelled = {None: ""} | dict(zip(column.group_keys, column.values or [], strict=True))
        plain = _date if term.kind == "date" else spell
        return [spelled[key] if key in spelled else plain(key) for key in self._values(term)]

    def _column(self, term: Expression) -> list[Answer]:
        if term.operation == "AGGREGATE":
            return self._answers[term.value]
        return [
            self._derived(term, cell, x) for cell, x in enumerate(self._evaluate(term).tolist())
        ]

    def _derived(self, term: Expression, cell: int, value: float) -> Answer:
        """The interval takes in every result that the parts' intervals allow."""

        def of_leaf(leaf: Expression) -> Span:
            if leaf.operation == "GROUP":
                key = self._keys[cell][leaf.value]
                return (key, key) if isinstance(key, float) else ANY
            answer = self._answers[leaf.value][cell]
            return answer.interval or (ANY if answer.value is None else (answer.value,) * 2)

        parts = [self._answers[x.value][cell] for x in term.parts() if x.operation == "AGGREGATE"]
        note = next((each.note for each in parts if each.note), None)
        exact = not any(each.interval for each in parts)
        if math.isnan(value):
            return Answer(None, note=note or ("empty" if exact else "too few"))
        if exact:
            return Answer(value, note=note)
        low, high = span(term, of_leaf)
        if not math.isfinite(high - low):
            return Answer(value, note="too few")
        return Answer(value, (min(low, value), max(high, value)), note)


def _date(seconds: object) -> str:
    moment = np.datetime64(math.floor(float(str(seconds))), "s")
    return str(moment).removesuffix("T00:00:00").replace("T", " ")
