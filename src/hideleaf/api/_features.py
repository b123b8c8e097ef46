"""Hand a release to another learner."""

from hideleaf.analyst.learning.matrices import FORMATS, FeaturesResult, features_of
from hideleaf.analyst.learning.recipes import BITS
from hideleaf.core.tables import TableLike
from hideleaf.owner.sources import open_release
from hideleaf.spec.options import require_choice, require_whole
from hideleaf.spec.output import PathName


def features(
    release: TableLike, *, format: str = "sparse", bits: int = 18, plan: PathName | None = None
) -> FeaturesResult:
    """Read a hashed release into memory as `X`, `y` and `weights`. No key is needed.

    Releases of one plan give the same columns, so a learner that is fitted on one scores another.

    Args:
        release: One or several releases.
        format: `sparse` counts each row's tokens in a SciPy matrix. `pandas` and `arrow` give a
            column of categories for each field, and of text for a cell's words.
        bits: The sparse matrix has 2 ** `bits` columns.
        plan: For a release that another tool has rewritten, the one that it came from.

    Example:
        >>> import hideleaf
        >>> data = hideleaf.features("release.parquet", bits=12)
        >>> data.X.shape, sorted(set(data.y.tolist()))
        ((400, 4096), ['<=50K', '>50K'])
    """
    require_choice("format", format, FORMATS)
    require_whole("bits", bits, BITS)
    return features_of(open_release(release, plan), format, bits)
