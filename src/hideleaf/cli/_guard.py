"""The commands of `guard`: the owner's, and those of a researcher who asks a server."""

import sys
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

import typer

import hideleaf
from hideleaf.cli._console import aligned, call, show, token_in
from hideleaf.cli._options import Json, Output, Tables, argument, option, reads_tables, switch
from hideleaf.core.guarantee import statement

app = typer.Typer(
    name="guard", help="Answer statistics on a table that stays with you.", no_args_is_help=True
)
Query = Annotated[str, argument("QUERY", "SELECT ... FROM t [WHERE ...] [GROUP BY ...]")]
Price = Annotated[float | None, option("E", "Spend this on each aggregate.")]
Cost = Annotated[bool, switch("--cost", "Only give the price and the expected error.")]
Answers = Annotated[str | None, option("FILE", "Also write the answers.", "--output", "-o")]
OtherLedger = Annotated[str | None, option("FILE", "Charge this, not the policy's ledger.")]
ServerUrl = Annotated[str, option("URL", "The address that `guard serve` printed.")]
TokenFile = Annotated[str | None, option("FILE", "Your token; by default it is $HIDELEAF_TOKEN.")]


def _columns(text: str) -> Any:
    return typer.Option(metavar="COLUMN", help=f"{text} Repeat it for several.")


@app.command()
@reads_tables
def query(
    table: Tables,
    sql: Query,
    policy: Annotated[str, option("FILE", "The TOML policy.")],
    epsilon: Price = None,
    cost: Cost = False,
    output: Answers = None,
    ledger: OtherLedger = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Answer statistics under a policy.

    Example: `hideleaf guard query people.csv --policy policy.toml "SELECT count(*) FROM t"`
    """
    result = call(hideleaf.guard.query, locals())
    _show_answers(result, cost, as_json)


def _show_answers(result: "hideleaf.guard.QueryResult", cost: bool, as_json: bool) -> None:
    from hideleaf.guard._wording import answer_parts

    show(result, as_json, _lines(answer_parts(result, cost)))


def _lines(parts: Iterable[Any]) -> Iterator[str]:
    for part in parts:
        if isinstance(part, str):
            yield part
        else:
            yield from [f"{part.title}:"] if part.title else []
            yield from aligned([part.header, *part.rows])


@app.command()
@reads_tables
def policy(
    table: Tables,
    output: Output,
    person: Annotated[str | None, option("COLUMN", "Protect all the rows of each such id.")] = None,
    budget: Annotated[float, option("E", "The epsilon that all queries may spend.")] = 1.0,
    researcher: Annotated[
        list[str] | None, option("NAME", "Give them an equal share of it. Repeat for more.")
    ] = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Draft a policy from a table.

    Example: `hideleaf guard policy people.csv -o policy.toml`
    """
    result = call(hideleaf.guard.policy, locals())
    unit = f"each {result.person}" if result.person else "each row; --person names a column of ids"
    lines = [
        f"Drafted {result.output}, with {len(result.columns):,} column(s). It protects {unit}.",
        "Read it first: researchers will see its ranges and values, which come from your rows.",
    ]
    show(result, as_json, lines)


@app.command()
@reads_tables
def serve(
    table: Tables,
    policy: Annotated[str, option("FILE", "The TOML policy, which names the researchers.")],
    ledger: OtherLedger = None,
    host: Annotated[str, option("ADDRESS", "The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, option("N", "The port; 0 takes a free one.")] = 8000,
    tls_cert: Annotated[str | None, option("FILE", "A PEM chain, to serve HTTPS.")] = None,
    tls_key: Annotated[str | None, option("FILE", "Its private key.")] = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Answer researchers' queries until Ctrl-C, each within a budget of their own.

    Example: `hideleaf guard serve people.csv --policy policy.toml`
    """
    result = call(hideleaf.guard.serve, locals())
    files = [[name, str(file)] for name, file in result.token_files.items()]
    lines = [
        f"Answering at {result.url}/ until Ctrl-C. {statement(result.privacy)}",
        "Give each researcher their token. The owner's shows who spent what.",
        *aligned(files),
    ]
    show(result, as_json, lines)
    sys.stdout.flush()
    result.wait()


@app.command()
def ask(
    sql: Query,
    server: ServerUrl,
    token_file: TokenFile = None,
    epsilon: Price = None,
    cost: Cost = False,
    output: Answers = None,
    as_json: Json = False,
) -> None:
    """Send a query to `guard serve`.

    Example: `hideleaf guard ask --server URL --token-file ann.token "SELECT count(*) FROM t"`
    """
    result = call(hideleaf.guard.ask, locals(), token=token_in(token_file), token_file=None)
    _show_answers(result, cost, as_json)


@app.command()
def status(server: ServerUrl, token_file: TokenFile = None, as_json: Json = False) -> None:
    """Show a server's columns and your spending or, with the owner's token, everyone's.

    Example: `hideleaf guard status --server URL --token-file ann.token`
    """
    result = call(hideleaf.guard.status, locals(), token=token_in(token_file), token_file=None)
    from hideleaf.guard._wording import status_parts

    show(result, as_json, _lines(status_parts(result)))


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
