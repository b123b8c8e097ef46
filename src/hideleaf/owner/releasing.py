"""Protect a table's rows, or one file's share of them, and count what happened on the way."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from hideleaf.core.baskets.layout import BasketLayout
from hideleaf.core.cells.labels import Classes
from hideleaf.owner.basket_protecting import BasketTable
from hideleaf.owner.linking import Linker
from hideleaf.owner.pooling import PoolingSigns, PoolingWatch
from hideleaf.owner.protecting import ProtectedTable, needed_columns
from hideleaf.owner.sealing import KeyedPlan
from hideleaf.owner.sources import Source
from hideleaf.spec.canonical import fold


@dataclass(frozen=True, repr=False)
class Counts:
    rows: int
    skipped: int
    left_out: int
    odd_cells: dict[str, dict[str, int]]
    returns: int
    unlisted_items: int
    classes: Classes | None = None
    pooling: PoolingSigns = field(default_factory=PoolingSigns)

    @classmethod
    def total(cls, parts: Sequence["Counts"]) -> "Counts":
        odd_cells: defaultdict[str, Counter[str]] = defaultdict(Counter)
        classes = None
        for part in parts:
            for name, kinds in part.odd_cells.items():
                odd_cells[name].update(kinds)
            # Merging refuses a label that two files spell in two ways.
            if classes and part.classes:
                classes.merge(part.classes)
            classes = classes or part.classes
        return cls(
            sum(part.rows for part in parts),
            sum(part.skipped for part in parts),
            max(part.left_out for part in parts),
            {name: dict(kinds) for name, kinds in odd_cells.items()},
            sum(part.returns for part in parts),
            sum(part.unlisted_items for part in parts),
            pooling=sum((part.pooling for part in parts), PoolingSigns()),
        )


class Protection:
    """One reading of a source through its plan. While `counting`, rare values are not merged."""

    def __init__(
        self,
        source: Source,
        keyed: KeyedPlan,
        labelled: bool,
        layout: BasketLayout,
        stream_key: bytes | None = None,
        counting: bool = True,
    ) -> None:
        self.table = source.table_for(keyed, labelled, layout)
        self.rows = ProtectedTable(
            self.table, keyed, labelled, counting=counting, stream_key=stream_key
        )
        self._reader = self.table.reader if isinstance(self.table, BasketTable) else None
        self._released = set(map(fold, needed_columns(keyed, labelled)))
        if keyed.plan.randomizes:
            # In long form an id repeats within one basket, which is no sign of anything.
            reader = self._reader
            rows = reader.table if reader and reader.layout.kind != "long" else self.table
            self.rows.watch = PoolingWatch(keyed, needed_columns(keyed, labelled), rows)
        self._linker: Linker | None = None
        if keyed.link_key and (link := keyed.plan.link):
            self._linker = Linker(link, keyed.link_key)
            self.rows.carry(link, self._linker)
            self._released.update(map(fold, link))

    def warn_of_baskets(self) -> None:
        if self._reader:
            self._reader.warn()

    def counts(self, written: int) -> Counts:
        self.warn_of_baskets()
        if self._linker:
            self._linker.warn()
        reader = self._reader
        return Counts(
            rows=written,
            skipped=self.rows.skipped + (reader.skipped if reader else 0),
            left_out=len(set(map(fold, self.table.names)) - self._released),
            odd_cells=self.rows.odd_cells,
            returns=reader.returns if reader else 0,
            unlisted_items=reader.unlisted if reader else 0,
            classes=self.rows.classes,
            pooling=self.rows.watch.signs() if self.rows.watch else PoolingSigns(),
        )
