"""Arrays of tokens, as releases hold them."""

import numpy as np
import pyarrow as pa

from hideleaf.core.arrays import Array


def merge_rare(cells: pa.Array, known: Array, marker: int) -> pa.Array:
    """Replace each token that is not among `known`, which is sorted."""
    if pa.types.is_list(cells.type):
        words = merge_rare(cells.flatten(), known, marker).to_numpy()
        return token_lists(cells.value_parent_indices().to_numpy(), words, len(cells))
    tokens = cells.to_numpy()
    wide = tokens.astype(np.uint64)
    found = known.searchsorted(wide, "right") > known.searchsorted(wide)
    return pa.array(np.where(found, tokens, tokens.dtype.type(marker)))


def token_lists(rows: Array, tokens: Array, count: int) -> pa.Array:
    """Sorting by token hides the order of the words, and dropping repeats hides their counts."""
    order = np.lexsort((tokens, rows))
    rows, tokens = rows[order], tokens[order]
    fresh = np.ones(len(rows), bool)
    fresh[1:] = (rows[1:] != rows[:-1]) | (tokens[1:] != tokens[:-1])
    starts = rows[fresh].searchsorted(np.arange(count + 1)).astype(np.int32)
    return pa.ListArray.from_arrays(starts, tokens[fresh])
