"""The lowest discoverable support to expect of a plan, before any basket is collected."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from hideleaf.analyst.baskets.estimating import lowest_for_strata
from hideleaf.core.baskets.breach import Suspects, epsilon_for_level, tune_to_level
from hideleaf.core.baskets.operators import Operator
from hideleaf.core.baskets.tuning import TUNED_SIZES, Workload, build, tune
from hideleaf.core.methods.basket import Basket

LEVELS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


@dataclass(frozen=True)
class ForecastAtRows:
    """The lowest discoverable supports at one number of baskets."""

    rows: int
    lowest_discoverable: list[float]


@dataclass(frozen=True)
class ForecastAtBreach:
    """The lowest discoverable supports with the operator retuned to one breach level."""

    breach: float
    epsilon: float | None
    """The epsilon that keeps a 5% prior below `breach`; None where size is revealed."""
    lowest_discoverable: list[float]


@dataclass(frozen=True)
class BasketForecast:
    """What to expect of baskets. Each `lowest_discoverable` is for items, pairs and triples."""

    name: str
    epsilon: float | None
    breach: float
    """The plan's level, or else the most that one report can make of a 5% prior."""
    lowest_discoverable: list[float]
    truncation: list[float] | None
    by_rows: list[ForecastAtRows]
    by_breach: list[ForecastAtBreach]


def forecast_baskets(name: str, column: Basket, rows: int) -> BasketForecast:
    sizes = range(1, min(TUNED_SIZES, column.largest_itemset) + 1)

    def lowest(operators: Mapping[int, Operator], baskets: int) -> list[float]:
        # With no better knowledge, each stated size is taken to be as common as any other.
        known = column.shares or [1 / column.size] * column.size
        shares = {operator: known[m - 1] if m else 1.0 for m, operator in operators.items()}
        return [lowest_for_strata(shares, k, baskets) for k in sizes]

    own = column.operators()
    decade = round(math.log10(rows))
    counts = {10**power for power in range(max(2, decade - 2), decade + 3)} | {rows}
    by_breach = []
    for level in LEVELS:
        epsilon = None if column.reveals_size else epsilon_for_level(level)
        by_breach.append(
            ForecastAtBreach(level, epsilon, lowest(_retuned(column, level, epsilon), rows))
        )
    return BasketForecast(
        name=name,
        epsilon=column.epsilon,
        breach=column.breach or 1 / (1 + math.exp(epsilon_for_level(0.5) - (column.epsilon or 0))),
        lowest_discoverable=lowest(own, rows),
        truncation=truncation(column),
        by_rows=[ForecastAtRows(count, lowest(own, count)) for count in sorted(counts)],
        by_breach=by_breach,
    )


def truncation(column: Basket) -> list[float] | None:
    """Return the share of support that items, pairs and triples lose to cutting, if known."""
    return column.survival and [round(1 - share, 6) for share in column.survival]


def _retuned(column: Basket, level: float, epsilon: float | None) -> dict[int, Operator]:
    if epsilon is None:
        return {
            m: Operator.cut_and_paste(m, *tune_to_level(m, level, Suspects.assumed(m)))
            for m in range(1, column.size + 1)
        }
    settings = tune(column.operator, epsilon, Workload(), column.size)
    return {0: build(column.operator, column.size, epsilon, settings)}
