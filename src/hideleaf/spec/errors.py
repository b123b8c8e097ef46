"""The errors that users see. No message holds the content of a cell.

Errors and notices name an option as Python does, in backticks: `top=`, or `day_first=True` with
its value. The command line rewrites these as flags, in `cli/_remedies.py`.
"""

import traceback
from pathlib import Path


class HideleafError(Exception):
    """Something that the caller can mend. The message gives the cause and what to do."""


class AmbiguousError(ValueError):
    """A spelling has two readings. This stops the whole file: the row is never skipped."""


class TableError(HideleafError):
    """A table cannot be read as asked.

    `source`, `row` and `column` locate the fault where they apply. Rows are numbered as a
    spreadsheet shows them, so the header of a clean CSV file is row 1.
    """

    def __init__(
        self,
        cause: str,
        source: str | None = None,
        row: int | None = None,
        column: str | None = None,
        remedy: str | None = None,
    ) -> None:
        self.cause, self.source, self.row, self.column = cause, source, row, column
        place = [source, row and f"row {row}", column and f"column {column!r}"]
        located = ", ".join(part for part in place if part)
        super().__init__(f"{located}: " * bool(located) + cause + (f"; {remedy}" if remedy else ""))


class NoRowsError(TableError):
    """A table has no row to use. One file among many may be like this, and is passed over."""


class PlanError(HideleafError):
    """A plan is not valid."""


class StoredFileError(HideleafError):
    """A stored file is damaged, of another kind, or in a newer format."""


class MismatchError(HideleafError):
    """A key, plan, release or model does not belong with the others."""


def internal_error(error: Exception) -> str:
    """Describe an unforeseen error by its type and place alone: its message may quote a cell."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{Path(frame.filename).name}:{frame.lineno}"
    return f"internal error ({type(error).__name__} at {place}); please report it"
