"""Audit a release: open the clear rows that score the guesses, and gather the findings."""

from hideleaf.core.baskets.reader import as_table
from hideleaf.core.methods.base import guarantee_of
from hideleaf.core.release import Release
from hideleaf.core.tables import Batch, ReadOptions, Table, TableLike
from hideleaf.owner.audit import rows
from hideleaf.owner.audit.auditing import Auditor, one_sample
from hideleaf.owner.audit.randomized import epsilon_finding
from hideleaf.owner.audit.results import AuditResult
from hideleaf.owner.basket_protecting import BasketTable
from hideleaf.owner.keys import KeyLike
from hideleaf.owner.protecting import needed_columns
from hideleaf.owner.sealing import KeyedPlan
from hideleaf.owner.sources import Source
from hideleaf.spec.notices import log
from hideleaf.spec.wording import SEVERITIES

FEW_ROWS = 1000
CAVEAT = (
    "These figures are lower bounds: they are what a few simple methods reach. A recipient who "
    "knows more, or tries harder, can learn more."
)


def audit_release(
    opened: Release,
    original: TableLike,
    reference: TableLike,
    key: KeyLike,
    releases: int,
    reading: ReadOptions,
) -> AuditResult:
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
    return _result(auditor, opened, releases)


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
    hashed = [auditor.audits[name] for name in release.plan.public.hashed]
    privacy = guarantee_of({auditor.audits[n].name: each for n, each in auditor.columns.items()})
    uncovered = [column.name for column in columns if column.epsilon is None]
    found = [
        rows.unique_rows_finding(auditor.unique_rows, auditor.singling_out),
        privacy and epsilon_finding(privacy, releases),
        *(finding for column in columns for finding in column.findings),
        rows.leaked_key_finding(hashed) if hashed else None,
        None if release.shuffled else rows.row_order_finding(),
    ]
    findings = sorted(filter(None, found), key=lambda finding: -SEVERITIES.index(finding.severity))
    return AuditResult(
        auditor.rows,
        privacy and privacy.epsilon,
        releases,
        uncovered,
        auditor.unique_rows,
        auditor.singling_out,
        columns,
        findings,
        CAVEAT,
        privacy,
    )
