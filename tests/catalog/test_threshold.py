"""The threshold algorithm against an exhaustive search in plain Python."""

import itertools
import math
import random
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from hideleaf import catalog
from hideleaf.catalog._matching import assign, pair_cost
from hideleaf.catalog._ranking import Ranking
from hideleaf.catalog._threshold import walk

VALUES = ["0", "1", "2", "2", "2.1", "5", "5", "10", "-2", "-5", "500", "2000", "0.002"]
UNITS = ["", "", "V", "mV", "kg", "g", "GB", "k"]
WORDS = ["", "", " ram", " ssd", " weight", " input"]


def random_document(generator):
    def item():
        value, unit = generator.choice(VALUES), generator.choice(UNITS)
        kinds = [value + unit] * 6 + [f"{value}~{generator.choice(VALUES)}{unit}", "ab500"]
        return generator.choice(kinds) + generator.choice(WORDS)

    return ", ".join(["item", *(item() for _ in range(generator.randrange(5)))])


@pytest.fixture(scope="module")
def indexes(tmp_path_factory):
    opened = []
    for seed, size in enumerate([3, 12, 40, 90, 5000]):
        generator, path = random.Random(seed), tmp_path_factory.mktemp("random") / "index"
        catalog.index([{"text": random_document(generator)} for _ in range(size)], output=path)
        opened.append(catalog.Index(path))
    yield opened
    for index in opened:
        index.close()


def exhaustive(numbers, terms, k, p):
    scored = []
    for first, stop in itertools.pairwise(numbers.offsets):
        slots = numbers.slots[first:stop].view(np.recarray)
        options = [
            [(place, cost) for place, slot in enumerate(slots)
             if (cost := pair_cost.py_func(term, slot, 0.0)) < math.inf]
            + [(None, 0.0)] * (not term.is_condition)
            for term in terms.view(np.recarray)
        ]  # fmt: skip
        ways = [
            (len(way) - len(used), sum(cost**p for _, cost in way) ** (1 / p))
            for way in itertools.product(*options)
            if (used := [place for place, _ in way if place is not None])
            and len(set(used)) == len(used)
        ]
        scored += sorted(ways)[:1]
    return [distance for missing, distance in sorted(scored)[:k] if missing == min(scored)[0]]


def fresh_ranking(index, query, k, p):
    terms, visited = index._parse(query).terms, np.zeros(len(index) // 8 + 1, np.uint8)
    return Ranking(index._stored.numbers, terms, k, p, visited, len(terms) - 1)


def scan(ranking, lists):
    ranking.offer(np.arange(len(ranking.numbers), dtype=np.uint32))


def distances(ranking):
    return [best.score ** (1 / ranking.p) for best in ranking.best()]


a_term = st.tuples(
    st.sampled_from([""] * 8 + ["<", ">=", "1-"]),
    st.sampled_from([*VALUES, "1.9", "7"]),
    st.sampled_from(UNITS),
    st.sampled_from(WORDS),
).map("".join)
queries = st.lists(a_term, min_size=1, max_size=4).map(", ".join)
norms = st.sampled_from([1.0, 1.0, 2.0, 3.5])


@settings(max_examples=250)
@given(st.integers(0, 3), queries, st.integers(1, 12), norms)
def test_the_walk_finds_the_distances_of_an_exhaustive_search(indexes, which, query, k, p):
    index = indexes[which]
    ranking = fresh_ranking(index, query, k, p)
    walk(ranking, index._stored.lists, stride=1)
    expected = exhaustive(index._stored.numbers, ranking.terms, k, p)
    assert distances(ranking) == pytest.approx(expected, rel=1e-12, abs=0)


@settings(max_examples=600)
@given(queries, st.integers(1, 40), norms)
def test_a_search_equals_a_scan_to_the_last_bit(indexes, query, k, p):
    index = indexes[-1]
    result = index.search(query, k=k, p=p)
    with mock.patch("hideleaf.catalog._finding.walk", scan):
        scanned = index.search(query, k=k, p=p)
    assert [hit.distance for hit in result.hits] == [hit.distance for hit in scanned.hits]


def test_the_walk_scores_few_documents(tmp_path):
    rows = np.random.default_rng(0).uniform(1, 1000, (20_000, 3)).round(2)
    catalog.index({"text": [" ".join(map(str, row)) for row in rows]}, output=tmp_path / "i")
    with catalog.Index(tmp_path / "i") as index:
        ranking = fresh_ranking(index, "300 700", 10, 1.0)
        walk(ranking, index._stored.lists)
    costs = np.abs(rows[:, None, :] - [[300], [700]]) / [[300], [700]]
    expected = sorted(each[linear_sum_assignment(each)].sum() for each in costs)[:10]
    assert distances(ranking) == pytest.approx(expected)
    assert np.bitwise_count(ranking.visited).sum() < 2000


def test_assignment_agrees_with_scipy():
    generator = np.random.default_rng(1)
    for _ in range(300):
        height, width = generator.integers(1, 9, 2)
        costs = generator.integers(0, 6, (height, width)).astype(float)
        costs[generator.random(costs.shape) < 0.3] = np.inf
        chosen = np.empty(height, np.int64)
        assign(costs, width, 0, chosen, np.empty((3, 9)), np.empty((3, 9), np.int64))
        padded = np.hstack([costs, np.full((height, height), 1000.0)])
        used = chosen[chosen >= 0].tolist()
        assert len(set(used)) == len(used)
        assert padded[range(height), chosen].sum() == padded[linear_sum_assignment(padded)].sum()
