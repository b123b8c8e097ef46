"""How the process ends: on a signal to stop, or when its output cannot be written."""

import contextlib
import io
import math
import os
import signal
import sys
import time
from collections.abc import Iterator
from typing import TextIO

from hideleaf.cli._console import described, say

_SECONDS_TO_TIDY_UP = 2


@contextlib.contextmanager
def ending_tidily() -> Iterator[None]:
    _stop_as_on_ctrl_c()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            yield
        finally:
            _flush(sys.stdout)
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Typer ends the same way.
        sys.exit(1)
    except (Exception, KeyboardInterrupt) as error:
        # A command's work reports its own failures. What is left is printing the result.
        if isinstance(error, OSError) and not error.filename:
            error.filename = "standard output"
        message, status = described(error)
        say(f"hideleaf: {message}.")
        sys.exit(status)
    finally:
        with contextlib.suppress(OSError):
            _flush(sys.stderr)


def _stop_as_on_ctrl_c() -> None:
    """By default these signals end Python at once, and leave its temporary files."""
    last = -math.inf

    def interrupt(*_: object) -> None:
        nonlocal last
        # `timeout` and shells send their signal twice, and the second would stop the tidying up.
        if time.monotonic() - last > _SECONDS_TO_TIDY_UP:
            last = time.monotonic()
            raise KeyboardInterrupt

    for name in ("SIGTERM", "SIGHUP"):
        # `nohup` asks for a signal to be ignored.
        if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, interrupt)


def _flush(stream: TextIO | None) -> None:
    if stream is None:
        return
    try:
        stream.flush()
    except OSError:
        # Python would try again as it exits, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise
