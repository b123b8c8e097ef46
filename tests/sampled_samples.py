"""Small plans whose every report can be listed, and each report's chance, from the definitions."""

import itertools
import math
from collections import Counter

import numpy as np
from scipy import stats

from hideleaf.core.plans import read_plan

FALSE_ALARM, PRIME = 1e-6, 251
SMALL = """format = 1
label = "y"
[sampling]
epsilon = {epsilon}
answers = {answers}
questions = [
    {{columns = ["n"], weight = 3, reach = 1}},
    {{columns = ["c"], subset = 2}},
    {{columns = ["*", "y"], weight = 2, subset = 2}},
    {{columns = ["n", "c", "y"], subset = 1}},
]
[columns]
n = {{method = "sample", range = [0, 2], bins = 3, edges = [2]}}
c = {{method = "sample", values = ["a", "b"], missing = true, common = ["b"]}}
y = {{method = "sample", values = ["no", "yes"]}}
"""
ROWS = [
    dict(zip("ncy", cells, strict=True))
    for cells in itertools.product(["0", "1", "7", ""], ["a", "b", ""], ["no", "yes"])
]


def small_plan(epsilon, answers):
    return read_plan(SMALL.format(epsilon=epsilon, answers=answers).encode(), "plan.toml")


def report_chances(row, epsilon, answers):
    """Return the chance of every report under SMALL."""
    odds = math.exp(epsilon / answers)

    def answer(outputs, size, states, start):
        """`states` are equally likely, and each is the set of the outputs that it favours."""
        sets = list(itertools.combinations(range(outputs), size))
        table = np.array([[odds if state & {*each} else 1 for each in sets] for state in states])
        chances = (table / table.sum(axis=1, keepdims=True)).mean(axis=0)
        return {tuple(start + z for z in each): p for each, p in zip(sets, chances, strict=True)}

    bins = [min(2, int(row["n"]))] if row["n"] else [0, 1, 2]
    bands = [bins[0] // 2] if row["n"] else [0, 1]
    c, y = int(row["c"] != "b"), int(row["y"] == "yes")
    questions = [
        answer(5, 1, [{n, n + 1, n + 2} for n in bins], 0),
        answer(3, 2, [{["a", "b", ""].index(row["c"])}], 5),
        answer(4, 2, [{2 * n + y} for n in bands], 8),
        answer(4, 2, [{2 * c + y}], 12),
        answer(8, 1, [{4 * n + 2 * c + y} for n in bands], 16),
    ]
    weights, chances = [3, 1, 2, 2, 1], Counter()
    for order in itertools.permutations(range(5), answers):
        left = [sum(weights) - sum(weights[q] for q in order[:step]) for step in range(answers)]
        drawn = math.prod(weights[q] for q in order) / math.prod(left)
        for parts in itertools.product(*(questions[q].items() for q in sorted(order))):
            chances[sum((part for part, _ in parts), ())] += drawn * math.prod(p for _, p in parts)
    return chances


def loss_of(table):
    """Return the epsilon of a table of chances, which has a row for each true value."""
    table = np.asarray(table)
    assert np.allclose(table.sum(axis=1), 1)
    return np.log(table.max(axis=0) / table.min(axis=0)).max()


def follows(reports, chances):
    seen = Counter(map(tuple, reports))
    due = np.array(list(chances.values())) * seen.total()
    observed = [seen[report] for report in chances]
    return seen.keys() <= chances.keys() and stats.chisquare(observed, due).pvalue > FALSE_ALARM


def slot_chances(epsilon, window):
    """Return the chance of each distance from a hash to the reported slot."""
    odds = np.where(np.arange(PRIME) < window, math.exp(epsilon), 1)
    return odds / odds.sum()


def follows_prefix_hashing(reports, symbols, epsilon, window):
    """Check the length, the coefficients, and the slot given those. `symbols` is the text."""
    reports, count = np.array(reports), len(symbols)
    lengths, slots, coefficients = reports[:, 0], reports[:, 1], reports[:, 2:]
    used = np.arange(count) < lengths[:, None]
    gaps = (slots - coefficients @ symbols) % PRIME
    of_length = [0.75 / (count - 1)] * (count - 1) + [0.25]
    near = slot_chances(epsilon, window)[:window].sum()
    by_length = {
        (length, inside): chance * (near if inside else 1 - near)
        for length, chance in enumerate(of_length, 1)
        for inside in (False, True)
    }
    return (
        not coefficients[~used].any()
        and follows(zip(lengths.tolist(), (gaps < window).tolist(), strict=True), by_length)
        and follows(gaps[:, None].tolist(), _numbered(slot_chances(epsilon, window)))
        and follows(coefficients[used][:, None].tolist(), _numbered([1 / PRIME] * PRIME))
    )


def _numbered(chances):
    return {(number,): chance for number, chance in enumerate(chances)}


PADDED = {
    "": [250, 250, 250, 250],
    " Ab ": [65, 98, 250, 250],
    "e\u0301x": [195, 169, 120, 250],
    "abcd": [97, 98, 99, 249],
    "ab\u00e9": [97, 98, 249, 250],
}
"""Texts, and their symbols at a `max_bytes` of 3."""
