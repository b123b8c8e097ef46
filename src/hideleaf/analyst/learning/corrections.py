"""Finish an online model whose plan randomizes its label or some of its features."""

from dataclasses import replace

import numpy as np

from hideleaf.analyst.distributions.choosing import thinned
from hideleaf.analyst.distributions.effects import fit_effects
from hideleaf.analyst.distributions.reports import Reports
from hideleaf.analyst.distributions.trees import softmax
from hideleaf.analyst.distributions.variables import Reported
from hideleaf.analyst.learning.model import OnlineModel
from hideleaf.analyst.learning.noisy_labels import NoisyLabel, targets_and_weights
from hideleaf.core.arrays import Array
from hideleaf.core.cells.labels import Classes
from hideleaf.core.release import Release
from hideleaf.core.tables import Batch

MAX_ROWS, MAX_CELLS = 200_000, 1_000_000


def corrected(model: OnlineModel, release: Release) -> tuple[OnlineModel, float]:
    """Refit the intercept to the debiased rate of each class, and add the effects of randomized
    features. Returns the model, and by how much those effects lower the loss."""
    public, label = release.plan.public, str(release.plan.public.label)
    noisy, classes = NoisyLabel.of(public), Classes(label, model.classes)
    noise_rate = noisy.noise_rate if noisy else 0.0
    variables = [
        Reported.coarse(name, channel)
        for name, channel in public.channels().items()
        if name != label
    ]
    max_rows = min(MAX_ROWS, MAX_CELLS // (len(variables) + len(model.classes) + 1))

    def read(whole: Batch) -> tuple[Array, list[Array]]:
        batch = thinned(whole, max_rows / release.rows)
        targets, weights = labels(batch)
        margins, usable = model.margins(batch), ~batch.skipped
        members = [variable.members(batch)[usable] for variable in variables]
        # The rate of each class is taken from every row, since its noise is the larger.
        tally = np.bincount(*labels(whole), len(model.classes)) if noise_rate else np.zeros(0)
        return tally, [margins, targets[usable], weights[usable], *members]

    def labels(batch: Batch) -> tuple[Array, Array]:
        targets, weights = targets_and_weights(batch, public, classes, noisy)
        return targets, np.where(batch.skipped, 0, weights)

    tallies, parts = zip(*release.map(read), strict=True)
    margins, targets, weights, *members = map(np.concatenate, zip(*parts, strict=True))
    if noisy and noise_rate and weights.any():
        shifts = _shifts_to(
            noisy.debiased_shares(np.sum(tallies, axis=0), release.rows), margins, weights
        )
        margins = margins + shifts
        as_met = shifts[[model.classes.index(name) for name in model.classes_as_met]]
        model.weights.bias[:, 0] += as_met[1:] - as_met[0] if model.recipe.baseline else as_met
    if not variables:
        return model, 0.0
    order = np.random.default_rng(0).permutation(len(margins))
    unlabelled = np.zeros(len(order), np.int32), np.ones((1, 1)), [""]
    reports = Reports(variables, np.hstack(members).astype(np.uint16)[order], *unlabelled)
    effects, gain = fit_effects(reports, margins[order], targets[order], weights[order], noise_rate)
    return replace(model, effects=effects), gain


def _shifts_to(shares: Array, margins: Array, weights: Array) -> Array:
    """Return what to add to each class's margin so that its mean chance is its share."""
    shifts = np.zeros(len(shares))
    for _ in range(200):
        step = np.log(shares / np.average(softmax(margins + shifts), axis=0, weights=weights))
        shifts += step
        if abs(step).max() < 1e-5:
            break
    return shifts
