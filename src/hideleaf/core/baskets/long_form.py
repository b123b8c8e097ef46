"""A row for each item. A basket's rows may lie anywhere, so all are gathered before any is used."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hideleaf.core.arrays import Array
from hideleaf.core.baskets.cells import as_text, members_of
from hideleaf.core.baskets.layout import BasketLayout
from hideleaf.core.baskets.sets import Catalogue
from hideleaf.core.cells.distinct import distinct, read_distinct
from hideleaf.core.kernels import kernel
from hideleaf.core.tables import Batch, Table
from hideleaf.spec.notices import report_progress
from hideleaf.spec.numbers import read_number


@dataclass(repr=False)
class Grouped:
    sizes: Array
    codes: Array
    """The rows' items, basket after basket, in order of the baskets' first rows."""
    returns: int
    skipped: int


def read_long_form(table: Table, layout: BasketLayout, catalogue: Catalogue) -> Grouped:
    assert layout.group and layout.item
    ids, members, codes = [], [], []
    labels: Counter[tuple[int, str]] = Counter()
    rows = returns = skipped = 0
    for batch in table.batches(list(dict.fromkeys(layout.columns)), as_stored=[layout.item]):
        rows += len(batch)
        # An id is not folded, but a column that pandas made float still names the same basket.
        groups = pc.utf8_trim_whitespace(batch[layout.group]).dictionary_encode()
        names = pc.replace_substring_regex(groups.dictionary, r"^(\d+)\.0$", r"\1")
        places = groups.indices.to_numpy()
        nameless = pc.equal(names, "").to_numpy(zero_copy_only=False)[places]
        batch.reject(nameless, layout.group, "this row names no basket")
        returned = _returned(batch, layout.quantity) & ~batch.skipped
        # A row whose item is a list stands for a row for each member.
        lengths, items = members_of(batch, layout.item)
        returns, skipped = returns + int(returned.sum()), skipped + int(batch.skipped.sum())
        owners = np.repeat(np.arange(len(batch)), lengths)
        taken = np.flatnonzero((~returned & ~batch.skipped)[owners])
        used = owners[taken]
        present, places = np.unique(places[used], return_inverse=True)
        ids.append(names.take(present))
        members.append(places.astype(np.int32))
        codes.append(catalogue.encode(items.take(taken)))
        if layout.item_name:
            labelled = as_text(batch[layout.item_name], batch, layout.item_name)
            _count_labels(labels, codes[-1], labelled.take(used))
        report_progress(f"read {rows:,} rows")
    # Shops reuse the description for remarks such as "damaged", so the commonest one is taken.
    for (code, label), _ in labels.most_common():
        catalogue.names.setdefault(catalogue.items[code], label)
    return Grouped(*_grouped(ids, members, codes), returns, skipped)


def _returned(batch: Batch, column: str | None) -> Array:
    if column is None:
        return np.zeros(len(batch), bool)

    def quantity(cell: str) -> float:
        # Only the sign matters, and 1,000 has the same one whatever its comma means.
        return read_number(cell.replace(",", "").replace(".", "") or cell)[0]

    values, places = read_distinct(batch, column, quantity, np.nan)
    quantities = np.array(values)[places]
    batch.reject(np.isnan(quantities), column, "the quantity is missing")
    return np.asarray(quantities <= 0)


def _count_labels(labels: Counter[tuple[int, str]], codes: Array, cells: pa.Array) -> None:
    texts, places = distinct(cells)
    pairs, counts = np.unique(codes.astype(np.int64) * len(texts) + places, return_counts=True)
    for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True):
        code, place = divmod(pair, len(texts))
        if code >= 0 and (label := texts[place].strip()):
            labels[code, label] += count


def _grouped(ids: list[pa.Array], members: list[Array], codes: list[Array]) -> tuple[Array, Array]:
    """Sort the codes by basket. `members` gives each row's place in its batch's `ids`."""
    bounds = np.cumsum([len(names) for names in ids])
    numbers = _numbered(ids)
    sizes = np.zeros(numbers.max(initial=-1) + 1, np.int64)
    by_batch = np.split(numbers, bounds[:-1])
    for baskets, places in zip(by_batch, members, strict=True):
        np.add.at(sizes, baskets, np.bincount(places, minlength=len(baskets)))
    ends, ordered = sizes.cumsum() - sizes, np.empty(sizes.sum(), np.int32)
    for baskets in by_batch:
        _scatter(baskets[members.pop(0)], codes.pop(0), ends, ordered)
    return sizes, ordered


def _numbered(ids: list[pa.Array]) -> Array:
    """Number ids in order of appearance. Sorting takes a fraction of a hash table's memory."""
    names = pa.concat_arrays(ids)
    ids.clear()
    ranks = pc.rank(names, tiebreaker="dense").to_numpy().astype(np.int32) - 1
    del names
    pa.default_memory_pool().release_unused()
    places = np.arange(len(ranks), dtype=np.int32)
    firsts = np.full(ranks.max(initial=-1) + 1, len(ranks), np.int32)
    np.minimum.at(firsts, ranks, places)
    firsts = firsts[ranks]
    return np.asarray(((firsts == places).cumsum(dtype=np.int32) - 1)[firsts])


@kernel
def _scatter(baskets: Array, codes: Array, ends: Array, ordered: Array) -> None:
    for row in range(len(codes)):
        ordered[ends[baskets[row]]] = codes[row]
        ends[baskets[row]] += 1
