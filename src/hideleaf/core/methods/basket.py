"""The method `basket`: a cell is a set of items, and its report a bit for each listed item."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import Field, model_validator

from hideleaf.core.baskets.operators import Operator
from hideleaf.core.baskets.randomizing import from_cells, randomize, to_cells
from hideleaf.core.baskets.sets import Baskets
from hideleaf.core.baskets.tuning import (
    MAX_CUTOFF,
    MAX_RHO,
    MAX_SIZE,
    MIN_RHO,
    Family,
    Workload,
    build,
    tune,
)
from hideleaf.core.guarantee import Guarantee
from hideleaf.core.methods.base import (
    Caution,
    Codec,
    Protector,
    json_integer,
    json_list,
    json_object,
)
from hideleaf.core.methods.randomized import MAX_EPSILON, Randomized
from hideleaf.core.settings_file import ListedValue
from hideleaf.core.tables import Batch
from hideleaf.spec.canonical import fold

MAX_ITEMS = 65_536
MIN_BASKET_EPSILON = 0.01

Rho = Annotated[float, Field(ge=MIN_RHO, le=MAX_RHO)]
Cutoff = Annotated[int, Field(ge=1, le=MAX_CUTOFF)]
Share = Annotated[float, Field(ge=0, le=1)]

_TUNED = {
    "select-a-size": {"threshold", "rho"},
    "cut-and-paste": {"cutoff", "rho"},
    "mask": {"rho"},
    "breach": {"cutoffs", "rhos"},
}

LayoutName = Literal["lines", "long", "list", "one-hot"]


class Basket(Randomized):
    method: Literal["basket"]
    operator: Family = "select-a-size"
    epsilon: float | None = Field(None, ge=MIN_BASKET_EPSILON, le=MAX_EPSILON)
    breach: float | None = Field(None, ge=0.1, le=0.99)
    size: int = Field(ge=1, le=MAX_SIZE)
    threshold: int | None = Field(None, ge=1)
    cutoff: Cutoff | None = None
    rho: Rho | None = None
    cutoffs: list[Cutoff] | None = None
    rhos: list[Rho] | None = None
    items: list[ListedValue] = Field(min_length=1, max_length=MAX_ITEMS)

    names: list[str] | None = None
    survival: list[Share] | None = None
    shares: list[Share] | None = None
    layout: LayoutName | None = None
    group: str | None = None
    item: str | None = None
    quantity: str | None = None
    item_name: str | None = None
    delimiter: str | None = Field(None, pattern=r"^[\t !#-~]$")

    shows: ClassVar = "baskets"
    descriptive: ClassVar[set[str]] = {
        *("names", "question", "domain", "survival", "shares"),
        *("layout", "group", "item", "quantity", "item_name", "delimiter"),
    }

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        if (self.epsilon is None) == (self.breach is None):
            raise ValueError("a basket needs either `epsilon` or `breach`")
        if self.breach and self.operator != "cut-and-paste":
            raise ValueError('`breach` belongs with operator = "cut-and-paste"')
        keys = [fold(item) for item in self.items]
        if "" in keys or len(set(keys)) < len(keys):
            raise ValueError("`items` has an empty item, or one item twice")
        if self.names is not None and len(self.names) != len(self.items):
            raise ValueError("`names` must have one entry for each of `items`")
        self._complete_operator()
        for name in ("cutoffs", "rhos", "shares"):
            if getattr(self, name) is not None and len(getattr(self, name)) != self.size:
                raise ValueError(f"`{name}` must have one entry for each size from 1 to `size`")
        if (self.threshold or 0) > self.size:
            raise ValueError("`threshold` cannot exceed `size`")
        # Select-a-size is built from its epsilon; the others only claim one.
        claimed = self.operator != "select-a-size" and self.epsilon
        if claimed and (actual := self.operators()[0].epsilon) > claimed:
            raise ValueError(f"these settings have an epsilon of {actual:.6g}, over `epsilon`")
        if not self.largest_itemset:
            raise ValueError("with these settings a report says nothing about its basket")
        return self

    @property
    def implied_layout(self) -> LayoutName | None:
        return self.layout or ("long" if self.group else "list" if self.item else None)

    @property
    def layout_columns(self) -> tuple[str | None, str | None, str | None, str | None]:
        return self.group, self.item, self.quantity, self.item_name

    def _complete_operator(self) -> None:
        """Tune the settings that a hand-written plan leaves out, so that releases carry them."""
        needed = _TUNED["breach" if self.breach else self.operator]
        given = {name for names in _TUNED.values() for name in names if getattr(self, name)}
        if given and given != needed:
            wanted = " and ".join(f"`{name}`" for name in sorted(needed))
            raise ValueError(f"this operator takes just {wanted}; with none given, they are tuned")
        if not given:
            self._fill(**self._tuned())

    def _tuned(self) -> dict[str, Any]:
        if self.epsilon:
            return tune(self.operator, self.epsilon, Workload(), self.size)
        from hideleaf.core.baskets.breach import Suspects, tune_to_level

        level, sizes = self.breach or 0, range(1, self.size + 1)
        tuned = [tune_to_level(m, level, Suspects.assumed(m)) for m in sizes]
        return {"cutoffs": [cutoff for cutoff, _ in tuned], "rhos": [rho for _, rho in tuned]}

    @property
    def reveals_size(self) -> bool:
        return self.breach is not None

    def operators(self) -> dict[int, Operator]:
        """Return the operator for each size that a report can state; 0 stands for a hidden size."""
        if self.epsilon:
            settings = {"threshold": self.threshold, "cutoff": self.cutoff, "rho": self.rho}
            return {0: build(self.operator, self.size, self.epsilon, settings)}
        pairs = enumerate(zip(self.cutoffs or (), self.rhos or (), strict=True), 1)
        return {m: Operator.cut_and_paste(m, cutoff, rho) for m, (cutoff, rho) in pairs}

    @property
    def largest_itemset(self) -> int:
        """The most items that an itemset can have, if its support is to be estimated."""
        operators = self.operators().values()
        for k in range(1, self.size + 1):
            if not all(operator.signal(k) for operator in operators if operator.m >= k):
                return k - 1
        return self.size

    @property
    def labels(self) -> dict[str, str]:
        return {
            item: name for item, name in zip(self.items, self.names or (), strict=False) if name
        }

    @property
    def report_bytes(self) -> int:
        return (len(self.items) + 7) // 8 + self.reveals_size

    def guarantee(self) -> Guarantee | None:
        return Guarantee("local", self.epsilon) if self.epsilon else None

    def protection(self) -> tuple[str, str]:
        if not self.breach:
            return super().protection()
        heading = (
            "Randomized to a breach level, which reveals each basket's size and has no epsilon"
        )
        return heading, f"{self.breach:.0%}"

    def cautions(self, is_label: bool) -> Iterator[Caution]:
        if self.reveals_size:
            text = "Each report states its basket's size, and no epsilon covers it."
            yield Caution(
                "basket-size", "medium", text, "Give it an `epsilon` in place of `breach`."
            )
        yield from super().cautions(is_label)

    def protector(self, name: str, truthful: bool) -> Protector:
        def protect(batch: Batch) -> dict[str, pa.Array]:
            baskets = Baskets(np.array(batch[name].offsets), np.array(batch[name].values))
            return {name.strip(): to_cells(randomize(baskets, self))}

        return protect

    def codec(self) -> Codec:
        count = len(self.items)
        shape = json_list(json_integer(count), max_length=count)
        if self.reveals_size:
            shape = json_object("SizedBasket", items=shape, size=json_integer(self.size + 1))

        def packed_cells(reports: list[Any]) -> pa.Array:
            if self.reveals_size:
                packed = [self.pack_report(each["items"], each["size"]) for each in reports]
            else:
                packed = list(map(self.pack_report, reports))
            return pa.array(packed, self.field_type())

        def to_json(batch: Batch, name: str) -> list[Any]:
            packed = from_cells(batch[name])
            rows, places = np.nonzero(np.unpackbits(packed, axis=1, count=count, bitorder="little"))
            positions = places.tolist()
            starts = rows.searchsorted(np.arange(len(packed) + 1)).tolist()
            lists = [positions[start:stop] for start, stop in itertools.pairwise(starts)]
            if not self.reveals_size:
                return lists
            sizes = packed[:, -1].tolist()
            return [
                {"items": items, "size": size} for items, size in zip(lists, sizes, strict=True)
            ]

        return Codec(shape, packed_cells, to_json)

    def field_type(self) -> pa.DataType:
        return pa.binary(self.report_bytes)

    def pack_report(self, positions: Sequence[object], size: object = None) -> bytes:
        """Check one report as a client sends it, and return it as a release stores it.

        Raises ValueError with a cause that does not quote the report.
        """
        packed, last = bytearray(self.report_bytes), -1
        if not isinstance(positions, list | tuple):
            raise ValueError("a basket's report is a list of positions in `items`")
        for position in positions:
            # Any order but a fixed one could tell the true items from the false.
            if type(position) is not int or not last < position < len(self.items):
                raise ValueError("a basket's report must list rising positions in `items`")
            packed[position >> 3] |= 1 << (position & 7)
            last = position
        if not self.reveals_size and size is None:
            return bytes(packed)
        if not self.reveals_size or type(size) is not int or not 0 <= size <= self.size:
            raise ValueError("a report states a size, up to `size`, only under a `breach` level")
        if positions and not size:
            raise ValueError("an empty basket's report must be empty")
        packed[-1] = size
        return bytes(packed)
