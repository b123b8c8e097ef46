"""From a private table to an additive model."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hideleaf.analyst.additive import AdditiveModel
from hideleaf.core.plans import SealedPlan
from hideleaf.curator.column import ColumnDomain
from hideleaf.curator.domain import Domain
from hideleaf.curator.fitting import Fit, fit_additive
from hideleaf.curator.measurements import Marginal, PrivateTable
from hideleaf.spec.binning import FIRST_VALUE_BIN
from hideleaf.spec.headers import canonical_json
from hideleaf.spec.wording import listed, percent

LABEL_COUNTS, COUNTS = 0.015, 0.04
# In standard deviations. A bell curve reaches 2.8.
LONG_TAIL = 3.5


@dataclass(frozen=True, repr=False)
class TrainedAdditive:
    model: AdditiveModel
    rows: int
    fit: Fit


def train_additive(table: PrivateTable, domain: Domain, notes: list[str]) -> TrainedAdditive:
    assert domain.label
    columns, label = [each for each in domain.columns if each.learned], domain.label
    if unlearned := [each.name for each in domain.columns if not each.learned]:
        notes.append(f"no value is common enough to learn from in {listed(unlearned)}")
    # With nothing to learn from, a column's missing cells still make a model that can be scored.
    columns = columns or domain.columns[:1]
    count_bins(table, domain, columns, COUNTS, everyone=True)
    note_unlabelled(label, notes)
    fit, numeric = fit_additive(table, columns, label), label.binning.kind != "text"
    if fit.loss > fit.constant_loss - 2 * fit.error:
        notes.append(
            "this model cannot be told from a constant guess; if the columns do bear on the label, "
            "give more rows, fewer columns or a larger `epsilon=`"
        )
    bias = fit.bias
    if numeric and label.spread()[2] > LONG_TAIL:
        # Clipping has pulled the level from the mean, by more the less the columns explain.
        bias = bias + (label.spread()[0] - bias) * min(1, fit.loss / fit.constant_loss)
        notes.append(
            "the label has a long tail, and rare extremes must count for little: its mean and the "
            "RMSE are rough, and often too low; its logarithm would be learned better"
        )
    classes = [" ".join(each.split()).removesuffix(".") for each in label.binning.values]
    ends = [*label.binning.points, *label.spans[:, :2].ravel().tolist()]
    model = AdditiveModel(
        _plan([each.name for each in columns], label.name, numeric),
        [] if numeric else classes,
        {each.name.strip(): each.binning for each in columns},
        np.vstack(fit.effects).astype(np.float32),
        np.concatenate([each.counts for each in columns]).round().clip(min=0),
        np.concatenate([each.centres() for each in columns]),
        bias.tolist(),
        [min(ends), max(ends)] if numeric else None,
        table.accountant.guarantee,
    )
    return TrainedAdditive(model, round(float(columns[0].counts.sum())), fit)


def count_bins(
    table: PrivateTable,
    domain: Domain,
    columns: Sequence[ColumnDomain],
    share: float,
    everyone: bool,
) -> float:
    """Bin the rows, give the columns and the label their `counts`, and return their noise."""
    label, scale = domain.label, 1 / domain.rate if everyone else 1.0
    rows = domain.rows * domain.rate
    if label:
        (counts,), sigma = table.histograms({label.name: label.binning}, LABEL_COUNTS)
        label.set_counts(counts * scale, sigma * scale, rows * scale)
    binnings = {each.name: each.binning for each in columns}
    table.bin_rows(binnings, (label.name, label.binning) if label else None, everyone)
    whole = [Marginal((place,), (np.arange(c.binning.size),)) for place, c in enumerate(columns)]
    noisy = table.marginals(whole, share)
    for column, counts in zip(columns, noisy.totals, strict=True):
        column.set_counts(counts, noisy.sigma, rows * scale)
    return noisy.sigma


def note_unlabelled(label: ColumnDomain, notes: list[str]) -> None:
    unused = label.binning.first_point if label.binning.kind != "text" else FIRST_VALUE_BIN
    if share := label.counts[:unused].sum() / label.counts.sum():
        notes.append(
            f"about {percent(share)} of the rows have a label that is missing, unreadable or too "
            "rare to name, and nothing is learned from them"
        )


def _plan(columns: Sequence[str], label: str, numeric: bool) -> SealedPlan:
    public = {
        "label": label.strip(),
        "task": "regress" if numeric else "classify",
        "columns": {name.strip(): {"method": "central"} for name in [*columns, label]},
    }
    fingerprint = hashlib.sha256(canonical_json(public)).hexdigest()
    stored = {"public": {**public, "fingerprint": fingerprint}, "sealed": None}
    return SealedPlan.from_stored(stored, "the model")
