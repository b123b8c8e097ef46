"""`hideleaf ocean`: pack and run."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated

import typer

import hideleaf
from hideleaf.cli._console import call, listed, show
from hideleaf.cli._options import (
    Delta,
    Epsilon,
    Json,
    Label,
    LedgerPath,
    Person,
    Task,
    argument,
    option,
)

app = typer.Typer(
    name="ocean",
    help="Offer a release or a table on an Ocean Protocol exchange.",
    no_args_is_help=True,
)


_term = partial(option, panel="The offer")


@app.command()
def pack(
    release: Annotated[str, argument("RELEASE", "With a label. Or a clear table, with --epsilon.")],
    output: Annotated[str, option("DIR", "The folder to write into.", "--output", "-o")],
    name: Annotated[str | None, _term("TEXT", "The dataset's title.")] = None,
    description: Annotated[str | None, _term("TEXT", "What the rows are.")] = None,
    author: Annotated[str | None, _term("TEXT", "Who offers it.")] = None,
    license: Annotated[str | None, _term("TEXT", "The terms of its use.")] = None,
    chain_id: Annotated[int | None, _term("N", "The chain that holds the contracts.")] = None,
    node: Annotated[str | None, _term("URL", "The Ocean node that will run the jobs.")] = None,
    image: Annotated[
        str | None, _term("IMAGE", "One with hideleaf, as `NAME:TAG@sha256:DIGEST`.")
    ] = None,
    nft: Annotated[str | None, _term("ADDRESS", "The dataset's data NFT.")] = None,
    datatoken: Annotated[str | None, _term("ADDRESS", "The dataset's datatoken.")] = None,
    algorithm_nft: Annotated[str | None, _term("ADDRESS", "The algorithm's data NFT.")] = None,
    algorithm_datatoken: Annotated[
        str | None, _term("ADDRESS", "The algorithm's datatoken.")
    ] = None,
    allow: Annotated[
        list[str] | None, _term("ADDRESS", "A consumer who may start jobs, or `*`. Repeat it.")
    ] = None,
    epsilon: Epsilon = None,
    delta: Delta = None,
    person: Person = None,
    ledger: LedgerPath = None,
    label: Label = None,
    task: Task = None,
    as_json: Json = False,
) -> None:
    """Write the DDOs of a release or a clear table, and of the algorithm that may run on it.

    Nothing is sent anywhere. What you leave out gets a placeholder, and is listed.

    Example: `hideleaf ocean pack release.parquet -o offer --name "Census sample"`
    """
    result = call(hideleaf.ocean.pack, locals())
    show(result, as_json, _describe_pack(result))


def _describe_pack(result: "hideleaf.ocean.PackResult") -> Iterator[str]:
    yield f"Wrote dataset.json, algorithm.json and algorithm.sh to {result.output}."
    yield f"Dataset:   {result.dataset_did}"
    yield f"Algorithm: {result.algorithm_did}"
    yield "Publishing makes this summary, and the names of unhashed columns, public for ever:"
    yield from (f"  {sentence}" for sentence in result.privacy.sentences())
    if result.missing:
        yield f"This is a draft with placeholders. Pack again with: {listed(result.missing)}."
    else:
        yield "Publish with Ocean's own tools, which also fill in each service's `files`."


@app.command()
def run(
    data: Annotated[str, option("DIR", "The folder that holds `inputs` and `outputs`.")] = "/data",
    epsilon: Epsilon = None,
    delta: Delta = None,
    person: Person = None,
    ledger: LedgerPath = None,
    label: Label = None,
    task: Task = None,
    as_json: Json = False,
) -> None:
    """Train on the release in a Compute-to-Data job. Write only the model and its figures.

    With --epsilon, train or synthesize on a clear table, as the consumer asks.

    Example: `hideleaf ocean run --data job`
    """
    result = call(hideleaf.ocean.run, locals())
    done, written = f"Trained the {result.model} model on", "model.safetensors"
    if result.model == "synthetic":
        done, written = "Drew", "synthetic.csv"
    wrote = f"Wrote {written} and figures.json to {result.output}."
    show(result, as_json, [f"{done} {result.rows:,} rows.", wrote, *result.notes])
