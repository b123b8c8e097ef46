"""How a table is to be read, and the limits on what is read."""

import codecs
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TypedDict

from hideleaf.spec.errors import HideleafError
from hideleaf.spec.options import require_choice, require_range

MAX_COLUMNS = 10_000
MAX_HEADER_ROWS = 10
MAX_ROW_BYTES = 16 << 20
TOO_LONG = f"this row is over the limit of {MAX_ROW_BYTES >> 20} MiB, or a quote is never closed"


class ReadOptions(TypedDict, total=False):
    """Keywords that every function takes along with a table. docs/tables.md explains each."""

    names: Sequence[str] | str | None
    header_row: int | None
    header_rows: int | None
    delimiter: str | None
    encoding: str | None
    sheet: str | None
    decimal: str | None
    day_first: bool | None
    missing: Sequence[str] | str | None
    totals: str | None
    blank_rows: str | None
    skip_bad_rows: bool


@dataclass(frozen=True)
class Request:
    """What the opener of a file is told."""

    options: ReadOptions
    expected: Collection[str]
    guess: bool
    """False if no row may change how another is read, or what a column is called."""


def checked(options: ReadOptions) -> ReadOptions:
    """Return the options with their lists split, and the delimiter as one character."""
    if unknown := options.keys() - ReadOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    options = options.copy()
    if isinstance(names := options.get("names"), str):
        options["names"] = names.split(",")
    if isinstance(marks := options.get("missing"), str):
        options["missing"] = marks.split(",")
    if options.get("delimiter") in ("tab", "\\t"):
        options["delimiter"] = "\t"
    delimiter = options.get("delimiter") or ","
    if len(delimiter.encode()) != 1 or delimiter in '"\r\n':
        raise HideleafError("`delimiter=` must be one ASCII character, or `tab`")
    require_range("header_row", options.get("header_row"), 1)
    require_range("header_rows", options.get("header_rows"), 1, MAX_HEADER_ROWS)
    if options.get("decimal") not in (None, ".", ","):
        raise HideleafError("`decimal=` must be a point or a comma")
    require_choice("totals", options.get("totals"), ("drop", "keep"))
    require_choice("blank_rows", options.get("blank_rows"), ("drop", "keep"))
    try:
        codecs.lookup(options.get("encoding") or "utf-8")
    except LookupError:
        raise HideleafError("`encoding=` names no known encoding; try cp1252 or utf-16") from None
    return options
