"""Audit a release, a model or a synthetic table."""

from os import PathLike
from typing import Unpack, overload

from hideleaf.core.guarantee import statement
from hideleaf.core.locations import shown
from hideleaf.core.tables import ReadOptions, TableLike
from hideleaf.curator.terms import PrivacyTerms
from hideleaf.models.membership import audit_membership, model_in
from hideleaf.owner.audit.membership import MembershipResult
from hideleaf.owner.audit.releases import audit_release
from hideleaf.owner.audit.results import AuditResult
from hideleaf.owner.keys import KeyLike
from hideleaf.owner.sources import Source
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.options import require_range
from hideleaf.spec.output import PathName, check_output
from hideleaf.spec.wording import listed


@overload
def audit(
    release: PathName | list[PathName],
    *,
    original: TableLike = None,
    reference: TableLike = None,
    key: KeyLike = None,
    releases: int = 1,
    person: str | None = None,
    html: PathName | None = None,
    **reading: Unpack[ReadOptions],
) -> AuditResult: ...
@overload
def audit(
    release: PathName | list[PathName],
    *,
    original: TableLike,
    holdout: TableLike,
    key: KeyLike = None,
    html: PathName | None = None,
    epsilon: float | None = None,
    **reading: Unpack[ReadOptions],
) -> MembershipResult: ...
def audit(
    release: PathName | list[PathName],
    *,
    original: TableLike = None,
    reference: TableLike = None,
    key: KeyLike = None,
    releases: int = 1,
    person: str | None = None,
    html: PathName | None = None,
    holdout: TableLike = None,
    epsilon: float | None = None,
    **reading: Unpack[ReadOptions],
) -> AuditResult | MembershipResult:
    """Measure what a release gives away, and say how to mend it. The figures are lower bounds.

    With `holdout`, test whether a model or a synthetic table tells who was in the original.

    Args:
        release: One release, or several that were made under one plan. With `holdout`, a model
            or a synthetic table.
        original: The clear table, against which guesses are scored.
        reference: A table that a recipient might know, in place of half of the original.
        key: The owner's key, as a file's path or 32 bytes. By default $HIDELEAF_KEY_FILE.
        releases: How often the same people will be released.
        person: The column that tells people apart. By default, the audit looks for one.
        html: A page to write the findings to.
        holdout: Rows that were split from the original at random, and were not used.
        epsilon: The claim to test, for a synthetic table in CSV, which cannot record one.
        **reading: How to read the table; see docs/tables.md.

    Example:
        >>> import hideleaf
        >>> result = hideleaf.audit("release.parquet", original="people.csv", key="owner.key")
        >>> "frequency" in [finding.kind for finding in result.findings]
        True
    """
    require_range("releases", releases, 1, 1_000_000)
    if html is not None:
        check_output(html, [release, original, reference, holdout])
    if holdout is None:
        if epsilon is not None or model_in(release) or not (opened := Source(release, {}).release):
            raise HideleafError(
                "for a model or a synthetic table, give `original=` and `holdout=`; for a clear "
                "table, audit the release that `protect` makes of it"
            )
        result: AuditResult | MembershipResult
        result = audit_release(opened, original, reference, key, releases, person, reading)
        page = "audit"
    elif original is None or reference is not None or releases != 1 or person is not None:
        raise HideleafError(
            "`holdout=` needs `original=`, and takes no `reference=`, `releases=` or `person=`"
        )
    else:
        options: ReadOptions = {**reading, "skip_bad_rows": True}
        sides = Source(original, options), Source(holdout, options)
        claimed = None if epsilon is None else PrivacyTerms(epsilon).guarantee()
        result, page = audit_membership(release, sides, key, claimed), "membership"
    if html is not None:
        from hideleaf.report.pages import write_page

        named = release if isinstance(release, list) else [release]
        files = listed([shown(each) for each in named if isinstance(each, str | PathLike)], 3)
        facts = {"statement": statement(result.privacy), "measured": original is not None}
        write_page(html, f"{page}.html", audit=result, files=files, **facts)
    return result
