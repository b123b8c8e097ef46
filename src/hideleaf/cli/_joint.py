"""`joint keygen`, `joint mine`, `joint tree` and `joint predict`."""

from collections.abc import Iterator
from typing import Annotated, Any

import typer

import hideleaf
from hideleaf.cli._console import aligned, call, show
from hideleaf.cli._options import Json, Output, Tables, argument, option, reads_tables
from hideleaf.spec.canonical import spell

app = typer.Typer(
    name="joint", help="Mine across owners who keep their rows.", no_args_is_help=True
)

Agreement = Annotated[str, option("FILE", "The TOML file that all parties hold.")]
Key = Annotated[str, option("FILE", "This party's key, from `joint keygen`.")]
Saved = Annotated[str | None, option("FILE", "Save the result.", "--output", "-o")]
Listen = Annotated[str | None, option("HOST:PORT", "Listen here, not at the agreed address.")]
Timeout = Annotated[float, option("SECONDS", "How long to wait for an absent or silent party.")]
_RULES_SHOWN = 20


@app.command()
def keygen(output: Output, as_json: Json = False) -> None:
    """Make a party's secret key and public certificate.

    Example: `hideleaf joint keygen -o shop.key`
    """
    result = call(hideleaf.joint.keygen, locals())
    lines = [
        f"Wrote {result.output}, to keep secret, and {result.certificate}, for the other parties.",
        f"The certificate's SHA-256 is {result.fingerprint}.",
    ]
    show(result, as_json, lines)


@app.command()
@reads_tables
def mine(
    table: Tables,
    agreement: Agreement,
    key: Key,
    group: Annotated[str, option("COLUMN", "The customers' ids.")] = "id",
    item: Annotated[str, option("COLUMN", "The items, one to a row.")] = "item",
    output: Saved = None,
    listen: Listen = None,
    timeout: Timeout = 120,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Find the rules that span two owners' items of the same customers.

    Example: `hideleaf joint mine shop.csv --agreement agreement.toml --key shop.key -o rules.json`
    """
    result = call(hideleaf.joint.mine, locals())
    rows = [
        [f"{r.confidence:.0%}", f"{r.lift:.2f}", " -> ".join(map(" + ".join, sides))]
        for r in result.rules[:_RULES_SHOWN]
        for sides in [(r.antecedent, r.consequent)]
    ]
    lines = [
        f"Found {len(result.itemsets):,} itemset(s) among {result.baskets:,} customers, of whom "
        f"both owners have {result.common:,}. {len(result.rules):,} rule(s) span the two.",
        *(aligned([["Confidence", "Lift", "Best rules"], *rows]) if rows else []),
        *([f"Wrote {result.output}."] if output else []),
    ]
    show(result, as_json, lines)


@app.command()
@reads_tables
def tree(
    agreement: Agreement,
    key: Key,
    table: Annotated[
        list[str] | None, argument("[TABLE...]", "An owner's rows. The third party gives none.")
    ] = None,
    output: Saved = None,
    listen: Listen = None,
    timeout: Timeout = 120,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Grow one decision tree from two owners' rows, with a third party that holds none.

    Example: `hideleaf joint tree north.csv --agreement agreement.toml --key north.key -o tree.json`
    """
    result = call(hideleaf.joint.tree, locals())
    wrote = [f"Wrote {result.output}."] if output else []
    show(result, as_json, [*_outline(result.tree, result.label, ""), *wrote])


def _outline(node: dict[str, Any], heading: str, indent: str) -> Iterator[str]:
    if "yes" in node:
        yield f"{indent}{heading}:"
        signs = ("<", ">=") if "below" in node else ("=", "!=")
        value = spell(node["below"]) if "below" in node else node["equals"] or "(missing)"
        for sign, child in zip(signs, (node["yes"], node["no"]), strict=True):
            yield from _outline(child, f"{node['column']} {sign} {value}", indent + "  ")
        return
    if "probabilities" in node:
        chance = node["probabilities"][node["class"]]
        yield f"{indent}{heading}: {node['class']} ({chance:.1%})"
        return
    if len(classes := _classes(node)) == 1:
        yield f"{indent}{heading}: {classes.pop()}"
        return
    yield f"{indent}{heading}:"
    for value, child in node["branches"].items():
        yield from _outline(child, f"{node['column']} = {value or '(missing)'}", indent + "  ")


def _classes(node: dict[str, Any]) -> set[str]:
    if "class" in node:
        return {node["class"]}
    return {name for child in node["branches"].values() for name in _classes(child)}


@app.command()
@reads_tables
def predict(
    tree: Annotated[str, argument("TREE", "A file that `joint tree` wrote.")],
    table: Tables,
    output: Output,
    id: Annotated[str | None, option("COLUMN", "A column to copy.")] = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Classify your own rows with a joint tree.

    Example: `hideleaf joint predict tree.json new_people.csv -o classes.csv`
    """
    result = call(hideleaf.joint.predict, locals())
    lines = [f"Wrote {result.rows:,} rows to {result.output}."]
    if result.unanswered:
        lines.append(f"{result.unanswered:,} are empty: skipped, or with a value new to the tree.")
    show(result, as_json, lines)
