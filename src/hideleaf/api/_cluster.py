"""Find clusters through the noise."""

from collections.abc import Sequence

from hideleaf.analyst.distributions.cluster_summary import ClusterResult, cluster_release
from hideleaf.core.tables import TableLike
from hideleaf.owner.sources import open_release
from hideleaf.spec.errors import HideleafError

MAX_CLUSTERS = 50


def cluster(release: TableLike, *, k: int, columns: Sequence[str] | None = None) -> ClusterResult:
    """Find `k` clusters of the true rows, from the randomized and kept columns of a release.

    By default every such column is used but the label and the row weight.

    Example: `hideleaf.cluster("release.parquet", k=3).centers`
    """
    if k not in range(1, MAX_CLUSTERS + 1):
        raise HideleafError(f"`k=` must be from 1 to {MAX_CLUSTERS}")
    return cluster_release(open_release(release), k, columns)
