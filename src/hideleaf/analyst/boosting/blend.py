"""A weighted mean of several models' margins, and the choice of its weights."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hideleaf.analyst.boosting.model import BoostedModel
from hideleaf.analyst.learning.features import Featurizer
from hideleaf.analyst.learning.model import OnlineModel
from hideleaf.analyst.learning.profile import Profile
from hideleaf.core.arrays import Array
from hideleaf.core.model_file import ModelFile
from hideleaf.core.plans import SealedPlan
from hideleaf.core.tables import Batch
from hideleaf.spec.errors import StoredFileError

Member = OnlineModel | BoostedModel
STEPS = 10
# One more model must lower the loss by this share, to be worth its size and its time.
MIN_GAIN = 2e-4
# Weights that are fitted to few rows are noisy, so a prior worth this many draws them together.
PRIOR_ROWS, MAX_PULL = 8, 0.005


def blend_weights(
    margins: Sequence[Array], loss: Callable[[Array], float], handicap: float = 0.0
) -> list[float]:
    """Return the weights, in tenths, whose blend of these held-out margins is best.

    `handicap` adds that share to the loss of the last model.
    """
    pull = min(MAX_PULL, PRIOR_ROWS / len(margins[0]))

    def cost(weights: Sequence[float]) -> float:
        penalty = MIN_GAIN * int(np.count_nonzero(weights)) + handicap * weights[-1]
        penalty += pull * sum(weight**2 for weight in weights)
        return loss(blended(margins, weights)) * (1 + penalty)

    tenths = itertools.product(range(STEPS, -1, -1), repeat=len(margins))
    return min(([each / STEPS for each in mix] for mix in tenths if sum(mix) == STEPS), key=cost)


def blended(margins: Sequence[Array], weights: Sequence[float]) -> Array:
    return np.asarray(sum(w * each for w, each in zip(weights, margins, strict=True) if w))


@dataclass(frozen=True, repr=False)
class BlendedModel:
    members: Sequence[Member]
    """The last one watches for drift."""
    weights: Sequence[float]

    type = "auto"

    @property
    def plan(self) -> SealedPlan:
        return self.members[-1].plan

    @property
    def classes(self) -> list[str]:
        return self.members[-1].classes

    @property
    def featurizer(self) -> Featurizer:
        return self.members[-1].featurizer

    @property
    def profile(self) -> Profile | None:
        return self.members[-1].profile

    @property
    def load(self) -> float:
        return self.members[-1].load

    def knows(self, field: str, features: Array) -> Array:
        return self.members[-1].knows(field, features)

    def margins(self, batch: Batch) -> Array:
        margins = blended([member.margins(batch) for member in self.members], self.weights)
        # Rounding could take a mean of equal numbers just past them.
        bounds = self.members[-1].range
        return margins.clip(bounds[0], bounds[1]) if bounds else margins

    def to_file(self) -> ModelFile:
        files = [member.to_file() for member in self.members]
        members = [{**file.model, "profile": None} for file in files[:-1]] + [dict(files[-1].model)]
        tensors = {
            f"{place}.{name}": tensor
            for place, file in enumerate(files)
            for name, tensor in file.tensors.items()
        }
        settings = {"type": self.type, "members": members, "weights": list(self.weights)}
        return ModelFile(self.plan, settings, tensors)

    @classmethod
    def from_file(cls, file: ModelFile, source: str) -> "BlendedModel":
        stored: Any = file.model
        members = [
            (BoostedModel if settings["type"] == "boost" else OnlineModel).from_file(
                ModelFile(file.plan, settings, file.tensors_under(f"{place}.")), source
            )
            for place, settings in enumerate(stored["members"])
        ]
        if len({tuple(m.classes) for m in members}) != 1 or len(members) != len(stored["weights"]):
            raise StoredFileError(f"{source} holds a blend of the wrong shape; train it again")
        return cls(members, stored["weights"])
