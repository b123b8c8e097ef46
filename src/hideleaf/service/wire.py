"""Reports as they travel: JSON that is checked against the plan, to and from a release's fields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
import pyarrow as pa
from pydantic import Field, TypeAdapter, ValidationError

from hideleaf.core.cells.targets import reject_bad_targets
from hideleaf.core.methods.base import json_list, json_object
from hideleaf.core.plans import PublicPlan
from hideleaf.core.tables import Batch
from hideleaf.spec.errors import HideleafError, MismatchError, TableError

WIRE_FORMAT = 1
MAX_BODY_BYTES = 4 << 20
MAX_REPORTS = 10_000
ID_BYTES = 16

_ReportId = Annotated[str, Field(pattern=f"^[0-9a-f]{{{2 * ID_BYTES}}}$")]


class RefusedError(HideleafError):
    """A request is not valid. The message quotes none of it."""


class TooManyError(RefusedError):
    """A request holds over MAX_REPORTS."""


class ClosedPeriodError(RefusedError):
    """A report is for a period that takes none. Trying again will not help."""


@dataclass(frozen=True, repr=False)
class Arrival:
    ids: list[bytes]
    rows: pa.RecordBatch


def as_batch(rows: pa.RecordBatch, source: str = "the reports") -> Batch:
    columns = dict(zip(rows.schema.names, rows.columns, strict=True))
    return Batch(columns, np.arange(1, len(rows) + 1), source, {})


def needs_sender_token(public: PublicPlan) -> bool:
    return not all(column.randomizes for column in public.asked.values())


def suits_the_survey(public: PublicPlan, max_epsilon: float) -> bool:
    covered = all(column.guarantee() for column in public.asked.values())
    return bool(covered and public.guarantee and public.guarantee.epsilon <= max_epsilon)


class Wire:
    def __init__(self, public: PublicPlan) -> None:
        self._public = public
        self._codecs = {
            field: column.codec()
            for name, column in public.columns.items()
            for field in column.field_names(name)
        }
        self._schema, self._scored = public.release_schema(), public.release_schema(labelled=False)
        report = json_object("Report", id=_ReportId, values=self._values("Values", self._schema))
        self.submission = self._envelope("Submission", "reports", report)
        self.question = self._envelope("Question", "rows", self._values("Row", self._scored))

    def read_reports(self, body: bytes) -> Arrival:
        reports = self._parse(self.submission, body)["reports"]
        rows = self._rows([report["values"] for report in reports], self._schema)
        try:
            reject_bad_targets(as_batch(rows), self._public)
        except TableError as error:
            raise refusal_of(error) from None
        return Arrival([bytes.fromhex(report["id"]) for report in reports], rows)

    def read_question(self, body: bytes) -> Batch:
        return as_batch(self._rows(self._parse(self.question, body)["rows"], self._scored))

    def values_of(self, batch: Batch) -> list[dict[str, Any]]:
        """Return the `values` of a report for each row of released fields."""
        names = self._schema.names
        columns = [self._codecs[name].to_json(batch, name) for name in names]
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]

    def _values(self, title: str, schema: pa.Schema) -> Any:
        return json_object(title, **{name: self._codecs[name].shape for name in schema.names})

    def _envelope(self, title: str, member: str, item: Any) -> TypeAdapter[Any]:
        items = json_list(item, min_length=1, max_length=MAX_REPORTS)
        literal: Any = Literal
        fixed = {"format": literal[WIRE_FORMAT], "plan": literal[self._public.fingerprint]}
        return TypeAdapter(json_object(title, **fixed, **{member: items}))

    def _parse(self, adapter: TypeAdapter[Any], body: bytes) -> Any:
        try:
            return adapter.validate_json(body)
        except ValidationError as error:
            faults = error.errors(include_input=False, include_url=False)
        # Another format or plan explains whatever else is wrong.
        for fault in sorted(faults, key=lambda fault: fault["loc"] != ("format",)):
            if fault["type"] == "literal_error" and fault["loc"] == ("format",):
                raise RefusedError(f"this collector takes format {WIRE_FORMAT} only")
            if fault["type"] == "literal_error":
                raise MismatchError("this was made under another plan or key than the collector's")
        raise _refusal(faults[0])

    def _rows(self, rows: Sequence[Mapping[str, Any]], schema: pa.Schema) -> pa.RecordBatch:
        cells = []
        for name in schema.names:
            try:
                cells.append(self._codecs[name].to_cells([row[name] for row in rows]))
            except ValueError as error:
                raise RefusedError(f"in column {name!r}, {error}") from None
        return pa.RecordBatch.from_arrays(cells, schema=schema)


def refusal_of(error: TableError) -> RefusedError:
    """Reword a fault in a row, without the advice that suits only a file."""
    return RefusedError(f"in column {error.column!r}, {error.cause}")


def _refusal(fault: Mapping[str, Any]) -> RefusedError:
    location, message = fault["loc"], fault["msg"]
    if fault["type"] == "too_long" and len(location) == 1:
        return TooManyError(f"a request holds at most {MAX_REPORTS:,} reports")
    if fault["type"] == "extra_forbidden":
        # An unknown name is the sender's own text.
        location, message = location[:-1], "it has a member that the plan does not name"
    place = "/".join(map(str, location)) or "the request"
    return RefusedError(f"{place}: {message[:1].lower()}{message[1:]}")
