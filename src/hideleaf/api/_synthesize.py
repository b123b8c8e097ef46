"""Draw synthetic rows from a release."""

from collections.abc import Sequence

from hideleaf.analyst.distributions.synthesis import SynthesizeResult, synthesize_release
from hideleaf.core.tables import TableLike
from hideleaf.owner.sources import open_release
from hideleaf.spec.options import require_range
from hideleaf.spec.output import PathName, check_output

MAX_ROWS = 1_000_000_000


def synthesize(
    release: TableLike,
    *,
    output: PathName | None = None,
    rows: int | None = None,
    columns: Sequence[str] | None = None,
) -> SynthesizeResult:
    """Fit a mixture to a release's randomized and kept columns, and draw rows from it.

    They cost no further epsilon.

    Args:
        release: One release, or several that were made under one plan.
        output: A CSV or .parquet file to write. Without one, the result's `table` has the rows.
        rows: How many to draw. By default as many as the release has.
        columns: The only columns to use.

    Example:
        >>> import hideleaf
        >>> hideleaf.synthesize("survey.parquet", rows=1000).table.shape
        (1000, 2)
    """
    path = None if output is None else check_output(output, [release])
    require_range("rows", rows, 1, MAX_ROWS)
    return synthesize_release(open_release(release), rows, columns, path)
