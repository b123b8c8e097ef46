"""Mine clear baskets on a cluster. Each size of itemset takes one more reading of the files."""

import numpy as np
import pyarrow as pa

from hideleaf.analyst.baskets.exact import Count, ExactItemsets, item_counts, search_exactly
from hideleaf.core.arrays import Array
from hideleaf.core.baskets.reader import BasketReader
from hideleaf.owner.sources import Source
from hideleaf.workers.cluster import by_file
from hideleaf.workers.tasks import Workers


def mine_files(
    workers: Workers, source: Source, reader: BasketReader, min_support: float, max_size: int | None
) -> ExactItemsets:
    """`reader` has found the layout. It is left with the items and counts of all the files."""
    reader.require_baskets_within_files()
    layout, options, items = reader.layout, reader.options, reader.catalogue.items

    def first_reading(file: Source) -> tuple[list[str], Array, int, int, int, int]:
        own = BasketReader(file.parts(), layout, options)
        counts = item_counts(list(own.blocks()))
        return own.catalogue.items, counts, own.baskets, own.skipped, own.blanks, own.unmarked

    totals = np.zeros(1, np.int64)
    for spellings, counts, baskets, skipped, blanks, unmarked in by_file(
        workers, source, first_reading
    ):
        codes = reader.catalogue.encode(pa.array(spellings, pa.string()))[: len(counts)]
        totals = np.pad(totals, (0, max(0, len(items) - len(totals))))
        totals[codes] += counts[: len(codes)]
        reader.baskets += baskets
        reader.skipped += skipped
        reader.blank_lines += blanks
        reader.unmarked += unmarked

    def total(count: Count) -> Array:
        def in_file(file: Source) -> Array:
            return count(list(BasketReader(file.parts(), layout, options, items).blocks()))

        return np.asarray(sum(each.astype(np.int64) for each in by_file(workers, source, in_file)))

    return search_exactly(total, reader.baskets, totals, min_support, max_size)
