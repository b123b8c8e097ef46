"""An additive model: each column's bin adds its effect. It is scored with no key."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.core.cells.bins import Binner, quantities
from hideleaf.core.cells.forms import warn_of_percentages, warn_of_unlisted_forms
from hideleaf.core.guarantee import Guarantee
from hideleaf.core.model_file import ModelFile
from hideleaf.core.plans import SealedPlan
from hideleaf.core.tables import Batch
from hideleaf.spec.binning import OTHER_BIN, Binning, read_binnings
from hideleaf.spec.errors import StoredFileError
from hideleaf.spec.notices import log


@dataclass(frozen=True, repr=False)
class AdditiveModel:
    plan: SealedPlan
    classes: list[str]
    binnings: Mapping[str, Binning]
    effects: Array
    """For every column's bins in turn, what each adds to each margin."""
    counts: Array
    """The noisy number of rows in each bin."""
    centres: Array
    """Each bin's typical quantity, or NaN."""
    bias: list[float]
    range: list[float] | None
    """For a number, the lowest and the highest prediction."""
    privacy: Guarantee
    _warned: set[str] = field(default_factory=set)

    type = "additive"

    @property
    def starts(self) -> dict[str, int]:
        sizes = [binning.size for binning in self.binnings.values()]
        return dict(zip(self.binnings, np.cumsum([0, *sizes]).tolist(), strict=False))

    def bins(self, batch: Batch) -> Array:
        """Return, for each row that is not skipped, the row of `effects` for each column."""
        columns = []
        for name, start in self.starts.items():
            binning = self.binnings[name]
            spelled: Any = {key: batch.options.get(key) for key in ("decimal", "day_first")}
            if name in batch.typed:
                spelled["decimal"] = "."
            binning = dataclasses.replace(
                binning, **{k: v for k, v in spelled.items() if v is not None}
            )
            bins = Binner(binning)(batch[name])[~batch.skipped]
            if binning.kind == "text":
                warn_of_unlisted_forms(batch, name, binning.values)
            elif binning.kind == "number" and binning.edges:
                usual_size = float(np.median(np.abs(binning.edges)))
                warn_of_percentages(
                    batch, name, quantities(binning, batch[name][:1024]), usual_size
                )
            if binning.kind != "text" and name not in self._warned and (bins == OTHER_BIN).any():
                self._warned.add(name)
                log.warning(
                    "in column %r, some cells are no %s, or could be read in two ways (see `%s=`); "
                    "they are scored as unlisted",
                    name,
                    binning.kind,
                    "decimal" if binning.kind == "number" else "day_first",
                )
            columns.append(bins.astype(np.intp) + start)
        return np.column_stack(columns)

    def margins(self, batch: Batch) -> Array:
        margins = sum((self.effects[bins] for bins in self.bins(batch).T), np.array([self.bias]))
        return margins.clip(self.range[0], self.range[1]) if self.range else margins

    def to_file(self) -> ModelFile:
        settings = {
            "type": self.type,
            "classes": self.classes,
            # A list, because the header's objects are sorted by key.
            "columns": [{"name": n, **dataclasses.asdict(b)} for n, b in self.binnings.items()],
            "bias": self.bias,
            "range": self.range,
            "privacy": dataclasses.asdict(self.privacy),
        }
        tensors = {name: np.ascontiguousarray(getattr(self, name), np.float32) for name in _TENSORS}
        return ModelFile(self.plan, settings, tensors)

    @classmethod
    def from_file(cls, file: ModelFile, source: str) -> "AdditiveModel":
        stored: Any = file.model
        try:
            binnings = read_binnings(stored)
            effects, counts, centres = (file.tensors[name] for name in _TENSORS)
            size, outputs = (
                sum(each.size for each in binnings.values()),
                len(stored["classes"]) or 1,
            )
            if (effects.shape, counts.shape, centres.shape, len(stored["bias"])) != (
                (size, outputs),
                (size,),
                (size,),
                outputs,
            ):
                raise ValueError
            rest = stored["bias"], stored["range"], Guarantee(**stored["privacy"])
        except (KeyError, TypeError, ValueError):
            raise StoredFileError(
                f"{source} holds a model of the wrong shape; train it again"
            ) from None
        return cls(file.plan, stored["classes"], binnings, effects, counts, centres, *rest)


_TENSORS = "effects", "counts", "centres"
