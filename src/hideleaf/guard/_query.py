"""`guard query`: the owner answers a query on their own machine."""

from collections.abc import Iterable
from pathlib import Path
from typing import Unpack

import pyarrow as pa

from hideleaf.core.tables import ReadOptions, TableLike, write_table
from hideleaf.guard._answer import Group, QueryResult
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.extras import require_extra
from hideleaf.spec.notices import log
from hideleaf.spec.output import PathName, check_output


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
    """Answer statistics on a table under a policy, and record them in its ledger.

    Under the default method, all answers of one ledger together are differentially private at the
    policy's budget. docs/guard.md says what that does not cover.

    Args:
        table: The clear rows, which the query calls `t`, or by its file's name.
        sql: A SELECT of aggregates, such as `count`, `avg` and `median`.
        policy: The TOML file that gives the budget, the unit of privacy and the allowed columns.
        epsilon: What each aggregate costs, in place of the policy's own price.
        cost: Only give the price and the expected error. Nothing is answered or spent.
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
    from hideleaf.guard._desk import Desk
    from hideleaf.guard._rows import ClearRows
    from hideleaf.guard._snapshot import take_snapshot

    desk = Desk(policy, ledger, table)
    question = desk.question(sql, epsilon)
    check_answers(output, cost, [table, policy, *desk.lookup_files.values()], desk.ledger)
    result = desk.answer(ClearRows(take_snapshot(table, desk.policy, reading)), question, cost=cost)
    if output is not None:
        write_groups(output, result.groups)
    return result


def check_answers(
    output: PathName | None, cost: bool, inputs: Iterable[object] = (), ledger: Path | None = None
) -> None:
    if output is not None:
        if cost:
            raise HideleafError("`cost=True` answers nothing, so it takes no output")
        check_output(output, inputs, beside=[ledger])


def write_groups(output: PathName, groups: list[Group]) -> None:
    if not groups:
        log.warning("the result has no group, so %s is not written", output)
        return
    columns = [(name, pa.array([group.by[name] for group in groups])) for name in groups[0].by]
    for name in groups[0].answers:
        answers = [group.answers[name] for group in groups]
        figures = [(each.value, *(each.interval or (None, None))) for each in answers]
        for suffix, cells in zip(("", " low", " high"), zip(*figures, strict=True), strict=True):
            columns.append((name + suffix, pa.array(cells, pa.float64())))
        columns.append((f"{name} note", pa.array([each.note for each in answers], pa.string())))
    batch = pa.record_batch([cells for _, cells in columns], names=[name for name, _ in columns])
    write_table(output, batch.schema, [batch])
