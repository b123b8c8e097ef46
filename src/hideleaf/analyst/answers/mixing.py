"""Fit a mixture of products of histograms to cross-tables, by penalized least squares.

Each component's log shares depart from everyone's under a Gaussian prior, so components differ only
as far as the tables show that columns go together.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hideleaf.analyst.answers.shrinking import likely_shares
from hideleaf.analyst.answers.tables import CrossTables
from hideleaf.analyst.distributions.mixture import Mixture
from hideleaf.analyst.distributions.variables import Variable
from hideleaf.core.arrays import Array

# Prior standard deviations of a log share: of everyone's around its first estimate, of a
# component's around that, and of a component's own weight.
COMMON_SD, COMPONENT_SD, WEIGHT_SD = 0.5, 2.0, 1.0
MAX_STEPS = 300


@dataclass(frozen=True, repr=False)
class _Stack:
    """Tables padded to one shape of three axes. An axis that a table lacks has the last variable,
    a dummy of one state."""

    variables: Array
    shares: Array
    weights: Array


class TableMixer:
    def __init__(self, variables: Sequence[Variable], tables: CrossTables, components: int) -> None:
        self._variables, self._components = variables, components
        places = {each.name: place for place, each in enumerate(variables)}
        self._start = np.full(
            (len(variables) + 1, 1, max(each.states for each in variables)), -np.inf
        )
        self._start[-1, 0, 0] = 0
        for place, each in enumerate(variables):
            shares = likely_shares(tables.of(each.name), (each.states, each.ordered))
            self._start[place, 0, : each.states] = np.log(shares)
        by_arity = defaultdict(list)
        for table in tables.tables:
            if names := [name for name in table.columns if name in places]:
                by_arity[len(names)].append(table.summed_to(names))
        self._stacks = []
        for arity, alike in by_arity.items():
            shape = *np.max([each.shares.shape for each in alike], axis=0), *[1] * (3 - arity)
            stack = _Stack(
                np.full((len(alike), 3), len(variables)), *np.zeros((2, len(alike), *shape))
            )
            for row, table in enumerate(alike):
                cells: Any = row, *map(slice, table.shares.shape), *[0] * (3 - arity)
                stack.variables[row, :arity] = [places[name] for name in table.columns]
                stack.shares[cells], stack.weights[cells] = table.shares, 1 / table.variances
            self._stacks.append(stack)
        self.size = self._start.size * (components + 1) + components

    def fit(
        self, start: Array, generator: np.random.Generator | None = None
    ) -> tuple[float, Array]:
        """Return the least penalized error, and its standardized parameters. With `generator`,
        the tables and the prior's centre get fresh noise, so that fits vary like a posterior."""
        from scipy import optimize

        targets, centre = [stack.shares for stack in self._stacks], np.zeros(self.size)
        if generator:
            centre = generator.standard_normal(self.size)
            targets = [
                stack.shares
                + generator.standard_normal(stack.shares.shape) / np.sqrt(stack.weights + 1e-9)
                for stack in self._stacks
            ]

        def penalized(flat: Array) -> tuple[float, Array]:
            error, gradient = self._error(flat, targets)
            return error + float((flat - centre) @ (flat - centre)) / 2, gradient + flat - centre

        options = {"maxiter": MAX_STEPS}
        found = optimize.minimize(penalized, start, jac=True, method="L-BFGS-B", options=options)
        return float(found.fun), found.x

    def mixture(self, flat: Array) -> Mixture:
        weights, shares = self._shares(flat)
        tables = [
            own[None, :, : each.states] for own, each in zip(shares, self._variables, strict=False)
        ]
        return Mixture(weights[None], tables)

    def _shares(self, flat: Array) -> tuple[Array, Array]:
        from scipy.special import softmax

        count = self._components
        parts = flat[count:].reshape(len(self._start), count + 1, -1)
        logs = self._start + COMMON_SD * parts[:, :1] + COMPONENT_SD * parts[:, 1:]
        return softmax(WEIGHT_SD * flat[:count]), softmax(logs, axis=2)

    def _error(self, flat: Array, targets: Sequence[Array]) -> tuple[float, Array]:
        weights, shares = self._shares(flat)
        error, pulls = 0.0, np.zeros(shares.shape)
        of_weights = np.zeros(len(weights))
        for stack, target in zip(self._stacks, targets, strict=True):
            count, *sizes = target.shape
            a, b, c = (shares[stack.variables[:, axis], :, : sizes[axis]] for axis in range(3))
            pairs = (a[..., None] * b[:, :, None]).reshape(count, len(weights), -1)
            gaps = (pairs.swapaxes(1, 2) @ (c * weights[:, None])).reshape(target.shape) - target
            slopes = (gaps * stack.weights).reshape(count, -1, sizes[2])
            error += float(gaps.ravel() @ slopes.ravel()) / 2
            on_pairs = (c @ slopes.swapaxes(1, 2)).reshape(count, len(weights), *sizes[:2])
            on_c = pairs @ slopes
            on_a, on_b = (
                (on_pairs * b[:, :, None]).sum(axis=3),
                (on_pairs * a[..., None]).sum(axis=2),
            )
            of_weights += (on_c * c).sum(axis=(0, 2))
            for axis, pull in enumerate((on_a, on_b, on_c)):
                np.add.at(pulls[..., : sizes[axis]], stack.variables[:, axis], pull)
        on_logs = weights[:, None] * shares * (pulls - (pulls * shares).sum(axis=2, keepdims=True))
        parts = np.hstack([COMMON_SD * on_logs.sum(axis=1, keepdims=True), COMPONENT_SD * on_logs])
        on_weights = WEIGHT_SD * weights * (of_weights - weights @ of_weights)
        return error, np.append(on_weights, parts)
