"""From a private table to synthetic rows: the columns by their pairs, and the label by a model."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from hideleaf.analyst.distributions.trees import softmax
from hideleaf.core.arrays import Array
from hideleaf.curator.balancing import balanced_draw
from hideleaf.curator.column import ColumnDomain
from hideleaf.curator.domain import Domain
from hideleaf.curator.fitting import fit_additive
from hideleaf.curator.measurements import PrivateTable
from hideleaf.curator.pairs import fit_chain
from hideleaf.curator.rendering import cell_type, render
from hideleaf.curator.training import count_bins
from hideleaf.spec.binning import FIRST_VALUE_BIN, OTHER_BIN
from hideleaf.spec.errors import TableError
from hideleaf.spec.wording import listed

# Shares of what the domain leaves. The pairs get the rest.
COUNTS, LABEL = 0.14, 0.27
BATCH_ROWS, LIKE_ROWS = 50_000, 20_000
# Past these shares of a column's cells, unlisted values or noise are worth a word.
MANY_OTHERS, MUCH_NOISE = 0.1, 0.1


class Synthesizer:
    """All the measuring is done as it is made. Drawing rows is post-processing."""

    def __init__(
        self, table: PrivateTable, domain: Domain, names: Sequence[str], notes: list[str]
    ) -> None:
        """`names` are the output's columns. Those that were not learned come out empty."""
        # These draws protect nobody: they use only the noisy measurements.
        self._generator = np.random.default_rng()
        self._label, self._columns = domain.label, [each for each in domain.columns if each.learned]
        if not self._columns:
            raise TableError(
                "no column has values that stand out from the noise; "
                "give more rows, or a larger `epsilon=`"
            )
        left = table.accountant.left
        alone = len(self._columns) == 1 and not self._label
        sigma = count_bins(
            table, domain, self._columns, left if alone else left * COUNTS, everyone=False
        )
        for_pairs = table.accountant.left - (left * LABEL if self._label else 0)
        self._chain = fit_chain(table, self._columns, for_pairs, self._generator)
        self._fit = self._label and fit_additive(
            table, self._columns, self._label, self._chain.draw(LIKE_ROWS, self._generator)
        )
        self.learned = [*self._columns, *filter(None, [self._label])]
        types = {column.name: cell_type(column) for column in self.learned}
        self.schema = pa.schema([(name, types.get(name, pa.string())) for name in names])
        self.empty = [name for name in names if name not in types]
        self._note(sigma, notes)

    def _note(self, sigma: float, notes: list[str]) -> None:
        rows = self._columns[0].counts.sum()
        if self.empty:
            notes.append(
                f"these columns come out empty, as ids and names should, since no value is common: "
                f"{listed(self.empty)}"
            )
        if rare := [c.name for c in self.learned if c.counts[OTHER_BIN] > MANY_OTHERS * rows]:
            notes.append(
                f"many values are too rare to name, and come out as (other), in {listed(rare)}"
            )
        if noisy := [
            c.name
            for c in self._columns
            if 0.4 * sigma * np.count_nonzero(c.counts) > MUCH_NOISE * rows
        ]:
            notes.append(
                f"the noise is large beside the rows, so even the shares are rough in "
                f"{listed(noisy)}; give more rows, fewer columns or a larger `epsilon=`"
            )
        if self._fit and self._fit.loss > self._fit.constant_loss - 2 * self._fit.error:
            notes.append(
                "no link between the label and the other columns stands out from the noise"
            )

    def batches(self, rows: int) -> Iterator[pa.RecordBatch]:
        for start in range(0, rows, BATCH_ROWS):
            bins = self._chain.draw(count := min(BATCH_ROWS, rows - start), self._generator)
            drawn = [*bins.T, *([self._labels(self._label, bins)] if self._label else [])]
            cells = {
                c.name: render(c, each, self._generator)
                for c, each in zip(self.learned, drawn, strict=True)
            }
            columns = [cells.get(name, pa.nulls(count, pa.string())) for name in self.schema.names]
            yield pa.record_batch(columns, schema=self.schema)

    def _labels(self, label: ColumnDomain, bins: Array) -> Array:
        """Draw from the label's own shares, and let the model say which row gets which."""
        assert self._fit
        margins = sum(
            (e[column] for e, column in zip(self._fit.effects, bins.T, strict=True)), self._fit.bias
        )
        labels = balanced_draw(
            label.counts[None], np.zeros(len(bins)), bins[:, :0], self._generator
        )
        if label.binning.kind == "text":
            rows = np.flatnonzero(labels >= FIRST_VALUE_BIN)
            odds = softmax(margins[rows])
            # The synthetic columns are not quite the real ones, which would shift the classes.
            for _ in range(10):
                odds = odds * (label.counts[FIRST_VALUE_BIN:] + 1e-9) / (odds.sum(axis=0) + 1e-300)
                odds /= odds.sum(axis=1, keepdims=True)
            drawn = balanced_draw(odds, np.arange(len(rows)), bins[rows], self._generator)
            labels[rows] = FIRST_VALUE_BIN + drawn
        else:
            centres = label.centres()[labels]
            rows = np.flatnonzero(~np.isnan(centres))
            scores = margins[rows, 0] + self._generator.normal(
                0, math.sqrt(self._fit.loss), len(rows)
            )
            labels[rows[scores.argsort()]] = labels[rows[centres[rows].argsort()]]
        return labels
