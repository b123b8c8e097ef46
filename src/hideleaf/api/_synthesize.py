"""Draw synthetic rows from a release."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from hideleaf.analyst.distributions.choosing import choose_variables
from hideleaf.analyst.distributions.fitting import fit_mixture
from hideleaf.analyst.distributions.reports import gather, warn_if_too_few
from hideleaf.analyst.distributions.synthesis import schema_of, synthetic_batches
from hideleaf.api._releases import columns_left_out, open_release
from hideleaf.core.tables import TableLike, write_table
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.notices import log
from hideleaf.spec.output import PathName, check_output

MAX_ROWS = 1_000_000_000


@dataclass(frozen=True)
class SynthesizeResult:
    rows: int
    columns: list[str]
    fitted_rows: int
    """How many of the release's rows the mixture was fitted to."""
    output: Path | None
    table: pa.Table | None = field(repr=False)
    """The rows, when no `output` was given."""


def synthesize(
    release: TableLike,
    *,
    output: PathName | None = None,
    rows: int | None = None,
    columns: Sequence[str] | None = None,
) -> SynthesizeResult:
    """Fit a mixture to the randomized and kept columns, and draw `rows` rows from it.

    By default there are as many as in the release. They cost no further epsilon.

    Example: `hideleaf.synthesize("release.parquet", rows=1000).table`
    """
    path = None if output is None else check_output(output, [release])
    if rows is not None and not 1 <= rows <= MAX_ROWS:
        raise HideleafError(f"`rows=` must be from 1 to {MAX_ROWS:,}")
    opened = open_release(release)
    public, rows = opened.plan.public, rows or opened.rows
    variables = choose_variables(opened, columns_left_out(opened, columns), hashed=False)
    # A label with few classes gets components of its own, which keeps more of what predicts it.
    label = next((each for each in variables if each.name == public.label), None)
    divides = label and public.task == "classify" and len(variables) > 1 and label.states <= 10
    name = public.label if divides else None
    reports = gather(opened, [each for each in variables if each.name != name], name)
    warn_if_too_few(reports)
    if kept := [each.name for each in variables if each.exact]:
        log.warning("kept columns have no guarantee, in these rows either: %s", ", ".join(kept))
    schema = schema_of(reports.variables, name)
    batches = synthetic_batches(reports, fit_mixture(reports), schema, rows)
    table = None if path else pa.Table.from_batches(batches, schema)
    if path:
        write_table(path, schema, batches)
    return SynthesizeResult(rows, schema.names, len(reports), path, table)
