"""`reconstruct`, `synthesize`, `cluster` and `forecast`."""

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

import hideleaf
from hideleaf.cli._console import aligned, call, listed, show
from hideleaf.cli._options import (
    PLAN_HELP,
    Budget,
    Cluster,
    Delta,
    Epsilon,
    Json,
    Label,
    LedgerPath,
    Output,
    Person,
    Task,
    argument,
    option,
    reads_tables,
)
from hideleaf.core.guarantee import statement

if TYPE_CHECKING:
    from hideleaf.analyst.distributions.histograms import Bin, Distribution

app = typer.Typer()

Releases = Annotated[list[str], argument("RELEASE...", "Releases made under one plan.")]
Columns = Annotated[str | None, option("A,B,C", "Use only these columns.")]
_BAR_WIDTH, _PAGE_WIDTH = 30, 120


@app.command()
def reconstruct(
    release: Releases,
    column: Annotated[str, option("COLUMN", "The column to recover.", "--column")],
    by: Annotated[str | None, option("COLUMN", "Recover it for each group of this one.")] = None,
    plot: Annotated[str | None, option("FILE", "Draw the reports and the result here.")] = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Recover the true distribution of a randomized column.

    Example: `hideleaf reconstruct release.parquet --column age --by liked --plot age.png`
    """
    result = call(hideleaf.reconstruct, locals())
    show(result, as_json, _describe_reconstruction(result))


def _describe_reconstruction(result: "hideleaf.ReconstructResult") -> Iterator[str]:
    loss = f" at {result.privacy}" if result.privacy else ""
    yield f"{result.column}, from {result.rows:,} rows{loss}:"
    if result.bands:
        yield from _describe_distribution(result)
    if result.smallest_share is not None:
        yield from _describe_search(result.smallest_share, bool(result.bands))
    if result.groups and result.over_time:
        yield ""
        yield f"{result.column} in each period, with 95% margins:"
        yield from _trend_table(result.groups)
        yield "Devices repeat their reports, so errors recur in each period and do not average out."
    elif result.groups:
        yield ""
        yield f"{result.column} within each group of {result.by}, with 95% margins:"
        yield from _cross_table(result.groups)


def _cross_table(groups: "list[hideleaf.GroupDistribution]") -> Iterator[str]:
    """Lay the groups out along the longer side."""
    headings = ["", "Of all people", *(band.name for band in groups[0].bands)]
    rows = [[each.group.name, _share(each.group), *map(_share, each.bands)] for each in groups]
    table = _with_averages([headings, *rows], groups)
    return _paged(
        table if len(table) < len(table[0]) else list(map(list, zip(*table, strict=True)))
    )


def _trend_table(periods: "list[hideleaf.GroupDistribution]") -> Iterator[str]:
    """A period is a row. It lacks the strings that were found only in others."""
    names = list(dict.fromkeys(band.name for each in periods for band in each.bands))
    table = [["", *names]]
    for each in periods:
        shares = {band.name: _share(band) for band in each.bands}
        table.append([each.group.name, *(shares.get(name, "not found") for name in names)])
    return _paged(list(map(list, zip(*_with_averages(table, periods), strict=True))))


def _share(band: "Bin") -> str:
    margin = max(abs(end - band.share) for end in band.interval)
    return f"{band.share:6.1%}" + f" ±{100 * margin:.1f}" * (margin > 0)


def _with_averages(
    table: list[list[str]], groups: "list[hideleaf.GroupDistribution]"
) -> list[list[str]]:
    table[0] += ["Mean", "Median"] * bool(groups[0].mean)
    for row, each in zip(table[1:], groups, strict=True):
        if each.mean and each.quantiles:
            row += [_figure(one.value, one.interval) for one in (each.mean, each.quantiles["0.5"])]
    return table


def _paged(by_column: list[list[str]]) -> Iterator[str]:
    """Go on below where the page is too narrow, repeating the first column."""
    names, *columns = by_column
    while columns:
        widths = itertools.accumulate(2 + max(map(len, each)) for each in (names, *columns))
        count = max(1, sum(width <= _PAGE_WIDTH for width in widths) - 1)
        yield from aligned(list(zip(names, *columns[:count], strict=True)))
        yield from [""] * bool(columns := columns[count:])


def _describe_search(smallest: float, found: bool) -> Iterator[str]:
    from hideleaf.analyst.distributions.discovery import FALSE_FIND_CHANCE

    if found:
        yield f"The chance that nobody holds one of these is at most {FALSE_FIND_CHANCE:.0%}."
    else:
        yield "No string stands out from the noise."
    if smallest < 1:
        yield f"A string with under {_rounded(100 * smallest)}% of people may have been missed."


def _describe_distribution(found: "Distribution") -> Iterator[str]:
    tallest = max(band.share for band in found.bands) or 1
    rows = [
        [
            band.name,
            f"{band.share:6.1%}",
            _percentages(band.interval),
            "#" * round(_BAR_WIDTH * band.share / tallest),
        ]
        for band in found.bands
    ]
    yield from aligned([["", " Share", "95% interval", ""], *rows])
    if found.mean and found.quantiles:
        figures = {"Mean": found.mean, "Median": found.quantiles["0.5"]}
        figures |= {"Quartiles": found.quantiles["0.25"], "and": found.quantiles["0.75"]}
        said = [f"{name} {_figure(each.value, each.interval)}" for name, each in figures.items()]
        yield "  {}. {}. {} {}.".format(*said)


def _percentages(interval: tuple[float, float]) -> str:
    return "{:.1%} to {:.1%}".format(*interval)


def _figure(value: float, interval: tuple[float, float]) -> str:
    """Write a figure and its interval, to the digits that the interval's width supports."""
    width = interval[1] - interval[0] or abs(value) / 100 or 10
    places = max(0, 1 - int(f"{width:e}".partition("e")[2]))
    places *= any(number % 1 for number in (value, *interval))
    return f"{value:,.{places}f} ({interval[0]:,.{places}f} to {interval[1]:,.{places}f})"


@app.command()
@reads_tables
def synthesize(
    release: Annotated[
        list[str], argument("SOURCE...", "A clear table, with --epsilon; or releases.")
    ],
    output: Output,
    rows: Annotated[int | None, option("N", "By default, about as many as there are.")] = None,
    columns: Columns = None,
    label: Label = None,
    task: Task = None,
    plan: Annotated[
        str | None, option("FILE", "Public ranges and values, which save budget.")
    ] = None,
    html: Annotated[str | None, option("FILE", "Write the owner's report here.")] = None,
    epsilon: Epsilon = None,
    delta: Delta = None,
    person: Person = None,
    ledger: LedgerPath = None,
    budget: Budget = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Write made-up rows that follow the true distribution, for any other tool.

    Example: `hideleaf synthesize people.csv --epsilon 1 --label income -o synthetic.csv`

    From randomized reports: `hideleaf synthesize release.parquet -o synthetic.csv`
    """
    result = call(hideleaf.synthesize, locals(), columns=columns and columns.split(","))
    source = (
        "noisy counts of the table do" if epsilon else f"{result.fitted_rows:,} randomized rows do"
    )
    lines = [
        f"Wrote {result.rows:,} synthetic rows to {result.output}: {listed(result.columns, 500)}.",
        f"They know only what {source}, so an interval or a test that is computed on them will be "
        "too sure.",
        statement(result.privacy),
        *["Only the column names are public, and the table is safe to share."] * bool(epsilon),
        *[f"Wrote {html}. It shows real figures: keep it with the table."] * bool(html),
    ]
    show(result, as_json, lines)


@app.command()
def cluster(
    release: Releases,
    k: Annotated[int, option("N", "The number of clusters.", "-k")],
    columns: Columns = None,
    as_json: Json = False,
) -> None:
    """Find clusters of the true rows, through the noise.

    Example: `hideleaf cluster release.parquet -k 3`
    """
    result = call(hideleaf.cluster, locals(), columns=columns and columns.split(","))
    show(result, as_json, _describe_clusters(result))


def _describe_clusters(result: "hideleaf.ClusterResult") -> Iterator[str]:
    yield f"{len(result.shares)} cluster(s) in {result.rows:,} rows, with 95% intervals."
    for number, (center, intervals) in enumerate(
        zip(result.centers, result.center_intervals, strict=True)
    ):
        share, interval = result.shares[number], result.share_intervals[number]
        yield ""
        yield f"Cluster {number + 1}: {share:.1%} of people ({_percentages(interval)})"
        yield from aligned(
            [
                [name, f"{value} ({_percentages(intervals[name])} of them)"]
                if isinstance(value, str)
                else [name, _figure(value, intervals[name])]
                for name, value in center.items()
            ]
        )


@app.command()
@reads_tables
def forecast(
    plan: Annotated[
        str | None, argument("PLAN", f"{PLAN_HELP} With --epsilon, a clear table.")
    ] = None,
    rows: Annotated[int | None, option("N", "How many people there will be.")] = None,
    like: Annotated[str | None, option("TABLE", "Assume the distributions of this table.")] = None,
    error: Annotated[
        float | None, option("E", "Say how many people give this error, such as 0.01.")
    ] = None,
    plot: Annotated[str | None, option("FILE", "For baskets: draw the forecast here.")] = None,
    epsilon: Epsilon = None,
    delta: Delta = None,
    columns: Annotated[int | None, option("N", "With --epsilon: the table's width.")] = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Show the error to expect from a plan, before anything is collected.

    With --epsilon, show what a clear table can expect, before any budget is spent.

    Example: `hideleaf forecast plan.toml --rows 50000`
    """
    result = call(hideleaf.forecast, locals())
    show(result, as_json, _describe_forecast(result))


def _describe_forecast(result: "hideleaf.ForecastResult") -> Iterator[str]:
    total = f", at {result.privacy}" if result.privacy else ""
    yield f"From {result.rows:,} people{total}:"
    if result.central:
        yield from _describe_central(result.central, result.rows)
    if result.columns:
        rows = [
            [each.name, each.mechanism, f"{each.epsilon:g}" if each.epsilon else "none", _off(each)]
            for each in result.columns
        ]
        headings = ["Column", "Mechanism", "Epsilon", "Typical error"]
        if result.rows_needed:
            headings.append("People needed")
            rows = [
                [*row, f"{each.rows_needed:,}"]
                for row, each in zip(rows, result.columns, strict=True)
            ]
        yield from aligned([headings, *rows])
        if any(each.mechanism == "sampled" for each in result.columns):
            yield "The sampled columns have one epsilon between them."
        yield "A 95% interval reaches about twice as far."
        yield "Halving an error takes at least 4 times the people."
    for name, share in result.smallest_shares.items():
        found = (
            f"strings with {_rounded(100 * share)}% of people or more" if share < 1 else "nothing"
        )
        yield f"In {name}, {found} will be found."
    if result.rows_needed:
        yield f"That error takes about {result.rows_needed:,} people."
    if result.model:
        yield from _describe_model(result.model)
    if result.baskets:
        yield from _describe_baskets(result.baskets, result.rows)


def _describe_central(central: "hideleaf.CentralForecast", rows: int) -> Iterator[str]:
    if rows < (needed := central.rows_needed):
        yield f"That is too few: about {needed:,} are needed, and ten times that to be useful."
        return
    (rarely, surely), off = central.rows_of_a_value, _rounded(100 * central.share_error)
    yield (
        f"A model of a made-up table of this size and {central.columns} columns has an AUC of "
        f"{central.auc:.2f}, where the true model has {central.best_auc:.2f}."
    )
    yield f"A value is seldom named below {rarely:,} rows, and nearly always above {surely:,}."
    yield f"In a synthetic table, a value's share is off by about {off} points."
    yield "Weak links, rare classes and many values need more rows. With --person, count people."


def _describe_model(model: "hideleaf.ModelForecast") -> Iterator[str]:
    auc = (
        f", and an AUC of {model.auc:.2f} ({model.best_auc:.2f} with no noise)" if model.auc else ""
    )
    yield (
        f"A model can expect a log loss of {model.log_loss:.3f}, where a constant has "
        f"{model.constant_log_loss:.3f}{auc}."
    )
    if model.informative < 1:
        yield f"In {1 - model.informative:.0%} of runs it could not be told from a constant."
    if model.assumed:
        yield "That is for a made-up table of this shape; `--like TABLE` uses yours."


def _off(column: "hideleaf.ColumnForecast") -> str:
    if column.mean_error is None:
        return f"each share off by {_rounded(100 * column.error)} points"
    return f"quantiles off by {_rounded(column.error)}, the mean by {_rounded(column.mean_error)}"


def _describe_baskets(baskets: "hideleaf.BasketForecast", rows: int) -> Iterator[str]:
    def supports(values: list[float]) -> list[str]:
        return [f"{_rounded(100 * value)}%" if value < 1 else "none" for value in values]

    sizes = ["Items", "Pairs", "Triples"][: len(baskets.lowest_discoverable)]
    yield "The lowest support that can be discovered:"
    by_rows = [
        [f"{each.rows:,}", *supports(each.lowest_discoverable), "<" * (each.rows == rows)]
        for each in baskets.by_rows
    ]
    yield from aligned([["Baskets", *sizes, ""], *by_rows])
    yield f"This plan's breach level is {baskets.breach:.0%}. Retuned to other levels:"
    by_breach = [
        [
            f"{each.breach:.0%}",
            f"{each.epsilon:.2f}" if each.epsilon else "none",
            *supports(each.lowest_discoverable),
        ]
        for each in baskets.by_breach
    ]
    yield from aligned([["Level", "Epsilon", *sizes], *by_breach])
    if any(baskets.truncation or ()):
        cuts = zip(sizes, baskets.truncation or (), strict=False)
        lost = ", ".join(f"{size.lower()} {share:.0%}" for size, share in cuts)
        yield f"Cutting long baskets loses this much of the support: {lost}."


def _rounded(number: float) -> str:
    return f"{float(f'{number:.2g}'):,.12g}"
