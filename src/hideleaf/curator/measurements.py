"""The one module that holds the clear rows. It hands out only noisy totals, and charges for each.

Neighbouring tables differ by one row, or by all the rows of one person, of which at most
`rows_each` are used. Each method states what one row can add to its totals, in the L2 norm, and
`_noisy` multiplies that by `rows_each`. Totals are whole numbers. The functions that are given
cells (`classify`, `Binner`, `quantities`, `sum_residuals`) treat each row by itself, keep nothing,
and raise for none.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hideleaf.core.arrays import Array
from hideleaf.core.cells.bins import Binner, quantities
from hideleaf.core.cells.text import fold_cells
from hideleaf.core.mechanisms import randomness
from hideleaf.core.parallel import ordered_map
from hideleaf.core.spool import Spool
from hideleaf.core.tables import Batch
from hideleaf.curator import noise
from hideleaf.curator.accounting import Accountant
from hideleaf.curator.residuals import UNIT, Iterate, sum_residuals
from hideleaf.curator.spellings import SPELLINGS, classify
from hideleaf.spec.binning import FIRST_VALUE_BIN, OTHER_BIN, Binning

SAMPLE_CELLS = 12_000_000
MAX_VALUE_BYTES = 200
MIN_ROWS_OF_A_VALUE = 5
ROWS_OF_A_PERSON = np.array([1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32, 48, 64, 100])
CLIP = 1.0
_BLOCK_ROWS = 1 << 16
_TOO_LONG = "(other)"


class Noisy(NamedTuple):
    totals: list[Array]
    sigma: float


class Marginal(NamedTuple):
    """Some columns, by their place, each with the group of each of its bins."""

    columns: tuple[int, ...]
    groups: tuple[Array, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(int(groups.max()) + 1 for groups in self.groups)


def tallies(marginals: Sequence[Marginal], bins: Array) -> list[Array]:
    """Count rows in each table. Tables of the same columns share one pass."""
    finest: dict[tuple[int, ...], Array] = {}
    counted, bins = [], np.asfortranarray(bins)
    for columns, groups in marginals:
        if columns not in finest:
            shape = tuple(map(len, groups))
            cells = np.ravel_multi_index(tuple(bins[:, column] for column in columns), shape)
            finest = {columns: np.bincount(cells, minlength=math.prod(shape)).reshape(shape)}
        table = finest[columns]
        for each in groups:
            grouped = np.zeros((each.max() + 1, *table.shape[1:]), np.int64)
            np.add.at(grouped, each, table)
            table = grouped.T
        counted.append(table)
    return counted


class PrivateTable:
    def __init__(
        self,
        read: Callable[[], Iterable[Batch]],
        names: Sequence[str],
        person: str | None,
        accountant: Accountant,
    ) -> None:
        """`read` gives the same rows each time. They are read through here, so that a damaged file
        is refused before anything is measured."""
        self.names, self.accountant, self.rows_each = list(names), accountant, 1
        self._read, self._rows, ids = read, 0, [pa.array([], pa.large_string())]
        for batch in read():
            self._rows += len(batch)
            ids += [fold_cells(batch[person]).cast(pa.large_string())] if person else []
        self._people = (
            pc.rank(pa.chunked_array(ids), tiebreaker="dense").to_numpy() if person else None
        )
        self._used = np.ones(self._rows, bool)
        self._sample: dict[str, pa.DictionaryArray] = {}
        self._binned, self._sizes = Spool(), np.zeros(0, int)

    def _batches(self, chosen: Array) -> Iterator[Batch]:
        done = 0
        for batch in self._read():
            wanted, done = chosen[done : done + len(batch)], done + len(batch)
            yield batch if wanted.sum() == len(batch) else batch.take(np.flatnonzero(wanted))

    def _noisy(self, totals: Sequence[Array], of_a_row: float, share: float) -> Noisy:
        sensitivity, rho = of_a_row * self.rows_each, self.accountant.spend(share)
        flat = noise.add_gaussian(np.concatenate([t.ravel() for t in totals]), sensitivity, rho)
        parts = np.split(flat, np.cumsum([each.size for each in totals])[:-1])
        shaped = [part.reshape(each.shape) for part, each in zip(parts, totals, strict=True)]
        return Noisy(shaped, noise.gaussian_scale(sensitivity, rho))

    def people_by_rows(self, share: float) -> Noisy:
        """Count the people with each of ROWS_OF_A_PERSON. A person adds 1 to one count."""
        assert self._people is not None and self.rows_each == 1
        sizes = np.unique(self._people, return_counts=True)[1]
        classes = ROWS_OF_A_PERSON.searchsorted(sizes, "right") - 1
        return self._noisy([np.bincount(classes, minlength=len(ROWS_OF_A_PERSON))], 1, share)

    def bound_people(self, rows_each: int) -> None:
        """Use only this many rows of each person, picked at random."""
        assert self._people is not None
        order = np.lexsort((randomness.words64(self._rows), self._people))
        people = self._people[order]
        self._used[order[rows_each:]] = people[rows_each:] != people[:-rows_each]
        self._people, self.rows_each = None, rows_each

    def count(self, share: float) -> Noisy:
        """A row adds 1."""
        assert self._people is None, "each person's rows are bounded first"
        return self._noisy([np.array([self._used.sum()])], 1, share)

    def draw_sample(self, rate: float) -> None:
        """Hold each row with this probability, whatever the others. No credit is taken for it."""
        chosen = self._used & randomness.chances(rate, self._rows)
        parts: dict[str, list[pa.Array]] = {
            name: [pa.array([], pa.string())] for name in self.names
        }
        for batch in self._batches(chosen):
            for name, cells in parts.items():
                trimmed = pc.utf8_trim_whitespace(batch[name])
                long = pc.greater(pc.binary_length(trimmed), MAX_VALUE_BYTES)
                cells.append(pc.if_else(long, _TOO_LONG, trimmed))
        self._sample = {n: pa.concat_arrays(parts.pop(n)).dictionary_encode() for n in self.names}

    def _sampled_bins(self, name: str, binning: Binning) -> Array:
        cells = self._sample[name]
        return np.asarray(Binner(binning)(cells.dictionary).take(cells.indices.to_numpy()))

    def spellings(self, names: Sequence[str], share: float) -> Noisy:
        """Count each column's cells in each of SPELLINGS. A row adds 1 to each column."""
        columns = (self._sample[name] for name in names)
        places = (classify(each.dictionary).take(each.indices.to_numpy()) for each in columns)
        counts = [np.bincount(each, minlength=len(SPELLINGS)) for each in places]
        return self._noisy(counts, math.sqrt(len(names)), share)

    def histograms(self, binnings: Mapping[str, Binning], share: float) -> Noisy:
        """Count the sample in each column's bins. A row adds 1 to each column."""
        counts = [
            np.bincount(self._sampled_bins(*each), None, each[1].size) for each in binnings.items()
        ]
        return self._noisy(counts, math.sqrt(len(binnings)), share)

    def repeats(self, names: Sequence[str], share: float) -> Noisy:
        """Count each column's cells less its different ones. A row adds 0 or 1 to each column."""
        filled = (pc.not_equal(self._sample[name].dictionary, "") for name in names)
        totals = [
            np.array(
                [
                    pc.sum(each.take(self._sample[name].indices), min_count=0).as_py()
                    - each.true_count
                ]
            )
            for name, each in zip(names, filled, strict=True)
        ]
        return self._noisy(totals, math.sqrt(len(names)), share)

    def common_values(
        self, known: Mapping[str, Binning], floor: float, share: float
    ) -> dict[str, dict[str, float]]:
        """Return the spellings that are common among the cells with no bin of their own yet.

        A row with m such cells adds UNIT / sqrt(m) to each of their counts, so at most UNIT in all.
        Counts of up to `floor` rows are dropped, which bounds the work. A count that is here only
        with one person is then at most that person's weight above the floor. The threshold is so
        far above this that none of them passes, but for the probability that is charged to delta.
        """
        open_cells = {}
        for name, binning in known.items():
            bins = self._sampled_bins(name, binning)
            open_cells[name] = (bins == OTHER_BIN) | (bins >= binning.first_interval)
        weights = np.floor(UNIT * (1 - 1e-9) / np.sqrt(np.maximum(1, sum(open_cells.values()))))
        candidates, counts = [], []
        for name, rows in open_cells.items():
            tally = np.bincount(self._sample[name].indices.to_numpy()[rows], weights[rows])
            candidates.append(np.flatnonzero(tally > floor * UNIT))
            counts.append(tally[candidates[-1]].astype(np.int64))
        sigmas = self.accountant.spend_on_threshold(len(known) * self.rows_each)
        noisy, sigma = self._noisy(counts, UNIT, share)
        # The discrete Gaussian's tail is within one step of the continuous one's.
        threshold = (floor + self.rows_each) * UNIT + sigmas * sigma + 1
        threshold = max(threshold, (MIN_ROWS_OF_A_VALUE - 0.5) * self.rows_each * UNIT)
        found = {}
        for name, places, totals in zip(known, candidates, noisy, strict=True):
            spellings = self._sample[name].dictionary.take(places[totals > threshold]).to_pylist()
            # Sorted, because the order in which values first occur is not covered.
            found[name] = dict(
                sorted(zip(spellings, totals[totals > threshold] / UNIT, strict=True))
            )
        return found

    def bin_rows(
        self, binnings: Mapping[str, Binning], label: tuple[str, Binning] | None, everyone: bool
    ) -> None:
        """Hold the sample, or `everyone`, as bins, for the measurements below."""
        binners = {name: Binner(binning) for name, binning in binnings.items()}

        def binned(batch: Batch) -> Batch:
            bins = np.column_stack([binner(batch[name]) for name, binner in binners.items()])
            targets = _targets(batch[label[0]], label[1]) if label else np.zeros(len(batch))
            rows = pa.FixedSizeListArray.from_arrays(bins.ravel(), len(binners))
            return replace(batch, columns={"bins": rows, "targets": pa.array(targets)})

        batches = self._batches(self._used) if everyone else self._sampled_batches(self._sample)
        self._sample = {}
        self._binned = Spool(ordered_map(binned, batches))
        self._sizes = np.array([binning.size for binning in binnings.values()])

    @staticmethod
    def _sampled_batches(sample: Mapping[str, pa.DictionaryArray]) -> Iterator[Batch]:
        for start in range(0, min(map(len, sample.values())), _BLOCK_ROWS):
            cells = {n: c.slice(start, _BLOCK_ROWS).dictionary_decode() for n, c in sample.items()}
            yield Batch(cells, np.arange(min(map(len, cells.values()))), "the sample", {})

    def _blocks(self) -> Iterator[tuple[Array, Array]]:
        for batch in self._binned:
            bins = batch["bins"].values.to_numpy().reshape(len(batch), -1)
            yield bins, batch["targets"].to_numpy()

    def _tallies(self, marginals: Sequence[Marginal]) -> list[Array]:
        totals = [np.zeros(each.shape, np.int64) for each in marginals]
        for bins, _ in self._blocks():
            totals = list(map(np.add, totals, tallies(marginals, bins)))
        return totals

    def marginals(self, marginals: Sequence[Marginal], share: float) -> Noisy:
        """Count the rows in the cells of each table. A row adds 1 to each table."""
        return self._noisy(self._tallies(marginals), math.sqrt(len(marginals)), share)

    def worst_marginals(
        self,
        marginals: Sequence[Marginal],
        estimates: Sequence[Array],
        costs: Array,
        count: int,
        share: float,
    ) -> list[int]:
        """Pick `count` tables, of different columns, whose estimates are furthest off, less their
        `costs`. A row moves each L1 distance by at most 1."""
        pairs = zip(self._tallies(marginals), estimates, strict=True)
        scores = np.array([abs(exact - guess.astype(np.int64)).sum() for exact, guess in pairs])
        scores, left, chosen = scores - costs.astype(np.int64), list(range(len(marginals))), []
        for _ in range(count):
            rho = self.accountant.spend(share / count)
            chosen.append(left[noise.noisy_argmax(scores[left], self.rows_each, rho)])
            left = [at for at in left if marginals[at].columns != marginals[chosen[-1]].columns]
        return chosen

    def residuals(self, model: Iterate, emphasis: Array, share: float) -> Noisy:
        """Sum the rows' residuals in each bin of each column, and then three totals of all rows.

        `emphasis` has a whole number for each of these, and its noise is `sigma` over that number.
        A row adds a vector of length at most UNIT to each, so UNIT times the length of `emphasis`.
        """
        ends = self._sizes.cumsum()

        def summed(block: tuple[Array, Array]) -> Array:
            sums, totals = np.zeros(model.weights.shape, np.int64), np.zeros(3, np.int64)
            sum_residuals(block[0], ends - self._sizes, block[1], model, CLIP, sums, totals)
            return np.append(sums, totals)

        exact = sum(ordered_map(summed, self._blocks()), np.zeros(model.weights.size + 3, np.int64))
        parts = [*np.split(exact[:-3].reshape(model.weights.shape), ends[:-1]), *exact[-3:, None]]
        scaled = [
            part[: len(part) if times else 0] * times
            for part, times in zip(parts, emphasis, strict=True)
        ]
        noisy, sigma = self._noisy(scaled, UNIT * math.sqrt(emphasis @ emphasis), share)
        return Noisy(
            [part / (UNIT * max(1, times)) for part, times in zip(noisy, emphasis, strict=True)],
            sigma / UNIT,
        )


def _targets(cells: pa.Array, binning: Binning) -> Array:
    """Return each row's number or the place of its class, and NaN for any other label."""
    if binning.kind != "text":
        return quantities(binning, cells)
    classes = Binner(binning)(cells).astype(float) - FIRST_VALUE_BIN
    return np.where(classes < 0, np.nan, classes)
