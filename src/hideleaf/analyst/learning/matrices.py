"""A release as other learners take it: a sparse matrix, or a frame of categories."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hideleaf.analyst.learning.examples import Examples
from hideleaf.analyst.learning.features import Featurizer
from hideleaf.core.arrays import Array
from hideleaf.core.cells.labels import Classes
from hideleaf.core.cells.targets import read_targets, read_weights
from hideleaf.core.plans import PublicPlan
from hideleaf.core.release import Release
from hideleaf.core.tables import Batch
from hideleaf.spec.errors import HideleafError

FORMATS = ("sparse", "pandas", "arrow")


@dataclass(frozen=True)
class FeaturesResult:
    """A release's rows, in its order, for any learner."""

    rows: int
    X: Any = field(repr=False)
    """A SciPy CSR matrix, a pandas DataFrame or an Arrow table."""
    y: Array | None = field(repr=False)
    """Classes as text, or numbers. None if the release has no label."""
    weights: Array | None = field(repr=False)


def features_of(release: Release, form: str, bits: int) -> FeaturesResult:
    public = release.plan.public
    if public.randomizes:
        raise HideleafError(
            f"{release.source} has randomized columns, whose noise another learner would take for "
            "the truth; use `train`, or `synthesize` a table"
        )
    batches = list(release.map(lambda batch: batch))
    if form == "sparse":
        # Buckets that were drawn from these rows would not be those of another release.
        views: Any = {name: {} for name in public.showing("text") if name in public.features}
        featurizer = Featurizer(public, views)
        matrix = sparse_matrix((featurizer.of_usable(batch)[1] for batch in batches), bits)
    else:
        matrix = _categories(batches, public)
    return FeaturesResult(
        release.rows,
        matrix.to_pandas() if form == "pandas" else matrix,
        _labels(batches, public) if public.label and release.holds(public.label) else None,
        np.concatenate([read_weights(batch, public.weight) for batch in batches])
        if public.weight and release.holds(public.weight)
        else None,
    )


def sparse_matrix(parts: Iterable[Examples], bits: int) -> Any:
    from scipy import sparse

    blocks = [
        sparse.csr_matrix(
            (np.ones(part.size), part.features >> (32 - bits), part.starts),
            shape=(part.rows, 1 << bits),
        )
        for part in parts
    ]
    matrix = sparse.vstack(blocks, "csr")
    matrix.sum_duplicates()
    return matrix


def _categories(batches: list[Batch], public: PublicPlan) -> pa.Table:
    """A category is the token itself, so it means the same in every release of the plan."""
    columns = {}
    for name in public.release_schema(labelled=False).names:
        cells = pa.chunked_array([batch[name] for batch in batches])
        if pa.types.is_list(cells.type):
            columns[name] = pc.binary_join(cells.cast(pa.list_(pa.string())), " ")
        else:
            columns[name] = cells.cast(pa.string()).dictionary_encode()
    return pa.table(columns)


def _labels(batches: list[Batch], public: PublicPlan) -> Array:
    classes = Classes(str(public.label))
    if public.task == "regress":
        return np.concatenate([read_targets(batch, classes.column) for batch in batches])
    numbers = np.concatenate([classes.number(batch) for batch in batches])
    return np.take(classes.names, numbers)
