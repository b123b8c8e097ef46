"""What every trained model can do, whatever its kind."""

from typing import Protocol

from hideleaf.core.arrays import Array
from hideleaf.core.model_file import ModelFile
from hideleaf.core.plans import SealedPlan
from hideleaf.core.tables import Batch


class TrainedModel(Protocol):
    @property
    def type(self) -> str:
        """The name of its kind, which its file stores."""

    @property
    def plan(self) -> SealedPlan: ...

    @property
    def classes(self) -> list[str]:
        """Sorted. A model of a number has none."""

    def margins(self, batch: Batch) -> Array:
        """Score the rows that are not skipped: each class's log odds, or one column of numbers."""

    def to_file(self) -> ModelFile: ...
