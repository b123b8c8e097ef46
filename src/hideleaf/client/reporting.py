"""Turn clear rows into reports: protected, settled by any memory, and marked with their period."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import pyarrow as pa

from hideleaf.client.memory import open_memory
from hideleaf.client.recalling import MemoryTerms, Recall
from hideleaf.core import periods
from hideleaf.core.baskets.layout import BasketOptions, split_options
from hideleaf.core.baskets.reader import as_table
from hideleaf.core.protected import ID_FIELD
from hideleaf.core.tables import Batch, TableLike
from hideleaf.owner.releasing import Protection
from hideleaf.owner.sealing import KeyedPlan
from hideleaf.owner.sources import Source
from hideleaf.service.wire import Wire
from hideleaf.spec.canonical import fold
from hideleaf.spec.notices import log

Held = TypeVar("Held")


@dataclass(frozen=True)
class Reporting:
    """How one table's reports came about."""

    skipped: int = 0
    period: str | None = None
    spent: float | None = None
    held_back: int = 0


class Reporter:
    def __init__(self, keyed: KeyedPlan, collection: str, terms: MemoryTerms | None) -> None:
        self.public, self._collection, self._terms = keyed.sealed.public, collection, terms
        # The period comes from the clock, and not from the table.
        asked = keyed.plan.model_copy(update={"columns": keyed.plan.asked, "period": None})
        self._keyed, self._wire = KeyedPlan(asked, keyed.key, keyed.sealed), Wire(self.public)

    def protect(
        self,
        table: TableLike,
        reading: BasketOptions,
        hold: Callable[[Iterable[Batch]], Held],
        watch: bool = False,
    ) -> tuple[Held, Reporting]:
        """`hold` takes in all the batches. None may be sent before this returns.

        With `watch`, warn if one person seems to have several rows. A memory refuses those itself.
        """
        layout, options = split_options(reading)
        source = Source(as_table(table) if self._keyed.plan.basket else table, options)
        protection = Protection(source, self._keyed, True, layout, counting=False)
        if self._terms or not watch:
            protection.rows.watch = None
        period = self.public.period and periods.current(self.public.period)
        if period and periods.PERIOD_COLUMN in map(fold, protection.table.names):
            log.warning("the table's column 'period' is not read; every row counts in %s", period)
        if self._terms is None:
            if period and self.public.randomizes:
                log.warning(
                    "each row is randomized afresh, so someone who is sent in every period pays "
                    "each time, and averaging reveals their answers; pass `memory=` and `person=`"
                )
            held = hold(_marked(protection.rows.usable(), period))
            counts = protection.counts(0)
            counts.pooling.warn(self.public.guarantee, shuffled=True)
            return held, Reporting(counts.skipped, period)
        recall = Recall(self._terms, self._keyed, self._collection, period or "")
        with open_memory(self._terms.path) as memory:
            held = hold(_marked(recall.batches(protection.rows, memory), period))
        return held, Reporting(protection.counts(0).skipped, period, recall.spent, recall.held_back)

    def rows_of(self, batch: Batch) -> list[dict[str, Any]]:
        """Return what `bodies_of` takes."""
        rows = self._wire.values_of(batch)
        if self._terms:
            for row, report_id in zip(rows, batch[ID_FIELD].to_pylist(), strict=True):
                row[ID_FIELD] = report_id
        return rows


def _marked(batches: Iterable[Batch], period: str | None) -> Iterator[Batch]:
    for batch in batches:
        mark = {periods.PERIOD_COLUMN: pa.repeat(period, len(batch))} if period else {}
        yield replace(batch, columns=batch.columns | mark)
