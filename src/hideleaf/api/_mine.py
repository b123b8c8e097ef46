"""Mine frequent itemsets and association rules."""

from functools import partial
from typing import Unpack

from hideleaf.analyst.baskets.exact import mine_exactly
from hideleaf.analyst.baskets.mining import Mined, MineResult, mine_release, rules_of
from hideleaf.analyst.distributions.trends import warn_of_repeats
from hideleaf.core.baskets.layout import BasketLayout, BasketOptions, split_options
from hideleaf.core.baskets.reader import BasketReader, as_table
from hideleaf.core.tables import TableLike
from hideleaf.owner.sources import Source
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.options import require_range
from hideleaf.spec.output import PathName, check_output
from hideleaf.workers.cluster import ClusterLike, by_file, workers_of
from hideleaf.workers.mining import mine_files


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
    """Find frequent itemsets, and the association rules among them.

    A release's supports are estimated as in Evfimievski, Srikant, Agrawal and Gehrke (KDD 2002).
    Clear baskets are counted exactly.

    Args:
        source: A release, or clear baskets in any layout.
        min_support: The smallest share of baskets that must hold an itemset.
        min_confidence: The lowest confidence of a rule.
        max_size: The most items in an itemset.
        output: A file to save the rules in, for `recommend`.
        cluster: `local`, a Dask scheduler's address or a `Client`, to share the rows among.
        **reading: How to read the table and its baskets; see docs/tables.md and docs/baskets.md.

    Example:
        >>> import hideleaf
        >>> baskets = [["tea", "milk"], ["tea"]]
        >>> (rule,) = hideleaf.mine(baskets, min_support=0.5, min_confidence=0.9).rules
        >>> rule.antecedent, rule.consequent
        (['milk'], ['tea'])
    """
    if not 0 < min_support <= 1:
        raise HideleafError("`min_support=` is a share above 0 and up to 1, such as 0.01 for 1%")
    if not 0 <= min_confidence <= 1:
        raise HideleafError("`min_confidence=` is a share from 0 to 1, such as 0.5 for 50%")
    require_range("max_size", max_size, 1)
    layout, options = split_options(reading)
    source = as_table(source)
    path = None if output is None else check_output(output, [source])
    opened = Source(source, options)
    if opened.release and layout != BasketLayout():
        raise HideleafError("a release knows its own layout; leave out the options that name one")
    with workers_of(cluster, secret=opened.release is None) as workers:
        if opened.release:
            warn_of_repeats(opened.release)
            mined = mine_release(partial(by_file, workers), opened.release, min_support, max_size)
        else:
            reader = BasketReader(opened.parts(), layout, options)
            if workers:
                found = mine_files(workers, opened, reader, min_support, max_size)
            else:
                found = mine_exactly(reader.blocks(), min_support, max_size)
            mined = Mined(found, reader.catalogue.items, reader.catalogue.names, reader)
    return rules_of(mined, min_confidence, path)
