"""Results as tables and sentences, alike in the terminal and on the page."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from hideleaf.core.guarantee import statement
from hideleaf.guard._answer import Answer, ExpectedError, QueryResult
from hideleaf.guard._status import ColumnSchema, StatusResult


@dataclass(frozen=True)
class Listing:
    title: str
    header: list[str]
    rows: list[list[str]]


def answer_parts(result: QueryResult, cost: bool) -> Iterator[Listing | str]:
    if result.groups:
        header = [*result.groups[0].by, *result.groups[0].answers]
        rows = [[*each.by.values(), *map(_cell, each.answers.values())] for each in result.groups]
        yield Listing("", header, rows)
    elif not cost:
        yield "No group is left to show."
    yield from result.notes
    if result.cost is None or result.remaining is None:
        yield "Classical controls spend no budget, and give no formal guarantee."
    elif cost:
        rows = [[name, _margin(each)] for name, each in result.expected.items()]
        yield Listing("", ["aggregate", "expected 95% interval"], rows)
        verdict = ": not enough" if result.cost > result.remaining else ""
        yield f"This would cost epsilon {result.cost:g}, of {result.remaining:g} left{verdict}."
    else:
        paid = f"Charged epsilon {result.cost:g}" if result.cost else "Answered before, so free"
        yield f"With noise; 95% intervals in brackets. {paid}; {result.remaining:g} is left."
        yield statement(result.privacy)


def status_parts(status: StatusResult) -> Iterator[Listing | str]:
    yield Listing(
        "Budgets, in epsilon",
        ["who", "budget", "spent", "may still spend"],
        [
            [each.name, *(f"{x:g}" for x in (each.budget, each.spent, each.remaining))]
            for each in status.accounts
        ],
    )
    yield (
        f"An aggregate costs {status.epsilon:g} unless you name another price. "
        f"All users of the table have {status.remaining:g} left between them."
    )
    yield f"{statement(status.privacy)} This is for all answers together."
    rows = [[each.name, each.kind, _range(each), _values(each)] for each in status.columns]
    yield Listing(f"Columns of {status.table}", ["name", "kind", "range", "listed values"], rows)
    yield "In sums, means and the like, a value outside its range counts as the nearest end."
    if status.person:
        yield (
            f"The column {status.person} tells people apart, and up to "
            f"{status.rows_per_person:,} row(s) of each count in an aggregate."
        )
    if status.lookups:
        rows = [[name, ", ".join(columns)] for name, columns in status.lookups.items()]
        yield Listing("Public tables to join", ["name", "columns"], rows)
    if status.charges:
        rows = [
            [each.time or "", each.name, f"{each.epsilon:g}", " ".join(each.query.split())]
            for each in status.charges
        ]
        yield Listing("Latest charges", ["time", "who", "epsilon", "for"], rows)


def _range(column: ColumnSchema) -> str:
    return " to ".join(f"{end:.15g}" for end in column.range or ())


def _values(column: ColumnSchema) -> str:
    return ", ".join(value or "(missing)" for value in column.values or ())


def _margin(expected: ExpectedError) -> str:
    if expected.margin is None:
        return "no answer"
    rows = f" for a group of {expected.rows:,} rows, and less for more" if expected.rows else ""
    return f"±{float(f'{expected.margin:.2g}'):,.12g}{rows}"


def _cell(answer: Answer) -> str:
    if answer.value is None:
        return str(answer.note)
    note = f" {answer.note}" if answer.note else ""
    if not answer.interval:
        return f"{answer.value:,.12g}{note}"
    low, high = answer.interval
    # Digits far below the interval's width would only show noise.
    digits = max(0, 1 - math.floor(math.log10(high - low or 0.01)))
    digits = 0 if isinstance(answer.value, int) else digits
    return f"{answer.value:,.{digits}f} [{low:,.{digits}f} to {high:,.{digits}f}]{note}"
