"""One text for a value, however a spreadsheet shows it: a plan asks for this with `by_value`."""

import functools
import re
from collections import Counter
from collections.abc import Mapping
from typing import TypeVar

from hideleaf.spec.numbers import exact_number, is_missing

CLOCK = r"([0-9]{1,4}):([0-5][0-9])(?::([0-5][0-9])(?:\.0+)?)? ?(am|pm)?"
_LONGEST = 64

Item = TypeVar("Item")


@functools.lru_cache(maxsize=1 << 16)
def by_value(folded: str) -> str:
    """Return a number in its shortest digits, a time as seconds, and a missing mark as nothing.

    Any other canonical cell comes back as it is.

    >>> [by_value(cell) for cell in ("25%", "1.00", "00501", "9:30", "09:30:00", "n/a", "a1")]
    ['0.25', '1', '501', '34200', '34200', '', 'a1']
    """
    if is_missing(folded):
        return ""
    if clock := re.fullmatch(CLOCK, folded):
        hours, minutes, seconds = (int(part or 0) for part in clock.groups()[:3])
        if clock[4]:
            hours = hours % 12 + 12 * (clock[4] == "pm")
        return str(3600 * hours + 60 * minutes + seconds)
    if folded.isascii() and folded.isdecimal():
        return folded.lstrip("0") or "0"
    # In `12e3` the letter is more likely part of a code.
    if len(folded) > _LONGEST or re.search(r"e(?![+-][0-9]{1,2}$)", folded):
        return folded
    try:
        digits = format(exact_number(folded), "f")
    except ValueError:
        return folded
    digits = digits.rstrip("0").rstrip(".") if "." in digits else digits
    return "0" if digits == "-0" else digits


def keyed_by_value(listed: Mapping[str, Item]) -> dict[str, Item]:
    """Key again what is keyed by canonical text, leaving out the values that it lists twice."""
    counts = Counter(map(by_value, listed))
    found = {by_value(text): item for text, item in listed.items()}
    return {value: item for value, item in found.items() if value and counts[value] == 1}
