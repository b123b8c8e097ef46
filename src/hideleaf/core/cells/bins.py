"""Bins for a whole column. `spec.binning.Binning` is the plain twin."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hideleaf.core.arrays import Array
from hideleaf.core.cells.distinct import distinct
from hideleaf.core.cells.numbers import OTHER, plain_numbers
from hideleaf.core.cells.text import fold_cells
from hideleaf.core.cells.tokens import BucketFinder
from hideleaf.spec.binning import MISSING_BIN, OTHER_BIN, Binning
from hideleaf.spec.canonical import fold


def quantities(binning: Binning, cells: pa.Array) -> Array:
    """Return each cell's number or days, or NaN."""
    return _read(binning, cells)[0]


def _read(binning: Binning, cells: pa.Array) -> tuple[Array, Array, Array]:
    """Also return the rows that are not plainly spelled, and the bins of their text."""
    if binning.kind == "number":
        values, spellings = plain_numbers(cells, binning.decimal)
        unusual = np.flatnonzero(spellings == OTHER)
    else:
        values, unusual = np.full(len(cells), np.nan), np.arange(len(cells))
    if not len(unusual):
        return values, unusual, unusual
    texts, places = distinct(cells.take(unusual))
    folded = list(map(fold, texts))
    values[unusual] = np.array([binning.quantity(text) for text in folded])[places]
    listed = np.array([binning.listed.get(text, OTHER_BIN) for text in folded])
    return values, unusual, listed[places]


class Binner:
    def __init__(self, binning: Binning) -> None:
        self._binning = binning
        self._keys = pa.array(list(binning.listed), pa.string())
        self._key_bins = np.array([*binning.listed.values(), OTHER_BIN], np.uint16)
        # A point is the interval from it to the next float, so that one search finds both.
        points, edges = np.array(binning.points, float), np.array(binning.edges, float)
        cuts = np.unique(np.concatenate([edges, points, np.nextafter(points, np.inf), [np.inf]]))
        starts = np.append(-np.inf, cuts)
        bins = binning.first_interval + edges.searchsorted(starts, "right")
        bins[np.isin(starts, points)] = binning.first_point + np.arange(len(points))
        self._find, self._cut_bins = BucketFinder(cuts), np.append(bins, MISSING_BIN).astype("u2")

    def __call__(self, cells: pa.Array) -> Array:
        if self._binning.kind == "text":
            places = pc.index_in(fold_cells(cells), self._keys).fill_null(len(self._keys))
            return np.asarray(self._key_bins.take(places.to_numpy()))
        values, unusual, listed = _read(self._binning, cells)
        bins: Array = self._cut_bins.take(self._find(values))
        bins[unusual] = np.where(np.isnan(values[unusual]), listed, bins[unusual])
        return bins
