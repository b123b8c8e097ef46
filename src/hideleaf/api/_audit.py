"""Audit a release."""

from dataclasses import dataclass
from typing import Unpack

from hideleaf.api._sources import Source
from hideleaf.core.baskets.reader import as_table
from hideleaf.core.plans import HashedFields, total_epsilon
from hideleaf.core.release import Release
from hideleaf.core.tables import Batch, ReadOptions, Table, TableLike
from hideleaf.owner.audit import rows
from hideleaf.owner.audit.auditing import Auditor, one_sample
from hideleaf.owner.audit.randomized import epsilon_finding
from hideleaf.owner.audit.results import ColumnAudit, Finding, SinglingOut
from hideleaf.owner.basket_protecting import BasketTable
from hideleaf.owner.keys import KeyLike
from hideleaf.owner.protecting import needed_columns
from hideleaf.owner.sealing import KeyedPlan
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.notices import log
from hideleaf.spec.output import PathName, check_output
from hideleaf.spec.wording import SEVERITIES

FEW_ROWS = 1000
CAVEAT = (
    "These figures are lower bounds: they are what a few simple methods reach. A recipient who "
    "knows more, or tries harder, can learn more."
)


@dataclass(frozen=True)
class AuditResult:
    rows: int
    epsilon: float | None
    """One row's total in this release, over the columns that have a guarantee."""
    releases: int
    uncovered: list[str]
    unique_rows: float
    singling_out: list[SinglingOut]
    columns: list[ColumnAudit]
    findings: list[Finding]
    """The most severe first."""
    caveat: str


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
    if not 1 <= releases <= 1_000_000:
        raise HideleafError("`releases=` must be from 1 to 1,000,000")
    if html is not None:
        check_output(html, [release, original, reference])
    opened = Source(release, {}).release
    if opened is None:
        raise HideleafError("this is a clear table; audit the release that `protect` makes of it")
    keyed = None
    if not (key is None and original is None and reference is None):
        keyed = KeyedPlan.of_sealed(opened.plan, key, opened.source)
    labelled = opened.holds(opened.plan.public.label or "")
    auditor = Auditor(
        opened,
        keyed,
        _clear_sample(original, needed_columns(keyed, labelled) if keyed else [], reading, keyed),
        _clear_sample(reference, list(keyed.hashed) if keyed else [], reading),
    )
    auditor.run()
    if auditor.rows < FEW_ROWS:
        log.warning("%d rows are too few for these shares to be steady", auditor.rows)
    result = _result(auditor, opened, releases)
    if html is not None:
        from hideleaf.report.pages import write_page

        write_page(html, "audit.html", audit=result, measured=original is not None)
    return result


def _clear_sample(
    table: TableLike,
    columns: list[str],
    reading: ReadOptions,
    keyed: KeyedPlan | None = None,
) -> Batch | None:
    if table is None or not columns:
        return None
    opened: Table | BasketTable
    if keyed and keyed.plan.basket:
        opened = Source(as_table(table), reading).table_for(keyed)
    else:
        opened = Source(table, reading).table(columns)
    return one_sample(opened.batches(columns), opened.source)


def _result(auditor: Auditor, release: Release, releases: int) -> AuditResult:
    columns = sorted(auditor.audits.values(), key=lambda column: column.name)
    hashed = [
        auditor.audits[n] for n, each in auditor.columns.items() if isinstance(each, HashedFields)
    ]
    epsilon = total_epsilon(auditor.columns.values())
    uncovered = [column.name for column in columns if column.epsilon is None]
    found = [
        rows.unique_rows_finding(auditor.unique_rows, auditor.singling_out),
        epsilon_finding(epsilon, releases, bool(uncovered)) if epsilon else None,
        *(finding for column in columns for finding in column.findings),
        rows.leaked_key_finding(hashed) if hashed else None,
        None if release.shuffled else rows.row_order_finding(),
    ]
    findings = sorted(filter(None, found), key=lambda finding: -SEVERITIES.index(finding.severity))
    return AuditResult(
        auditor.rows,
        epsilon,
        releases,
        uncovered,
        auditor.unique_rows,
        auditor.singling_out,
        columns,
        findings,
        CAVEAT,
    )
