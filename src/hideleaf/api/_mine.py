"""Mine frequent itemsets and association rules."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Unpack

from hideleaf.analyst.baskets import explaining
from hideleaf.analyst.baskets.estimating import added_up, mine_reports
from hideleaf.analyst.baskets.exact import mine_exactly
from hideleaf.analyst.baskets.forecasting import truncation
from hideleaf.analyst.baskets.results import Itemset, Rule, write_rules
from hideleaf.analyst.baskets.rules import list_itemsets, list_rules
from hideleaf.analyst.baskets.search import Found
from hideleaf.api._mine_on_cluster import mine_files
from hideleaf.api._sources import Source
from hideleaf.api._workers import ClusterLike, Workers, by_file, workers_of
from hideleaf.core.arrays import Array
from hideleaf.core.baskets.layout import BasketOptions, Layout, split_options
from hideleaf.core.baskets.randomizing import from_cells
from hideleaf.core.baskets.reader import BasketReader, as_table
from hideleaf.core.baskets.tuning import TUNED_SIZES
from hideleaf.core.plans import Basket
from hideleaf.core.release import Release
from hideleaf.core.tables import TableLike
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.output import PathName, check_output


@dataclass(frozen=True)
class MineResult:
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
    """The mean share of support that cutting long baskets cost, for each size from 1, if known."""
    limits: list[str]
    """The limits that cut the search short."""
    notes: list[str]
    returns: int
    skipped: int
    output: Path | None


@dataclass(repr=False)
class _Mined:
    found: Found
    items: list[str]
    names: dict[str, str]
    reader: BasketReader | None = None
    column: Basket | None = None
    lowest: list[float] = field(default_factory=list)


def mine(
    source: TableLike,
    *,
    min_support: float,
    min_confidence: float = 0.5,
    max_size: int | None = None,
    output: PathName | None = None,
    cluster: ClusterLike = None,
    **reading: Unpack[BasketOptions],
) -> MineResult:
    """Find the itemsets in at least `min_support` of the baskets, and the rules among them.

    `source` is a release, whose supports are estimated as in Evfimievski, Srikant, Agrawal and
    Gehrke (KDD 2002), or clear baskets in any layout, which are counted exactly.

    Example: `hideleaf.mine([["tea", "milk"], ["tea"]], min_support=0.5).rules`
    """
    if not 0 < min_support <= 1:
        raise HideleafError("`min_support=` is a share above 0 and up to 1, such as 0.01 for 1%")
    if not 0 <= min_confidence <= 1:
        raise HideleafError("`min_confidence=` is a share from 0 to 1, such as 0.5 for 50%")
    if max_size is not None and max_size < 1:
        raise HideleafError("`max_size=` must be 1 or more")
    layout, options = split_options(reading)
    source = as_table(source)
    path = None if output is None else check_output(output, [source])
    opened = Source(source, options)
    if opened.release and layout != Layout():
        raise HideleafError("a release knows its own layout; leave out the flags that name one")
    with workers_of(cluster, secret=opened.release is None) as workers:
        if opened.release:
            mined = _mine_release(workers, opened.release, min_support, max_size)
        else:
            reader = BasketReader(opened.parts(), layout, options)
            if workers:
                found = mine_files(workers, opened, reader, min_support, max_size)
            else:
                found = mine_exactly(reader.blocks(), min_support, max_size)
            mined = _Mined(found, reader.catalogue.items, reader.catalogue.names, reader)
    result = _result(mined, min_confidence, path)
    if path:
        about = {name: getattr(result, name) for name in ("baskets", "exact", "epsilon", "notes")}
        thresholds = {"min_support": float(min_support), "min_confidence": float(min_confidence)}
        write_rules(path, result.rules, result.names, about | thresholds)
    return result


def _mine_release(
    workers: Workers | None, release: Release, min_support: float, max_size: int | None
) -> _Mined:
    if release.plan.public.basket is None:
        raise HideleafError(
            f"{release.source} has no basket column; draft its plan with `hideleaf plan --baskets`"
        )
    name, column = release.plan.public.basket

    def reports(function: Callable[[Array], Any]) -> Iterator[Any]:
        def in_file(file: Release) -> tuple[Array, Array]:
            return added_up(file.map(lambda batch: function(from_cells(batch[name])), only=[name]))

        return by_file(workers, release, in_file)

    found = mine_reports(reports, column, min_support, max_size)
    sizes = max(len(found.levels), min(TUNED_SIZES, column.largest_itemset))
    lowest = [found.lowest_discoverable(k) for k in range(1, sizes + 1)]
    return _Mined(found, column.items, column.labels, column=column, lowest=lowest)


def _result(mined: _Mined, min_confidence: float, path: Path | None) -> MineResult:
    found, column, reader = mined.found, mined.column, mined.reader
    itemsets = list_itemsets(found, mined.items, mined.lowest)
    rules = list_rules(found, mined.items, mined.lowest, min_confidence)
    notes = [
        *explaining.explain_emptiness(found, rules, min_confidence),
        *explaining.explain_limits(found, rules),
    ]
    if column:
        notes += explaining.explain_noise(itemsets, mined.lowest, found.min_support)
        notes += explaining.explain_truncation(column)
    if reader:
        notes += reader.notes()
    frequent = {item for itemset in itemsets for item in itemset.items} if mined.names else ()
    return MineResult(
        baskets=found.baskets,
        exact=column is None,
        epsilon=column.epsilon if column else None,
        itemsets=itemsets,
        rules=rules.rules,
        names={item: mined.names[item] for item in sorted(frequent) if item in mined.names},
        lowest_discoverable=mined.lowest,
        truncation=truncation(column) if column else None,
        limits=[limit for limit in (found.limit, "rules" if rules.stopped_at else None) if limit],
        notes=notes,
        returns=reader.returns if reader else 0,
        skipped=reader.skipped if reader else 0,
        output=path,
    )
