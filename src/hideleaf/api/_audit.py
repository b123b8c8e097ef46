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
    """Measure what a release gives away, and say how to mend it.

    With the `original` table and the `key`, guesses are scored against the truth. `reference` is a
    table that a recipient might know, in place of half of the original. `releases` is how often
    the same people will be released. `html` names a page to write.

    Example: `hideleaf.audit("release.parquet", original="people.csv", key="owner.key").findings`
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
