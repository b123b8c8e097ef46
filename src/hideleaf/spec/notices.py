"""Warnings and progress messages. Neither ever holds a cell."""

import logging
from collections.abc import Callable
from contextvars import ContextVar

from hideleaf.spec.wording import printable


def _made_printable(record: logging.LogRecord) -> bool:
    record.msg, record.args = printable(record.getMessage()), None
    return True


log = logging.getLogger("hideleaf")
log.addFilter(_made_printable)

progress_listener: ContextVar[Callable[[str], None] | None] = ContextVar("progress", default=None)


def report_progress(status: str) -> None:
    """Show one line that the next will replace, if anyone is watching."""
    if listener := progress_listener.get():
        listener(status)
