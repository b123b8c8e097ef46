"""Frequent strings, found with no list."""

import numpy as np
import pytest
from survey_samples import release_of

import hideleaf
from hideleaf.analyst.distributions.discovery import _vote
from hideleaf.core.mechanisms.prefix_hashing import PRIME

PAGE = 'page = {method = "discover", epsilon = 4, max_bytes = 8}'
COMMON = {"Bing": 0.25, "Bing.com": 0.15, "": 0.1, "naïve": 0.1, "a long address": 0.1}


def test_the_common_strings_come_back_and_no_others(tmp_path, cli):
    generator = np.random.default_rng(0)
    rare = [f"x{number}" for number in range(6000)]
    pages = generator.choice([*COMMON, *rare], 30_000, p=[*COMMON.values(), *[0.3 / 6000] * 6000])
    release = release_of({"page": pages, "visit": np.arange(len(pages))}, tmp_path, PAGE)
    found = hideleaf.reconstruct(release, column="page", plot=tmp_path / "pages.png")
    shown = {"": "(missing)", "a long address": "a long a…"}
    truth = {shown.get(page, page): np.mean(pages == page) for page in COMMON}
    assert {each.value for each in found.bins} == set(truth)
    for each in found.bins:
        low, high = each.interval
        assert abs(each.share - truth[each.value]) < high - low < 0.04
    assert found.reliable and 0.02 < found.smallest_share < 0.06 and found.epsilon == 4
    twice = hideleaf.reconstruct([release, release], column="page")
    assert {each.value: each.share for each in twice.bins}["Bing"] == found.bins[0].share
    assert "may have been missed" in cli("reconstruct", release, "--column", "page").out


def test_too_few_people_find_nothing_and_are_told_so(tmp_path, cli):
    release = release_of(
        {"page": [f"p{n}" for n in range(40)], "n": [1] * 40},
        tmp_path,
        PAGE,
        'n = {method = "keep"}',
    )
    ran = cli("reconstruct", release, "--column", "page", "--plot", tmp_path / "none.png")
    assert "No string stands out" in ran.out and "too few" in ran.err
    with pytest.raises(hideleaf.HideleafError, match="by groups"):
        hideleaf.reconstruct(release, column="n", by="page")


def test_the_votes_are_those_of_a_plain_count():
    generator = np.random.default_rng(0)
    last, slots = np.sort(generator.integers(PRIME, size=500)), generator.integers(PRIME, size=500)
    hashes = generator.integers(128 * 250 * 250, size=(3, 500))
    votes, starts = np.zeros((3, PRIME), np.int64), last.searchsorted(np.arange(PRIME + 1))
    _vote(hashes.astype(np.float32), slots.astype(np.uint8), starts, 40, votes)
    gaps = slots - hashes[:, None] - np.arange(PRIME)[:, None] * last
    assert (votes == (gaps % PRIME < 40).sum(axis=2)).all()
