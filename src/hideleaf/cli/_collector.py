"""The collector's commands: `serve`, `send` and `export`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

import hideleaf
from hideleaf.cli._console import call, show, working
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
    max_epsilon: Annotated[float, option("E", "The survey page's cap for one browser.")] = 8.0,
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
    if result.survey:
        yield f"  Survey:     {result.url}/"
    elif not result.uncovered and result.epsilon > max_epsilon:
        yield f"  Survey:     none, since the plan is over --max-epsilon {max_epsilon:g}"
    yield f"  Send rows:  hideleaf send TABLE --server {result.url}"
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
    max_epsilon: Annotated[float, option("E", "The most that the collector's plan may ask.")] = 8.0,
    batch_size: Annotated[int, option("N", "Rows in one request.")] = 1000,
    patience: Annotated[float, option("SECONDS", "How long to retry each request.")] = 120.0,
    outbox: Annotated[
        str | None, option("FILE", "Keep the reports here until sent, so that a rerun is safe.")
    ] = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Protect a table's rows on this machine, and send them to a collector.

    Example: `hideleaf send people.csv --server http://127.0.0.1:8000`
    """
    with working():
        token = token_file and Path(token_file).read_text("utf-8-sig", "replace")
    result = call(hideleaf.send, locals(), token=token, token_file=None)
    had = f", of which it had {result.duplicates:,} already" if result.duplicates else ""
    lines = [f"The collector has stored {result.rows:,} row(s){had}. {statement(result.privacy)}"]
    show(result, as_json, lines)


@app.command()
def export(store: Store, output: Output, as_json: Json = False) -> None:
    """Write a collector's reports as a shuffled release.

    Example: `hideleaf export --store answers -o release.parquet`
    """
    result = call(hideleaf.export, locals())
    wrote = f"Wrote {result.output}, a {result.kind} of {result.rows:,} row(s)."
    show(result, as_json, [f"{wrote} {statement(result.privacy)}"])
