"""Days, ISO weeks and months in UTC, by labels that sort as they follow each other."""

from datetime import UTC, date, datetime, timedelta
from typing import Literal

Period = Literal["day", "week", "month"]
PERIOD_COLUMN = "period"
CHANGES = "when a device's answer changes"
"""What no epsilon covers, where a device repeats its report for as long as its answer stands."""

_LABELS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}


def now() -> datetime:
    return datetime.now(UTC)


def label_of(day: date, period: Period) -> str:
    return day.strftime(_LABELS[period])


def first_day(label: str) -> date:
    return date.fromisoformat(f"{label}-01" if len(label) == len("2027-01") else label)


def current(period: Period) -> str:
    return label_of(now(), period)


def earlier(label: str, period: Period, count: int = 1) -> str:
    for _ in range(count):
        label = label_of(first_day(label) - timedelta(1), period)
    return label
