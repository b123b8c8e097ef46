"""Protect each file of a table on a worker, into the parts of a folder release."""

import contextlib
import secrets
from dataclasses import dataclass, replace

from hideleaf.core.arrays import Array
from hideleaf.core.baskets.layout import BasketLayout
from hideleaf.core.folder_writer import Folder
from hideleaf.core.plans import SealedPlan
from hideleaf.core.vocabulary import merging_rare
from hideleaf.owner.basket_protecting import BasketTable
from hideleaf.owner.counting import token_totals, with_common_tokens
from hideleaf.owner.releasing import Counts, Protection
from hideleaf.owner.sealing import KeyedPlan
from hideleaf.owner.sources import Source
from hideleaf.spec.errors import NoRowsError
from hideleaf.spec.keys import Key
from hideleaf.spec.notices import report_progress
from hideleaf.workers.cluster import Workers


@dataclass(frozen=True, repr=False)
class _File:
    number: int
    source: Source
    stream_key: bytes
    """Keys the file's randomization, so that a retried task draws what its first try drew."""


@dataclass(frozen=True, repr=False)
class _Job:
    plan: SealedPlan
    key: Key | None
    labelled: bool
    layout: BasketLayout
    folder: Folder
    link_key: Key | None

    def count(self, file: _File) -> list[Array]:
        keyed, protection = self._open(file)
        return list(token_totals(protection.rows.usable(), keyed.min_counts))

    def write(self, file: _File) -> tuple[int, Counts]:
        keyed, protection = self._open(file)
        batches, written = protection.rows.usable(), 0
        if keyed.min_counts:
            batches = map(merging_rare(self.plan), batches)
        with contextlib.suppress(NoRowsError):
            written = self.folder.write_part(file.number, self.plan, batches, self.labelled)
        return file.number, protection.counts(written)

    def _open(self, file: _File) -> tuple[KeyedPlan, Protection]:
        keyed = KeyedPlan.of_sealed(self.plan, self.key, "the plan").linked(self.link_key)
        return keyed, Protection(file.source, keyed, self.labelled, self.layout, file.stream_key)


def protect_on_cluster(
    workers: Workers,
    source: Source,
    keyed: KeyedPlan,
    labelled: bool,
    layout: BasketLayout,
    folder: Folder,
) -> tuple[Counts, list[int]]:
    """Return what the files add up to, and the numbers of the parts that were written."""
    parts = enumerate(source.by_file())
    files = [_File(number, part, secrets.token_bytes(32)) for number, part in parts]
    table = source.table_for(keyed, labelled, layout)
    if isinstance(table, BasketTable):
        table.reader.require_baskets_within_files()
    job = _Job(keyed.sealed, keyed.key, labelled, layout, folder, keyed.link_key)
    if keyed.min_counts:
        report_progress("counting tokens")
        totals = (records for each in workers.map(job.count, files) for records in each)
        job = replace(job, plan=with_common_tokens(job.plan, totals, keyed.min_counts))
    written = {}
    for number, counts in workers.map(job.write, files):
        written[number] = counts
        report_progress(f"protected {len(written):,} of {len(files):,} files")
    if not (numbers := [number for number, counts in written.items() if counts.rows]):
        raise NoRowsError("no file has a row to release")
    return Counts.total(list(written.values())), numbers
