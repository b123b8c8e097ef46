"""Boosted trees as plain arrays, so that a stored model needs no pickle and no LightGBM."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.core.kernels import kernel, unsigned

_TYPES = {
    "roots": np.int32,
    "input": np.int32,
    "left": np.int32,
    "threshold": np.float64,
    "value": np.float64,
}
ROWS_IN_CACHE = 256


@dataclass(frozen=True, repr=False)
class Ensemble:
    roots: Array
    """Each round's first node for each output."""
    input: Array
    """The column that a node tests, or -1 at a leaf."""
    left: Array
    """The child for values up to the threshold. The other child follows it."""
    threshold: Array
    value: Array
    """A leaf's score. Above the leaves, the mean score of the training rows that passed."""

    @classmethod
    def of_lightgbm(cls, dumped: Mapping[str, Any]) -> "Ensemble":
        """Take what `Booster.dump_model` gives, for inputs that are all numbers, none missing."""
        roots, nodes, lefts = [], list[Mapping[str, Any]](), list[int]()
        for tree in dumped["tree_info"]:
            roots.append(len(nodes))
            nodes.append(tree["tree_structure"])
            while len(lefts) < len(nodes):
                node = nodes[len(lefts)]
                lefts.append(len(nodes) if "left_child" in node else 0)
                nodes += [node[side] for side in ("left_child", "right_child") if side in node]
        values = [node.get("leaf_value", 0.0) for node in nodes]
        counts = [node.get("leaf_count", 0) or 1 for node in nodes]
        for place in reversed(range(len(nodes))):
            if left := lefts[place]:
                counts[place] = counts[left] + counts[left + 1]
                share = counts[left] / counts[place]
                values[place] = share * values[left] + (1 - share) * values[left + 1]
        arrays: Sequence[Any] = (
            np.reshape(roots, (-1, dumped["num_tree_per_iteration"])),
            [node.get("split_feature", -1) for node in nodes],
            lefts,
            [node.get("threshold", 0.0) for node in nodes],
            values,
        )
        return cls(*map(np.array, arrays, _TYPES.values()))

    @property
    def tensors(self) -> dict[str, Array]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def is_sound(self, inputs: int) -> bool:
        """The kernels do not check bounds, and would follow a loop for ever."""
        nodes, inner = self.input.size, np.flatnonzero(self.input >= 0)
        return (
            all(each.dtype == _TYPES[name] for name, each in self.tensors.items())
            and all(each.shape == (nodes,) for n, each in self.tensors.items() if n != "roots")
            and self.roots.ndim == 2
            and bool(((self.roots >= 0) & (self.roots < nodes)).all())
            and bool(((self.left[inner] > inner) & (self.left[inner] < nodes - 1)).all())
            and self.input.max(initial=-1) < inputs
        )

    def scores(self, inputs: Array) -> Array:
        scores = np.zeros((len(inputs), self.roots.shape[1]))
        _add_leaves(inputs, self.roots, self.input, self.left, self.threshold, self.value, scores)
        return scores

    def contributions(self, inputs: Array, group_of_input: Array) -> Array:
        """Return what each group of inputs adds to each row's scores, by Saabas's method: a split
        is credited with the change in the mean score that it brings."""
        shares = np.zeros((len(inputs), group_of_input.max() + 1, self.roots.shape[1]))
        nodes = self.input, self.left, self.threshold, self.value
        _add_steps(inputs, self.roots, *nodes, group_of_input, shares)
        return shares


@kernel
def _add_leaves(
    inputs: Array,
    roots: Array,
    tested: Array,
    left: Array,
    threshold: Array,
    value: Array,
    scores: Array,
) -> None:
    for first in range(0, len(inputs), ROWS_IN_CACHE):
        for tree in range(len(roots)):
            for output in range(roots.shape[1]):
                for row in range(first, min(first + ROWS_IN_CACHE, len(inputs))):
                    node = unsigned(roots[tree, output])
                    while tested[node] >= 0:
                        goes_right = inputs[row, unsigned(tested[node])] > threshold[node]
                        node = unsigned(left[node] + goes_right)
                    scores[row, output] += value[node]


@kernel
def _add_steps(
    inputs: Array,
    roots: Array,
    tested: Array,
    left: Array,
    threshold: Array,
    value: Array,
    groups: Array,
    shares: Array,
) -> None:
    for row in range(len(inputs)):
        for tree in range(len(roots)):
            for output in range(roots.shape[1]):
                node = roots[tree, output]
                while tested[node] >= 0:
                    child = left[node] + (inputs[row, tested[node]] > threshold[node])
                    shares[row, groups[tested[node]], output] += value[child] - value[node]
                    node = child
