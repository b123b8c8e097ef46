"""The collector's commands: `serve`, `send` and `export`."""

import sys
from collections.abc import Iterator
from typing import Annotated, Any

import typer

import hideleaf
from hideleaf.cli._console import call, show, token_in
from hideleaf.cli._options import Json, KeyPath, Output, Tables, option, reads_baskets, switch
from hideleaf.core.guarantee import statement

app = typer.Typer()

Store = Annotated[str, option("DIR_OR_URL", "A folder, or postgresql://user@host/database.")]


@app.command()
def serve(
    plan: Annotated[str, option("FILE", "A TOML plan, or what `plan --public` wrote.")],
    store: Store,
    host: Annotated[str, option("ADDRESS", "The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, option("N", "The port; 0 takes a free one.")] = 8000,
    allow_origin: Annotated[
        list[str] | None, option("SITE", "Another site whose pages may send. Repeat for more.")
    ] = None,
    min_batch: Annotated[int, option("N", "The fewest reports by which results move.")] = 100,
    max_epsilon: Annotated[
        float, option("E", "The survey page's cap on all that one browser spends.")
    ] = 8.0,
    rules: Annotated[str | None, option("FILE", "Publish these rules to everyone.")] = None,
    learn: Annotated[
        bool, switch("--learn", "Learn from hashed rows, and keep only the model.")
    ] = False,
    bits: Annotated[int | None, option("B", "A new model has 2^B weights; by default 18.")] = None,
    rate_limit: Annotated[
        int, option("N", "Requests a minute (not an hour) from one address that has no token.")
    ] = 1200,
    senders_only: Annotated[
        bool, switch("--senders-only", "Take no report without the sender's token.")
    ] = False,
    trust_proxy: Annotated[
        list[str] | None, option("ADDRESS", "A proxy whose X-Forwarded-For is believed.")
    ] = None,
    new_tokens: Annotated[
        bool, switch("--new-tokens", "Replace the analyst's and the sender's tokens.")
    ] = False,
    keep_periods: Annotated[
        int | None, option("N", "Delete all but the latest N of the plan's periods.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Collect protected reports from browsers and devices, with a survey page and a dashboard.

    Example: `hideleaf serve --plan examples/survey.toml --store answers`
    """
    result = call(hideleaf.serve, locals())
    show(result, as_json, _describe_collector(result, max_epsilon))
    sys.stdout.flush()
    result.wait()


def _describe_collector(result: Any, max_epsilon: float) -> Iterator[str]:
    yield f"Collecting into {result.store}, until Ctrl-C. {statement(result.privacy)}"
    if result.every and result.privacy:
        from hideleaf.core.periods import statement_over_time

        yield statement_over_time(result.every, max_epsilon)
    if result.survey:
        yield f"  Survey:     {result.url}/"
    elif (result.epsilon or 0) > max_epsilon:
        yield f"  Survey:     none, since the plan is over --max-epsilon {max_epsilon:g}"
    remembering = " --memory FILE --person COLUMN" if result.every and result.privacy else ""
    yield f"  Send rows:  hideleaf send TABLE --server {result.url}{remembering}"
    made, folder = result.new_tokens, result.token_folder
    yield f"  Dashboard:  {result.url}/dashboard" + (f"#token={made['analyst']}" if made else "")
    if folder:
        yield f"The tokens are in {folder / 'analyst.token'} and {folder / 'sender.token'}."
    elif made:
        yield "Save these tokens now. They are not shown again, though --new-tokens replaces them."
        yield from (f"  {role}: {token}" for role, token in made.items())


@app.command()
@reads_baskets
def send(
    table: Tables,
    server: Annotated[str, option("URL", "The collector's address.")],
    plan: Annotated[
        str | None, option("FILE", "Your own copy of the plan; by default the collector's.")
    ] = None,
    key: KeyPath = None,
    token_file: Annotated[
        str | None, option("FILE", "The sender's token; by default it is $HIDELEAF_TOKEN.")
    ] = None,
    max_epsilon: Annotated[
        float, option("E", "The most that a row may cost or, with --memory, a person in all.")
    ] = 8.0,
    batch_size: Annotated[int, option("N", "Rows in one request.")] = 1000,
    patience: Annotated[float, option("SECONDS", "How long to retry each request.")] = 120.0,
    outbox: Annotated[
        str | None, option("FILE", "Keep the reports here until sent, so that a rerun is safe.")
    ] = None,
    memory: Annotated[
        str | None, option("FILE", "Remember each person here, and repeat an unchanged report.")
    ] = None,
    person: Annotated[
        str | None, option("COLUMN", "With --memory, the column that says whose row it is.")
    ] = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Protect a table's rows on this machine, and send them to a collector.

    Example: `hideleaf send people.csv --server http://127.0.0.1:8000`
    """
    result = call(hideleaf.send, locals(), token=token_in(token_file), token_file=None)
    had = f", of which it had {result.duplicates:,} already" if result.duplicates else ""
    stored = f"{result.rows:,} row(s){f' for {result.period}' if result.period else ''}{had}"
    lines = [f"The collector has stored {stored}. {statement(result.privacy)}"]
    if result.spent is not None:
        lines.append(
            f"Nobody has spent over {result.spent:g} in all, of the cap of {max_epsilon:g}."
        )
    show(result, as_json, lines)


@app.command()
def export(
    store: Store,
    output: Output,
    period: Annotated[
        str | None, option("LABEL", "Only this one, such as 2027-03-01, 2027-W09 or 2027-03.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write a collector's reports as a shuffled release.

    Example: `hideleaf export --store answers -o release.parquet`
    """
    result = call(hideleaf.export, locals())
    wrote = f"Wrote {result.output}, a {result.kind} of {result.rows:,} row(s)."
    lines = [f"{wrote} {statement(result.privacy)}"]
    if len(periods := list(result.periods or ())) > 1:
        lines.append(
            f"It holds {len(periods):,} periods, from {periods[0]} to {periods[-1]}. For a trend: "
            f"hideleaf reconstruct {result.output} --column COLUMN --by period"
        )
    show(result, as_json, lines)
