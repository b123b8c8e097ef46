"""The error to expect from a column's channel, found by simulating its collection."""

import numpy as np

from hideleaf.analyst.distributions.iteration import reconstruct
from hideleaf.analyst.distributions.variables import Variable
from hideleaf.core.arrays import Array
from hideleaf.core.parallel import one_blas_thread, ordered_map

NUMBER_RUNS, SAMPLED_RUNS, CATEGORY_CELLS = 18, 4, 2000


@one_blas_thread()
def expected_errors(
    variable: Variable, rows: int, shares: Array | None, members: float | None = None
) -> dict[str, float]:
    """Return, for a category, the root mean square error of a share; and for a number the mean
    Wasserstein-1 distance and the root mean square error of the mean.

    Without `shares`, the truth is drawn from a few shapes that are common in real data. For a
    sampled column, `members` is the size of its tally.
    """
    scale = variable.scale

    def errors(run: int) -> Array:
        generator = np.random.default_rng(run)
        truth = generator.multinomial(rows, _usual(variable, run) if shares is None else shares)
        if members:
            tally = generator.poisson(members * variable.axis.matrix @ truth / rows)
        else:
            tally = _reported(variable, truth, generator)
        found = reconstruct(tally[None], variable.axis)[0][0]
        if scale is None:
            return np.asarray(found - truth / rows)
        found, counts = found[: len(scale)], truth[: len(scale)] + 1e-9
        return np.asarray(found / found.sum() - counts / counts.sum())

    runs = NUMBER_RUNS if scale else min(200, max(4, CATEGORY_CELLS // variable.states))
    runs = min(runs, SAMPLED_RUNS) if members else runs
    gaps = np.array(list(ordered_map(errors, range(runs))))
    if scale is None:
        return {"error": float(np.sqrt((gaps**2).mean()))}
    distances = abs(gaps.cumsum(axis=1)[:, :-1]) @ np.diff(scale.centres)
    mean_error = np.sqrt(((gaps @ scale.centres) ** 2).mean())
    return {"error": float(distances.mean()), "mean_error": float(mean_error)}


def _reported(variable: Variable, truth: Array, generator: np.random.Generator) -> Array:
    chances = variable.axis.matrix.T
    if variable.set_size > 1:
        # Counts are drawn independently, since a share depends only on its own count's marginal.
        holds = (chances * variable.set_size).clip(0, 1)
        tally = generator.binomial(truth[:, None], holds).sum(axis=0)
        shortfall = truth.sum() * variable.set_size - tally.sum()
        return np.asarray(tally + shortfall / len(tally)).clip(min=0)
    return np.asarray(generator.multinomial(truth, chances / chances.sum(1, keepdims=True)).sum(0))


def _usual(variable: Variable, run: int) -> Array:
    """Return Zipf's law for a category; for a number a bell, a skewed bell, or two humps."""
    if not variable.ordered:
        shares = 1 / np.arange(1, variable.states + 1)
    else:
        places = (np.arange(variable.ordered) + 0.5) / variable.ordered

        def hump(centre: float, width: float) -> Array:
            return np.asarray(np.exp(-(((places - centre) / width) ** 2) / 2))

        shapes = (
            hump(0.5, 0.15),
            places * np.exp(-places / 0.15),
            2 * hump(0.2, 0.07) + hump(0.55, 0.1),
        )
        shape = shapes[run % len(shapes)]
        shares = np.append(shape / shape.sum(), [0.05] * len(variable.names))
    return np.asarray(shares / shares.sum())
