"""What randomized columns add to an online model of the hashed and kept ones.

The online learner sees only exact tokens. Each randomized column then gets an additive effect of
its true value, fitted by likelihood with the margins held fixed: a row's chance of its label is
averaged over true values drawn from the posterior of its reports. Weights on the reports
themselves would be shrunk by the noise, and wrong for the clear rows that the owner scores.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hideleaf.analyst.distributions.classifier import (
    DRAWS,
    observe,
    read_mixture,
    stored_mixture,
)
from hideleaf.analyst.distributions.fitting import fit_mixture
from hideleaf.analyst.distributions.mixture import Mixture
from hideleaf.analyst.distributions.reports import Reports
from hideleaf.analyst.distributions.trees import softmax
from hideleaf.analyst.distributions.variables import Variable
from hideleaf.core.arrays import Array
from hideleaf.core.mechanisms.domains import NO_STATE
from hideleaf.core.model_file import ModelFile
from hideleaf.core.parallel import one_blas_thread
from hideleaf.core.tables import Batch
from hideleaf.spec.model_shape import misshapen
from hideleaf.spec.notices import report_progress

# Prior standard deviations, in log odds or the label's spread: of a category's effect, and of the
# random walk that a number's effect makes over its whole range.
CATEGORY_PRIOR_SD, NUMBER_WALK_SD = 1.0, 2.0
MAX_STEPS = 60


@dataclass(frozen=True, repr=False)
class Effects:
    variables: Sequence[Variable]
    mixture: Mixture
    table: Array
    """For every variable's states in turn, what each adds to each margin."""

    def added(self, margins: Array, batch: Batch) -> Array:
        """Return the margins of the batch's usable rows, with the effects of their values."""
        evidence, states = observe(self.variables, batch)
        starts, unknown = _starts(self.variables), (states == NO_STATE).any(axis=1)
        result = margins + sum(self.table[column] for column in (states + starts).T)
        regress, base = margins.shape[1] == 1, margins[unknown]
        mean = np.zeros(base.shape)
        unsure = [(table, rows[unknown]) for table, rows in evidence]
        for rows, drawn in self.mixture.likely_states(unsure, DRAWS):
            full = base[rows] + self.table[drawn + starts].sum(axis=1)
            mean[rows] += (full if regress else softmax(full)) / DRAWS
        result[unknown] = mean if regress else np.log(mean.clip(min=1e-300))
        return np.asarray(result)

    def stored(self) -> tuple[list[Mapping[str, Any]], dict[str, Array]]:
        variables, tensors = stored_mixture(self.variables, self.mixture)
        return variables, {**tensors, "effects": np.ascontiguousarray(self.table, np.float32)}

    @classmethod
    def from_file(cls, file: ModelFile, source: str) -> "Effects":
        variables, mixture = read_mixture(file, source)
        shape = sum(variable.states for variable in variables), len(file.model["classes"]) or 1
        if "effects" not in file.tensors or file.tensors["effects"].shape != shape:
            raise misshapen(source)
        return cls(variables, mixture, file.tensors["effects"])


@one_blas_thread()
def fit_effects(
    reports: Reports, margins: Array, targets: Array, weights: Array, noise_rate: float
) -> tuple[Effects, float]:
    """Return the effects, and by how much they lower the mean loss of held-out rows.

    `reports` are shuffled and have no label. `noise_rate` is the chance that a class is random.
    """
    from scipy import linalg, optimize, sparse

    mixture = fit_mixture(reports, mixtures=1)
    states = np.empty((len(reports), DRAWS, len(reports.variables)), np.int32)
    for number, (rows, drawn) in enumerate(mixture.likely_states(reports.evidence(), DRAWS)):
        states[rows, number % DRAWS] = drawn + _starts(reports.variables)
    regress, outputs = margins.shape[1] == 1, margins.shape[1]
    weights = weights / (weights.mean() or 1)
    spread = float((targets - margins[:, 0]).std()) or 1.0 if regress else 1.0
    # The search runs on independent standard normals, which this root turns into effects.
    root = spread * linalg.block_diag(*map(_prior_root, reports.variables)) / np.sqrt(outputs)

    def objective(rows: slice) -> Any:
        cells = states[rows]
        pointers = np.arange(0, cells.size + 1, cells.shape[2])
        design = sparse.csr_array(
            (np.ones(cells.size), cells.ravel(), pointers), shape=(len(pointers) - 1, len(root))
        )

        def loss_and_gradient(flat: Array) -> tuple[float, Array]:
            added = (design @ (root @ flat.reshape(-1, outputs))).reshape(-1, DRAWS, outputs)
            full = margins[rows, None] + added
            if regress:
                losses, gradients = _squared_error(full, targets[rows], spread)
            else:
                losses, gradients = _log_loss(full, targets[rows].astype(int), noise_rate)
            gradients = (gradients * weights[rows, None, None]).reshape(-1, outputs)
            return float(losses @ weights[rows]), (root.T @ (design.T @ gradients)).ravel()

        return loss_and_gradient

    held = len(reports) // 10
    checking, training = objective(slice(held)), objective(slice(held, None))

    def penalized(flat: Array) -> tuple[float, Array]:
        report_progress("fitting the effects of the randomized columns")
        loss, gradient = training(flat)
        return loss + flat @ flat / 2, gradient + flat

    start = np.zeros(root.shape[1] * outputs)
    options = {"maxiter": MAX_STEPS}
    best = optimize.minimize(penalized, start, jac=True, method="L-BFGS-B", options=options).x
    gain = (checking(start)[0] - checking(best)[0]) / (weights[:held].sum() or 1)
    effects = Effects(reports.variables, mixture, root @ best.reshape(-1, outputs))
    return effects, gain * (2 * spread**2 if regress else 1)


def _squared_error(full: Array, targets: Array, spread: float) -> tuple[Array, Array]:
    errors = (full.mean(axis=(1, 2)) - targets) / spread
    return errors**2 / 2, np.broadcast_to(errors[:, None, None] / (spread * DRAWS), full.shape)


def _log_loss(full: Array, targets: Array, noise_rate: float) -> tuple[Array, Array]:
    rows, classes = np.arange(len(full)), full.shape[2]
    chances = softmax(full.reshape(-1, classes)).reshape(full.shape)
    parts = chances[rows, :, targets] * ((1 - noise_rate) / DRAWS)
    likelihood = parts.sum(axis=1) + noise_rate / classes + 1e-300
    chances[rows, :, targets] -= 1
    return -np.log(likelihood), chances * (parts / likelihood[:, None])[..., None]


def _prior_root(variable: Variable) -> Array:
    """A number's effect is a level plus a random walk, written as cosines."""
    root, bins = np.eye(variable.states) * CATEGORY_PRIOR_SD, variable.ordered
    if bins:
        waves = np.arange(1, bins) * np.pi
        walk = np.sqrt(2) * np.cos(np.outer((np.arange(bins) + 0.5) / bins, waves)) / waves
        root[:bins, :bins] = np.column_stack([np.ones(bins), NUMBER_WALK_SD * walk])
    return root


def _starts(variables: Sequence[Variable]) -> Array:
    return np.cumsum([0, *(variable.states for variable in variables[:-1])])
