"""How one quantity is spelled: a number or a range or a size, with its units."""

import functools
import re
from fractions import Fraction
from typing import NamedTuple

from hideleaf.catalog._units import DATA, LENGTH, NO_UNIT, NONE, UNIT_PATTERN, Unit, unit_named

# Chinese and Japanese put no space round a number, so their letters do not make it an identifier.
IDEOGRAPH = "\u3040-\u30ff\u3400-\u9fff"
ALPHANUMERIC = rf"[^\W_{IDEOGRAPH}]"
_FRACTION = (
    r"(?:[0-9]{1,3}[ -])?(?:1/[23]|2/3|[13]/4|[1357]/8|1?[13579]/16|[1-5]?[13579]/(?:32|64)"
    r"|1/(?:[56]|[12]0)(?= ?[Ww]))"
    r"(?![0-9]|[./][0-9]| ?(?i:[gmt]b))"
)
_DIGITS = (
    rf"(?>{_FRACTION}"
    r"|[1-9][0-9]{0,2}(?:(?:,[0-9]{3}){1,5}(?:\.[0-9]{1,20})?|(?:[. ][0-9]{3}){1,5},[0-9]{1,2}"
    r"|(?:\.[0-9]{3}){2,5})(?![0-9])"
    r"|(?<![0-9],)[0-9]{1,11},[0-9]{1,20}(?![0-9]|[.,][0-9])"
    r"|(?:[0-9]{0,15}\.[0-9]{1,20}|[1-9][0-9]{0,10}|0)(?:[eE][-+]?[0-9]{1,2})?)"
)
_END = rf"(?:(?!{ALPHANUMERIC})|(?=[xX][0-9]))"
# After a space or a hyphen, these are words rather than units.
_NO_UNIT = (
    r"(?!in[ -](?:1\b(?![.,][0-9])|stock|the\b|an?\b|one\b)|a [a-z]|[A-Za-z]-[A-Za-z]"
    r"|w/|HP\b|us\b|['\"])"
)
_UNIT = rf"(?:[ -]{_NO_UNIT})?{UNIT_PATTERN}(?:(?<=[\"'%])|{_END})"
# The resistor code, in which a letter stands for the decimal point: 4k7, 0R22, 3V3.
_LETTER_CODE = r"[0-9]{1,3}(?:[RrkKunpVv][0-9]{1,2}|M[013-9][0-9]?|(?<![0-9]{2})M2)"
_LETTER_UNITS = {"r": "Ω", "k": "kΩ", "m": "MΩ", "u": "uF", "n": "nF", "p": "pF", "v": "V"}
_ONE = rf"(?:{_LETTER_CODE}(?: ?(?:Ω|[Oo]hms?|[FH]))?{_END}|(?:[$€£¥₹] ?)?{_DIGITS}(?:{_UNIT})?)"
_THROUGH = r" ?(?:~|–|\.\.\.?) ?|-| - | to | bis "
# An x that touches only the number after it more often starts a code: `50V X7R`, `8GB x64`.
_TIMES = (
    r"(?:[xX]| ?[×*]) ?| [xX] "
    r"|(?<=[0-9\"']) x(?![0-9]+[A-Za-z]\b)| [xX](?=[0-9./]+ ?(?:[\"']|[cm]m|in|ft\b|[xX] ?[0-9]))"
)
# Part numbers and dates, and the generations of networks and buses.
_CODE = (
    r"[0-9]{3,}-[0-9]{4,}\"|[0-9]+(?:-[0-9]+){2}(?![0-9/])|[2-6]G\b"
    rf"|[0-9]+[A-Z]{{1,3}}-(?=[0-9]{{3,}}[A-Z])(?!{_DIGITS}{UNIT_PATTERN}{_END})"
)

_SIGN = rf"(?<!{ALPHANUMERIC})(?<![)%+-])(?<![0-9'][\"'])(?<!\+/)[-+]"
_START = rf"(?:(?<!{ALPHANUMERIC})(?=[0-9])|(?<![\w.])(?=\.)|(?=[$€£¥₹]))"

QUANTITY_PATTERN = (
    rf"(?:{_SIGN})?{_START}(?!{_CODE}){_ONE}"
    rf"(?:(?:{_THROUGH})[-+]?{_ONE}|(?:(?:{_TIMES}){_ONE}){{1,3}})?"
    # A number may run into a word, as in `12pcs`, but not into the rest of an identifier.
    rf"(?:(?<![0-9])|(?!{ALPHANUMERIC}|\.[0-9]|-[A-Za-z]{{0,4}}[0-9])|(?=[a-z]{{3,20}}\b|[xX]\b))"
)
WITH_UNIT_PATTERN = rf"{_DIGITS}(?=[^\W\d]{{2}}|\"){UNIT_PATTERN}(?![\w-])"

