"""Attacks on a model, by someone who holds it, a person's row and, if it is hashed, the key."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from hideleaf.analyst.learning.metrics import log_probabilities
from hideleaf.analyst.learning.model import OnlineModel
from hideleaf.analyst.learning.noisy_labels import targets_and_weights
from hideleaf.analyst.learning.weights import Weights
from hideleaf.core.arrays import Array
from hideleaf.core.cells.labels import Classes
from hideleaf.core.model import TrainedModel
from hideleaf.core.protected import ProtectedRows
from hideleaf.core.tables import Batch, even_sample
from hideleaf.owner.audit.membership import Scores, require_rows

MAX_ROWS = 200_000


def attack_model(
    model: TrainedModel, original: ProtectedRows, holdout: ProtectedRows
) -> tuple[dict[str, Scores], float]:
    """Also return the part of the holdout that scores exactly as some original row does."""
    used, unused = _scores(model, original), _scores(model, holdout)
    shared = float(np.isin(unused["loss"], used["loss"]).mean())
    return {name: Scores(used[name], unused[name]) for name in used}, shared


def _scores(model: TrainedModel, rows: ProtectedRows) -> dict[str, Array]:
    parts = defaultdict(list)
    untouched = _counting_untouched(model) if isinstance(model, OnlineModel) else None
    for batch in even_sample(rows.map(lambda batch: batch), MAX_ROWS):
        parts["loss"].append(fit := _fit(model, batch))
        if untouched:
            counts = untouched.weights.margins(untouched.featurizer.of_usable(batch)[1])
            # The loss only breaks ties.
            parts["unseen values"].append(np.tanh(fit) / 1000 - counts.sum(axis=1).round(2))
    require_rows(sum(map(len, parts["loss"])), rows.source)
    return {name: np.concatenate(each) for name, each in parts.items()}


def _fit(model: TrainedModel, batch: Batch) -> Array:
    """A model fits the rows that it learned from a little better."""
    public = model.plan.public
    targets, _ = targets_and_weights(batch, public, Classes(str(public.label), model.classes), None)
    margins, targets = model.margins(batch), targets[~batch.skipped]
    if model.classes:
        return np.asarray(log_probabilities(margins)[np.arange(len(targets)), targets])
    return np.asarray(-abs(margins[:, 0] - targets))


def _counting_untouched(model: OnlineModel) -> OnlineModel:
    """Return a model whose margins count a row's slots that training never touched. A row that was
    learned from has none."""
    own = model.weights
    table = np.zeros_like(own.table)
    table[:, 0] = ~own.table.any(axis=1)
    zeros = np.zeros_like(own.bias), np.zeros_like(own.factors)
    return replace(model, weights=Weights(own.recipe, own.layout, table, *zeros))
