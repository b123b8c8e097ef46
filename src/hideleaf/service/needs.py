"""About how many people each question needs, for a dashboard that has no reports yet.

`forecast` simulates, and takes seconds for each column. This takes the answers to be evenly spread.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from hideleaf.analyst.answers.variables import Answered
from hideleaf.analyst.baskets.estimating import lowest_for_strata
from hideleaf.analyst.distributions.discovery import smallest_share
from hideleaf.analyst.distributions.histograms import distribution_of
from hideleaf.analyst.distributions.marginals import ColumnFit
from hideleaf.analyst.distributions.uncertainty import plausible_shares
from hideleaf.analyst.distributions.variables import Reported, Variable
from hideleaf.analyst.forecasts import rows_for
from hideleaf.core.intervals import Z_95
from hideleaf.core.methods.discover import Discover
from hideleaf.core.plans import PublicPlan

AIM, _FIRST_GUESS = 0.05, 10_000


def people_needed(public: PublicPlan) -> Iterator[tuple[str, int]]:
    """Yield for each column the people who give a share within AIM, or show an item or a string
    that this share of them have."""
    errors: dict[str, Callable[[int], float]] = {}
    for name, channel in public.channels().items():
        variable = Reported.coarse(name, channel)
        errors[name] = partial(_margin, variable, variable.set_size)
    if asked := public.questionnaire:
        for name in asked.columns:
            answered = Answered(name, asked, asked.expected_people(_FIRST_GUESS))
            errors[name] = partial(_margin, answered, answered.members_in_all / _FIRST_GUESS)
    for name, column in public.of_type(Discover).items():
        errors[name] = partial(smallest_share, column.mechanism())
    if public.basket:
        operators = public.basket[1].operators().values()
        strata = dict.fromkeys(operators, 1 / len(operators))
        errors[public.basket[0]] = partial(lowest_for_strata, strata, 1)
    for name, error_at in errors.items():
        yield name, rows_for(error_at, _FIRST_GUESS, AIM)


def _margin(variable: Variable, members_each: float, people: int) -> float:
    """Of the first value's share, or of the share in the lower half of a number's range."""
    axis, even = variable.axis, np.full(variable.states, 1 / variable.states)
    tally = people * members_each * axis.matrix @ even
    if variable.scale is None:
        fit = ColumnFit(None, variable.names, axis, False, even)
        first = distribution_of(fit, tally, people).bins[0]
        return first.interval[1] - first.share
    draws = plausible_shares(tally[None], even[None], axis).plausible[:, 0]
    return Z_95 * float(draws[:, : max(1, variable.ordered // 2)].sum(axis=1).std())
