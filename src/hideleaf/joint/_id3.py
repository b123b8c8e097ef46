"""ID3 on secret shares, for rows that are split between two owners (Lindell and Pinkas 2000).

The tree is public as it grows, so each owner counts its own rows at a node. Only three things are
opened: whether a node is pure, its best column, and a leaf's class.

The best column has the least sum of ±x ln x over its counts, where each x is a + b and the owners
hold a and b. By Frullani's integral, ln x = ∫ (exp(-t) - exp(-x t)) dt / t, so a quadrature gives
ln(a + b) = C - Σ w exp(-a t) exp(-b t). That is one inner product of a vector from each owner,
and C cancels in the sum.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hideleaf.spec.errors import HideleafError
from hideleaf.spec.notices import report_progress

MAX_ROWS = 10_000_000
MAX_NODES = 100_000
TIE_MARGIN = 1e-8
"""A column must beat an earlier one by this gain, in nats, for each position between them."""

_COUNT_BITS = (2 * MAX_ROWS).bit_length()
FRACTION_BITS = 38
_SCORE_BITS = 2 * FRACTION_BITS + _COUNT_BITS + 4
_NODES_PER_BATCH = 512
_COUNTS_PER_BATCH = 1024

# The trapezoid rule in u, where t = exp(u - exp(-u)) / (2 MAX_ROWS).
_STEP = 0.4
_U = np.arange(-3.2, math.log(50 * MAX_ROWS), _STEP)
_T = np.exp(_U - np.exp(-_U)) / (2 * MAX_ROWS)
_ROOT_W = np.sqrt(_STEP * (1 + np.exp(-_U)))


def log_factors(counts: NDArray[Any]) -> NDArray[np.int64]:
    """Return one owner's vector for each count, in fixed point."""
    factors = _ROOT_W * np.exp(-counts[..., None] * _T)
    return np.asarray(np.rint(factors * 2.0**FRACTION_BITS), np.int64)


@dataclass(repr=False)
class _Node:
    rows: NDArray[Any]
    """This party's own rows here. The third party has none."""
    columns: list[int]
    parent_counts: NDArray[Any]
    subtree: dict[str, Any] = field(default_factory=dict)


class TreeBuilder:
    """`codes` has a row of value numbers for each name. The last name is the label."""

    def __init__(
        self, mpc: Any, owners: list[int], values: dict[str, list[str]], codes: list[NDArray[Any]]
    ) -> None:
        self._mpc, self._owners, self._codes = mpc, owners, codes
        self._names, self._values = list(values), list(values.values())
        self._classes = len(self._values[-1])

    async def grow(self, depth: int) -> dict[str, Any]:
        columns = list(range(len(self._names) - 1))
        root = _Node(np.arange(len(self._codes[-1])), columns, np.zeros(self._classes, np.int64))
        level, total = [root], 1
        for reached in range(depth + 1):
            below: list[_Node] = []
            for start in range(0, len(level), _NODES_PER_BATCH):
                nodes = level[start : start + _NODES_PER_BATCH]
                last = reached in (depth, len(columns))
                ends = [True] * len(nodes) if last else await self._are_pure(nodes)
                await self._label([node for node, end in zip(nodes, ends, strict=True) if end])
                inner = [node for node, end in zip(nodes, ends, strict=True) if not end]
                for done, node in enumerate(inner, start + 1):
                    report_progress(f"splitting node {done:,} at depth {reached}")
                    below += self._split(node, await self._best_column(node))
                    if total + len(below) > MAX_NODES:
                        raise HideleafError(
                            f"the tree is over the limit of {MAX_NODES:,} nodes; lower its `depth`"
                        )
            level, total = below, total + len(below)
        return root.subtree

    def _share(self, own: NDArray[Any], bits: int) -> Any:
        """Return each owner's array, secret-shared. The third party's gives only the shape."""
        secret = self._mpc.SecInt(bits).array(own.astype(object))
        return self._mpc.input(secret, senders=self._owners)

    def _class_counts(self, node: _Node) -> NDArray[Any]:
        return np.bincount(self._codes[-1][node.rows], minlength=self._classes)

    async def _are_pure(self, nodes: list[_Node]) -> list[bool]:
        a, b = self._share(np.array([self._class_counts(node) for node in nodes]), 2 * _COUNT_BITS)
        counts = a + b
        sizes = counts.sum(axis=1)
        mixed_pairs = sizes * sizes - (counts * counts).sum(axis=1)
        return list(await self._mpc.np_is_zero_public(mixed_pairs))

    async def _label(self, leaves: list[_Node]) -> None:
        # The parent's counts settle a tie, and so name the class of an empty leaf.
        ranks = [(self._class_counts(leaf) << _COUNT_BITS) + leaf.parent_counts for leaf in leaves]
        step = max(1, _COUNTS_PER_BATCH // self._classes)
        for start in range(0, len(leaves), step):
            a, b = self._share(np.array(ranks[start : start + step]), 2 * _COUNT_BITS + 2)
            best = await self._mpc.output(self._mpc.np_argmax(a + b, axis=1, keepdims=True))
            for leaf, number in zip(leaves[start : start + step], best.ravel(), strict=True):
                leaf.subtree["class"] = self._values[-1][int(number)]

    async def _best_column(self, node: _Node) -> int:
        if len(node.columns) == 1:
            return node.columns[0]
        labels, tables = self._codes[-1][node.rows], []
        for column in node.columns:
            cells = self._codes[column][node.rows].astype(np.int64) * self._classes + labels
            size = len(self._values[column]) * self._classes
            tables.append(np.bincount(cells, minlength=size).reshape(-1, self._classes))
        by_class = np.concatenate(tables)
        counts = np.column_stack([by_class.sum(axis=1), by_class])
        signs = np.array([-1] + [1] * self._classes, object)
        pieces, step = [], max(1, _COUNTS_PER_BATCH // len(signs))
        for start in range(0, len(counts), step):
            own = counts[start : start + step]
            a, b = self._share(own * signs, _SCORE_BITS)
            u, v = self._share(log_factors(own), _SCORE_BITS)
            minus_logs = u.reshape(own.size, 1, -1) @ v.reshape(own.size, -1, 1)
            pieces.append(((a + b) * minus_logs.reshape(own.shape)).sum(axis=1))
            await self._mpc.gather(pieces[-1])
        of_column = np.repeat(np.eye(len(tables), dtype=int), [len(t) for t in tables], axis=1)
        scores = of_column.astype(object) @ self._mpc.np_concatenate(pieces)
        tie_break = len(node.rows) * round(TIE_MARGIN * 4**FRACTION_BITS)
        a, b = self._share(np.arange(len(tables), dtype=object) * tie_break, _SCORE_BITS)
        return node.columns[int(await self._mpc.output(self._mpc.np_argmin(scores + a + b)))]

    def _split(self, node: _Node, column: int) -> list[_Node]:
        codes, counts = self._codes[column][node.rows], self._class_counts(node)
        rest = [other for other in node.columns if other != column]
        children = {
            value: _Node(node.rows[codes == number], rest, counts)
            for number, value in enumerate(self._values[column])
        }
        branches = {value: child.subtree for value, child in children.items()}
        node.subtree |= {"column": self._names[column], "branches": branches}
        return list(children.values())
