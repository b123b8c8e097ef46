"""A policy and its ledger: price a query, charge for it, and only then give the answers."""

import contextlib
import math
from dataclasses import astuple, dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

from hideleaf.core.guarantee import Guarantee, as_written, rounded_up
from hideleaf.core.ledger import Ledger, open_ledger
from hideleaf.guard._answer import WITHHELD, Answer, QueryResult
from hideleaf.guard._cautions import cautions
from hideleaf.guard._classical import check_size, controlled
from hideleaf.guard._forecasts import expected_error
from hideleaf.guard._keys import ledger_key
from hideleaf.guard._lookups import LookupTable
from hideleaf.guard._measuring import Measurement, Measurer, listed_groups
from hideleaf.guard._policy import MAX_EPSILON, MIN_EPSILON, read_policy
from hideleaf.guard._presenting import Presenter
from hideleaf.guard._rows import ClearRows
from hideleaf.guard._sql import parse
from hideleaf.guard._statement import ROWS, Aggregate, QueryRefusedError, Statement, refuse
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.output import PathName

_LEAST_DELTA = 1e-100
_DRAFTED = "the ranges, values and bounds that the policy took from the table"


class OverBudgetError(QueryRefusedError):
    pass


@dataclass(frozen=True)
class PricedQuery:
    sql: str
    statement: Statement
    price: Fraction
    """Of each aggregate."""


