"""From frequent itemsets to the rules and notes that `mine` gives."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from hideleaf.analyst.baskets import explaining
from hideleaf.analyst.baskets.estimating import added_up, mine_reports
from hideleaf.analyst.baskets.results import Itemset, Rule, write_rules
from hideleaf.analyst.baskets.rules import list_itemsets, list_rules
from hideleaf.analyst.baskets.search import Found
from hideleaf.analyst.baskets.truncation import Truncation, truncation_of
from hideleaf.core.arrays import Array
from hideleaf.core.baskets.randomizing import from_cells
from hideleaf.core.baskets.reader import BasketReader
from hideleaf.core.baskets.tuning import TUNED_SIZES
from hideleaf.core.guarantee import Guarantee
from hideleaf.core.methods.base import guarantee_of
from hideleaf.core.methods.basket import Basket
from hideleaf.core.parallel import ByFile
from hideleaf.core.release import Release
from hideleaf.spec.errors import HideleafError


@dataclass(frozen=True)
class MineResult:
    """The frequent itemsets and rules that `mine` found."""

    baskets: int
    exact: bool
    """True of clear baskets, whose supports are counted and not estimated."""
    epsilon: float | None
    itemsets: list[Itemset]
    rules: list[Rule]
    names: dict[str, str]
    """The label of each frequent item that has one."""
    lowest_discoverable: list[float]
    """The support below which noise hides an itemset, for each size from 1. Empty if `exact`."""
    truncation: list[float] | None
    """The mean share of support that cutting long baskets cost, for each size from 1."""
    limits: list[str]
    """The limits that cut the search short."""
    notes: list[str]
    returns: int
    skipped: int
    output: Path | None
    privacy: Guarantee | None = None


@dataclass(repr=False)
class Mined:
    found: Found
    items: list[str]
    names: dict[str, str]
    reader: BasketReader | None = None
    column: Basket | None = None
    lowest: list[float] = field(default_factory=list)
    truncation: Truncation | None = None


def mine_release(
    by_file: ByFile, release: Release, min_support: float, max_size: int | None
) -> Mined:
    if release.plan.public.basket is None:
        raise HideleafError(
            f"{release.source} has no basket column; draft its plan with `hideleaf plan --baskets`"
        )
    name, column = release.plan.public.basket

    def reports(function: Callable[[Array], Any]) -> Iterator[Any]:
        def in_file(file: Release) -> tuple[Array, Array]:
            return added_up(file.map(lambda batch: function(from_cells(batch[name])), only=[name]))

        return by_file(release, in_file)

    found = mine_reports(reports, column, min_support, max_size)
    sizes = max(len(found.levels), min(TUNED_SIZES, column.largest_itemset))
    lowest = [found.lowest_discoverable(k) for k in range(1, sizes + 1)]
    return Mined(
        found, column.items, column.labels, None, column, lowest, truncation_of(reports, column)
    )


def rules_of(mined: Mined, min_confidence: float, path: Path | None) -> MineResult:
    found, column, reader = mined.found, mined.column, mined.reader
    itemsets = list_itemsets(found, mined.items, mined.lowest)
    rules = list_rules(found, mined.items, mined.lowest, min_confidence)
    notes = [
        *explaining.explain_emptiness(found, rules, min_confidence),
        *explaining.explain_limits(found, rules),
    ]
    if column and mined.truncation:
        itemsets = mined.truncation.widened(itemsets)
        notes += explaining.explain_noise(itemsets, mined.lowest, found.min_support)
        notes += explaining.explain_truncation(column, mined.truncation)
    if reader:
        notes += reader.notes()
    frequent = {item for itemset in itemsets for item in itemset.items} if mined.names else ()
    privacy = guarantee_of({"basket": column} if column else {})
    result = MineResult(
        baskets=found.baskets,
        exact=column is None,
        epsilon=privacy and privacy.epsilon,
        itemsets=itemsets,
        rules=rules.rules,
        names={item: mined.names[item] for item in sorted(frequent) if item in mined.names},
        lowest_discoverable=mined.lowest,
        truncation=mined.truncation.lost[:TUNED_SIZES] if mined.truncation else None,
        limits=[limit for limit in (found.limit, "rules" if rules.stopped_at else None) if limit],
        notes=notes,
        returns=reader.returns if reader else 0,
        skipped=reader.skipped if reader else 0,
        output=path,
        privacy=privacy,
    )
    if path:
        about = {name: getattr(result, name) for name in ("baskets", "exact", "epsilon", "notes")}
        about |= {"min_support": float(found.min_support), "min_confidence": float(min_confidence)}
        write_rules(
            path, result.rules, result.names, about | {"privacy": privacy and asdict(privacy)}
        )
    return result
