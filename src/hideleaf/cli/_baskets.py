"""The commands for baskets: `mine` and `recommend`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

import typer

import hideleaf
from hideleaf.cli._console import aligned, call, listed, show
from hideleaf.cli._options import Cluster, Json, Sources, argument, option, reads_baskets
from hideleaf.cli._remedies import with_flags

app = typer.Typer()


def _share(text: str | float) -> float:
    typed = str(text).strip()
    try:
        return float(f"{typed[:-1].strip()}e-2" if typed.endswith("%") else typed)
    except ValueError:
        raise typer.BadParameter("give a share, such as 0.01 or 1%") from None


@app.command()
@reads_baskets
def mine(
    source: Sources,
    min_support: Annotated[
        float,
        typer.Option(
            parser=_share, metavar="SHARE", help="The least share of baskets: 0.01 or 1%."
        ),
    ],
    min_confidence: Annotated[
        float, typer.Option(parser=_share, metavar="SHARE", help="The least confidence of a rule.")
    ] = 0.5,
    max_size: Annotated[int | None, option("K", "The most items in an itemset.")] = None,
    output: Annotated[
        str | None, option("FILE", "Save the rules, for `recommend`.", "--output", "-o")
    ] = None,
    rows: Annotated[
        int, typer.Option("--show", metavar="N", min=0, help="Rows to print of each list.")
    ] = 10,
    cluster: Cluster = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Find frequent itemsets and association rules, in a release or in clear baskets.

    Example: `hideleaf mine release.parquet --min-support 0.01 -o rules.json`
    """
    result = call(hideleaf.mine, locals(), rows=None)
    result = replace(result, notes=list(map(with_flags, result.notes)))
    show(result, as_json, _describe_mining(result, rows))


@app.command()
def recommend(
    rules: Annotated[str, argument("RULES", "A file that `mine -o` wrote.")],
    items: Annotated[list[str], argument("ITEM...", "What the basket holds.")],
    top: Annotated[int, option("N", "The most items to recommend.")] = 10,
    as_json: Json = False,
) -> None:
    """Recommend items for a basket, from a rules file alone.

    Example: `hideleaf recommend rules.json tea scones`
    """
    result = call(hideleaf.recommend, locals())
    show(result, as_json, _describe_recommendations(result))


def _describe_mining(result: "hideleaf.MineResult", rows: int) -> Iterator[str]:
    privacy = f", randomized at {result.privacy}" if result.privacy else ", randomized"
    yield (
        f"Found {len(result.itemsets):,} itemset(s) and {len(result.rules):,} rule(s) in "
        f"{result.baskets:,} baskets{', counted exactly' if result.exact else privacy}."
    )
    ranged = "" if result.exact else " (95% interval)"
    for size in sorted({len(itemset.items) for itemset in result.itemsets}) if rows else ():
        itemsets = [itemset for itemset in result.itemsets if len(itemset.items) == size]
        table = [[f"Support{ranged}", f"Itemsets of {size}{_first(rows, itemsets)}"]]
        for itemset in itemsets[:rows]:
            support = _figure(itemset.support, itemset.interval, ".2%")
            table.append([support, _items(itemset.items, result.names) + _noise_note(itemset)])
        yield from ["", *aligned(table)]
    if result.rules and rows:
        table = [[f"Confidence{ranged}", "Lift", f"Rules{_first(rows, result.rules)}"]]
        for rule in result.rules[:rows]:
            sides = [_items(side, result.names) for side in (rule.antecedent, rule.consequent)]
            table.append([*_strength(rule), " -> ".join(sides) + _noise_note(rule)])
        yield from ["", *aligned(table)]
    yield from [""] * bool(rows and result.itemsets and (result.notes or result.output))
    yield from result.notes
    if result.output:
        yield f"Wrote {len(result.rules):,} rule(s) to {result.output}."


def _describe_recommendations(result: "hideleaf.RecommendResult") -> Iterator[str]:
    if result.items:
        table = [["Item", "Confidence", "Lift", "Because of"]]
        for item, rule in zip(result.items, result.reasons, strict=True):
            because = _items(rule.antecedent, result.names) + _noise_note(rule)
            table.append([_items([item], result.names), *_strength(rule), because])
        yield from aligned(table)
    else:
        yield "No rule adds to this basket. A lower --min-support or --min-confidence gives more."
    if result.unknown:
        yield f"No rule mentions: {listed(result.unknown)}."


def _strength(rule: Any) -> list[str]:
    return [
        _figure(rule.confidence, rule.confidence_interval, ".0%"),
        _figure(rule.lift, rule.lift_interval, ".2f"),
    ]


def _figure(value: float, interval: tuple[float, float], style: str) -> str:
    low, high = interval
    return f"{value:{style}}" + (f" ({low:{style}} to {high:{style}})" if low < high else "")


def _items(items: Sequence[str], names: Mapping[str, str]) -> str:
    return " + ".join(f"{names[item]} ({item})" if item in names else item for item in items)


def _noise_note(finding: Any) -> str:
    return "" if finding.discoverable else "  (may be noise)"


def _first(rows: int, findings: Sequence[object]) -> str:
    return f" (first {rows:,} of {len(findings):,})" if len(findings) > rows else ""
