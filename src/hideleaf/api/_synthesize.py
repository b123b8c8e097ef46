"""Draw synthetic rows from a release."""

from collections.abc import Sequence

from hideleaf.analyst.distributions.synthesis import (
    SynthesizeResult,
    synthesize_release,
)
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
    """Fit a mixture to the randomized and kept columns, and draw `rows` rows from it.

    By default there are as many as in the release. They cost no further epsilon.

    Example: `hideleaf.synthesize("release.parquet", rows=1000).table`
    """
    path = None if output is None else check_output(output, [release])
    require_range("rows", rows, 1, MAX_ROWS)
    opened = open_release(release)
    return synthesize_release(opened, rows, columns, path)
