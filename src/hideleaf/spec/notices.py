"""Warnings and progress messages. Neither ever holds a cell."""

import logging
from collections.abc import Callable
from contextvars import ContextVar

log = logging.getLogger("hideleaf")

progress_listener: ContextVar[Callable[[str], None] | None] = ContextVar("progress", default=None)


def report_progress(status: str) -> None:
    """Show one line that the next will replace, if anyone is watching."""
    if listener := progress_listener.get():
        listener(status)
