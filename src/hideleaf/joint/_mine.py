"""`joint mine`: the association rules that span two owners' items."""

from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hideleaf.analyst.baskets.results import Itemset, Rule, write_rules
from hideleaf.analyst.baskets.rules import list_itemsets, list_rules
from hideleaf.core.baskets.sets import Catalogue
from hideleaf.core.tables import ReadOptions, Table, TableLike
from hideleaf.joint._agreement import DEFAULT_TIMEOUT, join
from hideleaf.joint._apriori import TidLists, search
from hideleaf.joint._process import run_in_child
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import HideleafError, TableError
from hideleaf.spec.extras import require_extra
from hideleaf.spec.notices import log
from hideleaf.spec.output import PathName, check_output

MAX_CUSTOMERS = 10_000_000
_FORMATTED = r"^(0\d+|\d+[.,]0+|\d{1,3}([,.'\pZ]\d{3})+([.,]0+)?)$"


@dataclass(frozen=True)
class MineResult:
    """The itemsets and rules that two owners found together."""

    baskets: int
    """The customers of either owner. Supports are shares of these."""
    common: int
    """The customers of both."""
    owners: dict[str, list[str]]
    """Each owner's frequent items."""
    itemsets: list[Itemset]
    rules: list[Rule]
    """Only those with an item from each owner."""
    skipped: int
    output: Path | None


def mine(
    table: TableLike,
    *,
    agreement: PathName,
    key: PathName,
    group: str = "id",
    item: str = "item",
    output: PathName | None = None,
    listen: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    **reading: Unpack[ReadOptions],
) -> MineResult:
    """Find the association rules that span two owners' items of the same customers.

    This is Apriori with private set intersection, after Vaidya and Clifton (2002). Both owners call
    it at the same time, normally on their own machines. docs/joint.md says what each learns.

    Args:
        table: This owner's purchases, with a customer's id and one item in each row.
        agreement: The TOML file that all parties share, with a `[mine]` table.
        key: This party's key file, from `keygen`.
        group: The column of customers' ids.
        item: The column of items.
        output: A JSON file to write the rules to, for `hideleaf.recommend`.
        listen: A `HOST:PORT` to listen on, instead of this party's address in the agreement.
        timeout: How many seconds to wait for an absent or silent party.
        **reading: How to read the table; see docs/tables.md.

    Example:
        >>> from concurrent.futures import ThreadPoolExecutor
        >>> import hideleaf
        >>> def run(owner):
        ...     key = f"{owner}.key"
        ...     return hideleaf.joint.mine(f"{owner}.csv", agreement="agreement.toml", key=key)
        >>> with ThreadPoolExecutor() as pool:
        ...     north, south = pool.map(run, ["north", "south"])
        >>> north.owners, len(north.rules)
        ({'north': ['tea'], 'south': ['scone']}, 2)
    """
    try:
        require_extra("joint", "private_set_intersection")
    except HideleafError as error:
        raise HideleafError(
            f"{error} (openmined-psi is built for Python up to 3.13, on x86-64 Linux with "
            "glibc 2.35 or later and on Arm Macs with macOS 14 or later)"
        ) from None
    path = None if output is None else check_output(output, [table, agreement])
    joined = join(agreement, "mine", key, listen, timeout)
    terms = joined.agreement.mine
    assert terms
    tids, skipped = _read(table, group, item, reading)
    found, sides, common = run_in_child(search, joined.roster, terms, tids)
    items, firsts = [*sides[0], *sides[1]], set(sides[0])
    made = list_rules(found, items, [], terms.min_confidence)
    if made.stopped_at:
        log.warning("rules of %d items or more are too many, and are left out", made.stopped_at)
    rules = [
        rule
        for rule in made.rules
        if len({name in firsts for name in rule.antecedent + rule.consequent}) == 2
    ]
    if path:
        about = {"baskets": found.baskets, "exact": True, "epsilon": None, "notes": list[str]()}
        write_rules(path, rules, {}, about | terms.model_dump(exclude={"max_size"}))
    owners = dict(zip(joined.roster.names, sides, strict=True))
    itemsets = list_itemsets(found, items, [])
    return MineResult(found.baskets, common, owners, itemsets, rules, skipped, path)


def _read(table: TableLike, group: str, item: str, reading: ReadOptions) -> tuple[TidLists, int]:
    if fold(group) == fold(item):
        raise HideleafError("`group=` and `item=` name the same column; name two")
    opened, catalogue = Table(table, reading, [group, item]), Catalogue()
    names, codes, skipped = [], [], 0
    for batch in opened.batches([group, item]):
        # An id is not folded, but a column that pandas made float still names the same customer.
        ids = pc.replace_substring_regex(
            pc.utf8_trim_whitespace(batch[group]), r"^(\d+)\.0$", r"\1"
        )
        batch.reject(np.asarray(pc.equal(ids, "")), group, "this row names no customer")
        skipped += int(batch.skipped.sum())
        names.append(ids.filter(~batch.skipped).cast(pa.large_string()))
        codes.append(catalogue.encode(batch[item].filter(~batch.skipped)))
    customers = pa.concat_arrays(names).dictionary_encode()
    if not 0 < len(customers.dictionary) <= MAX_CUSTOMERS:
        raise TableError(f"there must be from 1 to {MAX_CUSTOMERS:,} customers", opened.source)
    if pc.match_substring_regex(customers.dictionary, _FORMATTED).true_count:
        log.warning(
            "%s: ids in column %r are padded with zeros or grouped, which a spreadsheet may undo; "
            "they match only if the other owner's are written alike",
            opened.source,
            group,
        )
    # Sorted by item, so that blank items, whose code is negative, come before the first bound.
    purchases = np.unique(
        np.concatenate(codes).astype(np.int64) << 32 | customers.indices.to_numpy()
    )
    bounds = np.searchsorted(purchases, np.arange(len(catalogue.items)) << 32)
    buyers = np.split((purchases & 0xFFFFFFFF).astype(np.int32), bounds)[1:]
    by_item = dict(zip(catalogue.items, buyers, strict=True))
    return TidLists(customers.dictionary.to_pylist(), by_item), skipped
