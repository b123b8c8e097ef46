"""The owner's commands: `keygen`, `plan` and `protect`."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any

import typer

import hideleaf
from hideleaf.cli._console import call, listed, printable, show
from hideleaf.cli._options import (
    PLAN_HELP,
    Cluster,
    Json,
    KeyPath,
    Label,
    Output,
    Tables,
    Task,
    Weight,
    option,
    reads_baskets,
    switch,
)
from hideleaf.core.guarantee import statement

app = typer.Typer()
_BASKETS_PANEL = "Randomizing baskets"
_for_baskets = partial(option, panel=_BASKETS_PANEL)
_for_links = partial(option, panel="Deriving a link key")


@app.command()
def keygen(
    output: Output,
    key: Annotated[str | None, _for_links("FILE", "Your key from `joint keygen`.")] = None,
    certificate: Annotated[str | None, _for_links("FILE", "The other owner's .crt file.")] = None,
    scope: Annotated[str | None, _for_links("NAME", "The job's name; both give the same.")] = None,
    as_json: Json = False,
) -> None:
    """Make the owner's secret key, or a link key for `join`.

    Example: `hideleaf keygen -o owner.key`

    With no secret sent: `hideleaf keygen --key north.key --certificate south.crt -o link.key`
    """
    result = call(hideleaf.keygen, locals())
    advice = "Keep it secret and back it up: without it, no model can score your clear rows."
    if result.check:
        advice = (
            f"Keep it from the analyst. The other owner must see the same check: {result.check}"
        )
    show(result, as_json, [f"Wrote {result.output}. {advice}"])


@app.command()
@reads_baskets
def plan(
    table: Tables,
    output: Output,
    label: Label = None,
    task: Task = None,
    weight: Weight = None,
    link: Annotated[
        str | None, option("A,B", "The id that other owners have too, for `join`.")
    ] = None,
    epsilon: Annotated[
        float | None, option("E", "Randomize, not hash, within this total for one row.")
    ] = None,
    design: Annotated[
        str | None, option("sampled|split", "Ask each row a few questions, or all of them.")
    ] = None,
    columns: Annotated[str | None, option("A,B,C", "Draft only these, and the label.")] = None,
    baskets: Annotated[
        bool, switch("--baskets", "The table holds baskets: sets of items.", _BASKETS_PANEL)
    ] = False,
    top: Annotated[int | None, _for_baskets("N", "List only the commonest items.")] = None,
    operator: Annotated[
        str | None, _for_baskets("NAME", "select-a-size, cut-and-paste or mask.")
    ] = None,
    breach: Annotated[
        float | None, _for_baskets("LEVEL", "Tune to this level, not an epsilon. It reveals size.")
    ] = None,
    size: Annotated[
        int | None, _for_baskets("M", "Pad or cut to this many items; by default tuned.")
    ] = None,
    rows: Annotated[
        int | None, option("N", "The people or baskets to expect, if the table is a pilot.")
    ] = None,
    extend: Annotated[
        str | None, option("FILE", "Add the new columns to this plan, release or model.")
    ] = None,
    public: Annotated[
        bool, switch("--public", "Take a finished plan, and seal it for a collector.")
    ] = False,
    key: KeyPath = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Draft a plan that says how each column is protected.

    Example: `hideleaf plan people.csv --label income -o plan.toml`
    """
    result = call(
        hideleaf.plan,
        locals(),
        columns=columns and columns.split(","),
        link=link and link.split(","),
    )
    tally = ", ".join(f"{count} {kind}" for kind, count in Counter(result.columns.values()).items())
    lines = [
        f"Wrote {result.output} for {len(result.columns)} columns: {tally}.",
        "Read it, delete the columns that you do not want to release, and keep it private.",
    ]
    if result.added:
        lines.insert(1, f"Added at its end: {listed(result.added, len(result.added))}.")
    if breach:
        lines[1] = f"Read it, and see what to expect: `hideleaf forecast {result.output} --rows N`."
    if result.privacy and not result.added:
        lines[1] = (
            f"It costs {result.privacy}. Read the plan, and see what error "
            f"to expect with `hideleaf forecast {result.output} --rows N`."
        )
    if result.design == "sampled":
        lines.insert(1, "Each row answers sampled questions; `--design split` asks it everything.")
    if public:
        lines = [
            f"Wrote {result.output}, which holds neither the key nor a hashed column's name.",
            f"Start a collector on it with `hideleaf serve --plan {result.output} --store DIR`.",
        ]
    show(result, as_json, lines)


@app.command()
@reads_baskets
def protect(
    table: Tables,
    plan: Annotated[str, option("FILE", PLAN_HELP)],
    output: Output,
    key: KeyPath = None,
    link_key: Annotated[
        str | None, option("FILE", "For a plan with a link, the key that the owners share.")
    ] = None,
    format: Annotated[
        str, option("parquet|vw", "`vw` is Vowpal Wabbit's text format.")
    ] = "parquet",
    shuffle: Annotated[bool, switch("--shuffle", "Write the rows in a random order.")] = False,
    no_label: Annotated[
        bool, switch("--no-label", "Leave the label out, for rows that are only scored.")
    ] = False,
    cluster: Cluster = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Turn a table into a release that an analyst can learn from.

    Example: `hideleaf protect people.csv --plan plan.toml --key owner.key -o release.parquet`
    """
    result = call(hideleaf.protect, locals(), with_label=not no_label, no_label=None)
    show(result, as_json, _describe_release(result))
    if not as_json and format == "parquet":
        advice = f"Before you send it, see what it gives away: hideleaf audit {result.output}"
        print(printable(advice))


def _describe_release(result: "hideleaf.ProtectResult") -> Iterator[str]:
    yield f"Wrote {result.rows:,} rows to {result.output}."
    if result.vw_labels:
        yield f"Labels: {listed([f'{name} is {code}' for name, code in result.vw_labels.items()])}."
    yield from result.protections
    if result.left_out:
        yield f"Left out: {result.left_out} column(s) that the plan does not name."
    if result.odd_cells:
        counts = [
            f"{name} {count:,} {kind.replace('_', ' ')}"
            for name, kinds in result.odd_cells.items()
            for kind, count in kinds.items()
        ]
        yield f"Odd cells, randomized like the rest and counted for you alone: {listed(counts)}."
    if result.domains_from_data:
        yield (
            "Ranges or values that were read from the data are public, and outside any epsilon: "
            f"{listed(result.domains_from_data)}."
        )
    yield statement(result.privacy)
    if result.privacy:
        yield "Each further release of the same person adds as much again."
