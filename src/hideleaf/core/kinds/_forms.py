"""Signs, in a column's distinct canonical cells, of how its values are written."""

import re
from collections.abc import Sequence

_AMOUNT = r"[-+]?[0-9][0-9.,']*(?: [0-9]{3})*"
_UNIT = r"(?:[^\W\d]|°)(?:[^\W\d]|[°/. ]){0,15}[23]?"
_CURRENCY = r"usd|eur|gbp|chf|cad|aud|inr|jpy|cny|sek|nok|dkk|kr\.?|rs\.?|r\$|us\$"
_WITH_UNIT = re.compile(rf"{_AMOUNT} ?({_UNIT})|({_CURRENCY}) ?{_AMOUNT}")
_MULTIPLIER = re.compile(r".|mn|bn|thousand|[mb]illion|lakh|crore")
_CHOICES = re.compile(r"[1-9][0-9]?(?:[,;] ?[1-9][0-9]?)*")


def unit_in(text: str) -> str | None:
    found = _WITH_UNIT.fullmatch(text)
    return found and (found[1] or found[2])


def shared_unit(units: set[str], some_are_bare: bool) -> str | None:
    """Return the one unit that these spell. Beside bare numbers, `5k` is a multiple, not a unit."""
    unit = max(sorted(units), key=len)
    if len({each.rstrip(".").removesuffix("s") for each in units}) > 1:
        return None
    return None if some_are_bare and _MULTIPLIER.fullmatch(unit) else unit


def are_choices(texts: Sequence[str]) -> bool:
    """Tell lists of ticked choices, such as `1,3`, from numbers with a decimal comma."""
    if not all(map(_CHOICES.fullmatch, texts)):
        return False
    cells = [list(map(int, re.split("[,;]", text))) for text in texts]
    lists = [cell for cell in cells if len(cell) > 1]
    if not lists or any(len(set(cell)) < len(cell) for cell in lists):
        return False
    if any(re.search("[; ]|,.*,", text) for text in texts):
        return True
    # Marks in steps of a half or a quarter have the same few digits after every comma.
    later = {second for _, second in lists}
    if later <= {5, 25, 75}:
        return False
    rising = all(first < second for first, second in lists)
    return later <= {cell[0] for cell in cells} or (rising and max(later) < 4 * len(lists))
