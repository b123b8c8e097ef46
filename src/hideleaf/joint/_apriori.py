"""Apriori over items that are split between two owners (Vaidya and Clifton 2002)."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hideleaf.analyst.baskets.exact import ExactItemsets
from hideleaf.analyst.baskets.lattice import ItemsetLevel, next_candidates
from hideleaf.joint._agreement import MineTerms
from hideleaf.joint._links import Roster, connect
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import HideleafError

MAX_CANDIDATES = 100_000

Codes = tuple[int, ...]


@dataclass(frozen=True, repr=False)
class TidLists:
    ids: list[str]
    buyers: dict[str, NDArray[Any]]
    """For each item, its customers' indexes in `ids`, each once."""


async def search(
    roster: Roster, terms: MineTerms, tids: TidLists
) -> tuple[ExactItemsets, list[list[str]], int]:
    """Return the frequent itemsets, each owner's frequent items, and how many ids both have."""
    from hideleaf.joint._intersections import Intersector, SetPair

    own_items: dict[int, NDArray[Any]] = {}

    def buyers(itemset: Codes) -> NDArray[Any]:
        both = functools.partial(np.intersect1d, assume_unique=True)
        return functools.reduce(both, (own_items[code] for code in itemset))

    def members(itemset: Codes) -> list[str]:
        return [tids.ids[at] for at in buyers(itemset).tolist()] if itemset else tids.ids

    async with connect(roster) as links:
        [link], first = links.values(), roster.pid == 0
        intersector = Intersector(link, first, members)
        [others] = await link.exchange_counts([len(tids.ids)], 1)
        [common] = await intersector.sizes([SetPair((), len(tids.ids), others)], "customers")
        if not common:
            raise HideleafError("the owners have no id in common; check that both write ids alike")
        found = ExactItemsets(len(tids.ids) + others - common, terms.min_support)

        def is_frequent(count: Any) -> Any:
            return count / found.baskets >= terms.min_support

        ours = sorted(item for item, ids in tids.buyers.items() if is_frequent(len(ids)))
        theirs = await link.exchange(ours, list[str])
        if set(map(fold, ours)) & set(map(fold, theirs)):
            raise HideleafError(
                "both owners have an item of one name; give their items other names"
            )
        start = 0 if first else len(theirs)
        own_items |= {code: tids.buyers[item] for code, item in enumerate(ours, start)}
        known: dict[Codes, int] = {}
        level: ItemsetLevel | None = ItemsetLevel.of_items(np.arange(len(ours) + len(theirs)))
        while level is None or len(level):
            if level is None or len(level) > MAX_CANDIDATES:
                raise HideleafError(
                    f"there are over {MAX_CANDIDATES:,} candidates of one size; raise "
                    "`min_support`, or set `max_size`"
                )
            rows = [tuple(row) for row in level.items.tolist()]
            own = {row: tuple(code for code in row if code in own_items) for row in rows}
            other = {row: tuple(code for code in row if code not in own_items) for row in rows}
            # An owner counts its own itemsets alone, and keeps the counts of rare ones to itself.
            local = {row: len(buyers(row)) for row in rows if not other[row]}
            remote = [row for row in rows if not own[row]]
            sent = [count if is_frequent(count) else 0 for count in local.values()]
            received = await link.exchange_counts(sent, len(remote))
            known |= local | dict(zip(remote, received, strict=True))
            spanning = [row for row in rows if own[row] and other[row]]
            pairs = [SetPair(own[row], known[own[row]], known[other[row]]) for row in spanning]
            sizes = await intersector.sizes(pairs, f"itemsets of {level.size}")
            known |= zip(spanning, sizes, strict=True)
            counts = np.array([known[row] for row in rows])
            kept = np.flatnonzero(is_frequent(counts))
            found.add(level, counts / found.baskets, np.zeros(len(level)), kept)
            found.counts.append(counts[kept])
            if level.size == terms.max_size or len(kept) <= level.size:
                break
            level = next_candidates(found.levels[-1])
    return found, [ours, theirs] if first else [theirs, ours], common
