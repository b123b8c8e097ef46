"""`hideleaf catalog`: merge, index, search and reflectivity."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import hideleaf
from hideleaf.cli._console import aligned, call, listed, printable, show
from hideleaf.cli._options import Json, Output, Tables, argument, option, reads_tables, switch

app = typer.Typer(
    name="catalog", help="Merge catalogues, and search them by their numbers.", no_args_is_help=True
)


_column = partial(option, panel="Columns")
_FLOWS_SHOWN = 25
_IF_OTHER = "Its name in INCOMING, if that differs."
Id = Annotated[str | None, _column("COLUMN", "The column of ids, if not `id`.", "--id")]
Text = Annotated[str | None, _column("COLUMN", "The column of text, if not `text`.", "--text")]
Norm = Annotated[float, option("P", "1 adds the costs up; more stresses the worst.", "--p")]


def _brief(text: str, width: int) -> str:
    line = printable(" ".join(text[: 4 * width].split()))
    return line if len(line) <= width else line[: width - 1] + "…"


@app.command()
@reads_tables
def merge(
    master: Annotated[str, argument("MASTER", "Your catalogue.")],
    incoming: Annotated[str, argument("INCOMING", "The one to be filed.")],
    output: Output,
    method: Annotated[str, option("svm|nb|enb", "An SVM; naive Bayes, plain or enhanced.")] = "svm",
    w: Annotated[
        float | None, option("W", "The incoming categories' weight; 0 ignores them.", "--w")
    ] = None,
    labels: Annotated[str | None, option("FILE", "Ids and categories that always win.")] = None,
    merged: Annotated[str | None, option("FILE", "Also write both catalogues as one.")] = None,
    keep_all: Annotated[
        bool, switch("--keep-all", "Merge duplicates too, and file what fits nowhere.")
    ] = False,
    review: Annotated[int, option("N", "List the items most worth a person's look.")] = 0,
    review_output: Annotated[
        str | None, option("FILE", "Write that list as a form, to return as --labels.")
    ] = None,
    id: Id = None,
    text: Text = None,
    category: Annotated[
        str | None, _column("COLUMN", "The column of categories, if not `category`.")
    ] = None,
    incoming_id: Annotated[str | None, _column("COLUMN", _IF_OTHER)] = None,
    incoming_text: Annotated[str | None, _column("COLUMN", _IF_OTHER)] = None,
    incoming_category: Annotated[str | None, _column("COLUMN", _IF_OTHER)] = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """File a supplier's items in your own categories.

    Example: `hideleaf catalog merge shop.csv supplier.csv -o filed.csv --merged all.csv`
    """
    result = call(hideleaf.catalog.merge, locals())
    show(result, as_json, _describe_merge(result))


def _describe_merge(result: "hideleaf.catalog.MergeResult") -> Iterator[str]:
    yield f"Filed {result.items:,} item(s) in {result.output} ({result.method}, w = {result.w:g})."
    if result.merged:
        yield f"Wrote both catalogues to {result.merged}."
    for count, what in [
        (result.fits_nowhere, "fit nowhere, and are set aside: see the column `fits_nowhere`"),
        (result.duplicates, "are in the master already: see the column `duplicate_of`"),
        (result.labelled, "took the category in --labels"),
        (result.without_category, "had no category, and were filed by their text alone"),
        (result.without_text, "had no text, and follow the rest of their category"),
        (result.master_unused, "of the master had no category or no text to learn from"),
        (result.renamed, "had an id of the master's, and start with `incoming:` when merged"),
    ]:
        if count:
            yield f"{count:,} item(s) {what}."
    rows = [["Incoming category", "Items", "Went to"]]
    for flow in result.summary[:_FLOWS_SHOWN]:
        went_to = ", ".join(f"{_brief(to.category, 30)} {to.share:.0%}" for to in flow.went_to[:3])
        if flow.fits_nowhere == flow.items:
            went_to = "(fits nowhere)"
        elif flow.fits_nowhere:
            went_to = f"({flow.fits_nowhere:,} fit nowhere) nearest: {went_to}"
        rows.append([_brief(flow.incoming or "(none)", 30), f"{flow.items:,}", went_to])
    yield from ("", *aligned(rows))
    if (more := len(result.summary) - _FLOWS_SHOWN) > 0:
        yield f"  and {more:,} smaller; --json lists all."
    if result.review:
        rows = [["Worth a look", "Text", "Filed in", "Confidence", "Runner-up"]]
        rows += [
            [printable(d.id), _brief(d.text, 44), _brief(d.category, 24), f"{d.confidence:.2f}",
             _brief(d.runner_up or "", 24)]
            for d in result.review
        ]  # fmt: skip
        yield from ("", *aligned(rows))
    yield from ("", "Confidence ranks the items, but overstates the chance of being right.")


@app.command()
@reads_tables
def index(
    documents: Annotated[list[str], argument("DOCS...", "Tables, or an older index to upgrade.")],
    output: Output,
    add: Annotated[bool, switch("--add", "Add to the index that is there.")] = False,
    id: Id = None,
    text: Text = None,
    columns: Annotated[
        str | None, _column("A,B,C", "Columns to index by name; all, if there is no text.")
    ] = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Index documents or table rows by their numbers and words.

    Example: `hideleaf catalog index laptops.csv -o laptops.index`
    """
    result = call(hideleaf.catalog.index, locals())
    lines = [
        f"Indexed {result.added:,} document(s). {result.output} holds {result.documents:,}, "
        f"with {result.numbers:,} numbers."
    ]
    if result.without_numbers:
        lines.append(f"{result.without_numbers:,} have no number, so only keywords find them.")
    show(result, as_json, lines)


