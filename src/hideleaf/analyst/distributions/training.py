"""Train `tree`, `bayes` and `boost` on a release of randomized columns."""

from dataclasses import replace

import numpy as np

from hideleaf.analyst.distributions.choosing import choose_variables
from hideleaf.analyst.distributions.classifier import MIN_CHANCE, Classifier
from hideleaf.analyst.distributions.fitting import fit_independent, fit_mixture
from hideleaf.analyst.distributions.mixture import Mixture, exactly
from hideleaf.analyst.distributions.ranking import ranked_tree
from hideleaf.analyst.distributions.reports import Reports, gather, warn_if_too_few
from hideleaf.analyst.distributions.tempering import (
    scale_for_correlation,
    scale_for_fitted_noise,
    tempered,
)
from hideleaf.analyst.distributions.trees import Forest, boost, grow
from hideleaf.core.cells.labels import require_two_classes
from hideleaf.core.parallel import one_blas_thread
from hideleaf.core.release import Release
from hideleaf.spec.errors import TableError

MAX_HELD_OUT, MIN_ROWS = 2000, 20
MIN_DRAWN, MAX_DRAWN = 20_000, 150_000
TREE_DEPTH, TREE_MIN_GAIN, MIN_CHANCE_OF_A_LEAF = 10, 3e-4, 0.002


@one_blas_thread()
def train_classifier(
    release: Release, kind: str, method: str | None
) -> tuple[Classifier, int, float]:
    """Return the model, the rows read, and the log loss of held-out rows' reported labels."""
    label = release.plan.public.label
    everyone = gather(
        release, choose_variables(release, [label, *release.plan.public.showing("baskets")]), label
    )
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
    if kind == "boost" or method == "mixture":
        mixture = fit_mixture(reports)
        forest = _distill(mixture, reports, checking, kind)
    else:
        mixture = fit_independent(reports)
    if method and method != "mixture":
        forest = ranked_tree(reports, method)
        forest = replace(forest, values=np.linalg.solve(reports.label_matrix, forest.values.T).T)
    if forest and kind == "tree":
        values = np.ascontiguousarray(forest.values.clip(min=MIN_CHANCE_OF_A_LEAF))
        forest = replace(forest, values=values / values.sum(axis=1, keepdims=True))
    model = Classifier(
        release.plan, kind, method, reports.classes, reports.variables, mixture, forest
    )
    reported = model.chances(checking.evidence()).clip(min=MIN_CHANCE) @ reports.label_matrix.T
    loss = -np.log(reported[np.arange(held), checking.labels]).mean()
    return model, len(everyone), max(0.0, float(loss))


def _distill(mixture: Mixture, reports: Reports, checking: Reports, kind: str) -> Forest:
    """Fit rows drawn from the mixture. Probabilities are less noisy targets than classes."""
    rows = min(MAX_DRAWN, max(MIN_DRAWN, 2 * len(reports)))
    classes, states = mixture.draw(rows, np.random.default_rng(0))
    chances = mixture.class_chances(
        [exactly(states[:, index], each.states) for index, each in enumerate(reports.variables)]
    )
    scale = scale_for_correlation(chances, classes, states, reports)
    chances = tempered(chances, mixture, scale * scale_for_fitted_noise(mixture, checking))
    if kind == "boost":
        return boost(reports.variables, states, chances)
    gradients = np.column_stack([chances, np.ones(rows)]).astype(np.float32)
    return grow(reports.variables, states, gradients, TREE_DEPTH, TREE_MIN_GAIN * rows, 50)
