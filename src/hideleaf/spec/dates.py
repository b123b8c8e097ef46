"""Dates as people write them."""

import contextlib
import datetime
import re

from hideleaf.spec.errors import AmbiguousError
from hideleaf.spec.numbers import MISSING_SPELLINGS, is_missing

NOT_A_DATE = "this cell is not a date in a known spelling (a plan's `format` can describe it)"
AMBIGUOUS_ORDER = (
    "this date could have its day or its month first: "
    "say which with `day_first=True` or `day_first=False`"
)
ISO_FORMAT = "%Y-%m-%d"

_MONTHS = (
    "january", "february", "march", "april", "may", "june", "july",
    "august", "september", "october", "november", "december",
)  # fmt: skip
_PART = r"([0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{_PART}([-/., ]+){_PART}[-/., ]+{_PART}"
    r"(?:(?:t|,? )(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})"
    r"(?::(?P<second>[0-9]{2})(?:[.,][0-9]+)?)?"
    r" ?(?P<half>am|pm)? ?(?:z|utc|gmt)?(?P<offset>[+-][0-9]{2}(?::?[0-9]{2})?)?)?"
)
# Hours from UTC. IST and AST each name zones that are far apart, and are left out.
_ZONES = {
    "gmt": 0, "utc": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3,
    "msk": 3, "hkt": 8, "sgt": 8, "awst": 8, "jst": 9, "kst": 9, "aest": 10, "aedt": 11,
    "nzst": 12, "nzdt": 13, "edt": -4, "est": -5, "cdt": -5, "cst": -6, "mdt": -6, "mst": -7,
    "pdt": -7, "pst": -8, "akdt": -8, "akst": -9, "hst": -10,
}  # fmt: skip
_TIMESTAMP = re.compile(
    r"(?P<day>.{4,40}?)(?:,? at |,? |t)(?P<time>[0-9]{1,2}:[0-9]{2}(?::[0-9]{2})?)(?:[.,][0-9]+)?"
    rf" ?(?:(?P<half>[ap])\.? ?m\.?)? ?(?P<zone>{'|'.join(_ZONES)})?"
    r" ?(?:(?P<sign>[-+\u2212])(?P<hours>[0-9]{1,2}):?(?P<minutes>[0-9]{2})?)?"
    r"(?: \([^()]*\))?(?P<year> [0-9]{4})?"
)


def read_moment(
    folded: str, date_format: str | None = None, day_first: bool | None = None
) -> datetime.datetime | None:
    """Read as `read_date` does, and also missing marks and the timestamps of forms and logs."""
    try:
        return read_date(folded, date_format, day_first)
    except ValueError:
        if is_missing(folded):
            return None
        if not (stamp := _TIMESTAMP.fullmatch(folded)):
            raise
    hours = _ZONES.get(stamp["zone"], 0)
    offset = f"{hours:+03}"
    if stamp["sign"]:
        sign = "+" if stamp["sign"] == "+" else "-"
        offset = f"{sign}{stamp['hours']:0>2}:{stamp['minutes'] or '00'}"
    half = f" {stamp['half']}m" if stamp["half"] else ""
    usual = f"{stamp['day']}{stamp['year'] or ''} {stamp['time']}{half} {offset}"
    return read_date(usual, date_format, day_first)


def read_date(
    folded: str, date_format: str | None = None, day_first: bool | None = None
) -> datetime.datetime | None:
    """Return the moment in a canonical cell (in UTC, if it has an offset), or None if missing.

    A spelling that allows one reading is always accepted. For `01/02/2024`, `day_first` decides,
    or else `date_format`. Raises ValueError with a cause that does not quote the cell.
    """
    if folded in MISSING_SPELLINGS or folded == "nat":
        return None
    match = _DATE.fullmatch(folded)
    if date_format not in (None, ISO_FORMAT) and (day_first is None or not match):
        with contextlib.suppress(ValueError):
            return _in_utc(datetime.datetime.strptime(folded.upper(), str(date_format)))
    if not match:
        raise ValueError(NOT_A_DATE)
    if day_first is None and date_format and date_format.startswith(("%d", "%m")):
        day_first = date_format.startswith("%d")
    year, month, day = _year_month_day(match, day_first)
    try:
        return _at_time(datetime.datetime(year, month, day), match)
    except (ValueError, OverflowError):
        raise ValueError(
            "this is no date on the calendar, or its day and month are in the other order "
            "(`day_first=True` or `day_first=False` sets the order)"
        ) from None


def date_part(moment: datetime.datetime, part: str) -> str:
    """Return the text that is hashed for one part of a date."""
    if part == "day":
        return moment.date().isoformat()
    if part == "weekday":
        return str(moment.isoweekday())
    return str({"year": moment.year, "month": moment.month, "hour": moment.hour}[part])


def _year_month_day(match: re.Match[str], day_first: bool | None) -> tuple[int, int, int]:
    first, separator, second, third = match.group(1, 2, 3, 4)
    if len(first) == 4 and first.isdigit():
        year, month, day = first, second, third
    elif first.isalpha():
        month, day, year = first, second, third
    elif second.isalpha():
        day, month, year = first, second, third
    elif len(third) not in (2, 4) or (separator == "." and len(third) == 2 and day_first is None):
        raise ValueError(NOT_A_DATE)
    elif day_first is None and separator != ".":
        raise AmbiguousError(AMBIGUOUS_ORDER)
    elif day_first is False:
        month, day, year = first, second, third
    else:
        day, month, year = first, second, third
    if not (year.isdigit() and day.isdigit() and len(year) in (2, 4)):
        raise ValueError(NOT_A_DATE)
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    return century + int(year), _month_number(month), int(day)


def _month_number(month: str) -> int:
    if month.isdigit():
        return int(month)
    for number, name in enumerate(_MONTHS, 1):
        if name.startswith(month):
            return number
    raise ValueError(NOT_A_DATE)


def _at_time(day: datetime.datetime, match: re.Match[str]) -> datetime.datetime:
    if match["hour"] is None:
        return day
    hour = int(match["hour"])
    if match["half"]:
        hour = hour % 12 + (12 if match["half"] == "pm" else 0)
    # Python has no leap second.
    second = min(59, int(match["second"] or 0))
    moment = day.replace(hour=hour, minute=int(match["minute"]), second=second)
    return _in_utc(datetime.datetime.fromisoformat(moment.isoformat() + (match["offset"] or "")))


def _in_utc(moment: datetime.datetime) -> datetime.datetime:
    return moment.astimezone(datetime.UTC).replace(tzinfo=None) if moment.tzinfo else moment