class _TakesNegatives(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Keep `-40°C` and `-msi` from being read as flags."""
        start = r'^(?=-(?:\.?[0-9]|[^\W\d]{2}|[^\W\dk]\d|["(]))'
        return super().parse_args(ctx, [re.sub(start, " ", word) for word in args])


@app.command(cls=_TakesNegatives)
def search(
    index: Annotated[str, argument("INDEX", "A file that `index` wrote.")],
    query: Annotated[
        list[str], argument("QUERY", "Numbers and words. Quote it if it has `<` or `>`.")
    ],
    k: Annotated[int, option("N", "How many hits to show.", "-k")] = 10,
    p: Norm = 1.0,
    as_json: Json = False,
) -> None:
    """Find the documents whose numbers are nearest to a query's.

    Example: `hideleaf catalog search laptops.index "cheapest 16gb ram <2kg -msi"`
    """
    result = call(hideleaf.catalog.search, locals(), query=" ".join(query))
    show(result, as_json, _describe_hits(result))


def _describe_hits(result: "hideleaf.catalog.SearchResult") -> Iterator[str]:
    if result.ignored:
        yield f"Ignored, because no document has it: {listed(result.ignored)}."
    if result.excluded:
        yield f"Left out: {listed(result.excluded)}."
    if not result.hits:
        yield "No document matches."
    for rank, hit in enumerate(result.hits, 1):
        yield f"{rank:2}. {hit.id}  {_brief(hit.text, 160)}"
        if pairs := [f"{match.query} → {match.found or 'nothing'}" for match in hit.matches]:
            yield f"    distance {hit.distance:.3g}: {', '.join(pairs)}"
        if lacking := [word for word in hit.unmatched if word not in result.ignored]:
            yield f"    not matched: {listed(lacking)}"


@app.command()
@reads_tables
def reflectivity(
    table: Tables,
    max_size: Annotated[int, option("N", "The most numbers in a query.")] = 5,
    k: Annotated[int, option("N", "How many hits a search gives.", "-k")] = 10,
    p: Norm = 1.0,
    queries: Annotated[int, option("N", "Trials for each size.")] = 400,
    columns: Annotated[
        str | None, _column("A,B,C", "The columns to use; by default all with numbers.")
    ] = None,
    exclude: Annotated[str | None, _column("A,B,C", "Columns to leave out.")] = None,
    id: Id = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Tell whether bare numbers, with no names or units, will find the right rows.

    Example: `hideleaf catalog reflectivity cars.csv`
    """
    result = call(hideleaf.catalog.reflectivity, locals())
    show(result, as_json, _describe_sizes(result))


def _describe_sizes(result: "hideleaf.catalog.ReflectivityResult") -> Iterator[str]:
    sampled = f" (of which {result.sampled:,} were used)" if result.sampled < result.rows else ""
    yield f"{result.rows:,} rows{sampled}, with numbers in {listed(result.columns)}."
    rows = [["Numbers", f"Right among the top {result.k}", "Non-reflectivity", "Bare numbers are"]]
    for size in result.sizes:
        precision = _share(size.precision, size.precision_interval)
        unreflected = _share(size.non_reflectivity, size.non_reflectivity_interval)
        rows.append([str(size.size), precision, unreflected, size.verdict])
    yield from aligned(rows)
    yield "Brackets hold 95% intervals."
    if any(size.verdict != "good" for size in result.sizes):
        yield "Columns share values here, so give units or column names in queries."


def _share(estimate: float, interval: tuple[float, float]) -> str:
    return f"{estimate:.0%} ({interval[0]:.0%} to {interval[1]:.0%})"
