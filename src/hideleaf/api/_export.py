"""Write out what a collector has gathered."""

from hideleaf.service.results import ExportResult
from hideleaf.spec.extras import require_extra
from hideleaf.spec.output import PathName


def export(*, store: PathName, output: PathName, period: str | None = None) -> ExportResult:
    """Write every report in a store as a shuffled release. The collector may be running.

    A store that was made with `learn` holds no rows, and gives its model.

    Args:
        store: The folder or PostgreSQL URL that `serve` was given.
        output: The file to write.
        period: Write only this day, week or month, such as 2027-03-01, 2027-W09 or 2027-03.

    Example:
        >>> import hideleaf
        >>> with hideleaf.serve(plan="survey.toml", store="answers", port=0) as collector:
        ...     sent = hideleaf.send("people.csv", server=collector.url)
        >>> hideleaf.export(store="answers", output="answers.parquet").rows
        400
    """
    require_extra("serve", "sqlalchemy")
    from hideleaf.service.exporting import export_store

    return export_store(store, output, period)
