"""Write out what a collector has gathered."""

from hideleaf.service.results import ExportResult
from hideleaf.spec.extras import require_extra
from hideleaf.spec.output import PathName


def export(*, store: PathName, output: PathName) -> ExportResult:
    """Write every report in a store as a shuffled release. The collector may be running.

    A store that was made with `learn` holds no rows, and gives its model.

    Example: `hideleaf.export(store="answers", output="release.parquet")`
    """
    require_extra("serve", "sqlalchemy")
    from hideleaf.service.exporting import export_store

    return export_store(store, output)
