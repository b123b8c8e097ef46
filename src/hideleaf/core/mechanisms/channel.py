"""A column's whole channel: from cells to states, to reports, to a release's field and back."""

from abc import ABC, abstractmethod

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hideleaf.core.arrays import Array
from hideleaf.core.mechanisms.domains import NO_STATE, Bins, Values
from hideleaf.core.mechanisms.mechanism import Mechanism
from hideleaf.core.mechanisms.randomness import integers
from hideleaf.core.mechanisms.square_wave import RandomizedResponse
from hideleaf.core.mechanisms.subset import SubsetSelection
from hideleaf.core.tables import Batch
from hideleaf.spec.headers import damaged


class Channel(ABC):
    domain: Bins | Values
    mechanism: Mechanism

    def randomize(self, states: Array) -> Array:
        """Return reports. A cell with no state of its own is given a random one first."""
        if len(stateless := np.flatnonzero(states == NO_STATE)):
            states = states.copy()
            states[stateless] = integers(self.mechanism.states, len(stateless))
        return self.mechanism.sample(states)

    def reports(self, batch: Batch, field: str) -> Array:
        """Return the reports in a release's field, or refuse one that no sampler could make."""
        reports = self._from_field(batch[field])
        if reports is None:
            raise damaged(batch.source)
        return reports

    @abstractmethod
    def to_field(self, reports: Array) -> pa.Array: ...

    @abstractmethod
    def _from_field(self, cells: pa.Array) -> Array | None: ...


class NumberChannel(Channel):
    """Reports are stored in the column's own units, on a fixed grid. NaN reports `missing`."""

    domain: Bins

    def __init__(self, domain: Bins, mechanism: Mechanism, margin: int, stride: int = 1) -> None:
        self.domain, self.mechanism = domain, mechanism
        self._step = domain.step / stride
        self.grid = domain.first_centre + self._step * (np.arange(mechanism.outputs) - margin)
        if domain.missing:
            self.grid[-1] = np.nan

    def to_field(self, reports: Array) -> pa.Array:
        return pa.array(self.grid.take(reports))

    def _from_field(self, cells: pa.Array) -> Array | None:
        steps = np.rint((cells.to_numpy() - self.grid[0]) / self._step)
        if self.domain.missing:
            steps[np.isnan(steps)] = len(self.grid) - 1
        return steps.astype(np.int64) if ((steps >= 0) & (steps < len(self.grid))).all() else None


class ValueChannel(Channel):
    """Reports are stored as the listed values."""

    domain: Values
    mechanism: RandomizedResponse

    def __init__(self, domain: Values, epsilon: float) -> None:
        self.domain, self.mechanism = domain, RandomizedResponse(len(domain.names), epsilon)
        self._names = pa.array(domain.names, pa.string())

    def to_field(self, reports: Array) -> pa.Array:
        return self._names.take(reports)

    def _from_field(self, cells: pa.Array) -> Array | None:
        places = pc.index_in(cells, self._names)
        return None if places.null_count else places.to_numpy()


class SubsetChannel(Channel):
    """Reports are stored as bit masks."""

    domain: Values
    mechanism: SubsetSelection

    def __init__(self, domain: Values, size: int, epsilon: float) -> None:
        self.domain, self.mechanism = domain, SubsetSelection(len(domain.names), size, epsilon)

    def to_field(self, reports: Array) -> pa.Array:
        buffers = [None, pa.py_buffer(np.ascontiguousarray(reports))]
        return pa.Array.from_buffers(pa.binary(self.mechanism.width), len(reports), buffers)

    def _from_field(self, cells: pa.Array) -> Array | None:
        width = self.mechanism.width
        data = cells.buffers()[1] or b""
        masks = np.frombuffer(data, np.uint8, len(cells) * width, cells.offset * width)
        masks = masks.reshape(-1, width)
        return masks if self.mechanism.are_possible(masks) else None
