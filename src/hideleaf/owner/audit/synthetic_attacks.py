"""Attacks on a synthetic table, by someone who holds it, a person's row and others like it."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.spatial.distance import cdist

from hideleaf.core.arrays import Array
from hideleaf.core.cells.bins import quantities
from hideleaf.core.cells.text import fold_cells
from hideleaf.core.parallel import ordered_map
from hideleaf.core.tables import Batch, Table, even_sample, joined
from hideleaf.owner.audit.membership import Scores, require_rows
from hideleaf.spec.binning import Binning

MAX_ROWS = 200_000
# The search for nearest rows compares every pair, so it takes fewer of them.
NEAREST_ROWS, COMPARED_CELLS = 2000, 500_000
NUMBER_GROUPS = 20


def attack_synthetic(
    synthetic: Table, original: Table, holdout: Table
) -> tuple[dict[str, Scores], float]:
    """Also return the part of the holdout that has a twin in the original."""
    tables = [_sample(table, synthetic.names) for table in (synthetic, original, holdout)]
    cuts = np.cumsum([len(each) for each in tables])[:-1]
    # A column that came out empty tells nothing, and would keep any row from being a copy.
    names = [name for name in synthetic.names if pc.any(pc.not_equal(tables[0][name], "")).as_py()]
    coded = [_codes([table[name] for table in tables]) for name in names or synthetic.names]
    exact, coarse = (np.column_stack(each) for each in zip(*coded, strict=True))
    whole = np.unique(exact, axis=0, return_inverse=True)[1].ravel()
    copied = np.sum([_copied(codes, cuts[0]) for codes in [*exact.T, whole]], axis=0)
    _, used, unused = np.split(whole, cuts)
    attacks = {
        "copied values": Scores(*np.split(copied, [len(used)])),
        "nearest row": _nearest(*np.split(coarse, cuts)),
    }
    return attacks, float(np.isin(unused, used).mean())


def _sample(table: Table, names: Sequence[str]) -> Batch:
    batches = even_sample(table.batches(names), MAX_ROWS)
    require_rows(sum(map(len, batches)), table.source)
    return joined(batches)


def _codes(columns: Sequence[pa.Array]) -> tuple[Array, Array]:
    """Number a column's values across the tables: exactly, and with near numbers together."""
    cells = pa.concat_arrays(columns)
    numbers = quantities(Binning("number"), cells)
    texts = -1 - fold_cells(cells).dictionary_encode().indices.to_numpy()
    if (is_text := np.isnan(numbers)).all():
        return texts, texts
    values = np.unique(numbers[~is_text])
    edges = np.quantile(numbers[~is_text], np.linspace(0, 1, NUMBER_GROUPS + 1))
    groups = edges.searchsorted(numbers) + edges.searchsorted(numbers, "right")
    return np.where(is_text, texts, values.searchsorted(numbers)), np.where(is_text, texts, groups)


def _copied(codes: Array, synthetic_rows: int) -> Array:
    """A value in the synthetic table points at the real rows that hold it: the fewer, the more."""
    _, places, holders = np.unique(codes[synthetic_rows:], return_inverse=True, return_counts=True)
    return np.asarray(np.isin(codes[synthetic_rows:], codes[:synthetic_rows]) / holders[places])


def _nearest(synthetic: Array, used: Array, unused: Array) -> Scores:
    """Score how much nearer a row is to a synthetic row than to another real one."""
    generator, count = np.random.default_rng(0), min(NEAREST_ROWS, len(used), len(unused))
    real = np.vstack([generator.permutation(side)[:count] for side in (used, unused)]).astype(float)
    synthetic = generator.permutation(synthetic)[: COMPARED_CELLS // real.shape[1]].astype(float)

    def closeness(rows: Array) -> Array:
        to_real = np.partition(cdist(rows, real, "hamming"), 1, axis=1)[:, 1]
        return np.asarray(to_real / 2 - cdist(rows, synthetic, "hamming").min(axis=1))

    blocks = ordered_map(closeness, np.array_split(real, 20))
    return Scores(*np.split(np.concatenate(list(blocks)), 2))
