"""A tree as rules that a person can read."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from hideleaf.analyst.distributions.trees import LEAF, Forest
from hideleaf.analyst.distributions.variables import Variable
from hideleaf.core.arrays import Array


def rules_of(tree: Forest, variables: Sequence[Variable], classes: Sequence[str]) -> list[str]:
    """Return one rule for each branch whose leaves agree, the most used first."""
    verdicts = tree.values.argmax(axis=1)
    for node in np.flatnonzero(tree.variable != LEAF)[::-1]:
        first, second = verdicts[tree.left[node] : tree.left[node] + 2]
        verdicts[node] = first if first == second else -1

    def branches(node: int, allowed: Mapping[int, Array]) -> Iterator[tuple[float, str]]:
        if (verdict := verdicts[node]) >= 0:
            tests = " and ".join(_test(variables[index], mask) for index, mask in allowed.items())
            figures = f"{tree.values[node, verdict]:.0%} sure; {tree.shares[node]:.1%} of rows"
            opening = f"if {tests} then" if tests else "always"
            yield tree.shares[node], f"{opening} {classes[verdict]} ({figures})"
            return
        index = tree.variable[node]
        for side in (0, 1):
            mask = (tree.goes_right[node, : variables[index].states] == side) & allowed.get(
                index, True
            )
            yield from branches(tree.left[node] + side, {**allowed, index: mask})

    return [rule for _, rule in sorted(branches(0, {}), reverse=True)]


def _test(variable: Variable, allowed: Array) -> str:
    name, named = variable.name, allowed[variable.ordered :]
    if (scale := variable.scale) is None:
        inside = 2 * named.sum() <= len(named)
        values = [
            value for value, chosen in zip(variable.names, named, strict=True) if chosen == inside
        ]
        if len(values) == 1:
            return f"{name} is {'' if inside else 'not '}{values[0]}"
        return f"{name} is {'one' if inside else 'none'} of {{{', '.join(values)}}}"
    bins = np.flatnonzero(allowed[: variable.ordered])
    if not len(bins):
        return f"{name} is missing"
    low, high = (
        scale.show(math.ceil(edge) if scale.whole else edge)
        for edge in scale.edges[[bins[0], bins[-1] + 1]]
    )
    if bins[-1] == len(scale) - 1:
        test = f"{name} >= {low}" if bins[0] else f"{name} is not missing"
    else:
        test = f"{low} <= {name} < {high}" if bins[0] else f"{name} < {high}"
    return f"({test} or is missing)" if named.any() else test
