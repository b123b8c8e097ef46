"""`hideleaf join`, and what `evaluate` prints of a joined release's owners."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import typer

import hideleaf
from hideleaf.cli._console import aligned, call, show
from hideleaf.cli._options import Json, Output, argument, option, switch
from hideleaf.core.guarantee import statement

app = typer.Typer()
_FATES = {
    "first": "Of the rows with a repeated id, the first was joined.",
    "last": "Of the rows with a repeated id, the last was joined.",
    "all": "All rows with a repeated id were joined.",
    "drop": "The rows with a repeated id were left out.",
}


@app.command()
def join(
    releases: Annotated[
        list[str], argument("RELEASE...", "Two or more owners' releases, under one link key.")
    ],
    output: Output,
    keep_unmatched: Annotated[
        bool, switch("--keep-unmatched", "Keep all rows of the labelled release.")
    ] = False,
    repeats: Annotated[
        str | None, option("first|last|all|drop", "Which of an owner's rows with one id to join.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Join several owners' releases of the same people into one. It needs no key.

    Example: `hideleaf join bank.parquet shop.parquet -o both.parquet`
    """
    result = call(hideleaf.join, locals())
    rows = [
        [o.name, f"{o.rows:,}", f"{o.matched:,} ({o.matched / o.rows:.1%})", f"{o.repeated:,}"]
        for o in result.owners
    ]
    lines = [
        f"Wrote {result.rows:,} rows to {result.output}, with no link tokens.",
        *aligned([["Owner", "Rows", "Matched", "With a repeated id"], *rows]),
        *([_FATES[repeats]] if repeats and any(o.repeated for o in result.owners) else []),
        statement(result.privacy),
    ]
    show(result, as_json, lines)


def describe_gains(owners: "Sequence[hideleaf.OwnerGain] | None") -> Iterator[str]:
    from hideleaf.analyst.learning.evaluation import FIGURES

    if not owners:
        return
    loss, *others = [
        name for name in ("log_loss", "rmse", "auc", "r2") if name in owners[0].without
    ]
    headings = [f"{FIGURES[name]} without" for name in (loss, *others)]
    rows = [
        [
            owner.name,
            f"{owner.columns:,}",
            f"{owner.gain:.4f}",
            "{:.4f} to {:.4f}".format(*owner.interval),
            *(f"{owner.without[name]:.4f}" for name in (loss, *others)),
        ]
        for owner in owners
    ]
    yield from ("", "What each owner's columns add to the others', estimated with no new training:")
    yield from aligned([["Owner", "Columns", "Gain", "95% interval", *headings], *rows])
    yield ""
