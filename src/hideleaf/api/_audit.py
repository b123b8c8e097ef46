"""Audit a release."""

from typing import Unpack

from hideleaf.core.guarantee import statement
from hideleaf.core.tables import ReadOptions, TableLike
from hideleaf.owner.audit.releases import audit_release
from hideleaf.owner.audit.results import AuditResult
from hideleaf.owner.keys import KeyLike
from hideleaf.owner.sources import Source
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.options import require_range
from hideleaf.spec.output import PathName, check_output


def audit(
    release: PathName | list[PathName],
    *,
    original: TableLike = None,
    reference: TableLike = None,
    key: KeyLike = None,
    releases: int = 1,
    html: PathName | None = None,
    **reading: Unpack[ReadOptions],
) -> AuditResult:
    """Measure what a release gives away, and say how to mend it. The figures are lower bounds.

    Args:
        release: One release, or several that were made under one plan.
        original: The clear table, against which guesses are scored.
        reference: A table that a recipient might know, in place of half of the original.
        key: The owner's key, as a file's path or 32 bytes. By default $HIDELEAF_KEY_FILE.
        releases: How often the same people will be released.
        html: A page to write the findings to.
        **reading: How to read the table; see docs/tables.md.

    Example:
        >>> import hideleaf
        >>> result = hideleaf.audit("release.parquet", original="people.csv", key="owner.key")
        >>> "frequency" in [finding.kind for finding in result.findings]
        True
    """
    require_range("releases", releases, 1, 1_000_000)
    if html is not None:
        check_output(html, [release, original, reference])
    opened = Source(release, {}).release
    if opened is None:
        raise HideleafError("this is a clear table; audit the release that `protect` makes of it")
    result = audit_release(opened, original, reference, key, releases, reading)
    if html is not None:
        from hideleaf.report.pages import write_page

        write_page(
            html,
            "audit.html",
            audit=result,
            statement=statement(result.privacy),
            measured=original is not None,
        )
    return result
