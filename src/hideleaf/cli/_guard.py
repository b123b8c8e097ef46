"""`guard query` and `guard perturb`."""

import math
from collections.abc import Iterator
from typing import Annotated, Any

import typer

import hideleaf
from hideleaf.cli._console import aligned, call, show
from hideleaf.cli._options import Json, Output, Tables, argument, option, reads_tables, switch
from hideleaf.core.guarantee import statement

app = typer.Typer(
    name="guard", help="Answer statistics on a table that stays with you.", no_args_is_help=True
)


def _columns(text: str) -> Any:
    return typer.Option(metavar="COLUMN", help=f"{text} Repeat it for several.")


@app.command()
@reads_tables
def query(
    table: Tables,
    sql: Annotated[str, argument("QUERY", "SELECT ... FROM t [WHERE ...] [GROUP BY ...]")],
    policy: Annotated[str, option("FILE", "The TOML policy.")],
    epsilon: Annotated[float | None, option("E", "Spend this on each aggregate.")] = None,
    cost: Annotated[bool, switch("--cost", "Only give the price and the expected error.")] = False,
    output: Annotated[
        str | None, option("FILE", "Also write the answers.", "--output", "-o")
    ] = None,
    ledger: Annotated[str | None, option("FILE", "Charge this, not the policy's ledger.")] = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Answer statistics under a policy.

    Example: `hideleaf guard query people.csv --policy policy.toml "SELECT count(*) FROM t"`
    """
    result = call(hideleaf.guard.query, locals())
    show(result, as_json, _describe(result, cost))


def _describe(result: "hideleaf.guard.QueryResult", cost: bool) -> Iterator[str]:
    if result.groups:
        header = [*result.groups[0].by, *result.groups[0].answers]
        rows = [[*each.by.values(), *map(_cell, each.answers.values())] for each in result.groups]
        yield from aligned([header, *rows])
    elif not cost:
        yield "No group is left to show."
    yield from result.notes
    if result.cost is None or result.remaining is None:
        yield "Classical controls spend no budget, and give no formal guarantee."
    elif cost:
        yield "Expect 95% intervals of about:"
        yield from aligned([[name, _margin(each)] for name, each in result.expected.items()])
        verdict = ": not enough" if result.cost > result.remaining else ""
        yield f"This would cost epsilon {result.cost:g}, of {result.remaining:g} left{verdict}."
    else:
        paid = f"Charged epsilon {result.cost:g}" if result.cost else "Answered before, so free"
        yield f"With noise; 95% intervals in brackets. {paid}; {result.remaining:g} is left."
        yield statement(result.privacy)


def _margin(expected: "hideleaf.guard.ExpectedError") -> str:
    if expected.margin is None:
        return "no answer"
    rows = f" for a group of {expected.rows:,} rows, and less for more" if expected.rows else ""
    return f"±{float(f'{expected.margin:.2g}'):,.12g}{rows}"


def _cell(answer: "hideleaf.guard.Answer") -> str:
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


@app.command()
@reads_tables
def perturb(
    table: Tables,
    output: Output,
    sample: Annotated[float | None, option("SHARE", "Keep each row with this chance.")] = None,
    swap: Annotated[list[str] | None, _columns("Shuffle this column's values among rows.")] = None,
    rate: Annotated[float, option("SHARE", "The share of rows that take part in a swap.")] = 1.0,
    within: Annotated[list[str] | None, _columns("Swap only where this column agrees.")] = None,
    drop: Annotated[list[str] | None, _columns("Leave this column out.")] = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Write a sampled or value-swapped table. It has no formal guarantee.

    Example: `hideleaf guard perturb people.csv --sample 0.5 --swap age -o perturbed.csv`
    """
    result = call(hideleaf.guard.perturb, locals())
    lines = [
        f"Wrote {result.rows:,} rows, in a random order, to {result.output}.",
        *(f"Swapping changed {name} in {x:.0%} of them." for name, x in result.changed.items()),
        "Every value is a real one, in the clear: this gives no formal guarantee.",
    ]
    show(result, as_json, lines)
