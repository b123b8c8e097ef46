"""What a basket's report shows of whether it holds an item, for the items most at risk."""

import functools

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.core.baskets.randomizing import from_cells
from hideleaf.core.mechanisms.randomness import fractions
from hideleaf.core.methods.basket import Basket
from hideleaf.core.tables import Batch
from hideleaf.owner.audit.inference import Evidence, as_prior
from hideleaf.owner.audit.witnesses import Witness

ITEMS_OF_EACH_KIND, STRETCHES, MIN_SHARE = 8, 64, 0.005


class BasketItems:
    def __init__(self, name: str, column: Basket) -> None:
        self._name, self._column = name, column
        # By the size that a report states: the chance that it shows a false item, and a true one.
        self._false, self._true = np.zeros((2, column.size + 1))
        for stated, operator in column.operators().items():
            self._false[stated], self._true[stated] = operator.rho, operator.kept(1)[1]

    def witnesses(self, even: Batch, runs: Batch, clear: bool) -> list[Witness]:
        """Return one for each of the commonest items, and of those that are most bunched."""
        shares = self._shares(even, clear).clip(1e-4, 1 - 1e-4)
        parts = np.array_split(np.arange(len(runs)), min(STRETCHES, len(runs)))
        spread = np.var([self._shares(runs.take(part), clear) for part in parts], axis=0)
        bunched = spread / (shares * (1 - shares)) if clear else spread
        common, bunched = (np.argsort(-each)[:ITEMS_OF_EACH_KIND] for each in (shares, bunched))
        items = [common[0], *(each for each in (*common, *bunched) if shares[each] >= MIN_SHARE)]
        survival = (self._column.survival or [1.0])[0]
        if clear:
            sizes = even[self._name].value_lengths().to_numpy()
            survival = sizes.clip(max=self._column.size).sum() / max(1, sizes.sum())
        return [
            functools.partial(self._evidence, item, shares[item], survival)
            for item in dict.fromkeys(items)
        ]

    def _shares(self, rows: Batch, clear: bool) -> Array:
        count = len(self._column.items)
        if clear:
            return np.bincount(rows[self._name].flatten().to_numpy(), minlength=count) / len(rows)
        reports = from_cells(rows[self._name])
        shown = sum(
            np.unpackbits(part, axis=1, count=count, bitorder="little").sum(axis=0, dtype=np.int32)
            for part in np.array_split(reports, 1 + reports.nbytes // 2**20)
        )
        stated = self._stated(reports)
        signal = (self._true - self._false)[stated].sum()
        return np.asarray((shown - self._false[stated].sum()) / (signal or 1))

    def _stated(self, reports: Array) -> Array:
        return np.asarray(reports[:, -1].clip(max=self._column.size) * self._column.reveals_size)

    def _evidence(
        self, item: int, share: float, survival: float, rows: Batch, clear: bool
    ) -> Evidence:
        """`survival` is the share of items that outlast the cut to `size`."""
        cells, size, truth = rows[self._name], self._column.size, None
        if clear:
            truth, sizes = np.zeros(len(rows), np.int64), cells.value_lengths().to_numpy()
            truth[cells.value_parent_indices().to_numpy()[cells.flatten().to_numpy() == item]] = 1
            stated = sizes.clip(max=size) * self._column.reveals_size
            # One item's bit is drawn with the chance that the whole operator gives it.
            signal = (self._true - self._false)[stated] * truth * size / sizes.clip(min=size)
            shown = fractions(len(rows)) < self._false[stated] + signal
        else:
            reports = from_cells(cells)
            stated, shown = self._stated(reports), reports[:, item >> 3] >> (item & 7) & 1 > 0
        false = self._false[stated]
        chances = np.column_stack([false, false + survival * (self._true[stated] - false)])
        likelihoods = np.where(shown[:, None], chances, 1 - chances).astype(np.float32)
        return Evidence(likelihoods + 1e-12, as_prior(np.array([1 - share, share])), truth)
