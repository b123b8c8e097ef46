"""Warnings and progress messages. Neither ever holds a cell."""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar

from hideleaf.spec.wording import printable


def _made_printable(record: logging.LogRecord) -> bool:
    record.msg, record.args = printable(record.getMessage()), None
    return True


log = logging.getLogger("hideleaf")
log.addFilter(_made_printable)
compiler_log = log.getChild("compiler")
"""Says at level INFO that a kernel is being compiled."""

progress_listener: ContextVar[Callable[[str], None] | None] = ContextVar("progress", default=None)


def report_progress(status: str) -> None:
    """Show one line that the next will replace, if anyone is watching."""
    if listener := progress_listener.get():
        listener(status)


@contextlib.contextmanager
def silenced(every_thread: bool = True) -> Iterator[None]:
    """Give no notice and no progress meanwhile."""
    own = threading.get_ident()

    def drop(record: logging.LogRecord) -> bool:
        return not every_thread and record.thread != own

    listener = progress_listener.set(None)
    log.addFilter(drop)
    try:
        yield
    finally:
        log.removeFilter(drop)
        progress_listener.reset(listener)
