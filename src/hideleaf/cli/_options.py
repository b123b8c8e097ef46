"""Arguments and flags that several commands share."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer


def argument(metavar: str, text: str) -> Any:
    return typer.Argument(metavar=metavar, help=text)


def option(metavar: str | None, text: str, *flags: str, panel: str | None = None) -> Any:
    """With no `flags`, the flag is the parameter's name. Give it if that is also the metavar."""
    return typer.Option(*flags, metavar=metavar, help=text, rich_help_panel=panel)


def switch(flag: str, text: str, panel: str | None = None) -> Any:
    return typer.Option(flag, help=text, rich_help_panel=panel)


Sources = Annotated[
    list[str], argument("SOURCE...", "Releases or tables: files, folders, URLs, or `-` for a pipe.")
]
Tables = Annotated[
    list[str],
    argument("TABLE...", "CSV, Parquet, JSON Lines, .xlsx, SPSS or Stata files; `-` is a pipe."),
]
ModelPath = Annotated[str, argument("MODEL", "A file that `train` wrote.")]
Output = Annotated[str, option("FILE", "The file to write.", "--output", "-o")]
KeyPath = Annotated[
    str | None, option("FILE", "The owner's key; by default $HIDELEAF_KEY_FILE.", "--key")
]
Label = Annotated[str | None, option("COLUMN", "The column to be predicted.")]
Task = Annotated[
    str | None, option("classify|regress", "By default, judged from the label's values.")
]
Weight = Annotated[str | None, option("COLUMN", "A column of row weights.")]
Cluster = Annotated[
    str | None,
    option("local|ADDRESS", "Share the rows among local workers, or a Dask scheduler's."),
]
Json = Annotated[bool, switch("--json", "Print the result as one JSON object.")]
_central = functools.partial(option, panel="Central privacy, on a clear table")
Epsilon = Annotated[
    float | None, _central("E", "The privacy loss: 1 is usual, and lower is safer.")
]
Delta = Annotated[float | None, _central("D", "The chance that it fails; by default 1e-6.")]
Person = Annotated[str | None, _central("COLUMN", "Protect all the rows of each such id.")]
LedgerPath = Annotated[str | None, _central("FILE", "Charge this, and refuse past its budget.")]
Budget = Annotated[float | None, _central("E", "The total epsilon that the ledger allows.")]
PLAN_HELP = "A TOML plan, or a release or model whose plan is to be used."

_READING: dict[str, tuple[Any, str, str | None, str]] = {
    "names": (str | None, "--names", "A,B,C", "Column names, for a file with no header."),
    "header_row": (int | None, "--header-row", "N", "The row that holds the header."),
    "header_rows": (int | None, "--header-rows", "N", "How many rows the header takes."),
    "delimiter": (str | None, "--delimiter", "CHAR", "The separator; `tab` is a tab."),
    "encoding": (str | None, "--encoding", "NAME", "The text's encoding, if not UTF-8."),
    "sheet": (str | None, "--sheet", "NAME", "The spreadsheet's sheet to read."),
    "decimal": (str | None, "--decimal", "MARK", "The decimal mark: a point or a comma."),
    "day_first": (bool | None, "--day-first/--month-first", None, "How to read 01/02/2024."),
    "missing": (str | None, "--missing", "A,B,C", "Marks that stand for a missing value."),
    "totals": (str | None, "--totals", "drop|keep", "What to do with rows of totals."),
    "blank_rows": (str | None, "--blank-rows", "drop|keep", "What to do with empty rows."),
    "skip_bad_rows": (bool | None, "--skip-bad-rows", None, "Count bad rows and carry on."),
}


_BASKETS: dict[str, tuple[Any, str, str | None, str]] = {
    name: (str | None, "--" + name.replace("_", "-"), metavar, text)
    for name, metavar, text in [
        ("layout", "KIND", "lines, long, list or one-hot; by default told from the file."),
        ("group", "COLUMN", "With a row an item: the column that names the row's basket."),
        ("item", "COLUMN", "The row's item or, without --group, its list of items."),
        ("quantity", "COLUMN", "Leave out, and count, the rows where this is 0 or less."),
        ("item_name", "COLUMN", "Labels for the items' codes."),
    ]
}


def _with_flags(panels: dict[str, Any], command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these shared flags. Those that are used arrive in its `**reading`."""
    *own, _ = inspect.signature(command).parameters.values()
    added = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[kind, option(metavar, text, flag, panel=panel)],
        )
        for panel, flags in panels.items()
        for name, (kind, flag, metavar, text) in flags.items()
    ]

    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        unused = {each.name for each in added if arguments[each.name] is None}
        command(**{name: value for name, value in arguments.items() if name not in unused})

    with_flags.__dict__["__signature__"] = inspect.Signature(own + added)
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in own + added}
    return with_flags


reads_tables = functools.partial(_with_flags, {"Reading tables": _READING})
reads_baskets = functools.partial(
    _with_flags, {"Reading tables": _READING, "Reading baskets": _BASKETS}
)
