"""Train `tree`, `bayes` and `boost` on a release of randomized columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hideleaf.analyst.distributions.choosing import choose_variables
from hideleaf.analyst.distributions.classifier import MIN_CHANCE, Classifier
from hideleaf.analyst.distributions.fitting import fit_independent, fit_mixture
from hideleaf.analyst.distributions.mixture import Mixture, exactly
from hideleaf.analyst.distributions.ranking import ranked_tree
from hideleaf.analyst.distributions.reports import Reports, gather, warn_if_too_few
from hideleaf.analyst.distributions.tempering import (
    scale_for_correlation,
    scale_for_evidence,
    scale_for_fitted_noise,
    tempered,
    tempered_mixture,
)
from hideleaf.analyst.distributions.trees import Forest, boost, grow
from hideleaf.analyst.distributions.variables import Variable
from hideleaf.core.arrays import Array
from hideleaf.core.cells.labels import require_two_classes
from hideleaf.core.parallel import one_blas_thread
from hideleaf.core.release import Release
from hideleaf.spec.errors import TableError

MAX_HELD_OUT, MIN_ROWS = 2000, 20
MIN_DRAWN, MAX_DRAWN = 20_000, 150_000
TREE_DEPTH, TREE_MIN_GAIN, MIN_CHANCE_OF_A_LEAF = 10, 3e-4, 0.002


@dataclass(frozen=True, repr=False)
class ClassifierFit:
    model: Classifier
    rows: int
    loss: float
    measured_on: str
    informative: bool
    """False if the model cannot be told from a constant."""


@one_blas_thread()
def train_classifier(release: Release, kind: str, method: str | None) -> ClassifierFit:
    """The loss is that of held-out rows' reported labels."""
    label = release.plan.public.label
    unused = release.plan.public.showing("baskets", "strings")
    everyone = gather(release, choose_variables(release, [label, *unused]), label)
    require_two_classes(everyone.classes, release.source, label)
    if len(everyone) < MIN_ROWS:
        raise TableError(
            f"this needs at least {MIN_ROWS} rows, and thousands to mean much", release.source
        )
    warn_if_too_few(everyone)
    held = min(MAX_HELD_OUT, len(everyone) // 10)
    checking, reports = everyone.take(slice(held)), everyone.take(slice(held, None))
    method = (method or "mixture") if kind == "tree" else None
    forest: Forest | None = None
    scale, informative = scale_for_evidence(everyone)
    if kind == "boost" or method == "mixture":
        mixture = fit_mixture(reports)
        states, chances, fitted = _drawn(mixture, reports, checking)
        chances = tempered(chances, mixture, scale * fitted)
        forest = (boost if kind == "boost" else tree_of)(reports.variables, states, chances)
    elif method:
        mixture, forest = fit_independent(reports), ranked_tree(reports, method)
        chances = np.linalg.solve(reports.label_matrix, forest.values.T).T
        forest = _with_chances(
            forest, tempered(chances.clip(min=MIN_CHANCE_OF_A_LEAF), mixture, scale)
        )
    else:
        mixture = fit_independent(reports)
        mixture = tempered_mixture(mixture, scale * _drawn(mixture, reports, checking)[2])
    model = Classifier(
        release.plan, kind, method, reports.classes, reports.variables, mixture, forest
    )
    reported = model.chances(checking.evidence()).clip(min=MIN_CHANCE) @ reports.label_matrix.T
    loss = -np.log(reported[np.arange(held), checking.labels]).mean()
    return ClassifierFit(model, len(everyone), max(0.0, float(loss)), "held-out", informative)


def _drawn(mixture: Mixture, reports: Reports, checking: Reports) -> tuple[Array, Array, float]:
    """Return rows drawn from the mixture, its view of their classes, and how far to trust that.
    Probabilities are less noisy targets than classes."""
    rows = min(MAX_DRAWN, max(MIN_DRAWN, 2 * len(reports)))
    classes, states = mixture.draw(rows, np.random.default_rng(0))
    chances = mixture.class_chances(
        [exactly(states[:, index], each.states) for index, each in enumerate(reports.variables)]
    )
    scale = scale_for_correlation(chances, classes, states, reports)
    return states, chances, scale * scale_for_fitted_noise(mixture, checking)


def tree_of(variables: Sequence[Variable], states: Array, chances: Array) -> Forest:
    gradients = np.column_stack([chances, np.ones(len(states))]).astype(np.float32)
    tree = grow(variables, states, gradients, TREE_DEPTH, TREE_MIN_GAIN * len(states), 50)
    return _with_chances(tree, tree.values)


def _with_chances(tree: Forest, chances: Array) -> Forest:
    values = np.ascontiguousarray(chances.clip(min=MIN_CHANCE_OF_A_LEAF))
    return replace(tree, values=values / values.sum(axis=1, keepdims=True))
