"""A mixture of products of histograms: a model of whole rows, correlations included."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from hideleaf.core.arrays import Array

CHUNK_ROWS = 2048

Evidence = tuple[Array, Array]
"""What rows say of one variable: a table of likelihoods, and each row's members of that table."""


def exactly(states: Array, count: int) -> Evidence:
    """Return the evidence of true states. NO_STATE indexes the last row, which says nothing."""
    return np.vstack([np.eye(count), np.ones(count)]), states[:, None]


def distinct_rows(*columns: Array) -> tuple[Array, Array]:
    """Return where each distinct row first occurs, and which of those each row is."""
    rows = np.ascontiguousarray(np.column_stack(columns))
    kind = pa.binary(rows.shape[1] * rows.itemsize)
    cells = pa.Array.from_buffers(kind, len(rows), [None, pa.py_buffer(rows)])
    places = cells.dictionary_encode().indices.to_numpy()
    # Arrow numbers the rows in the order in which it meets them.
    return np.flatnonzero(np.diff(np.maximum.accumulate(places), prepend=-1)), places


def distinct_evidence(evidence: Sequence[Evidence]) -> tuple[list[Evidence], Array]:
    """Return the evidence of each distinct row, and which of those each row is."""
    firsts, places = distinct_rows(*(members for _, members in evidence))
    return [(table, members[firsts]) for table, members in evidence], places


@dataclass(frozen=True, repr=False)
class Mixture:
    weights: Array
    """Each component's share of all rows, by class and component."""
    tables: Sequence[Array]
    """For each variable, its shares by class, component and state."""

    @classmethod
    def average(cls, mixtures: Sequence["Mixture"]) -> "Mixture":
        weights = np.hstack([mixture.weights for mixture in mixtures]) / len(mixtures)
        by_variable = zip(*(mixture.tables for mixture in mixtures), strict=True)
        return cls(weights, [np.hstack(tables) for tables in by_variable])

    def draw(self, rows: int, generator: np.random.Generator) -> tuple[Array, Array]:
        """Return the classes and the states (rows by variables) of new rows."""
        weights = self.weights.ravel().astype(float)
        counts = generator.multinomial(rows, weights / weights.sum())
        components = generator.permutation(np.repeat(np.arange(len(counts)), counts))
        states = np.empty((rows, len(self.tables)), np.uint16)
        for variable, table in enumerate(self._flat_tables()):
            # Each component's cumulative shares, laid end to end, make one rising list.
            cumulative = table.cumsum(axis=1, dtype=float)
            ends = cumulative / cumulative[:, -1:] + np.arange(len(table))[:, None]
            places = np.searchsorted(ends.ravel(), components + generator.random(rows))
            states[:, variable] = (places - components * table.shape[1]).clip(0, table.shape[1] - 1)
        return components // self.weights.shape[1], states

    def class_chances(self, evidence: Sequence[Evidence]) -> Array:
        shape, (evidence, places) = (-1, *self.weights.shape), distinct_evidence(evidence)
        parts = [chances.reshape(shape).sum(axis=2) for _, chances in self._posteriors(evidence)]
        return np.vstack([np.empty((0, len(self.weights))), *parts])[places]

    def likely_states(
        self, evidence: Sequence[Evidence], draws: int
    ) -> Iterator[tuple[slice, Array]]:
        """Yield rows, and states drawn from their posterior, `draws` times for each row.

        All rows use the same stratified quantiles, so a row's result depends on that row alone.
        """
        # The legacy generator's stream is frozen, so stored models keep their scores.
        strata = np.random.RandomState(0).random_sample((len(evidence) + 1, draws)).argsort()
        quantiles = (strata + 0.5) / draws
        for rows, chances in self._posteriors(evidence):
            cumulative = chances.cumsum(axis=1)
            chosen = [_quantile(cumulative, quantile) for quantile in quantiles[-1]]
            states = np.empty((draws, len(chances), len(evidence)), np.uint16)
            for variable, table in enumerate(self._flat_tables()):
                likelihoods, members = evidence[variable]
                seen = _summed(likelihoods.astype(np.float32), members[rows])
                for draw, components in enumerate(chosen):
                    posterior = (table[components] * seen).cumsum(axis=1)
                    states[draw, :, variable] = _quantile(posterior, quantiles[variable, draw])
            for drawn in states:
                yield rows, drawn

    def _flat_tables(self) -> list[Array]:
        return [table.reshape(self.weights.size, -1) for table in self.tables]

    def _posteriors(self, evidence: Sequence[Evidence]) -> Iterator[tuple[slice, Array]]:
        by_output = [
            (likelihoods @ table.T + 1e-12).astype(np.float32)
            for (likelihoods, _), table in zip(evidence, self._flat_tables(), strict=True)
        ]
        for start in range(0, len(evidence[0][1]), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            chances = np.tile(self.weights.ravel().astype(float), (len(evidence[0][1][rows]), 1))
            for variable, (_, members) in enumerate(evidence):
                chances *= _summed(by_output[variable], members[rows])
                if variable % 16 == 15 or variable == len(evidence) - 1:
                    chances /= chances.sum(axis=1, keepdims=True)
            yield rows, chances


def _summed(table: Array, members: Array) -> Array:
    total: Array = table[members[:, 0]]
    for column in members.T[1:]:
        total += table[column]
    return total


def _quantile(cumulative: Array, quantile: float) -> Array:
    places: Array = (cumulative >= quantile * cumulative[:, -1:]).argmax(axis=1)
    return places
