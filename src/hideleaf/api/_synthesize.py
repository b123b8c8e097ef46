"""Draw synthetic rows from a clear table or a release."""

from collections.abc import Sequence
from typing import Unpack

from hideleaf.analyst.distributions.synthesis import SynthesizeResult, synthesize_release
from hideleaf.core.tables import ReadOptions, TableLike
from hideleaf.curator.terms import PrivacyTerms
from hideleaf.owner.curating import ClearTable
from hideleaf.owner.drafting import Goal
from hideleaf.owner.sources import Source
from hideleaf.owner.synthesizing import synthesize_table
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.options import require_range
from hideleaf.spec.output import PathName, check_output

MAX_ROWS = 1_000_000_000


def synthesize(
    release: TableLike,
    *,
    output: PathName | None = None,
    rows: int | None = None,
    columns: Sequence[str] | None = None,
    label: str | None = None,
    task: str | None = None,
    plan: PathName | None = None,
    html: PathName | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    person: str | None = None,
    ledger: PathName | None = None,
    budget: float | None = None,
    **reading: Unpack[ReadOptions],
) -> SynthesizeResult:
    """Draw made-up rows that follow a clear table, with `epsilon`, or else a release.

    From a release they follow its randomized and kept columns, and cost no further epsilon.

    Args:
        release: A clear table, or releases that were made under one plan.
        output: A CSV or .parquet file to write. Without one, the result's `table` has the rows.
        rows: How many to draw. By default about as many as there are.
        columns: The only columns to use.
        label: The column of a clear table that models will be trained to predict.
        task: `classify` or `regress`. By default it follows the label's values.
        plan: A plan that names the columns, and their public ranges and values.
        html: A page to write for the owner alone, with real beside synthetic figures.
        epsilon: Work on the clear table, under central differential privacy at this loss.
        delta: The probability with which that guarantee may fail. By default 1e-6.
        person: The column that tells people apart, to protect all the rows of each.
        ledger: A file that is charged for the run, and refuses it past the budget.
        budget: The total epsilon that the ledger allows. It is remembered.
        **reading: How to read the table; see docs/tables.md.

    Example:
        >>> import hideleaf
        >>> hideleaf.synthesize("survey.parquet", rows=1000).table.shape
        (1000, 2)
    """
    path = None if output is None else check_output(output, [release, plan], beside=[ledger])
    page = None if html is None else check_output(html, [release, plan], beside=[ledger, output])
    require_range("rows", rows, 1, MAX_ROWS)
    source, columns = Source(release, reading), [columns] if isinstance(columns, str) else columns
    if epsilon is not None:
        terms = PrivacyTerms(epsilon, delta, person, ledger, budget)
        clear = ClearTable(source, Goal(label, task), plan, columns, person)
        return synthesize_table(clear, terms, rows, path, page)
    if source.release is None:
        raise HideleafError(
            "this is not a release, or has lost its metadata; for a clear table, pass `epsilon=`"
        )
    if any(each is not None for each in (label, task, plan, html, delta, person, ledger, budget)):
        raise HideleafError("a release takes only `rows=` and `columns=`; leave the others out")
    return synthesize_release(source.release, rows, columns, path)
