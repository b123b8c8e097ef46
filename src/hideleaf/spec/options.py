"""Checks of a public function's options, worded alike everywhere."""

from collections.abc import Collection, Sequence

from hideleaf.spec.errors import HideleafError


def require_range(name: str, value: float | None, low: float, high: float | None = None) -> None:
    """Refuse a value outside the closed range. None stands for an option that was left out."""
    if value is not None and not low <= value <= (value if high is None else high):
        allowed = f"{low:,} or more" if high is None else f"from {low:,} to {high:,}"
        raise HideleafError(f"`{name}=` must be {allowed}")


def require_whole(name: str, value: int | None, allowed: range) -> None:
    if value is not None and value not in allowed:
        raise HideleafError(f"`{name}=` must be a whole number from {allowed[0]} to {allowed[-1]}")


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    if value is not None and value not in choices:
        raise HideleafError(f"`{name}=` must be one of: {', '.join(choices)}")


def split_commas(given: Sequence[str] | str) -> list[str]:
    """Return the values of an option that may be repeated, or given as one list with commas."""
    texts = [given] if isinstance(given, str) else given
    return [part.strip() for text in texts for part in text.split(",")]
