"""Choose the variables through which a release is studied."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa

from hideleaf.analyst.distributions.variables import (
    HashedValue,
    KeptNumber,
    KeptValue,
    Reported,
    Scale,
    Variable,
)
from hideleaf.core.arrays import Array
from hideleaf.core.cells.distinct import distinct
from hideleaf.core.cells.numbers import read_numbers
from hideleaf.core.kinds import SAMPLE_ROWS, guess_kinds
from hideleaf.core.mechanisms.domains import MISSING, OTHER
from hideleaf.core.methods.base import Method
from hideleaf.core.methods.hash import HashedFields
from hideleaf.core.release import Release
from hideleaf.core.tables import Batch
from hideleaf.spec.canonical import fold
from hideleaf.spec.label_range import widened
from hideleaf.spec.notices import log
from hideleaf.spec.tokens import ABSENT_TOKEN

MAX_KEPT_STATES = 64
# A model or a synthetic table spells its states out, so each must be shared by this many rows and,
# among more values than are listed, by this share: one person may have several rows.
MIN_STATE_ROWS, MIN_STATE_SHARE = 10, 0.005


def choose_variables(
    release: Release, without: Collection[str | None] = (), hashed: bool = True
) -> list[Variable]:
    """Return a variable for each column that can have one, and name those that cannot."""
    public = release.plan.public
    channels, readable = public.channels(), public.showing("text")
    tokens = {n: c for n, c in public.hashed.items() if hashed and c.kind != "words"}
    names = [name for name in public.columns if name not in without]
    seen = [name for name in names if name in readable or name in tokens]
    fields = [field for name in seen for field in public.columns[name].field_names(name)]
    sample = sample_of(release, fields) if fields else []
    variables: list[Variable] = []
    for name in names:
        if name in channels:
            variables.append(Reported.coarse(name, channels[name]))
        elif name in readable:
            variables.append(kept_variable(sample, name, shared=True))
        elif name in tokens:
            variables += _hashed_variables(sample, tokens[name])
        else:
            warn_of_unused(name, public.columns[name])
    return variables


def warn_of_unused(name: str, column: Method) -> None:
    log.warning("the %s column %r is of no use here, and is left out", column.method, name)


def thinned(batch: Batch, share: float) -> Batch:
    """Keep this share of rows at random. Every n-th row could follow a period in the table."""
    if share >= 1:
        return batch
    return batch.take(
        np.flatnonzero(np.random.default_rng(batch.rows[0]).random(len(batch)) < share)
    )


def sample_of(release: Release, fields: Collection[str]) -> list[Batch]:
    batches = release.map(lambda batch: thinned(batch, SAMPLE_ROWS / release.rows), fields)
    return [batch for batch in batches if len(batch)]


def kept_variable(sample: Sequence[Batch], name: str, shared: bool = False) -> Variable:
    """With `shared`, no state shows the cell of one row or a few."""
    if guess_kinds(sample, [name])[name].settings.get("as") == "number":
        numbers = np.concatenate([read_numbers(batch.lenient(), name) for batch in sample])
        if len(np.unique(numbers := numbers[~np.isnan(numbers)])) > 1:
            return KeptNumber(name, _quantile_bins(numbers, MIN_STATE_ROWS if shared else 1))
    cells, places = distinct(pa.concat_arrays([batch[name] for batch in sample]))
    counts: Counter[str] = Counter()
    spellings: dict[str, str] = {}
    for cell, count in zip(cells, np.bincount(places).tolist(), strict=True):
        if fold(cell) not in ("", MISSING, OTHER):
            counts[fold(cell)] += count
            spellings.setdefault(fold(cell), cell)
    least = _least_rows(len(counts), len(places)) if shared else 1
    common = sorted(value for value, rows in counts.most_common(MAX_KEPT_STATES) if rows >= least)
    return KeptValue(name, [spellings[value] for value in common])


def _least_rows(values: int, rows: int) -> float:
    return max(MIN_STATE_ROWS, MIN_STATE_SHARE * rows * (values > MAX_KEPT_STATES))


def _quantile_bins(numbers: Array, min_rows: int) -> Scale:
    values, counts = np.unique(numbers, return_counts=True)
    firsts = np.arange(1, len(values))
    if len(values) > MAX_KEPT_STATES:
        cuts = np.quantile(numbers, np.linspace(0, 1, MAX_KEPT_STATES + 1)[1:-1], method="lower")
        # A value that fills several quantiles, as zero often does, gets a bin to itself.
        places, repeats = np.unique(np.searchsorted(values, cuts), return_counts=True)
        firsts = np.intersect1d(np.append(places, places[repeats > 1] + 1), firsts)
    firsts = _far_enough_apart(firsts, counts.cumsum(), min_rows)
    inner = (values[firsts - 1] + values[firsts]) / 2
    bins = np.searchsorted(inner, numbers, "right")
    sizes, totals = (np.bincount(bins, each, len(inner) + 1) for each in (None, numbers))
    rounded = widened(None, float(values[0]), float(values[-1]))
    low, high = np.where(counts[[0, -1]] < min_rows, rounded, values[[0, -1]])
    edges = np.concatenate([[low], inner, [high]])
    return Scale(edges, totals / sizes.clip(min=1), bool((values % 1 == 0).all()))


def _far_enough_apart(firsts: Array, rows_up_to: Array, min_rows: int) -> Array:
    """Drop the first value of each bin that would leave fewer than `min_rows` on either side."""
    kept, start = [], 0
    for first in firsts:
        if start + min_rows <= rows_up_to[first - 1] <= rows_up_to[-1] - min_rows:
            kept.append(first)
            start = rows_up_to[first - 1]
    return np.array(kept, int)


def _hashed_variables(sample: Sequence[Batch], column: HashedFields) -> list[Variable]:
    tallies = {
        field: np.unique(np.concatenate([batch[field] for batch in sample]), return_counts=True)
        for field in column.fields
    }
    fields = column.fields
    if column.kind == "number":
        # A number's levels are nested buckets, so take only the finest that fits.
        sizes = {field: len(tokens) for field, (tokens, _) in tallies.items()}
        fitting = [field for field in fields if sizes[field] <= MAX_KEPT_STATES + 1]
        fields = [
            max(fitting, key=sizes.__getitem__) if fitting else min(sizes, key=sizes.__getitem__)
        ]
    variables: list[Variable] = []
    for field in fields:
        tokens, counts = tallies[field]
        common = np.argsort(-counts)[: MAX_KEPT_STATES + 1]
        shared = tokens[common[counts[common] >= MIN_STATE_ROWS]]
        # A variable needs two states, though one may be empty.
        variables.append(HashedValue(field, np.sort(shared).tolist() or [ABSENT_TOKEN]))
    return variables
