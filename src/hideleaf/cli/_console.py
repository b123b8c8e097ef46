"""Results on standard output; progress, notices and errors on standard error."""

import contextlib
import dataclasses
import errno
import json
import logging
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import typer

from hideleaf.cli._remedies import with_flags
from hideleaf.spec.errors import HideleafError, internal_error
from hideleaf.spec.notices import log, progress_listener
from hideleaf.spec.wording import listed as listed
from hideleaf.spec.wording import printable as printable

USER_ERROR, INTERNAL_ERROR, INTERRUPTED = 2, 70, 130
_SECONDS_BETWEEN_LOGGED_UPDATES = 2
Result = TypeVar("Result")


def say(text: str) -> None:
    # A log that is full or closed is no reason to give up the job.
    with contextlib.suppress(OSError):
        print(printable(text), file=sys.stderr)


def fail(message: str, status: int = USER_ERROR) -> NoReturn:
    say(f"hideleaf: {message}" + "." * (not message.endswith("?")))
    raise typer.Exit(status)


class _Notices(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        # A table that is read twice would say the same twice.
        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            say(f"note: {with_flags(message)}.")


@contextlib.contextmanager
def _progress() -> Iterator[Callable[[str], None]]:
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status("starting") as status:
            yield lambda text: status.update(Text(printable(text)))
        return
    last = time.monotonic()

    def log_now_and_then(text: str) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_LOGGED_UPDATES:
            last = time.monotonic()
            say(text)

    yield log_now_and_then


@contextlib.contextmanager
def working() -> Iterator[None]:
    """Show progress and notices, and turn any failure into one sentence and an exit status."""
    notices = _Notices()
    log.addHandler(notices)
    try:
        with _progress() as listener:
            token = progress_listener.set(listener)
            try:
                yield
            finally:
                progress_listener.reset(token)
    except (Exception, KeyboardInterrupt) as error:
        fail(*described(error))
    finally:
        log.removeHandler(notices)


def described(error: Exception | KeyboardInterrupt) -> tuple[str, int]:
    """Return a failure's one sentence, and its exit status."""
    # Compiled libraries wrap an interruption in an error of their own.
    if any(isinstance(each, KeyboardInterrupt) for each in (error, error.__cause__)):
        return "interrupted", INTERRUPTED
    if isinstance(error, HideleafError):
        return with_flags(str(error)), USER_ERROR
    if isinstance(error, MemoryError):
        return "there is not enough memory for this", USER_ERROR
    if isinstance(error, OSError):
        cause = os.strerror(error.errno).lower() if error.errno else "a file could not be used"
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            cause += "; make room there, or use another disk"
        return f"{error.filename}: {cause}" if error.filename else cause, USER_ERROR
    assert isinstance(error, Exception)
    return internal_error(error), INTERNAL_ERROR


def call(function: Callable[..., Result], flags: Mapping[str, Any], **changed: Any) -> Result:
    """Call a public function with a command's `locals()`: each flag is the keyword of its name.

    A flag that was left out, and so is None or empty, leaves the function its own default.
    """
    keywords = {**flags, **flags.get("reading", {}), **changed, "reading": None, "as_json": None}
    _spare_pandas()
    with working():
        return function(
            **{name: value for name, value in keywords.items() if value not in (None, [])}
        )


def token_in(file: str | None) -> str | None:
    with working():
        return file and Path(file).read_text("utf-8-sig", "replace")


def _spare_pandas() -> None:
    """Arrow looks for pandas once, and loads it if it can: 0.3 s and 50 MB that no command needs.

    So it is made to look now, while pandas is marked as absent. Other code can still import it.
    """
    if "pyarrow" in sys.modules and "pandas" not in sys.modules:
        sys.modules["pandas"] = None  # type: ignore[assignment]
        # Its Python half looks first, and may trip over the mark. Its C++ half looks next.
        for _ in range(2):
            with contextlib.suppress(AttributeError):
                sys.modules["pyarrow"].scalar("")
        del sys.modules["pandas"]


def show(result: Any, as_json: bool, lines: Iterable[str]) -> None:
    """Print a result's fields as JSON, or else the lines that describe it."""
    if as_json:
        print(json.dumps(result, default=_jsonable, allow_nan=False))
        return
    for line in lines:
        print(printable(line))
    if skipped := getattr(result, "skipped", 0):
        print(f"Skipped {skipped:,} bad row(s).")


def _jsonable(value: Any) -> Any:
    if isinstance(value, Path):
        return str(value)
    # A field that is left out of the repr is bulk, such as a table, and has no place in JSON.
    return {
        field.metadata.get("json", field.name): getattr(value, field.name)
        for field in dataclasses.fields(value)
        if field.repr
    }


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return rows as indented lines whose columns line up."""
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
