"""What the answers say of each few columns together: a table of shares, with its known error."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.core.mechanisms.mechanism import noise_rate_for
from hideleaf.core.mechanisms.subset import best_size
from hideleaf.core.methods.sample import ANSWERS_FIELD
from hideleaf.core.methods.sampling import Questionnaire
from hideleaf.core.release import Release


@dataclass(frozen=True, repr=False)
class CrossTable:
    """Unbiased estimates of the share in each combination of bands. Some may be below zero."""

    columns: tuple[str, ...]
    shares: Array
    noise: Array
    """The variance of each share, but for the part that grows with it."""
    growth: float
    """That part, for a share of 1. It counts the chance of who was asked."""

    @property
    def variances(self) -> Array:
        # Half of each share is taken as even, so that a cell that came out low is not overtrusted.
        likely = (self.shares.clip(0, 1) + 1 / self.shares.size) / 2
        return np.asarray(self.noise + self.growth * likely)

    def summed_to(self, columns: Sequence[str]) -> "CrossTable":
        axes = list(range(len(self.columns))), [self.columns.index(name) for name in columns]
        shares, noise = (np.einsum(each, axes[0], axes[1]) for each in (self.shares, self.noise))
        return CrossTable(tuple(columns), shares, noise, self.growth)


class CrossTables:
    def __init__(self, tables: Iterable[CrossTable]) -> None:
        self.tables = list(tables)
        self._with: defaultdict[str, list[CrossTable]] = defaultdict(list)
        for table in self.tables:
            for name in table.columns:
                self._with[name].append(table)

    def of(self, *columns: str) -> CrossTable | None:
        """Pool all that was asked of these columns together. None if nothing was."""
        wanted = set(columns)
        parts = [t.summed_to(columns) for t in self._with[columns[0]] if wanted <= set(t.columns)]
        if not parts:
            return None
        weights = np.array([1 / part.variances.mean() for part in parts])
        weights /= weights.sum()
        shares = np.tensordot(weights, [part.shares for part in parts], 1)
        noise = np.tensordot(weights**2, [part.noise for part in parts], 1)
        return CrossTable(columns, shares, noise, weights**2 @ [part.growth for part in parts])


def hit_rates(cells: int, subset: int, epsilon: float) -> tuple[float, float]:
    """Return how often a report holds a cell that is the true one, and one that is not."""
    own = 1 - noise_rate_for(epsilon, subset, cells) * (1 - subset / cells)
    return own, (subset - own) / (cells - 1)


def variance_of_one(cells: int, subset: int, epsilon: float) -> tuple[float, float]:
    """Return a table's `noise` and `growth`, from one answer.

    The shares sum to 1, so their errors are a little opposed. These are the independent errors
    that would give the same error in any difference between shares.
    """
    own, other = hit_rates(cells, subset, epsilon)
    growth = (own * (1 - own) - other * (1 - other)) / (own - other) ** 2 + 1
    noise = other * (1 - other) / (own - other) ** 2
    return noise * cells / (cells - 1), growth


def variance_of_a_share(cells: int, epsilon: float) -> float:
    """Return the mean square of one answer's estimate of one of so many equal shares."""
    noise, growth = variance_of_one(cells, best_size(cells, epsilon), epsilon)
    return noise + growth / cells


def tally_answers(release: Release) -> Array:
    """Count every output, in one pass and fixed memory."""
    questionnaire = release.plan.public.questionnaire
    assert questionnaire
    return np.asarray(sum(release.map(questionnaire.tally, [ANSWERS_FIELD])))


def cross_tables(questionnaire: Questionnaire, tally: Array) -> CrossTables:
    """A number that is asked alone is left out: its reports do not divide at the bands' edges."""
    tables, epsilon = [], questionnaire.epsilon_each
    parts = np.split(tally, questionnaire.mechanism.starts[1:-1])
    for question, counts in zip(questionnaire.sampling.questions, parts, strict=True):
        if not (question.subset and counts.any()):
            continue
        people = counts.sum() / question.subset
        own, other = hit_rates(len(counts), question.subset, epsilon)
        shares = ((counts / people - other) / (own - other)).reshape(questionnaire.shape(question))
        each, growth = variance_of_one(len(counts), question.subset, epsilon)
        noise = np.full(shares.shape, each / people)
        if len(question.columns) == 1:
            bands = questionnaire.columns[question.columns[0]].band_of_value
            shares, noise = np.bincount(bands, shares), np.bincount(bands, noise)
        tables.append(CrossTable(tuple(question.columns), shares, noise, growth / people))
    return CrossTables(tables)
