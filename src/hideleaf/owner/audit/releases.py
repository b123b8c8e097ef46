"""Audit a release: open the clear rows that score the guesses, and gather the findings."""

from dataclasses import replace

from hideleaf.core.baskets.reader import as_table
from hideleaf.core.methods.base import LINKED_ID, beside_link, guarantee_of
from hideleaf.core.release import Release
from hideleaf.core.tables import Batch, ReadOptions, Table, TableLike
from hideleaf.owner.audit import rows
from hideleaf.owner.audit.auditing import Auditor
from hideleaf.owner.audit.links import link_findings, own_columns
from hideleaf.owner.audit.randomized import epsilon_finding
from hideleaf.owner.audit.results import AuditResult, Finding
from hideleaf.owner.audit.samples import Samples
from hideleaf.owner.basket_protecting import BasketTable
from hideleaf.owner.keys import KeyLike
from hideleaf.owner.pooling import ROW_ORDER
from hideleaf.owner.protecting import needed_columns
from hideleaf.owner.sealing import KeyedPlan
from hideleaf.owner.sources import Source
from hideleaf.spec.canonical import fold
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
    person: str | None,
    reading: ReadOptions,
) -> AuditResult:
    keyed, whole = None, opened
    if not (key is None and original is None and reference is None):
        opened = own_columns(whole, key) if whole.plan.owners else whole
        keyed = KeyedPlan.of_sealed(opened.plan, key, opened.source)
    auditor, clear, known = Auditor(opened, keyed), None, None
    if keyed and original is not None:
        columns = needed_columns(keyed, opened.holds(opened.plan.public.label or ""))
        clear = _opened(original, keyed, columns, reading), columns
    if keyed and keyed.hashed and reference is not None:
        known = _reference_sample(reference, keyed, reading)
    auditor.run(clear, known, person)
    if auditor.rows < FEW_ROWS:
        log.warning("%d rows are too few for these shares to be steady", auditor.rows)
    return _result(auditor, opened, releases, list(link_findings(whole, opened is not whole)))


def _opened(
    table: TableLike, keyed: KeyedPlan, columns: list[str], reading: ReadOptions
) -> Table | BasketTable:
    if keyed.plan.basket:
        return Source(as_table(table), reading).table_for(keyed)
    return Source(table, reading).table(columns)


def _reference_sample(reference: TableLike, keyed: KeyedPlan, reading: ReadOptions) -> Batch:
    """It needs the hashed columns. Any kept ones that it has help to name their tokens."""
    table = Source(reference, reading).table(list(keyed.hashed))
    kept = [name for name in keyed.plan.showing("text") if fold(name) in map(fold, table.names)]
    return Samples(table.batches([*keyed.hashed, *kept]), table.source).even


def _result(
    auditor: Auditor, release: Release, releases: int, of_links: list[Finding]
) -> AuditResult:
    columns = sorted(auditor.audits.values(), key=lambda column: column.name)
    hashed = [auditor.audits[name] for name in release.plan.public.hashed]
    privacy = guarantee_of({auditor.audits[n].name: each for n, each in auditor.columns.items()})
    uncovered = [column.name for column in columns if column.epsilon is None]
    if linked := release.with_link():
        privacy, uncovered = beside_link(privacy, linked), [*uncovered, LINKED_ID]
    order = None if release.shuffled else rows.row_order_finding(columns)
    if privacy and order and order.column:
        privacy = replace(privacy, uncovered=[*privacy.uncovered, ROW_ORDER])
    person = most = for_person = repeated = None
    if auditor.person:
        person, count = auditor.person.name, auditor.person.heads
        most = count.most
        for_person = privacy and replace(privacy * most, unit="person")
        if most > 1 and release.plan.public.randomizes:
            total = for_person and for_person * releases
            repeated = rows.repeated_people_finding(columns, person, count, total)
    found = [
        repeated,
        order if order and order.column else None,
        rows.unique_rows_finding(auditor.unique_rows, auditor.singling_out),
        privacy and epsilon_finding(privacy, releases),
        *(finding for column in columns for finding in column.findings),
        *of_links,
        rows.leaked_key_finding(hashed) if hashed else None,
        order if order and not order.column else None,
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
        person,
        most,
        for_person,
    )