_PART = re.compile(
    rf"(?P<sign>[-+]?)(?:(?P<code>{_LETTER_CODE})(?: ?(?P<base>Ω|[Oo]hms?|[FH]))?{_END}"
    rf"|(?:(?P<currency>[$€£¥₹]) ?)?(?P<digits>{_DIGITS})(?P<unit>{_UNIT})?)"
    rf"(?P<joint>{_THROUGH}|{_TIMES})?"
)


class Number(NamedTuple):
    """One number. A range gives two, each of which knows the other end."""

    text: str
    dimension: int
    written: float
    value: float
    """In the dimension's base unit."""
    far: float
    """The other end of a range; otherwise the same as `value`."""
    prefixed: bool = False
    size: float = 1.0
    """Of the unit in which the number is written."""
    side: int = 0
    """Its place, from 1, in a size such as `10 x 20 cm`."""


def number_in(text: str, amount: Fraction, unit: Unit) -> Number:
    # Fractions keep 0.5 TB and 500 GB exactly equal.
    value = float(amount if unit is NO_UNIT else (amount - unit.zero) * unit.size)
    written = value if unit.dimension == NONE else float(amount)
    return Number(text, unit.dimension, written, value, value, unit.prefixed, float(unit.size))


@functools.lru_cache(1 << 16)
def read_quantity(text: str, decimal: str | None) -> tuple[Number, ...]:
    """Return the numbers in a text that `QUANTITY_PATTERN` matched."""
    parts = list(_PART.finditer(text))
    amounts, units = map(list, zip(*(_read_part(part, decimal) for part in parts), strict=True))
    joint = parts[0]["joint"] or ""
    is_size = joint.strip() in ("x", "X", "×", "*")
    if len(parts) == 2 and joint and not is_size:
        if ends := _range(text, amounts, units, joint):
            return ends
    elif units[-1].dimension == LENGTH:
        units = [units[-1] if unit is NO_UNIT else unit for unit in units]
    texts = (part[0].removesuffix(part["joint"] or "") for part in parts)
    numbers = tuple(map(number_in, texts, amounts, units))
    if is_size and all(unit.dimension in (NONE, LENGTH) for unit in units):
        return tuple(number._replace(side=side) for side, number in enumerate(numbers, 1))
    return numbers


def _range(text: str, amounts: list[Fraction], units: list[Unit], joint: str) -> tuple[Number, ...]:
    shared = units[0] if units[1] is NO_UNIT else units[1]
    low, high = (
        number_in(text, amount, shared if unit is NO_UNIT else unit)
        for amount, unit in zip(amounts, units, strict=True)
    )
    # Titles separate their items with a spaced hyphen: `Windows 10 - 16GB - 512GB`.
    parts_items = joint == " - " and (shared.dimension == DATA or units[1] is not shared)
    if low.dimension != high.dimension or parts_items or ("-" in joint and low.value > high.value):
        return ()
    return low._replace(far=high.value), high._replace(far=low.value)


def _read_part(part: re.Match[str], decimal: str | None) -> tuple[Fraction, Unit]:
    if code := part["code"]:
        whole, letter, fraction = re.split("([^0-9])", code)
        amount, name = Fraction(f"{whole}.{fraction}"), _LETTER_UNITS[letter.lower()]
        unit = unit_named(letter + "H" if part["base"] == "H" else name) or NO_UNIT
    else:
        amount = _amount(part["digits"], decimal)
        unit = unit_named((part["unit"] or "").lstrip(" -")) or NO_UNIT
        if part["currency"]:
            amount *= unit.size if unit.dimension == NONE else 1
            unit = unit_named(part["currency"]) or NO_UNIT
    return -amount if part["sign"] == "-" else amount, unit


def _amount(digits: str, decimal: str | None) -> Fraction:
    if digits.isdigit():
        return Fraction(int(digits))
    if "/" in digits:
        return sum(map(Fraction, re.split("[ -]", digits)), Fraction())
    digits = digits.replace(" ", "")
    marks = re.findall("[.,]", digits)
    if len(marks) > 1:
        grouping = marks[0]
    elif re.fullmatch("[1-9][0-9]{0,2}[.,][0-9]{3}", digits):
        grouping = "." if decimal == "," else ","
    else:
        grouping = ""
    return Fraction(digits.replace(grouping, "").replace(",", "."))
