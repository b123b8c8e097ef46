"""`hideleaf explain`."""

from collections.abc import Iterator
from typing import Annotated, Any

import typer

import hideleaf
from hideleaf.cli._console import aligned, call, show
from hideleaf.cli._options import Json, KeyPath, ModelPath, argument, option, reads_tables
from hideleaf.core.guarantee import statement

app = typer.Typer()


@app.command()
@reads_tables
def explain(
    model: ModelPath,
    table: Annotated[
        list[str] | None, argument("[TABLE]...", "Clear rows. An additive model needs none.")
    ] = None,
    key: KeyPath = None,
    row: Annotated[int | None, option("N", "Explain this data row, counted from 1.")] = None,
    top: Annotated[int, option("N", "How many of each to list.")] = 20,
    plot: Annotated[str | None, option("FILE", "Draw a chart here.")] = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Show the owner what drives a model, in the table's own words.

    Example: `hideleaf explain model.safetensors people.csv --key owner.key --plot why.png`
    """
    result = call(hideleaf.explain, locals())
    show(result, as_json, _describe(result))


def _describe(result: "hideleaf.ExplainResult") -> Iterator[str]:
    if result.row is None:
        strengths = [[" × ".join(each.columns), f"{each.strength:.3f}"] for each in result.columns]
        yield from aligned([["Column", "Strength"], *strengths])
    elif result.prediction is None:
        yield f"Row {result.row}, by your own columns:"
    elif result.probability is None:
        yield f"Row {result.row}: {result.prediction:.5g}; on average {result.average:.5g}."
    else:
        yield f"Row {result.row}: {result.prediction}, with probability {result.probability:.3f}."
    listed: list[Any] = [(each.column, each.value, each) for each in result.features]
    paired: list[Any] = [
        (" × ".join(each.columns), " × ".join(each.values), each) for each in result.pairs
    ]
    for reasons in filter(None, (listed, paired)):
        rows = [
            [column, value, f"{each.weight:+.3f}", each.target or "", f"{each.rows:,}"]
            for column, value, each in reasons
        ]
        yield from ("", *aligned([["Column", "Value", "Weight", "For", "Rows"], *rows]))
    yield ""
    yield f"Weights are against the average of {result.rows:,} rows, and show association only."
    if result.privacy:
        yield statement(result.privacy)
