"""Read a plan's basket column in its recorded layout, and randomize it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from hideleaf.core.baskets.layout import BasketLayout
from hideleaf.core.baskets.reader import BLOCK_BASKETS, BasketReader
from hideleaf.core.methods.basket import Basket
from hideleaf.core.tables import Batch, ReadOptions, TableLike
from hideleaf.spec.errors import HideleafError, PlanError, TableError

_REPORT_BYTES_AT_ONCE = 4 << 20
# A few baskets may hold no listed item by chance. This many unlisted items suggest a wrong file.
_MIN_UNLISTED_TO_REFUSE = 20


class BasketTable:
    """Like a `Table` that is read once, whose column `name` holds lists of positions in `items`."""

    rereadable = False

    def __init__(
        self,
        source: TableLike,
        name: str,
        column: Basket,
        layout: BasketLayout,
        options: ReadOptions,
    ) -> None:
        self._name, self._max_rows = name, _REPORT_BYTES_AT_ONCE // column.report_bytes
        layout = layout if layout != BasketLayout() else _recorded_layout(column)
        self.reader = BasketReader(source, layout, options, column.items, likely_column=name)
        self.source = self.reader.source
        self.names = [name, *self.reader.other_columns]

    @property
    def blank_rows(self) -> int:
        return self.reader.table.blank_rows if self.reader.table else 0

    def head(self, rows: int, columns: Sequence[str]) -> list[Batch]:
        raise RuntimeError("baskets are randomized as they are read, and cannot be previewed")

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        reader, beside = self.reader, [name for name in columns if name != self._name]
        for batch, baskets in reader.batches(beside, min(self._max_rows, BLOCK_BASKETS)):
            lists = pa.LargeListArray.from_arrays(baskets.offsets, baskets.codes)
            yield replace(batch, columns=batch.columns | {self._name: lists})
        if not reader.listed and reader.unlisted >= _MIN_UNLISTED_TO_REFUSE:
            cause = "no basket holds any of the plan's items; check the plan, and `delimiter=`"
            raise TableError(cause, self.source)


def _recorded_layout(column: Basket) -> BasketLayout:
    implied, named = column.implied_layout, column.layout_columns
    try:
        BasketLayout(implied, *named)
    except HideleafError as error:
        raise PlanError(f"the plan's layout is not usable: {error}") from None
    # The labels are in the plan already, so later files need not have them.
    return BasketLayout(implied, *named[:3], delimiter=column.delimiter)
