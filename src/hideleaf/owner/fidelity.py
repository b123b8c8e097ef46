"""The owner's report on a synthetic table. It shows real figures, and no guarantee covers it."""

import itertools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from hideleaf.analyst.additive_explanation import bin_names
from hideleaf.analyst.distributions.synthesis import SynthesizeResult
from hideleaf.core.arrays import Array
from hideleaf.core.cells.bins import Binner, quantities
from hideleaf.core.guarantee import statement
from hideleaf.core.tables import Batch, Table, even_sample, joined
from hideleaf.curator.column import ColumnDomain
from hideleaf.curator.pairs import group_bins
from hideleaf.curator.synthesis import Synthesizer
from hideleaf.owner.curating import ClearTable
from hideleaf.report.pages import write_page
from hideleaf.spec.binning import FIRST_VALUE_BIN
from hideleaf.spec.notices import report_progress

SAMPLE_ROWS = 50_000
GROUPS, WORST_PAIRS, MAX_PAIRED_COLUMNS = 10, 4, 60


@dataclass(frozen=True, repr=False)
class _Compared:
    name: str
    values: list[str]
    real: Array
    synthetic: Array
    """Each row's place among `values`."""


def write_report(
    page: Path, clear: ClearTable, synthesizer: Synthesizer, result: SynthesizeResult
) -> None:
    report_progress("comparing the synthetic rows with the real ones")
    real = joined(even_sample(clear(), SAMPLE_ROWS))
    written = Table(result.output or result.table).head(SAMPLE_ROWS)
    # CSV shields a value that starts like a formula with an apostrophe.
    made = joined(written)
    made.columns.update(
        {n: pc.replace_substring_regex(c, "^'([-=+@])", r"\1") for n, c in made.columns.items()}
    )
    columns = [_compare(column, real, made) for column in synthesizer.learned]
    pairs = [_shares(*pair) for pair in itertools.combinations(columns[:MAX_PAIRED_COLUMNS], 2)]
    pairs.sort(key=lambda pair: -pair["distance"])
    write_page(
        page,
        "synthetic.html",
        result=result,
        statement=statement(result.privacy),
        real_rows=len(real),
        columns=[_shares(column) for column in columns],
        pairs=pairs[:WORST_PAIRS],
        mean_distance=float(np.mean([pair["distance"] for pair in pairs])) if pairs else None,
        label=clear.label,
        models=_models(synthesizer.learned, real, made) if clear.label else None,
    )


def _bins(column: ColumnDomain, real: Batch, made: Batch) -> tuple[Array, Array]:
    plain = replace(column.binning, decimal=None, day_first=None)
    return Binner(column.binning)(real[column.name]), Binner(plain)(made[column.name])


def _compare(column: ColumnDomain, real: Batch, made: Batch) -> _Compared:
    bins, names = _bins(column, real, made), bin_names(column.binning)
    # Grouped by the real rows, so that what the synthetic ones lack shows too.
    counts = np.bincount(np.concatenate(bins), minlength=len(names))
    groups, centres = group_bins(replace(column, counts=counts), GROUPS), column.centres()
    values = []
    for group in range(groups.max() + 1):
        members = np.flatnonzero((groups == group) & (counts > 0))
        first, last = (names[place] for place in members[np.argsort(centres[members])][[0, -1]])
        if len(members) == 1:
            values.append(first)
        elif np.isnan(centres[members]).any():
            values.append(f"{len(members)} more")
        else:
            low, high = (each.removesuffix(" (the rest)") for each in (first, last))
            values.append(_joined_range(low, high))
    return _Compared(column.name, values, *(groups[each] for each in bins))


def _joined_range(low: str, high: str) -> str:
    start, end = low.partition(" to ")[0].removesuffix(" or more"), high.rpartition(" to ")[2]
    if low.startswith(("under ", "any ")):
        return end if end.startswith("under ") else f"up to {end}"
    return f"{start} or more" if end.endswith(" or more") else f"{start} to {end}"


def _shares(*columns: _Compared) -> dict[str, Any]:
    """Return the shares of a column's or a pair's groups, and their total variation distance."""
    shape = [len(column.values) for column in columns]
    real, synthetic = (
        np.bincount(np.ravel_multi_index(side, shape), minlength=np.prod(shape)).reshape(shape)
        / len(side[0])
        for side in ([each.real for each in columns], [each.synthetic for each in columns])
    )
    return {
        "names": [column.name for column in columns],
        "labels": [column.values for column in columns],
        "real": real.tolist(),
        "synthetic": synthetic.tolist(),
        "largest": float(max(real.max(), synthetic.max())),
        "distance": float(abs(real - synthetic).sum() / 2),
    }


def _models(columns: list[ColumnDomain], real: Batch, made: Batch) -> dict[str, Any] | None:
    """Train boosted trees on each table, and score both on a fifth of the real rows."""
    from sklearn import ensemble, metrics

    *features, label = columns
    numeric = label.binning.kind != "text"
    tables = []
    for side, rows in enumerate((real, made)):
        bins = [_bins(column, real, made)[side] for column in columns]
        # A category is given by its rank in frequency, and a quantity by its bin's centre.
        places = [
            np.where(
                np.isnan(c.centres()),
                np.nan
                if c.binning.kind != "text"
                else (-c.counts).argsort().argsort().clip(max=250),
                c.centres(),
            )
            for c in features
        ]
        inputs = np.column_stack([place[own] for place, own in zip(places, bins, strict=False)])
        binning = label.binning if side == 0 else replace(label.binning, decimal=None)
        targets = (
            quantities(binning, rows[label.name])
            if numeric
            else np.where(bins[-1] < FIRST_VALUE_BIN, np.nan, bins[-1])
        )
        tables.append((inputs[~np.isnan(targets)], targets[~np.isnan(targets)]))
    held = np.arange(len(tables[0][1])) % 5 == 0
    (inputs, targets), fitted = tables[0], [tuple(each[~held] for each in tables[0]), tables[1]]
    if not numeric and not set(targets[held]) == set(fitted[0][1]) == set(fitted[1][1]):
        return None
    if min(len(each[1]) for each in fitted) < 50 or len(set(targets[held])) < 2:
        return None
    kind = (
        ensemble.HistGradientBoostingRegressor
        if numeric
        else ensemble.HistGradientBoostingClassifier
    )
    named = [column.binning.kind == "text" for column in features]
    models = [
        kind(
            max_leaf_nodes=15, categorical_features=named, early_stopping=False, random_state=0
        ).fit(*each)
        for each in fitted
    ]
    inputs, targets = inputs[held], targets[held]
    if numeric:
        guesses = [
            *(model.predict(inputs) for model in models),
            np.full(len(targets), fitted[0][1].mean()),
        ]
        return {"RMSE": [float(np.sqrt(np.mean((each - targets) ** 2))) for each in guesses]}
    shares = np.unique(fitted[0][1], return_counts=True)[1] / len(fitted[0][1])
    guesses = [
        *(model.predict_proba(inputs) for model in models),
        np.tile(shares, (len(targets), 1)),
    ]
    return {
        "AUC": [
            metrics.roc_auc_score(targets, p[:, 1] if len(shares) == 2 else p, multi_class="ovr")
            for p in guesses
        ],
        "Log loss": [metrics.log_loss(targets, each) for each in guesses],
    }
