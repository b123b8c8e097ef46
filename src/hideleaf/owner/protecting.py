"""Apply a plan to a table's rows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import pyarrow as pa

from hideleaf.core.cells.fused import FusedTokenizer
from hideleaf.core.cells.labels import Classes
from hideleaf.core.cells.targets import reject_bad_targets
from hideleaf.core.cells.tokens import Tokenizer
from hideleaf.core.mechanisms.randomness import drawing_from, draws_in_order
from hideleaf.core.methods.base import Protector
from hideleaf.core.methods.keep import Keep
from hideleaf.core.methods.randomized import StateReader
from hideleaf.core.methods.sample import Sample
from hideleaf.core.methods.sampling import Interviewer
from hideleaf.core.parallel import WORKERS, ordered_map
from hideleaf.core.protected import ID_FIELD, Result
from hideleaf.core.tables import Batch, Table
from hideleaf.owner.basket_protecting import BasketTable
from hideleaf.owner.sealing import KeyedPlan
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.notices import log, report_progress

if TYPE_CHECKING:
    from hideleaf.owner.pooling import PoolingWatch


def needed_columns(keyed: KeyedPlan, labelled: bool) -> list[str]:
    for_training = keyed.plan.label_column, keyed.plan.weight_column
    return [name for name in keyed.plan.columns if labelled or name not in for_training]


class ProtectedTable:
    """A clear table seen through its plan: the batches that a release of it would hold.

    If the plan randomizes, the rows can be read only once, since a second report on the same
    value would spend its epsilon again. With `truthful`, for the owner's own scoring, nothing is
    randomized: the label is as if kept, and other such columns come under `true_field`. With
    `counting`, rare values keep their own tokens, for a `CountedTable` to merge. With
    `stream_key`, a secret from the operating system, every try gives the same reports.
    """

    def __init__(
        self,
        table: Table | BasketTable,
        keyed: KeyedPlan,
        labelled: bool = True,
        truthful: bool = False,
        counting: bool = False,
        stream_key: bytes | None = None,
    ) -> None:
        self._stream_key = stream_key
        self.plan, self.source = keyed.sealed, table.source
        self._table, self._labelled = table, labelled
        self._columns = needed_columns(keyed, labelled)
        if truthful:
            # No model reads these, so rows that are scored need none.
            for name in keyed.plan.showing("baskets", "strings"):
                self._columns.remove(name)
        sampled = {} if truthful else keyed.plan.of_type(Sample)
        self._protectors = [
            _protector(keyed, name, truthful, counting)
            for name in self._columns
            if name not in sampled
        ]
        self._fused = FusedTokenizer([p for p in self._protectors if isinstance(p, Tokenizer)])
        readers: list[object] = list(self._protectors)
        if sampled and (questionnaire := keyed.plan.questionnaire):
            if not sampled.keys() <= set(self._columns):
                raise HideleafError(
                    "this plan's questions ask for the label; it cannot be left out"
                )
            self._protectors.append(interviewer := Interviewer(questionnaire, sampled))
            readers += interviewer.readers
        self._randomizers = [each for each in readers if isinstance(each, StateReader)]
        self._once, self._read = keyed.plan.randomizes and not truthful, False
        self.rereadable = table.rereadable and not self._once
        self.skipped = 0
        self.classes: Classes | None = None
        """The kept label's classes, once `usable` has met them."""
        self.watch: PoolingWatch | None = None
        """If set, `map` shows it every batch."""

    @property
    def odd_cells(self) -> dict[str, dict[str, int]]:
        """For each randomized column, how many cells were missing, unlisted and so on."""
        return {each.name: dict(each.counts) for each in self._randomizers if each.counts}

    def carry_id(self, column: str) -> None:
        """Pass a clear column through, verbatim, under ID_FIELD."""
        self.carry([column], lambda batch: {ID_FIELD: batch[column]})

    def carry(self, columns: Iterable[str], read: Protector) -> None:
        """Add fields that no release holds. `read` sees the clear rows, with these columns too."""
        self._columns += columns
        self._protectors.append(read)

    def head(self, rows: int) -> list[Batch]:
        self._start_reading()
        batches = map(self._protect, self._table.head(rows, self._columns))
        return [batch.without_skipped() for batch in batches]

    def map(self, function: Callable[[Batch], Result]) -> Iterator[Result]:
        self._start_reading()
        if isinstance(self._table, Table):
            batches = self._table.batches(self._columns, lazily=True)
        else:
            batches = self._table.batches(self._columns)
        if self._once:
            batches = _noting_blank_rows(batches, self._table)

        def protect(numbered: tuple[int, Batch]) -> tuple[Batch, Batch, Result]:
            with drawing_from(self._stream_key, numbered[0]):
                batch = self._protect(numbered[1])
            return numbered[1], batch, function(batch)

        workers = 1 if draws_in_order() else WORKERS
        for clear, released, result in ordered_map(protect, enumerate(batches), workers):
            yield result
            # By now the caller has marked the rows that it skips.
            if self.watch:
                self.watch.add(clear, released)
        for randomizer in self._randomizers:
            randomizer.warn_of_odd_cells()

    def usable(self) -> Iterator[Batch]:
        """Yield the rows that belong in a release, and count the others in `skipped`."""
        public, seen = self.plan.public, 0
        label = public.label if self._labelled else None
        kept_classes = public.task == "classify" and public.keeps_label
        classes = self.classes = Classes(label) if label and kept_classes else None
        self.skipped = 0
        for batch in self.map(lambda batch: batch):
            # A faulty label is caught here, where the owner can still mend it.
            if label:
                reject_bad_targets(batch, public)
            usable = batch.without_skipped()
            if classes:
                classes.number(usable)
            seen, self.skipped = seen + len(batch), self.skipped + len(batch) - len(usable)
            report_progress(f"protected {seen:,} rows")
            yield usable
        if self._once and self.skipped:
            log.warning("epsilon does not hide that a row was skipped, and so has no report")

    def _start_reading(self) -> None:
        if self._once and self._read:
            raise RuntimeError("rows that are randomized as they are read can be read only once")
        self._read = True
        for randomizer in self._randomizers:
            randomizer.counts.clear()

    def _protect(self, batch: Batch) -> Batch:
        fields: dict[str, pa.Array] = {}
        fused = self._fused(batch)
        for protector in self._protectors:
            fields |= fused.get(protector) or protector(batch)
        return replace(batch, columns=fields)


def _noting_blank_rows(batches: Iterable[Batch], table: Table | BasketTable) -> Iterator[Batch]:
    """The reader passes over blank rows, though one may be a person who answered nothing."""
    blank, before = 0, None
    for batch in batches:
        continues = before and before[0] == batch.source and before[1] < batch.rows[0]
        first = before[1] + 1 if before and continues else batch.rows[0]
        blank += int(batch.rows[-1] - first) + 1 - len(batch)
        before = batch.source, batch.rows[-1]
        yield batch
    # Gaps in the numbering show empty lines too, but not what is before or after all rows.
    if blank := max(blank, table.blank_rows):
        log.warning(
            "%s blank row(s) have no report, which epsilon does not hide; if they are people, "
            "pass `blank_rows='keep'`",
            f"{blank:,}",
        )


def _protector(keyed: KeyedPlan, name: str, truthful: bool, counting: bool) -> Protector:
    column = keyed.plan.columns[name]
    if name in keyed.hashed:
        return Tokenizer(name, keyed.hashed[name].uncounted() if counting else keyed.hashed[name])
    if truthful and name == keyed.plan.label_column:
        column = Keep(method="keep")
    return column.protector(name, truthful)
