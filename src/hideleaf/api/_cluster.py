"""Find clusters through the noise."""

from collections.abc import Sequence

from hideleaf.analyst.distributions.cluster_summary import ClusterResult, cluster_release
from hideleaf.analyst.distributions.trends import warn_of_repeats
from hideleaf.core.tables import TableLike
from hideleaf.owner.sources import open_release
from hideleaf.spec.options import require_whole

MAX_CLUSTERS = 50


def cluster(release: TableLike, *, k: int, columns: Sequence[str] | None = None) -> ClusterResult:
    """Find clusters of the true rows, from the randomized and kept columns of a release.

    Args:
        release: One release, or several that were made under one plan.
        k: The number of clusters, from 1 to 50.
        columns: The columns to use. By default all but the label and the row weight.

    Example:
        >>> import hideleaf
        >>> result = hideleaf.cluster("survey.parquet", k=2)
        >>> [sorted(center) for center in result.centers]
        [['age', 'sex'], ['age', 'sex']]
    """
    require_whole("k", k, range(1, MAX_CLUSTERS + 1))
    warn_of_repeats(opened := open_release(release))
    return cluster_release(opened, k, columns)