class Desk:
    def __init__(self, policy: PathName, ledger: PathName | None, table: object = None) -> None:
        self.policy, home = read_policy(policy), Path(policy).resolve()
        self.ledger = Path(ledger or home.parent / (self.policy.ledger or f"{home.stem}.ledger"))
        self.lookup_files = {n: home.parent / file for n, file in self.policy.lookups.items()}
        self.lookups = {fold(name): LookupTable(path) for name, path in self.lookup_files.items()}
        first = table[0] if isinstance(table, list | tuple) and table else table
        file = Path(first).name if isinstance(first, str | Path) else ""
        self.table_names = [
            name for name in (file.partition(".")[0], Path(file).stem, file) if name
        ]

    def question(self, sql: str, epsilon: float | None) -> PricedQuery:
        """Refuse whatever can be refused without the table."""
        if self.policy.method == "classical" and epsilon is not None:
            raise HideleafError("a classical policy adds no noise, so it takes no `epsilon=`")
        if epsilon is not None and not MIN_EPSILON <= epsilon <= MAX_EPSILON:
            raise QueryRefusedError(f"`epsilon=` must be from {MIN_EPSILON} to {MAX_EPSILON:,.0f}")
        statement = parse(sql, self.policy, self.lookups, self.table_names)
        check_size(self.policy, statement)
        noisy = self.policy.method == "noise"
        return PricedQuery(sql, statement, as_written((epsilon or self.policy.epsilon) * noisy))

    def open(self, rows: ClearRows | None) -> contextlib.AbstractContextManager[Ledger]:
        policy = self.policy
        terms = {"method": policy.method, "person": policy.person and fold(policy.person)}
        return open_ledger(self.ledger, terms, rows.snapshot.digests if rows else {})

    def left(self, book: Ledger, researcher: str | None) -> Fraction:
        if researcher is None:
            return book.remaining()
        own = as_written(self.policy.researchers[researcher]) - book.spent_by.get(researcher, 0)
        return max(Fraction(0), min(own, book.remaining()))

    def answer(
        self, rows: ClearRows, question: PricedQuery, *, cost: bool, researcher: str | None = None
    ) -> QueryResult:
        policy, statement, price = self.policy, question.statement, question.price
        keys = {each: ledger_key(policy, statement, each, price) for each in statement.aggregates}
        with self.open(rows) as book:
            # A server states the budget once, so that it cannot undo a later, lower one.
            if researcher is None:
                book.set_budget("policy", policy.budget or 0)
            found = {each: _recalled(e) for each, key in keys.items() if (e := book.recall(key))}
            new = [each for each in keys if each not in found]
            charge, left = price * len(new), self.left(book, researcher)
            if charge > left and not cost:
                raise OverBudgetError(
                    f"this query costs epsilon {float(charge):g}, and the budget has "
                    f"{float(left):g} left; ask for fewer aggregates, or lower `epsilon=`"
                )
            delta = self._delta(book, price) if statement.finds_groups and ROWS in new else 0.0
            if new and not cost:
                self._measure(rows, question, new, found, delta, book)
                for each in new:
                    paid = self.guarantee(price, found[each].delta)
                    book.charge(
                        keys[each], paid, researcher, query=question.sql, **_stored(found[each])
                    )
                left -= charge
        searched = found.get(ROWS) if statement.finds_groups else None
        cells = searched.groups if searched else listed_groups(statement)
        answers = {each: measured.answers for each, measured in found.items()}
        groups = [] if cost else Presenter(policy, statement, cells, answers).groups()
        if policy.method == "classical":
            return QueryResult(groups, None, None, None)
        return QueryResult(
            groups,
            "differential privacy",
            float(charge),
            float(left),
            self.guarantee(price * len(keys), searched.delta if searched else delta),
            {
                name: expected_error(policy, statement, each, price)
                for each, name in statement.aggregates.items()
            },
            list(cautions(policy, statement, price, found, delta)),
        )

    def _delta(self, book: Ledger, price: Fraction) -> float:
        """A search takes the same part of the delta that is left as of the epsilon that is left."""
        part = price / max(price, book.remaining())
        exact = (as_written(self.policy.delta) - book.delta_of_queries) * part
        if exact < _LEAST_DELTA:
            refuse("the policy's `delta` is spent, so GROUP BY needs listed `values`")
        unit = Fraction(10) ** (math.floor(math.log10(exact)) - 1)
        return float(exact // unit * unit)

    def guarantee(self, epsilon: Fraction, delta: float) -> Guarantee | None:
        if self.policy.method == "classical":
            return None
        uncovered = [_DRAFTED] * self.policy.drafted
        return Guarantee("central", rounded_up(epsilon), delta, self.policy.unit, uncovered)

    def _measure(
        self,
        rows: ClearRows,
        question: PricedQuery,
        new: list[Aggregate],
        found: dict[Aggregate, Measurement],
        delta: float,
        book: Ledger,
    ) -> None:
        statement = question.statement
        if self.policy.method == "classical":
            earlier = self._answered(book) if self.policy.max_overlap is not None else []
            answers = controlled(rows, self.policy, statement, new, earlier, book.secret)
            found |= {each: Measurement(answers[each]) for each in new}
            return
        measurer = Measurer(rows, self.policy, statement, question.price)
        if delta:
            found[ROWS] = measurer.find_groups(delta)
        groups = found[ROWS].groups if statement.finds_groups else listed_groups(statement)
        found |= {each: measurer.measure(each, groups) for each in new if each not in found}

    def _answered(self, book: Ledger) -> list[Statement]:
        entries = (each for each in book.entries() if "query" in each)
        texts = {each["query"] for each in entries if set(_recalled(each).answers) - {WITHHELD}}
        try:
            return [parse(text, self.policy, self.lookups, None) for text in texts]
        except HideleafError:
            raise HideleafError(
                "`max_overlap` needs the columns of every query in the ledger; restore them in "
                "the policy"
            ) from None


def _stored(measured: Measurement) -> dict[str, Any]:
    about = {name: value for name, value in vars(measured).items() if value and name != "delta"}
    return about | {"answers": list(map(astuple, measured.answers))}


def _recalled(entry: dict[str, Any]) -> Measurement:
    return Measurement(
        [Answer(value, ends and tuple(ends), note) for value, ends, note in entry["answers"]],
        entry.get("rows_each"),
        entry.get("cut", 0.0),
        list(map(tuple, entry.get("groups", ()))),
        entry.get("threshold"),
        float(Fraction(entry.get("delta", 0))),
    )
