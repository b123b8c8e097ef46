"""A trained online model: how it is stored, and how it scores rows."""

import dataclasses
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from hideleaf.analyst.learning.features import Featurizer
from hideleaf.analyst.learning.metrics import in_sorted_order, sorted_places
from hideleaf.analyst.learning.ordered import Position
from hideleaf.analyst.learning.profile import Profile
from hideleaf.analyst.learning.weights import Weights
from hideleaf.core.arrays import Array
from hideleaf.core.model_file import ModelFile
from hideleaf.core.plans import SealedPlan
from hideleaf.core.tables import Batch
from hideleaf.spec.errors import StoredFileError
from hideleaf.spec.learner import FACTORS, Recipe
from hideleaf.spec.model_settings import model_type, read_recipe, stored_recipe

if TYPE_CHECKING:
    from hideleaf.analyst.distributions.effects import Effects


@dataclass(frozen=True, repr=False)
class OnlineModel:
    plan: SealedPlan
    featurizer: Featurizer
    classes_as_met: list[str]
    weights: Weights
    """Ready to score with: under L1, already shrunk."""
    recipe: Recipe
    stopped_at: Position | None = None
    """Set in a checkpoint."""
    unshrunk: Array | None = None
    """Under L1, the whole table as training left it, which only a checkpoint stores."""
    effects: "Effects | None" = None
    """What the plan's randomized features add."""
    range: list[float] | None = None
    """For a number, the lowest and the highest prediction."""
    profile: Profile | None = None

    @classmethod
    def of_learner(
        cls,
        plan: SealedPlan,
        featurizer: Featurizer,
        classes: list[str],
        weights: Weights,
        position: Position | None,
    ) -> "OnlineModel":
        model = cls(plan, featurizer, classes, weights, weights.recipe, position)
        if weights.recipe.l1:
            return replace(model, weights=weights.shrunk(), unshrunk=weights.table)
        return model

    @property
    def type(self) -> str:
        return model_type(self.recipe)

    @property
    def classes(self) -> list[str]:
        """Sorted, as `margins` gives them. A model of a number has none."""
        return [self.classes_as_met[place] for place in sorted_places(*self.classes_as_met)]

    @property
    def load(self) -> float:
        return self.weights.load()

    def knows(self, field: str, features: Array) -> Array:
        return np.asarray(self.weights.table[features >> (32 - self.weights.bits), 1] > 0)

    def for_learning(self, noise_rate: float = 0.0) -> Weights:
        weights = self.weights
        if self.unshrunk is not None:
            weights = Weights(
                self.recipe, weights.layout, self.unshrunk, weights.bias, weights.factors
            )
        elif self.recipe.l1:
            weights = weights.unshrunk(self.recipe.l1)
        weights.noise_rate = noise_rate
        return weights

    def margins(self, batch: Batch) -> Array:
        """Score the rows that are not skipped: each class's log odds, or one column of numbers."""
        outputs = self.weights.margins(self.featurizer.of_usable(batch)[1])
        margins = in_sorted_order(self.weights.in_label_units(outputs), self.classes_as_met)
        margins = self.effects.added(margins, batch) if self.effects else margins
        return margins.clip(self.range[0], self.range[1]) if self.range else margins

    def to_file(self) -> ModelFile:
        weights = self.weights
        settings = {
            "type": self.type,
            "classes": self.classes_as_met,
            "bits": weights.bits,
            "recipe": stored_recipe(self.recipe),
            "views": self.featurizer.views,
            "stopped_at": self.stopped_at and dataclasses.asdict(self.stopped_at),
            "range": self.range,
            "profile": self.profile and self.profile.stored(),
        }
        tensors = {"table": weights.table, "bias": weights.bias}
        if self.recipe.l1:
            slots = np.flatnonzero(weights.table[:, 0]).astype(np.uint32)
            tensors |= {"slots": slots, "table": weights.table[slots]}
        if self.stopped_at and self.unshrunk is not None:
            tensors["unshrunk"] = self.unshrunk
        if self.recipe.factored:
            tensors["factors"] = weights.factors
        if self.effects:
            settings["variables"], more = self.effects.stored()
            tensors |= more
        return ModelFile(self.plan, settings, tensors)

    @classmethod
    def from_file(cls, file: ModelFile, source: str) -> "OnlineModel":
        settings, tensors = file.model, file.tensors
        recipe = read_recipe(settings, source)
        if not _well_shaped(file, recipe):
            raise StoredFileError(f"{source} holds weights of the wrong shape; train it again")
        table = tensors["table"]
        if "slots" in tensors:
            table = np.zeros((1 << settings["bits"], 2), np.float32)
            table[tensors["slots"]] = tensors["table"]
        featurizer = Featurizer(file.plan.public, settings["views"])
        factors = tensors.get("factors", np.zeros((0, FACTORS + 1), np.float32))
        weights = Weights(
            replace(recipe, l1=0.0), featurizer.layout, table, tensors["bias"], factors
        )
        stopped_at = settings["stopped_at"] and Position(**settings["stopped_at"])
        return cls(
            file.plan,
            featurizer,
            settings["classes"],
            weights,
            recipe,
            stopped_at,
            tensors.get("unshrunk"),
            _effects(file, source) if "variables" in settings else None,
            settings.get("range"),
            Profile.from_stored(settings.get("profile"), featurizer.fields, source),
        )


def _effects(file: ModelFile, source: str) -> "Effects":
    from hideleaf.analyst.distributions.effects import Effects

    return Effects.from_file(file, source)


def _well_shaped(file: ModelFile, recipe: Recipe) -> bool:
    """The kernels do not check bounds."""
    bits, tensors = file.model["bits"], file.tensors
    size, slots = 1 << min(bits, 28), tensors.get("slots")
    shapes = {
        "table": (size if slots is None else len(slots), 2),
        "bias": (1 if recipe.regress else len(file.model["classes"]) - recipe.baseline, 2),
        **({"factors": (size, FACTORS + 1)} if recipe.factored else {}),
        **({"unshrunk": (size, 2)} if "unshrunk" in tensors else {}),
    }
    return (slots is None or slots.max(initial=0) < size) and all(
        name in tensors and tensors[name].shape == shape and tensors[name].dtype == np.float32
        for name, shape in shapes.items()
    )
