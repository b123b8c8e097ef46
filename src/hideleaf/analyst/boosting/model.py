"""A boosted model over tokens: how it is stored, and how it scores rows."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from hideleaf.analyst.boosting.encoding import Codes, Encoder
from hideleaf.analyst.boosting.ensemble import Ensemble
from hideleaf.analyst.learning.features import Featurizer
from hideleaf.analyst.learning.metrics import in_sorted_order
from hideleaf.analyst.learning.profile import Profile
from hideleaf.core.arrays import Array
from hideleaf.core.model_file import ModelFile
from hideleaf.core.plans import SealedPlan
from hideleaf.core.tables import Batch
from hideleaf.spec.canonical import fold_label
from hideleaf.spec.errors import StoredFileError
from hideleaf.spec.learner import MAX_LOG

OBJECTIVES = ("binary", "multiclass", "l2", "poisson")


@dataclass(frozen=True)
class TreeLink:
    """How the trees' scores become margins."""

    objective: str
    center: float = 0.0
    scale: float = 1.0

    def margins(self, scores: Array) -> Array:
        if self.objective == "poisson":
            scores = np.exp(scores.clip(max=MAX_LOG))
        return self.center + self.changes(scores)

    def changes(self, scores: Array) -> Array:
        """Return the change in the margins for a change in the scores, near the mean."""
        return np.pad(self.scale * scores, ((0, 0), (int(self.objective == "binary"), 0)))


@dataclass(frozen=True, repr=False)
class BoostedModel:
    plan: SealedPlan
    classes_as_met: list[str]
    encoder: Encoder
    trees: Ensemble
    link: TreeLink
    range: list[float] | None
    profile: Profile | None

    type = "boost"
    load = 0.0

    @property
    def classes(self) -> list[str]:
        return sorted(self.classes_as_met, key=fold_label)

    @property
    def featurizer(self) -> Featurizer:
        return self.encoder.featurizer

    def knows(self, field: str, features: Array) -> Array:
        codes = self.encoder.codes[field]
        return np.asarray(codes.places(features) < len(codes.features))

    def inputs(self, batch: Batch) -> Array:
        return self.encoder.encode(self.featurizer.of_usable(batch)[1])

    def margins(self, batch: Batch) -> Array:
        margins = self.link.margins(self.trees.scores(self.inputs(batch)))
        margins = in_sorted_order(margins, self.classes_as_met)
        return margins.clip(self.range[0], self.range[1]) if self.range else margins

    def to_file(self) -> ModelFile:
        codes = self.encoder.codes.values()
        settings = {
            "type": self.type,
            "classes": self.classes_as_met,
            "views": self.featurizer.views,
            "tokens": [len(each.features) for each in codes],
            "link": asdict(self.link),
            "range": self.range,
            "profile": self.profile and self.profile.stored(),
        }
        tensors = {f"trees.{name}": tensor for name, tensor in self.trees.tensors.items()}
        tensors["codes.features"] = np.concatenate([each.features for each in codes])
        tensors["codes.values"] = np.ascontiguousarray(np.vstack([each.values for each in codes]))
        return ModelFile(self.plan, settings, tensors)

    @classmethod
    def from_file(cls, file: ModelFile, source: str) -> "BoostedModel":
        stored: Any = file.model
        try:
            encoder = _stored_encoder(file)
            trees, link = Ensemble(**file.tensors_under("trees.")), TreeLink(**stored["link"])
            outputs = (len(stored["classes"]) or 1) - (link.objective == "binary")
            sound = trees.is_sound(len(encoder.input_fields())) and link.objective in OBJECTIVES
            if not sound or trees.roots.shape[1] != outputs:
                raise ValueError
            rest = (
                stored["range"],
                Profile.from_stored(stored["profile"], encoder.featurizer.fields, source),
            )
        except (KeyError, TypeError, ValueError, IndexError):
            raise StoredFileError(f"{source} holds trees of the wrong shape; train again") from None
        return cls(file.plan, stored["classes"], encoder, trees, link, *rest)


def _stored_encoder(file: ModelFile) -> Encoder:
    featurizer = Featurizer(file.plan.public, file.model["views"])
    features, values = file.tensors["codes.features"], file.tensors["codes.values"]
    codes, start = {}, 0
    for place, (field, size) in enumerate(
        zip(featurizer.fields, file.model["tokens"], strict=True)
    ):
        codes[field] = Codes(features[start:][:size], values[start + place :][: size + 1])
        if size < 1 or (len(codes[field].features), len(codes[field].values)) != (size, size + 1):
            raise ValueError
        start += size
    if values.dtype != np.float32:
        raise ValueError
    return Encoder(featurizer, codes)
