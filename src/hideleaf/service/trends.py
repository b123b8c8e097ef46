"""Line each value of one period up with the same value in the others."""

from collections.abc import Mapping, Sequence
from typing import Any

Point = tuple[float, float, float] | None
"""An estimate and the ends of its interval, or None where a period has none."""


def trend_of(
    bins: Sequence[Mapping[str, Any]], by_period: Sequence[Sequence[Mapping[str, Any]]]
) -> list[list[Point]]:
    """Return for each of `bins` its share in each period."""
    found = [{_place(each): each for each in period} for period in by_period]
    return [[_share(period.get(_place(each))) for period in found] for each in bins]


def trend_of_means(means: Sequence[Mapping[str, Any] | None]) -> list[Point]:
    return [(each["value"], *each["interval"]) if each else None for each in means]


def _place(of: Mapping[str, Any]) -> tuple[Any, ...]:
    return of.get("item"), of.get("value"), of.get("low"), of.get("high")


def _share(of: Mapping[str, Any] | None) -> Point:
    if of is None:
        return None
    share, low, high = (round(each, 5) for each in (of["share"], *of["interval"]))
    return share, low, high
