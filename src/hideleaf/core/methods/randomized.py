"""What the methods that randomize have in common.

Settings left out are filled in as the plan is parsed, so a release states every parameter and
does not depend on the defaults of the version that reads it.
"""

import threading
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import AfterValidator, Field

from hideleaf.core.mechanisms.channel import Channel
from hideleaf.core.mechanisms.domains import Bins, Reading, Values
from hideleaf.core.methods.base import Caution, Codec, Method, Protector, json_integer, json_list
from hideleaf.core.tables import Batch
from hideleaf.spec.notices import log

DEFAULT_BINS, MAX_EPSILON = 256, 50
# A short range such as [0, 10] is as likely to hold fractions as whole numbers.
_MIN_WHOLE_SPAN = 20
_ODD_CELLS = {
    "missing": "missing",
    "unreadable": "not numbers",
    "unlisted": "not among its `values`",
    "out_of_range": "outside its `range`",
}


def _usable_range(ends: list[float]) -> list[float]:
    low, high = ends
    if low >= high:
        raise ValueError("give the lower end first")
    if not 1e-9 * max(abs(low), abs(high), 1e-90) < high - low < 1e100:
        raise ValueError("the range is too narrow for its size, or too wide; rescale the column")
    return ends


Range = Annotated[list[float], Field(min_length=2, max_length=2), AfterValidator(_usable_range)]


def default_bins(ends: list[float]) -> int:
    low, high = ends
    whole = low.is_integer() and high.is_integer()
    return (
        int(high - low) + 1
        if whole and _MIN_WHOLE_SPAN <= high - low < DEFAULT_BINS
        else DEFAULT_BINS
    )


def true_field(column: str) -> str:
    """Name the field that holds a randomized column's true states, when its owner scores rows."""
    return f" true {column}"


class Randomized(Method):
    question: str | None = None
    domain: Literal["data"] | None = None
    """Marks a range or list that was read from the data, and so is outside the guarantee."""

    descriptive: ClassVar[set[str]] = {"question", "domain"}
    randomizes: ClassVar = True

    @property
    def domain_from_data(self) -> bool:
        return self.domain == "data"

    def protection(self) -> tuple[str, str]:
        guarantee = self.guarantee()
        return "Randomized", f"{guarantee.epsilon:g}" if guarantee else "no epsilon"

    def cautions(self, is_label: bool) -> Iterator[Caution]:
        if self.domain_from_data:
            text = "Its range or list came from the data, and is outside epsilon."
            mend = (
                "Write one, and any bands and weights, from public knowledge, and remove `domain`."
            )
            yield Caution("domain", "low", text, mend)

    def _fill(self, **settings: Any) -> None:
        self.__dict__.update(settings)


class ThroughChannel(Randomized):
    """Each cell is one of a few states, and its report is drawn from a known channel."""

    shows: ClassVar = "reports"
    strengthen: ClassVar[str] = "Lower its `epsilon`."
    """The audit's advice when the reports tell too much."""

    @abstractmethod
    def channel(self) -> Channel: ...

    def as_label(self, task: str) -> Self:
        if self.channel().domain.is_numeric != (task == "regress"):
            raise ValueError(
                'a randomized label needs `values` to classify, or `range` and task = "regress"'
            )
        return self

    def protector(self, name: str, truthful: bool) -> Protector:
        return Randomizer(name, self, truthful)

    def codec(self) -> Codec:
        channel = self.channel()
        mechanism, size = channel.mechanism, channel.mechanism.set_size
        output = json_integer(mechanism.outputs)

        def to_cells(reports: list[Any]) -> pa.Array:
            members = np.array(reports, np.int64)
            return channel.to_field(members if size == 1 else mechanism.from_members(members))

        def to_json(batch: Batch, name: str) -> list[Any]:
            reports = channel.reports(batch, name)
            return list((reports if size == 1 else mechanism.members(reports)).tolist())

        shape = output if size == 1 else json_list(output, min_length=size, max_length=size)
        return Codec(shape, to_cells, to_json)


class StateReader:
    """Reads a column's true states, and counts the odd cells for their owner."""

    def __init__(self, name: str, column: Method, domain: Bins | Values, truthful: bool) -> None:
        self.name, self._column, self._domain, self._truthful = name, column, domain, truthful
        self._lock = threading.Lock()
        self.counts: Counter[str] = Counter()

    def read(self, batch: Batch) -> Reading:
        reading = self._domain.read(batch, self.name)
        found = {
            kind: int(np.count_nonzero(flags & ~batch.skipped))
            for kind, flags in reading.odd.items()
        }
        with self._lock:
            self.counts += Counter(found)
        if self._truthful and "unreadable" in reading.odd:
            batch.skipped[reading.odd["unreadable"]] = True
        return reading

    def warn_of_odd_cells(self) -> None:
        for kind, count in self.counts.items():
            if fate := self._fate(kind):
                what = _ODD_CELLS[kind]
                log.warning(
                    "in column %r, %s cell(s) are %s; %s", self.name, f"{count:,}", what, fate
                )

    def _fate(self, kind: str) -> str | None:
        """Say what became of such cells, unless the plan provides for them."""
        if kind == "out_of_range":
            return "each was taken as the nearer end"
        setting = "other" if kind == "unlisted" else "missing"
        if getattr(self._column, setting, False):
            return (
                "each was taken as missing" if kind == "unreadable" and not self._truthful else None
            )
        if self._truthful:
            return None if kind == "unreadable" else "each was scored as unknown"
        advice = f" (see `{setting} = true`)" if hasattr(self._column, setting) else ""
        return f"each was replaced by a random value, which flattens estimates{advice}"


class Randomizer(StateReader):
    """With `truthful`, it gives the true states instead, under a name that no release has."""

    def __init__(self, name: str, column: ThroughChannel, truthful: bool) -> None:
        self._channel = column.channel()
        super().__init__(name, column, self._channel.domain, truthful)

    def __call__(self, batch: Batch) -> dict[str, pa.Array]:
        states, field = self.read(batch).states, self.name.strip()
        if self._truthful:
            return {true_field(field): pa.array(states)}
        return {field: self._channel.to_field(self._channel.randomize(states))}
