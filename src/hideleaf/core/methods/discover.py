"""The method `discover`: any short text, of which the frequent ones can be found with no list."""

from typing import Any, ClassVar, Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import Field, model_validator

from hideleaf.core.arrays import Array
from hideleaf.core.cells.distinct import distinct
from hideleaf.core.guarantee import Guarantee
from hideleaf.core.mechanisms.prefix_hashing import PRIME, PrefixHashing, best_window
from hideleaf.core.methods.base import Codec, Protector, json_integer, json_list
from hideleaf.core.methods.randomize import MIN_EPSILON
from hideleaf.core.methods.randomized import MAX_EPSILON, Randomized
from hideleaf.core.tables import Batch
from hideleaf.spec.headers import damaged

DEFAULT_BYTES, MAX_BYTES = 32, 128


class Discover(Randomized):
    method: Literal["discover"]
    epsilon: float = Field(ge=MIN_EPSILON, le=MAX_EPSILON)
    max_bytes: int = Field(0, ge=1, le=MAX_BYTES)
    window: int = Field(0, ge=1, lt=PRIME)

    shows: ClassVar = "strings"

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self._fill(
            max_bytes=self.max_bytes or DEFAULT_BYTES,
            window=self.window or best_window(self.epsilon),
        )
        return self

    def guarantee(self) -> Guarantee:
        return Guarantee("local", self.epsilon)

    def mechanism(self) -> PrefixHashing:
        return PrefixHashing(self.max_bytes, self.window, self.epsilon)

    @property
    def _width(self) -> int:
        return self.max_bytes + 3

    def field_type(self) -> pa.DataType:
        return pa.binary(self._width)

    def protector(self, name: str, truthful: bool) -> Protector:
        mechanism = self.mechanism()

        def protect(batch: Batch) -> dict[str, pa.Array]:
            texts, places = distinct(batch[name])
            return {name.strip(): self._to_field(mechanism.sample(mechanism.encode(texts)[places]))}

        return protect

    def reports(self, batch: Batch, name: str) -> Array:
        """Return the reports in a release's field, or refuse one that no sampler could make."""
        cells, width = batch[name], self._width
        data = cells.buffers()[1] or b""
        found = np.frombuffer(data, np.uint8, len(cells) * width, cells.offset * width)
        if not self.mechanism().are_possible(found := found.reshape(-1, width)):
            raise damaged(batch.source)
        return found

    def codec(self) -> Codec:
        def to_cells(lists: list[Any]) -> pa.Array:
            reports = np.array(lists, np.uint8)
            if not self.mechanism().are_possible(reports):
                raise ValueError("a report is a length, a slot, so many coefficients, and zeros")
            return self._to_field(reports)

        shape = json_list(json_integer(PRIME), min_length=self._width, max_length=self._width)
        return Codec(shape, to_cells, lambda batch, name: list(self.reports(batch, name).tolist()))

    def _to_field(self, reports: Array) -> pa.Array:
        buffers = [None, pa.py_buffer(np.ascontiguousarray(reports))]
        return pa.Array.from_buffers(self.field_type(), len(reports), buffers)
