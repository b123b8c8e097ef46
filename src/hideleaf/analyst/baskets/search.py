"""What a search for frequent itemsets leaves behind, whether its supports are exact or not."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from hideleaf.analyst.baskets.lattice import ItemsetLevel, subset_rows
from hideleaf.core.arrays import Array

MAX_ITEMSETS = 500_000

Limit = Literal["max_size", "operator", "candidates", "itemsets"]


class Ratios(NamedTuple):
    confidence: Array
    confidence_sigma: Array
    lift: Array
    lift_sigma: Array


@dataclass(repr=False)
class Found(ABC):
    """Each list has an entry for each size, from single items up."""

    baskets: int
    min_support: float
    levels: list[ItemsetLevel] = field(default_factory=list)
    """The itemsets that survived pruning. With noise, some lie below `min_support`."""
    supports: list[Array] = field(default_factory=list)
    sigmas: list[Array] = field(default_factory=list)
    highest: list[float] = field(default_factory=list)
    """The highest support among the candidates, frequent or not."""
    limit: Limit | None = None
    """Why the search stopped while larger itemsets might still have been frequent."""

    def add(self, candidates: ItemsetLevel, supports: Array, sigmas: Array, kept: Array) -> None:
        self.levels.append(candidates.take(kept))
        self.supports.append(supports[kept])
        self.sigmas.append(sigmas[kept])
        self.highest.append(float(supports.max(initial=0)))

    def of_subsets(self, values: Sequence[Array], size: int, rows: Array, mask: int) -> Array:
        """Look up `values` for the proper subset that `mask` picks from each of these itemsets."""
        places = subset_rows(self.levels, self.levels[size - 1].subsets[rows], mask)
        return values[mask.bit_count() - 1][places]  # type: ignore[no-any-return, unused-ignore]

    @abstractmethod
    def ratios(self, size: int, rows: Array, mask: int) -> Ratios:
        """Rate the rules from the items at the positions in `mask` to the rest of each itemset."""
