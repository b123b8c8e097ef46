"""CART on secret shares (Breiman et al. 1984), for rows that are split between two owners.

The tree is public as it grows, so each owner counts its own rows at a node. Only two things are
opened: which test a node takes, if any, and each class's share of a leaf in whole percents.

The best test has the least Gini impurity, and so the greatest Σ l²/L + Σ r²/R, where l and r are
the classes' counts on its two sides, and L and R their totals. That is a fraction of whole numbers.
Fractions are compared by cross-multiplying, so the choice is exact, and a tie goes to the earlier.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hideleaf.joint._id3 import MAX_ROWS
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.notices import report_progress

_COUNT_BITS = (2 * MAX_ROWS).bit_length() + 1
# A numerator is at most n³/4, and a denominator n²/4.
_PRODUCT_BITS = ((2 * MAX_ROWS) ** 5 // 16).bit_length() + 1
_SHARES_PER_BATCH = 1 << 17


@dataclass(repr=False)
class _Subtree:
    rows: NDArray[Any]
    """This party's own rows here. The third party has none."""
    node: dict[str, Any] = field(default_factory=dict)


class CartBuilder:
    """A category's codes are places in its `values`, and a number's count the `edges` at or below
    it. The last name in `codes` is the label."""

    def __init__(
        self,
        mpc: Any,
        owners: list[int],
        codes: Mapping[str, NDArray[Any]],
        values: Mapping[str, Sequence[str]],
        edges: Mapping[str, Sequence[float]],
        min_rows: int,
    ) -> None:
        self._mpc, self._owners, self._min_rows = mpc, owners, min_rows
        *columns, label = codes
        self._codes, self._labels, self._classes = codes, codes[label], values[label]
        self._levels = {name: edges[name] if name in edges else values[name] for name in columns}
        self._numbers = set(edges)
        self._tests = [(name, at) for name in columns for at in range(len(self._levels[name]))]
        self._secret = mpc.SecInt(_PRODUCT_BITS).array
        shares_per_test = _PRODUCT_BITS + 2 * _COUNT_BITS + 8 * len(self._classes)
        self._tests_per_batch = max(1, _SHARES_PER_BATCH // shares_per_test)

    async def grow(self, depth: int) -> dict[str, Any]:
        root = _Subtree(np.arange(len(self._labels)))
        level, leaves = [root], []
        step = max(1, self._tests_per_batch // max(1, len(self._tests)))
        for reached in range(depth):
            below: list[_Subtree] = []
            for start in range(0, len(level), step):
                report_progress(
                    f"splitting node {start + 1:,} of {len(level):,} at depth {reached}"
                )
                batch = level[start : start + step]
                for subtree, test in zip(batch, await self._best_tests(batch), strict=True):
                    if test < 0:
                        leaves.append(subtree)
                    else:
                        below += self._split(subtree, *self._tests[test])
            level = below
        leaves, step = leaves + level, max(1, self._tests_per_batch // len(self._classes))
        for start in range(0, len(leaves), step):
            await self._label(leaves[start : start + step])
        return root.node

    def _pooled(self, own: NDArray[Any]) -> Any:
        """Return the sum of the owners' counts, in shares. The third party's gives only a shape."""
        first, second = self._mpc.input(self._secret(own.astype(object)), senders=self._owners)
        return first + second

    def _totals(self, subtrees: Sequence[_Subtree]) -> Any:
        count = len(self._classes)
        own = [np.bincount(self._labels[each.rows], minlength=count) for each in subtrees]
        return self._pooled(np.array(own))

    def _passing(self, subtree: _Subtree) -> NDArray[Any]:
        """Count this party's rows of each class that pass each test."""
        labels, count = self._labels[subtree.rows], len(self._classes)
        tables = []
        for name, levels in self._levels.items():
            cells = self._codes[name][subtree.rows].astype(np.int64) * count + labels
            table = np.bincount(cells, minlength=(len(levels) + 1) * count).reshape(-1, count)[:-1]
            tables.append(table.cumsum(axis=0) if name in self._numbers else table)
        return np.concatenate(tables)

    async def _best_tests(self, subtrees: Sequence[_Subtree]) -> list[int]:
        """Return each node's best test, or -1 if none is better than a leaf."""
        mpc, totals = self._mpc, self._totals(subtrees).reshape(len(subtrees), 1, -1)
        passing = np.array([self._passing(each) for each in subtrees])
        best = self._entries((totals * totals).sum(axis=2), totals.sum(axis=2), -1)
        for start in range(0, len(self._tests), self._tests_per_batch):
            left = self._pooled(passing[:, start : start + self._tests_per_batch])
            sides = mpc.np_stack([left, totals - left])
            sizes, squares = sides.sum(axis=3), (sides * sides).sum(axis=3)
            enough = 1 - mpc.np_sgn(sizes - self._min_rows, l=_COUNT_BITS, LT=True)
            allowed = enough[0] * enough[1]
            # A test that leaves too few rows on a side scores 0, over something that is not 0.
            numerators = allowed * (squares[0] * sizes[1] + squares[1] * sizes[0])
            entries = self._entries(numerators, sizes[0] * sizes[1] + 1 - allowed, start)
            best = self._winners(mpc.np_concatenate([best, entries], axis=2))
            await mpc.gather(best)
        return [int(test) for test in (await mpc.output(best[2])).ravel()]

    def _entries(self, numerators: Any, denominators: Any, first: int) -> Any:
        """Stack each node's fractions with the numbers of their tests."""
        nodes, tests = numerators.shape
        numbers = np.tile(np.arange(first, first + tests, dtype=object), (nodes, 1))
        return self._mpc.np_stack([numerators, denominators, self._secret(numbers)])

    def _winners(self, entries: Any) -> Any:
        """Play neighbours against each other until each node has one left. No result is opened."""
        while (count := entries.shape[2]) > 1:
            bye = count % 2
            early, late = entries[:, :, bye::2], entries[:, :, bye + 1 :: 2]
            is_beaten = self._mpc.np_sgn(early[0] * late[1] - late[0] * early[1], LT=True)
            winners = early + (late - early) * is_beaten
            entries = self._mpc.np_concatenate([entries[:, :, :1]] * bye + [winners], axis=2)
        return entries

    def _split(self, subtree: _Subtree, name: str, at: int) -> list[_Subtree]:
        codes, is_number = self._codes[name][subtree.rows], name in self._numbers
        passes = codes <= at if is_number else codes == at
        yes, no = _Subtree(subtree.rows[passes]), _Subtree(subtree.rows[~passes])
        test = {"below" if is_number else "equals": self._levels[name][at]}
        subtree.node |= {"column": name, **test, "yes": yes.node, "no": no.node}
        return [yes, no]

    async def _label(self, leaves: Sequence[_Subtree]) -> None:
        """Find each percent by bisection, whose answers are just that percent's binary digits."""
        counts = self._totals(leaves)
        sizes, percents = counts.sum(axis=1).reshape(-1, 1), np.zeros(counts.shape, np.int64)
        for power in reversed(range(7)):
            surplus = counts * 100 - sizes * (percents + (1 << power)).astype(object)
            is_short = self._mpc.np_sgn(surplus, l=_COUNT_BITS + 7, LT=True)
            percents += (1 - np.array(await self._mpc.output(is_short), np.int64)) << power
        if percents.max() > 100:
            raise HideleafError("every row of both owners was skipped; check the tables")
        for leaf, own in zip(leaves, percents, strict=True):
            # What rounding down took away is shared out evenly, so that no class is impossible.
            weights = own + 1 / len(own)
            chances = (weights / weights.sum()).tolist()
            leaf.node["class"] = self._classes[int(own.argmax())]
            leaf.node["probabilities"] = dict(zip(self._classes, chances, strict=True))
