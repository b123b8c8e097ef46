"""`guard query`: the table, the policy and the ledger, joined."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
from dataclasses import astuple, dataclass
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import pyarrow as pa

from hideleaf.core.guarantee import Guarantee, as_written, rounded_up
from hideleaf.core.ledger import Ledger, open_ledger
from hideleaf.core.tables import ReadOptions, TableLike, write_table
from hideleaf.guard._answer import WITHHELD, Answer
from hideleaf.guard._policy import MAX_EPSILON, MIN_EPSILON, Policy, read_policy
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.extras import require_extra
from hideleaf.spec.headers import canonical_json
from hideleaf.spec.options import require_range
from hideleaf.spec.output import PathName, check_output

if TYPE_CHECKING:
    from hideleaf.guard._engine import Engine
    from hideleaf.guard._sql import Aggregate, Statement


@dataclass(frozen=True)
class Group:
    """One group of a query, with its answers."""

    by: dict[str, str]
    answers: dict[str, Answer]


@dataclass(frozen=True)
class QueryResult:
    """The answers to a query, and what they cost."""

    groups: list[Group]
    """Empty if only the cost was asked for."""
    guarantee: str | None
    """The words `differential privacy`; None under the classical controls, as are the next two."""
    cost: float | None
    """The epsilon that this query is charged. What was answered before is free."""
    remaining: float | None
    """The budget that the ledger has left."""
    privacy: Guarantee | None = None
    """What covers these answers, recalled ones included. The budget covers all in the ledger."""


def query(
    table: TableLike,
    sql: str,
    *,
    policy: PathName,
    epsilon: float | None = None,
    cost: bool = False,
    output: PathName | None = None,
    ledger: PathName | None = None,
    **reading: Unpack[ReadOptions],
) -> QueryResult:
    """Answer counts, sums and means of a table under a policy, and record them in its ledger.

    Under the default method, all answers of one ledger together are differentially private at the
    policy's budget. docs/guard.md says what that does not cover.

    Args:
        table: The clear rows, which the query calls `t`.
        sql: A SELECT of `count`, `sum` and `avg`, with an optional WHERE and GROUP BY.
        policy: The TOML file that gives the budget, the unit of privacy and the allowed columns.
        epsilon: What each aggregate costs, in place of the policy's own price.
        cost: Only price the query. Nothing is answered or spent.
        output: A table to write the answers to as well.
        ledger: The ledger to charge, in place of the policy's. `train` can share it.
        **reading: How to read the table; see docs/tables.md.

    Example:
        >>> import hideleaf
        >>> sql = "SELECT sex, count(*) FROM t GROUP BY sex"
        >>> result = hideleaf.guard.query("people.csv", sql, policy="policy.toml", epsilon=0.5)
        >>> [group.by["sex"] for group in result.groups], result.cost
        (['Female', 'Male'], 0.5)
    """
    require_extra("guard", "sqlglot", "duckdb", "opendp")
    from hideleaf.guard._classical import check_size
    from hideleaf.guard._engine import Engine
    from hideleaf.guard._snapshot import take_snapshot
    from hideleaf.guard._sql import parse

    rules = read_policy(policy)
    price = _price(rules, epsilon)
    statement = parse(sql, rules)
    check_size(rules, statement.groups)
    home = Path(policy).resolve()
    ledger_path = Path(ledger or home.parent / (rules.ledger or f"{home.stem}.ledger"))
    if output is not None:
        if cost:
            raise HideleafError("`cost=True` answers nothing, so it takes no output")
        check_output(output, [table, policy], beside=[ledger_path])
    snapshot = take_snapshot(table, rules, reading)
    terms = {"method": rules.method, "person": rules.person and fold(rules.person)}
    keys = {each: _key(rules, statement, each, price) for each in statement.aggregates.values()}
    with open_ledger(ledger_path, terms, snapshot.digests) as book:
        answers = {each: _recalled(book.recall(key)) for each, key in keys.items()}
        new = [each for each in keys if not answers[each]]
        charge = price * len(new)
        book.set_budget("policy", rules.budget or 0)
        left = book.remaining()
        if new and not cost:
            if charge > left:
                raise HideleafError(
                    f"this query costs epsilon {float(charge):g}, and the budget has "
                    f"{float(left):g} left; ask for fewer aggregates, or lower `epsilon=`"
                )
            engine = Engine(snapshot, rules)
            with contextlib.closing(engine.database):
                answers |= _measure(engine, rules, statement, new, price, book)
            for each in new:
                stored = list(map(astuple, answers[each]))
                book.charge(keys[each], _guarantee(rules, price), query=sql, answers=stored)
            left -= charge
    groups = [] if cost else _groups(rules, statement, answers)
    if output is not None:
        _write(output, groups)
    if rules.method == "classical":
        return QueryResult(groups, None, None, None)
    privacy = _guarantee(rules, price * len(keys))
    return QueryResult(groups, "differential privacy", float(charge), float(left), privacy)


def _guarantee(policy: Policy, epsilon: Fraction) -> Guarantee | None:
    noisy = policy.method == "noise"
    return Guarantee("central", rounded_up(epsilon), unit=policy.unit) if noisy else None


def _recalled(entry: dict[str, Any] | None) -> list[Answer]:
    stored = entry["answers"] if entry else ()
    return [Answer(value, ends and tuple(ends), note) for value, ends, note in stored]


def _price(policy: Policy, epsilon: float | None) -> Fraction:
    if policy.method == "classical":
        if epsilon is not None:
            raise HideleafError("a classical policy adds no noise, so it takes no `epsilon=`")
        return Fraction(0)
    require_range("epsilon", epsilon, MIN_EPSILON, MAX_EPSILON)
    return as_written(epsilon or policy.epsilon)


def _key(policy: Policy, statement: Statement, aggregate: Aggregate, price: Fraction) -> str:
    """Name an answer by everything that bears on it, and by nothing in the data."""

    def declared(name: str) -> list[Any]:
        column = policy.columns[name]
        return [fold(name), column.kind, column.range, column.group_keys]

    controls = [policy.min_set, policy.max_overlap, policy.sample, policy.suppress_below]
    meaning = [
        aggregate.function,
        aggregate.column and declared(aggregate.column),
        statement.where,
        [declared(name) for name in statement.groups],
        [str(price), policy.rows_per_person, *controls],
    ]
    return hashlib.sha256(canonical_json(meaning)).hexdigest()


def _measure(
    engine: Engine,
    policy: Policy,
    statement: Statement,
    aggregates: list[Aggregate],
    price: Fraction,
    ledger: Ledger,
) -> dict[Aggregate, list[Answer]]:
    from hideleaf.guard._classical import controlled_answers, overlaps
    from hideleaf.guard._engine import Selection
    from hideleaf.guard._noise import noisy_answers
    from hideleaf.guard._sql import parse

    if policy.max_overlap is not None:
        texts = {
            e["query"] for e in ledger.entries() if "query" in e and set(_recalled(e)) - {WITHHELD}
        }
        try:
            earlier = [parse(text, policy) for text in texts]
        except HideleafError:
            raise HideleafError(
                "`max_overlap` needs the columns of every query in the ledger; restore them in "
                "the policy"
            ) from None
        answered = {Selection(each.where, each.groups) for each in earlier}
        if overlaps(engine, policy, Selection(statement.where, statement.groups), answered):
            return {each: [WITHHELD] * engine.cells(statement.groups) for each in aggregates}
    answers = {}
    for each in aggregates:
        selection = Selection(statement.where, statement.groups, each.column)
        answers[each] = (
            noisy_answers(engine, policy, each.function, selection, price)
            if policy.method == "noise"
            else controlled_answers(engine, policy, each.function, selection, ledger.secret)
        )
    return answers


def _groups(
    policy: Policy, statement: Statement, answers: dict[Aggregate, list[Answer]]
) -> list[Group]:
    def combinations(columns: tuple[str, ...]) -> list[dict[str, str]]:
        values = itertools.product(*(policy.columns[name].values or [] for name in columns))
        return [dict(zip(columns, each, strict=True)) for each in values]

    cells = {tuple(by.values()): cell for cell, by in enumerate(combinations(statement.groups))}
    groups = []
    for by in combinations(tuple(dict.fromkeys(statement.shown_groups.values()))):
        cell = cells[tuple(by[name] for name in statement.groups)]
        groups.append(
            Group(
                {shown: by[name] for shown, name in statement.shown_groups.items()},
                {shown: answers[each][cell] for shown, each in statement.aggregates.items()},
            )
        )
    return groups


def _write(output: PathName, groups: list[Group]) -> None:
    columns = [(name, pa.array([group.by[name] for group in groups])) for name in groups[0].by]
    for name in groups[0].answers:
        answers = [group.answers[name] for group in groups]
        figures = [(each.value, *(each.interval or (None, None))) for each in answers]
        for suffix, cells in zip(("", " low", " high"), zip(*figures, strict=True), strict=True):
            columns.append((name + suffix, pa.array(cells, pa.float64())))
        columns.append((f"{name} note", pa.array([each.note for each in answers], pa.string())))
    batch = pa.record_batch([cells for _, cells in columns], names=[name for name, _ in columns])
    write_table(output, batch.schema, [batch])
