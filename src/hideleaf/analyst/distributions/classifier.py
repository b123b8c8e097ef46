"""The models `tree`, `bayes` and `boost`: how they score rows, and how they are stored."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hideleaf.analyst.distributions.mixture import Evidence, Mixture, distinct_evidence, exactly
from hideleaf.analyst.distributions.trees import LEAF, Forest, softmax
from hideleaf.analyst.distributions.variables import Variable, from_stored
from hideleaf.core.arrays import Array
from hideleaf.core.mechanisms.domains import NO_STATE
from hideleaf.core.model_file import ModelFile
from hideleaf.core.plans import SealedPlan
from hideleaf.core.tables import Batch
from hideleaf.spec.model_shape import misshapen

DRAWS = 16
MIN_CHANCE = 1e-4


def observe(variables: Sequence[Variable], batch: Batch) -> tuple[list[Evidence], Array]:
    """Return the evidence of the rows that are not skipped, and their states: NO_STATE for a
    report, or for a cell that the plan has no state for."""
    truths = [variable.truth(batch) for variable in variables]
    usable = ~batch.skipped
    states = np.full((int(usable.sum()), len(variables)), NO_STATE, np.int16)
    evidence = []
    for index, (variable, truth) in enumerate(zip(variables, truths, strict=True)):
        if truth is None:
            evidence.append((variable.likelihoods, variable.members(batch)[usable]))
        else:
            states[:, index] = truth[usable]
            evidence.append(exactly(states[:, index], variable.states))
    return evidence, states


@dataclass(frozen=True, repr=False)
class Classifier:
    """A model of true values. Where they are not known, it averages over the likely ones."""

    plan: SealedPlan
    type: str
    method: str | None
    classes: list[str]
    variables: Sequence[Variable]
    mixture: Mixture
    forest: Forest | None
    levels: Array | None = None
    """For a number, whose bands stand in for classes: the mean of each."""

    def margins(self, batch: Batch) -> Array:
        evidence, states = observe(self.variables, batch)
        unknown = (states == NO_STATE).any(axis=1) | (self.forest is None)
        chances = np.empty((len(states), len(self.mixture.weights)))
        if not unknown.all():
            chances[~unknown] = self._of_states(states[~unknown].astype(np.uint16))
        if unknown.any():
            chances[unknown] = self.chances([(table, rows[unknown]) for table, rows in evidence])
        if self.levels is not None:
            return np.asarray(chances @ self.levels)[:, None]
        margins: Array = np.log(chances.clip(min=MIN_CHANCE))
        return margins

    def chances(self, evidence: Sequence[Evidence]) -> Array:
        if self.forest is None:
            return self.mixture.class_chances(evidence)
        evidence, places = distinct_evidence(evidence)
        chances = np.zeros((len(evidence[0][1]), len(self.mixture.weights)))
        for rows, states in self.mixture.likely_states(evidence, DRAWS):
            chances[rows] += self._of_states(states) / DRAWS
        return np.asarray(chances[places])

    def _of_states(self, states: Array) -> Array:
        assert self.forest
        totals = self.forest.total(states)
        return softmax(totals) if self.type == "boost" else totals

    def to_file(self) -> ModelFile:
        variables, tensors = stored_mixture(self.variables, self.mixture)
        for field in dataclasses.fields(Forest) if self.forest else ():
            tensors[f"forest.{field.name}"] = np.ascontiguousarray(getattr(self.forest, field.name))
        if self.levels is not None:
            tensors["levels"] = self.levels
        settings = {"type": self.type, "method": self.method, "classes": self.classes}
        return ModelFile(self.plan, {**settings, "variables": variables}, tensors)

    @classmethod
    def from_file(cls, file: ModelFile, source: str) -> "Classifier":
        settings = file.model
        variables, mixture = read_mixture(file, source)
        levels, forest = file.tensors.get("levels"), None
        classes = len(settings["classes"]) if levels is None else levels.size
        if settings["type"] != "bayes":
            names = [f"forest.{field.name}" for field in dataclasses.fields(Forest)]
            if not file.tensors.keys() >= set(names):
                raise misshapen(source)
            forest = Forest(*(file.tensors[name] for name in names))
        if len(mixture.weights) != classes or (
            forest and not _is_sound(forest, variables, classes)
        ):
            raise misshapen(source)
        kind, method = settings["type"], settings["method"]
        return cls(file.plan, kind, method, settings["classes"], variables, mixture, forest, levels)


def stored_mixture(
    variables: Sequence[Variable], mixture: Mixture
) -> tuple[list[Mapping[str, Any]], dict[str, Array]]:
    """Return the header's `variables`, and the tensors."""
    tensors = {
        "mixture.weights": np.ascontiguousarray(mixture.weights, np.float32),
        "mixture.shares": np.ascontiguousarray(np.dstack(mixture.tables), np.float32),
    }
    return [variable.stored() for variable in variables], tensors


def read_mixture(file: ModelFile, source: str) -> tuple[list[Variable], Mixture]:
    try:
        variables = [from_stored(stored, file.plan.public) for stored in file.model["variables"]]
        weights, shares = file.tensors["mixture.weights"], file.tensors["mixture.shares"]
    except (KeyError, TypeError, ValueError):
        raise misshapen(source) from None
    ends = np.cumsum([variable.states for variable in variables])
    if not variables or weights.ndim != 2 or shares.shape != (*weights.shape, ends[-1]):
        raise misshapen(source)
    return variables, Mixture(weights, np.split(shares, ends[:-1], axis=2))


def _is_sound(forest: Forest, variables: Sequence[Variable], classes: int) -> bool:
    """The kernels do not check bounds, and would follow a loop for ever."""
    nodes = forest.variable.size
    shapes = (
        (forest.roots, (forest.roots.size,), np.int64),
        (forest.variable, (nodes,), np.int64),
        (forest.left, (nodes,), np.int64),
        (forest.goes_right, (nodes, max(variable.states for variable in variables)), np.uint8),
        (forest.values, (nodes, classes), np.float64),
    )
    if any(array.shape != shape or array.dtype != dtype for array, shape, dtype in shapes):
        return False
    splits = np.flatnonzero(forest.variable != LEAF)
    return bool(
        ((forest.roots >= 0) & (forest.roots < nodes)).all()
        and ((forest.variable >= LEAF) & (forest.variable < len(variables))).all()
        and ((forest.left[splits] > splits) & (forest.left[splits] < nodes - 1)).all()
        and (forest.goes_right <= 1).all()
    )
