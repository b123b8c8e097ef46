"""Figures, grades and users' text in words."""

import re
from collections.abc import Sequence

SEVERITIES = ("low", "medium", "high")


def printable(text: str) -> str:
    """Spell out control characters, which could drive a terminal and are not allowed in XML."""
    return re.sub(
        "[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]",
        lambda match: match[0].encode("unicode_escape").decode(),
        text,
    )


def percent(share: float) -> str:
    """Never round a share up to all, or down to none."""
    if 0 < share < 0.005 or 0.995 <= share < 1:
        return "under 1%" if share < 0.5 else "over 99%"
    return f"{share:.0%}"


def listed(names: Sequence[str], limit: int = 12) -> str:
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more
