"""Hide enough further cells of a table that its margins give no hidden cell away.

A hidden figure is safe if a second table of counts agrees with everything shown and differs in
it. One linear program both looks for that table and finds the cheapest cells to hide so that it
exists. In one or two dimensions the constraints are totally unimodular, so its counts are whole.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import linprog

Mask = NDArray[np.bool_]


def complete(
    counts: NDArray[Any], below: int, hidden: Mask, hidden_margins: Sequence[Mask]
) -> Mask:
    """Return `hidden`, which holds the counts under `below`, with its complementary cells.

    `hidden_margins` says what is withheld of the total and then, for two dimensions, of the row
    totals and the column totals.
    """
    cells = np.arange(counts.size).reshape(counts.shape)
    members = [cells.ravel(), *([*cells, *cells.T] if counts.ndim == 2 else [])]
    margins = np.array([np.isin(cells.ravel(), each) for each in members], float)
    withheld = np.concatenate(hidden_margins)
    flat, hidden = counts.ravel(), hidden.ravel().copy()
    # The first three attackers know every margin. The first also knows which cells are small, and
    # the second which are empty: 15 = 10 + 3 + x + y gives x and y away if neither can be 0. The
    # last knows only what is shown, and must not learn a withheld margin either.
    attackers = [
        _Attacker(flat, margins, may_rise=flat != below - 1, may_fall=(flat > 0) & (flat != below)),
        _Attacker(flat, margins, may_rise=flat > 0, may_fall=flat > 1),
        _Attacker(flat, margins, may_rise=flat >= 0, may_fall=flat > 0),
        _Attacker(flat, margins[~withheld], may_rise=flat >= 0, may_fall=flat > 0),
    ]
    for margin in margins[withheld]:
        attackers[-1].protect(margin, hidden)
    while pending := [(a, i) for a in attackers for i in np.flatnonzero(hidden & ~a.settled)]:
        for attacker, cell in pending:
            if not attacker.settled[cell]:
                attacker.protect(cells.ravel() == cell, hidden)
                attacker.settled[cell] = True
    return hidden.reshape(counts.shape)


class _Attacker:
    """Knows some margins, and cannot rule out that certain cells are one higher or lower."""

    def __init__(
        self, counts: NDArray[Any], known: NDArray[Any], *, may_rise: Mask, may_fall: Mask
    ) -> None:
        self._counts, self._known = counts, sparse.csr_array(known)
        # The unknowns are each cell's rise, and then its fall.
        self._limits = np.column_stack([np.zeros(2 * len(counts)), np.r_[may_rise, may_fall]])
        self.settled = ~(may_rise | may_fall)

    def protect(self, figure: NDArray[Any], hidden: Mask) -> None:
        """Hide the cells of the cheapest change that keeps the known margins and moves `figure`."""
        size = len(hidden)
        cost = np.where(hidden, 0, 1 + np.log1p(self._counts))
        rules = sparse.vstack([self._known, sparse.csr_array(figure[None].astype(float))])
        best, least = np.zeros(size), math.inf
        for direction in (1, -1):
            found = linprog(
                np.r_[cost, cost],
                A_eq=sparse.hstack([rules, -rules]),
                b_eq=np.r_[np.zeros(rules.shape[0] - 1), direction],
                bounds=self._limits,
                method="highs-ds",
            )
            if found.success and found.fun < least:
                best, least = found.x[:size] - found.x[size:], found.fun
            if least < 0.5:
                break
        moved = np.abs(best) > 1e-6
        hidden |= moved
        self.settled |= moved
