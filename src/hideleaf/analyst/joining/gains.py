"""Estimate what each owner's columns add to a model, with no training rows at hand.

Hiding an owner's columns from the model would overstate their worth, since a model that never had
them would lean harder on the rest. So the rest are first given the chance to stand in: the model's
margin is averaged over other people's values of the hidden columns, and ridge regression on the
remaining columns predicts what that average misses. It is fitted to the model's own scores, never
to labels, and each row is predicted from other rows.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import optimize, sparse
from sklearn.linear_model import Ridge

from hideleaf.analyst.joining.results import OwnerGain
from hideleaf.analyst.learning.metrics import ClassScores, Mean, NumberScores, log_probabilities
from hideleaf.analyst.learning.noisy_labels import DebiasedScores, NoisyLabel, targets_and_weights
from hideleaf.core.arrays import Array
from hideleaf.core.cells.labels import Classes
from hideleaf.core.intervals import Z_95
from hideleaf.core.model import TrainedModel
from hideleaf.core.protected import ProtectedRows
from hideleaf.core.tables import Batch, even_sample, joined
from hideleaf.spec.notices import log, report_progress

MAX_MARGINS, ROWS_SCANNED, MIN_ROWS = 1 << 16, 1 << 22, 100
DONORS, FOLDS, PENALTY = 16, 5, 3.0


def owner_gains(
    model: TrainedModel, rows: ProtectedRows, noisy: NoisyLabel | None, positive: int | None
) -> list[OwnerGain] | None:
    """Return None for too few rows."""
    public, size = model.plan.public, MAX_MARGINS // max(2, len(model.classes))
    sample = joined(even_sample(rows.map(lambda batch: batch), size, ROWS_SCANNED))
    targets, weights = targets_and_weights(
        sample, public, Classes(str(public.label), model.classes), noisy
    )
    margins, usable = model.margins(sample), ~sample.skipped
    sample, targets, weights = sample.without_skipped(), targets[usable], weights[usable]
    if np.count_nonzero(weights) < MIN_ROWS:
        log.warning("it takes %d rows to estimate what each owner's columns add", MIN_ROWS)
        return None
    indicators, gains = _indicators(model, sample), []
    for owner in model.plan.owners:
        report_progress(f"measuring what {owner.name} adds")
        own = [name for name in owner.columns if name in public.features]
        fields = [field for name in own for field in public.columns[name].field_names(name)]
        rest = [each for name, each in indicators.items() if name not in own]
        blind = _stood_in_for(model, sample, fields, rest, margins) if own else margins
        figures = _compared(margins, blind, targets, weights, noisy, positive)
        gains.append(OwnerGain(owner.name, len(own), *figures))
    return gains


def _indicators(model: TrainedModel, sample: Batch) -> dict[str, Any]:
    """Return for each column a sparse matrix with a 1 for each token or report in a row."""
    public, featurizer = model.plan.public, getattr(model, "featurizer", None)
    fields = {name: public.columns[name].field_names(name) for name in public.features}
    if featurizer:
        # A kept number is then in buckets.
        sample = featurizer.tokens(sample)
        fields |= {name: own for name, (_, own) in featurizer.columns.items()}
    return {
        name: sparse.hstack([_one_hot(sample[field]) for field in own])
        for name, own in fields.items()
    }


def _one_hot(cells: pa.Array) -> Any:
    rows, count = np.arange(len(cells)), len(cells)
    if pa.types.is_list(cells.type):
        rows, cells = np.repeat(rows, cells.value_lengths().to_numpy()), cells.flatten()
    codes = cells.dictionary_encode().indices.to_numpy()
    return sparse.coo_matrix((np.ones(len(rows)), (rows, codes)), (count, codes.max(initial=0) + 1))


def _stood_in_for(
    model: TrainedModel, sample: Batch, fields: Iterable[str], rest: list[Any], margins: Array
) -> Array:
    """Return the margins of the best guess at the model's score that does without these fields."""
    generator, blind = np.random.default_rng(0), np.zeros_like(margins)
    # Every row meets the same donors, so that the mean depends on its other columns alone.
    for donor in generator.choice(len(sample), DONORS, replace=False):
        swapped = {field: sample[field].take(np.full(len(sample), donor)) for field in fields}
        blind += model.margins(replace(sample, columns=sample.columns | swapped)) / DONORS
    if not rest:
        blind = np.broadcast_to(margins.mean(axis=0), margins.shape)
    else:
        inputs, missed = sparse.hstack(rest).tocsr(), margins - blind
        folds = generator.permutation(len(sample)) % FOLDS
        for held in (folds == fold for fold in range(FOLDS)):
            ridge = Ridge(PENALTY, solver="sparse_cg").fit(inputs[~held], missed[~held])
            blind[held] += ridge.predict(inputs[held]).reshape(-1, margins.shape[1])
    return _calibrated(blind, margins) if model.classes else blind


def _calibrated(guessed: Array, margins: Array) -> Array:
    """A mean of log odds is too sure of itself: scale and shift it to fit the probabilities."""
    wanted = np.exp(log_probabilities(margins))

    def loss(settings: Array) -> tuple[float, Array]:
        logs = log_probabilities(settings[0] * guessed + settings[1:])
        errors = (np.exp(logs) - wanted) / len(logs)
        slopes = np.append((errors * guessed).sum(), errors.sum(axis=0))
        return float(-(wanted * logs).sum() / len(logs)), slopes

    start = np.append(1.0, np.zeros(margins.shape[1]))
    best = optimize.minimize(loss, start, jac=True, method="L-BFGS-B").x
    return np.asarray(best[0] * guessed + best[1:])


def _compared(
    margins: Array,
    blind: Array,
    targets: Array,
    weights: Array,
    noisy: NoisyLabel | None,
    positive: int | None,
) -> tuple[float, tuple[float, float], dict[str, float]]:
    """Return the gain, its interval from each row's own difference, and the figures without."""
    scores: ClassScores | NumberScores
    if (classes := margins.shape[1]) == 1:
        scores = NumberScores()
        whole, lacking = ((each[:, 0] - targets) ** 2 for each in (margins, blind))
        # The roots of two means differ by the means' difference over the sum of the roots.
        scale = sum(np.average(each, weights=weights) ** 0.5 for each in (whole, lacking))
        differences = (lacking - whole) / (scale or 1)
    else:
        rate = noisy.noise_rate if noisy else 0.0
        scores = (
            DebiasedScores(classes, rate, positive) if noisy else ClassScores(classes, positive)
        )
        logs = log_probabilities(margins) - log_probabilities(blind)
        reported = logs[np.arange(len(logs)), targets.astype(int)]
        differences = (reported - rate * logs.mean(axis=1)) / (1 - rate)
    scores.add(blind, targets, weights)
    (gain := Mean()).add(differences, weights)
    error = Z_95 * (gain.variance / max(1, gain.effective_rows - 1)) ** 0.5
    without = {name: figure for name, (figure, _) in scores.figures().items()}
    return gain.mean, (gain.mean - error, gain.mean + error), without
