"""How a table is to be read, and the limits on what is read."""

import codecs
from collections.abc import Sequence
from typing import TypedDict

from hideleaf.spec.errors import HideleafError
from hideleaf.spec.options import require_choice, require_range

MAX_COLUMNS = 10_000
MAX_ROW_BYTES = 16 << 20
TOO_LONG = f"this row is over the limit of {MAX_ROW_BYTES >> 20} MiB, or a quote is never closed"


class ReadOptions(TypedDict, total=False):
    """Keywords that every function takes along with a table. docs/tables.md explains each."""

    names: Sequence[str] | str | None
    header_row: int | None
    delimiter: str | None
    encoding: str | None
    sheet: str | None
    decimal: str | None
    day_first: bool | None
    totals: str | None
    skip_bad_rows: bool


def checked(options: ReadOptions) -> ReadOptions:
    """Return the options with `names` as a list and the delimiter as one character."""
    if unknown := options.keys() - ReadOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    options = options.copy()
    if isinstance(names := options.get("names"), str):
        options["names"] = names.split(",")
    if options.get("delimiter") in ("tab", "\\t"):
        options["delimiter"] = "\t"
    delimiter = options.get("delimiter") or ","
    if len(delimiter.encode()) != 1 or delimiter in '"\r\n':
        raise HideleafError("`delimiter=` must be one ASCII character, or `tab`")
    require_range("header_row", options.get("header_row"), 1)
    if options.get("decimal") not in (None, ".", ","):
        raise HideleafError("`decimal=` must be a point or a comma")
    require_choice("totals", options.get("totals"), ("drop", "keep"))
    try:
        codecs.lookup(options.get("encoding") or "utf-8")
    except LookupError:
        raise HideleafError("`encoding=` names no known encoding; try cp1252 or utf-16") from None
    return options
