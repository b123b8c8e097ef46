"""Numbers as people write them."""

import math
import re

from hideleaf.spec.errors import AmbiguousError

MISSING_SPELLINGS = frozenset(
    ["", "-", "--", "\u2013", "\u2014", ".", "?", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"]
)

_PLAIN = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}(?:([,. '\u2019])[0-9]{2,3})(?:\1[0-9]{2,3})*(?<=[0-9]{3})")
_SIGNS = " $€£¥₹%"

NOT_A_NUMBER = "this cell is not a number"
AMBIGUOUS_MARK = (
    "a mark in this number could be a decimal comma, a decimal point or a thousands separator: "
    "name the decimal mark with `decimal='.'` or `decimal=','`"
)


def without_grouping(folded: str) -> str:
    """Return a whole number without its thousands separators; other text comes back as it is."""
    grouped = _GROUPED.fullmatch(folded)
    return folded.replace(grouped[1], "") if grouped else folded


def read_number(folded: str, decimal: str | None = None) -> tuple[float, str | None]:
    """Return the number in a canonical cell (NaN if missing), and the decimal mark it implies.

    With no `decimal`, the spelling must decide: `1,5` and `1,234.5` do, `1,234` does not.
    Raises ValueError with a cause that does not quote the cell.
    """
    if folded in MISSING_SPELLINGS:
        return math.nan, None
    text, negative = _without_signs(folded)
    mark = decimal or _decimal_mark(text)
    whole, point, fraction = text.partition(mark)
    plain = without_grouping(whole) + (point and ".") + fraction
    if not _PLAIN.fullmatch(plain) or "." in without_grouping(whole):
        if decimal and _PLAIN.fullmatch(text.replace(",", ".")):
            raise ValueError("this number's decimal mark is not the one that `decimal=` names")
        raise ValueError(NOT_A_NUMBER)
    number = float(plain)
    if math.isinf(number):
        raise ValueError("this number is too large")
    # Adding zero turns -0.0 into 0.0, so that both have one token.
    return (-number if negative else number) + 0.0, mark if re.search("[,.]", text) else None


def _without_signs(folded: str) -> tuple[str, bool]:
    text = folded.replace("\u2212", "-").strip(_SIGNS)
    if text.startswith("(") and text.endswith(")"):
        return text[1:-1].strip(_SIGNS), True
    if text.endswith("-"):
        return text[:-1].strip(_SIGNS), True
    return text.removeprefix("-").removeprefix("+").strip(_SIGNS), text.startswith("-")


def _decimal_mark(text: str) -> str:
    if "," in text and "." in text:
        return "," if text.rindex(",") > text.rindex(".") else "."
    if text.count(".") > 1:
        return ","
    if text.count(",") != 1:
        return "."
    if re.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}", text):
        raise AmbiguousError(AMBIGUOUS_MARK)
    return ","
