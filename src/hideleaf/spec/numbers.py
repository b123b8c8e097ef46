"""Numbers as people write them."""

import math
import re
from decimal import Decimal

from hideleaf.spec.errors import AmbiguousError

MISSING_SPELLINGS = frozenset(
    ["", "-", "--", "\u2013", "\u2014", ".", "?", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"]
)

MISSING_MARKS = (
    r"[-.*:?_/~†‡–—]+|[(\[][a-z][)\]]|#(div/0!|value!|ref!|num!|null!|name\?)"
    r"|n\. ?[ad]\.?|not (applicable|available|stated|reported|recorded)|no data"
    r"|suppressed|withheld|confidential|unknown|missing"
)
"""What statistics offices and spreadsheets put in place of a figure. Tokens depend on it."""

_MISSING_MARK = re.compile(MISSING_MARKS)
_PLAIN = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}(?:([,. '\u2019])[0-9]{2,3})(?:\1[0-9]{2,3})*(?<=[0-9]{3})")
_SIGNS = " $€£¥₹%"

NOT_A_NUMBER = "this cell is not a number"
AMBIGUOUS_MARK = (
    "a mark in this number could be a decimal comma, a decimal point or a thousands separator: "
    "name the decimal mark with `decimal='.'` or `decimal=','`"
)


def is_missing(folded: str) -> bool:
    """Tell whether a canonical cell, among numbers or dates, stands for no value."""
    return folded in MISSING_SPELLINGS or bool(_MISSING_MARK.fullmatch(folded))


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
    plain, mark = _plainly(folded, decimal)
    if math.isinf(number := float(plain)):
        raise ValueError("this number is too large")
    # Adding zero turns -0.0 into 0.0, so that both have one token.
    return number + 0.0, mark


def read_amount(
    folded: str, decimal: str | None = None, percent: bool = False, unit: str | None = None
) -> tuple[float, str | None]:
    """Read as `read_number` does, and also missing marks and what a plan says of the column.

    With `percent`, 25% is 0.25. The canonical `unit` may stand on either side, in the plural too.
    """
    if is_missing(folded):
        return math.nan, None
    if unit:
        stem = re.escape(unit.rstrip(".").removesuffix("s") or unit) + r"s?\.?"
        folded = re.sub(rf"^{stem} ?(?=[-+0-9])|(?<=[0-9]) ?{stem}$", "", folded, count=1)
    number, mark = read_number(folded, decimal)
    return float(_hundredth(repr(number))) if percent and "%" in folded else number, mark


def exact_number(folded: str) -> Decimal:
    """Return every digit of a cell's number, in which 25% is 0.25. Raises as `read_number` does."""
    plain, _ = _plainly(folded, None)
    return _hundredth(plain) if "%" in folded else Decimal(plain)


def _hundredth(plain: str) -> Decimal:
    # Dividing would round: as a float, or to the precision of the caller's decimal context.
    sign, digits, exponent = Decimal(plain).as_tuple()
    return Decimal((sign, digits, int(exponent) - 2))


def _plainly(folded: str, decimal: str | None) -> tuple[str, str | None]:
    text, negative = _without_signs(folded)
    mark = decimal or _decimal_mark(text)
    whole, point, fraction = text.partition(mark)
    plain = without_grouping(whole) + (point and ".") + fraction
    if not _PLAIN.fullmatch(plain) or "." in without_grouping(whole):
        if decimal and _PLAIN.fullmatch(text.replace(",", ".")):
            raise ValueError("this number's decimal mark is not the one that `decimal=` names")
        raise ValueError(NOT_A_NUMBER)
    return "-" * negative + plain, mark if re.search("[,.]", text) else None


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
