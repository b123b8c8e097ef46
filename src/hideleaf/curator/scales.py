"""Find where a column's quantities lie, with no bounds given.

The scale is public: sign and power of ten first, and then one decimal digit after another. Each
round counts the rows in the present cells, and splits the cells that hold many. So every edge is a
round number, and a cell with too few rows to stand out from the noise is forgotten.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.curator.column import CLEAR, ColumnDomain, on_simplex
from hideleaf.curator.measurements import MIN_ROWS_OF_A_VALUE, PrivateTable
from hideleaf.curator.spellings import MAX_PLACES
from hideleaf.spec.binning import Binning

MAX_ROUNDS, USUAL_ROUNDS = 9, 4
MAX_INTERVALS = 32
_LARGEST_POWER, _SMALLEST_POWER = 30, -20
# Dates are counted in days. These cells of 10,000 cover the years 1 to 9999.
_DATE_EDGES = np.array([-720_000, -100_000, *range(-50_000, 60_000, 10_000), 100_000, 2_930_000.0])


def find_spans(
    table: PrivateTable,
    columns: Sequence[ColumnDomain],
    ranges: Mapping[str, Sequence[float]],
    share: float,
) -> None:
    """Give each column its `spans` and `edges`, spending at most `share`."""
    searches = [_Search(column, ranges.get(column.name)) for column in columns]
    # Most columns need only the usual rounds. The few that go on are paid from what they leave.
    each, left = share / len(columns) / USUAL_ROUNDS, share
    for number in range(MAX_ROUNDS):
        if not (open_ := [search for search in searches if len(search.cells)]):
            break
        now = min(each * len(open_), left / (1 if number == MAX_ROUNDS - 1 else 3))
        left -= now
        noisy = table.histograms({s.column.name: s.binning() for s in open_}, now)
        for search, counts in zip(open_, noisy.totals, strict=True):
            search.update(counts, noisy.sigma, table.rows_each, number == MAX_ROUNDS - 1)
    for search in searches:
        search.finish()


class _Search:
    def __init__(self, column: ColumnDomain, public: Sequence[float] | None) -> None:
        self.column, self._sigma = column, 1.0
        # Numbers with more places than are told apart may be of any size.
        endless = column.binning.kind == "number" and column.precision == MAX_PLACES
        self._step = 10.0**_SMALLEST_POWER if endless else column.step
        self._settled: list[Array] = []
        self._public = public is not None
        edges = (
            self._first_edges()
            if public is None
            else self._split(public[0], public[1] + self._step)
        )
        self.cells = [(edges, math.nan)]
        """The cells to be counted next: each parent's edges, with its count."""

    def _first_edges(self) -> Array:
        if self.column.binning.kind == "date":
            return _DATE_EDGES
        powers = 10.0 ** np.arange(round(math.log10(self._step)), _LARGEST_POWER + 1)
        return np.concatenate([-powers[::-1], [0], powers])

    def _split(self, start: float, stop: float) -> Array:
        """Cut a cell at the multiples of the power of ten that gives from 2 to 20 parts."""
        width = max(self._step, 10.0 ** math.ceil(math.log10((stop - start) / 20)))
        first, last = math.floor(start / width + 1e-6) + 1, math.ceil(stop / width - 1e-6)
        places = max(0, -math.floor(math.log10(width)))
        inner = [round(multiple * width, places) for multiple in range(first, last)]
        return np.unique([start, *(edge for edge in inner if start < edge < stop), stop])

    def binning(self) -> Binning:
        edges = np.unique(np.concatenate([edges for edges, _ in self.cells]))
        return replace(self.column.binning, edges=edges.tolist())

    def update(self, counts: Array, sigma: float, rows_each: int, last: bool) -> None:
        binning, parents, self.cells = self.binning(), self.cells, []
        counts, found = counts[binning.first_interval :], []
        floor = (MIN_ROWS_OF_A_VALUE - 0.5) * rows_each
        for edges, total in parents:
            own = counts[np.searchsorted(binning.edges, edges[:-1], "right")]
            if math.isnan(total):
                own = _first_counts(own, sigma, self._public)
            else:
                own = on_simplex(own, max(floor, (len(own) * total + own.sum()) / (len(own) + 1)))
                own = _trimmed(own, sigma)
            found += [
                cell for cell in zip(edges[:-1], edges[1:], own, strict=True) if cell[2] > floor
            ]
        rows = sum(cell[2] for cell in found) + sum(cell[2] for cell in self._settled)
        for start, stop, count in found:
            edges = self._split(start, stop)
            if not last and len(edges) > 2 and count > max(rows / MAX_INTERVALS, CLEAR * sigma):
                self.cells.append((edges, count))
            else:
                self._settled.append(np.array([start, stop, count]))
        self._sigma = sigma

    def finish(self) -> None:
        """Join the cells into intervals of about equal size, each large beside the noise."""
        spans = np.array(sorted(map(tuple, self._settled))).reshape(-1, 3)
        wanted = max(spans[:, 2].sum() / MAX_INTERVALS, 2 * self._sigma)
        edges, held = [], 0.0
        for place, (start, _, count) in enumerate(spans):
            if held + count / 2 >= wanted and min(held, spans[place:, 2].sum()) >= wanted / 2:
                edges.append(float(start))
                held = 0.0
            held += count
        self.column.spans = spans
        self.column.rebin(edges=edges)


def _first_counts(noisy: Array, sigma: float, public: bool) -> Array:
    """Most of the whole scale is empty. A cell counts if it stands out, or less so beside one."""
    if public:
        return on_simplex(noisy, max(noisy.sum(), sigma))
    real = noisy > (CLEAR + 0.5) * sigma
    real |= (np.convolve(real, [1, 1, 1], "same") > 0) & (noisy > (CLEAR - 1.5) * sigma)
    return np.asarray(noisy * real)


def _trimmed(counts: Array, sigma: float) -> Array:
    """Forget the children at either end that noise alone may have made, keeping the total."""
    real = np.flatnonzero(counts >= min(2 * sigma, counts.max() / 8))
    kept = np.zeros(len(counts))
    kept[real[0] : real[-1] + 1] = counts[real[0] : real[-1] + 1]
    return np.asarray(kept * counts.sum() / kept.sum())
