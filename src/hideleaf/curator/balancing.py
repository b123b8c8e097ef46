"""Draw a column so that its table with each earlier column is close to the expected one.

Independent draws would add about as much sampling error as the real rows have themselves.
"""

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.core.kernels import kernel

MAX_COLUMNS = 24
# What one row of shortfall adds to a value's log odds.
PULL = 0.15


def balanced_draw(
    odds: Array, kinds: Array, earlier: Array, generator: np.random.Generator
) -> Array:
    """Draw for each row from the `odds` of its kind. `earlier` has its bins in other columns."""
    cells = np.pad(earlier[:, :MAX_COLUMNS], ((0, 0), (1, 0))).astype(np.int64)
    sizes = cells.max(axis=0, initial=0) + 1
    shares = (odds / odds.sum(axis=1, keepdims=True)).astype(np.float32)
    shortfalls, drawn = (
        np.zeros((sizes.sum(), odds.shape[1]), np.float32),
        np.zeros(len(kinds), int),
    )
    cells = np.ascontiguousarray(cells + sizes.cumsum() - sizes)
    _draw(
        shares, kinds.astype(np.int64), cells, generator.random(len(kinds)), PULL, shortfalls, drawn
    )
    return drawn


@kernel
def _draw(
    shares: Array,
    kinds: Array,
    cells: Array,
    coins: Array,
    pull: float,
    shortfalls: Array,
    drawn: Array,
) -> None:
    values = shares.shape[1]
    owed, ends = np.zeros(values, np.float32), np.zeros(values)
    for row in range(len(kinds)):
        own = shares[kinds[row]]
        owed[:] = 0
        for cell in cells[row]:
            for value in range(values):
                owed[value] += shortfalls[cell, value]
                shortfalls[cell, value] += own[value]
        total = 0.0
        for value in range(values):
            # Like an exponential, this rises and stays positive, but it is cheap.
            lean = pull * owed[value]
            total += own[value] * (1 + lean if lean > 0 else 1 / (1 - lean))
            ends[value] = total
        value = 0
        while value < values - 1 and ends[value] <= coins[row] * total:
            value += 1
        drawn[row] = value
        for cell in cells[row]:
            shortfalls[cell, value] -= 1
