"""How many of a person's rows count in one aggregate, and which."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from hideleaf.core.arrays import Array
from hideleaf.core.mechanisms import randomness
from hideleaf.guard._expressions import Calculator, Expression, Vocabulary
from hideleaf.guard._noise import with_noise
from hideleaf.guard._policy import Policy
from hideleaf.guard._statement import Aggregate, Statement

SURVEY_SHARE = Fraction(1, 10)
TOTALS = "count", "distinct", "people", "sum"


@dataclass(frozen=True)
class Bound:
    rows_each: int
    epsilon: Fraction
    """What is left for the aggregate itself."""
    survey_epsilon: Fraction = Fraction(0)
    """What it costs to see how many rows people have, where nothing public tells."""


def public_bound(
    policy: Policy, statement: Statement, aggregate: Aggregate, groups: float, price: Fraction
) -> Bound:
    most = _most_rows(policy, statement.where) if policy.person else 1
    most = min(most, groups) if aggregate.function == "people" else most
    if most <= (cap := policy.rows_per_person or 1):
        return Bound(max(1, int(most)), price)
    return Bound(cap, price * (1 - SURVEY_SHARE), price * SURVEY_SHARE)


def _most_rows(policy: Policy, where: Expression | None) -> float:
    tests = where.terms("AND") if where else ()
    each = [_most_values(policy, name, tests) for name in policy.one_row_per or ()]
    return math.prod(max(1, count) for count in each) if each else math.inf


def _most_values(policy: Policy, name: str, tests: tuple[Expression, ...]) -> float:
    """Return how many values of a column can pass the tests."""
    column = Expression("COLUMN", policy.columns[name].kind, value=name)
    own = [t for t in tests if {x for x in t.parts() if x.operation == "COLUMN"} == {column}]
    for choices in (test.terms("OR") for test in own):
        if all(
            each.operation == "="
            and each.arguments[0] == column
            and each.arguments[1].operation == "VALUE"
            for each in choices
        ):
            return len(choices)
    if not (keys := policy.columns[name].group_keys):
        return math.inf
    words = Vocabulary()
    values = Calculator(lambda _: words.encode(keys), len(keys), words)
    return int(np.all([np.ones(len(keys), bool), *(values(t) == 1 for t in own)], axis=0).sum())


def survey(people: Array, bound: Bound, may_lower: bool) -> tuple[int, float]:
    """Return a bound, and the share of people whom it cuts if that is clearly above 0.

    `people` has the person of each chosen row. A person adds 1 to one class of a histogram.
    """
    cap = bound.rows_each
    tops = [*(2**n for n in range(cap.bit_length()) if may_lower and 2**n < cap), cap]
    sizes = np.bincount(people)
    classes = np.bincount(np.searchsorted(tops, sizes[sizes > 0]), minlength=len(tops) + 1)
    noisy, scale = with_noise(classes, 1, bound.survey_epsilon)
    if noisy[-1] > max(4 * scale, sum(noisy) / 100):
        return cap, noisy[-1] / max(noisy[-1], sum(noisy))
    for place, top in enumerate(tops[:-1]):
        # Only a cliff lowers the bound: many people in this class, and none to be seen above it.
        above = noisy[place + 1 :]
        unseen = min(2 * scale * math.sqrt(2 * len(above)), noisy[place] / 8)
        if noisy[place] >= 10 * scale and sum(above) <= unseen:
            return top, 0.0
    return cap, 0.0


def at_most(rows_each: int, person: Array, chosen: Array) -> Array:
    """Keep so many of each person's chosen rows, at random, whatever rows other people have."""
    order = np.lexsort((randomness.words64(len(person)), ~chosen, person))
    people, kept = person[order], chosen.copy()
    kept[order[rows_each:]] &= people[rows_each:] != people[:-rows_each]
    return kept
