"""Days, ISO weeks and months in UTC, by labels that sort as they follow each other."""

from datetime import UTC, date, datetime, timedelta
from typing import Literal

import numpy as np
import pyarrow as pa

from hideleaf.core.arrays import Array

Period = Literal["day", "week", "month"]
PERIOD_COLUMN = "period"
CHANGES = "the times at which answers change"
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


def split_by_period(labels: pa.Array) -> dict[str, Array]:
    """Return the positions of each period's rows, the earliest period first."""
    encoded = labels.dictionary_encode()
    places = encoded.indices.to_numpy()
    runs = np.split(places.argsort(kind="stable"), np.bincount(places).cumsum()[:-1])
    return dict(sorted(zip(encoded.dictionary.to_pylist(), runs, strict=False)))


def statement_over_time(period: Period, cap: float) -> str:
    return (
        f"A device reports once a {period}. An unchanged answer repeats its report, at no cost. "
        "Each new answer costs its question's epsilon again, up to the device's cap, which on the "
        f"survey page is {cap:.15g}."
    )
