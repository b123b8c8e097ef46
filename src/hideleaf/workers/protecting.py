"""Protect each file or span of a table on a worker, into the parts of a folder release."""

import contextlib
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from hideleaf.core.arrays import Array
from hideleaf.core.baskets.layout import BasketLayout
from hideleaf.core.folder_writer import Folder
from hideleaf.core.plans import SealedPlan
from hideleaf.core.release import written_schema
from hideleaf.core.tables import Batch
from hideleaf.core.vocabulary import merging_rare
from hideleaf.owner.basket_protecting import BasketTable
from hideleaf.owner.counting import token_totals, with_common_tokens
from hideleaf.owner.protecting import needed_columns
from hideleaf.owner.releasing import Counts, Protection
from hideleaf.owner.sealing import KeyedPlan
from hideleaf.owner.sources import Source
from hideleaf.spec.errors import NoRowsError
from hideleaf.spec.keys import Key
from hideleaf.spec.notices import report_progress
from hideleaf.workers.shares import pieces_of
from hideleaf.workers.shuffling import Dealt, deal, picked_up
from hideleaf.workers.tasks import Workers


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
        protection, batches = self._released(file)
        return file.number, protection.counts(self._write(file.number, batches, shuffled=False))

    def deal(self, parts: int, file: _File) -> tuple[Dealt, Counts]:
        protection, batches = self._released(file)
        dealt = deal(batches, written_schema(self.plan, self.labelled), parts, self.folder)
        return dealt, protection.counts(dealt.rows)

    def write_dealt(self, part: tuple[int, Sequence[Dealt]]) -> int:
        (number, dealt), schema = part, written_schema(self.plan, self.labelled)
        return self._write(number, picked_up(dealt, schema, self.folder), shuffled=True)

    def _write(self, number: int, batches: Iterator[Batch], shuffled: bool) -> int:
        with contextlib.suppress(NoRowsError):
            return self.folder.write_part(number, self.plan, batches, self.labelled, shuffled)
        return 0

    def _released(self, file: _File) -> tuple[Protection, Iterator[Batch]]:
        keyed, protection = self._open(file)
        batches = protection.rows.usable()
        return protection, map(merging_rare(self.plan), batches) if keyed.min_counts else batches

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
    shuffle: bool,
) -> tuple[Counts, list[int]]:
    """Return what the files add up to, and the numbers of the parts that were written."""
    pieces = pieces_of(
        workers, source, None if keyed.plan.basket else needed_columns(keyed, labelled)
    )
    files = [_File(number, each, secrets.token_bytes(32)) for number, each in enumerate(pieces)]
    table = source.table_for(keyed, labelled, layout)
    if isinstance(table, BasketTable):
        table.reader.require_baskets_within_files()
    job = _Job(keyed.sealed, keyed.key, labelled, layout, folder, keyed.link_key)
    if keyed.min_counts:
        report_progress("counting tokens")
        totals = (records for each in workers.map(job.count, files) for records in each)
        job = replace(job, plan=with_common_tokens(job.plan, totals, keyed.min_counts))
    parts, done = min(workers.count, len(files)), list[tuple[Any, Counts]]()
    for outcome in workers.map(partial(job.deal, parts) if shuffle else job.write, files):
        done.append(outcome)
        report_progress(f"protected {len(done):,} of {len(files):,} parts")
    if not (filled := [place for place, counts in done if counts.rows]):
        raise NoRowsError("no file has a row to release")
    total = Counts.total([counts for _, counts in done])
    if not shuffle:
        return total, filled
    report_progress("shuffling")
    hands = [(number, [dealt.for_part(number) for dealt in filled]) for number in range(parts)]
    written = list(workers.map(job.write_dealt, hands))
    return total, [number for number in range(parts) if written[number]]
