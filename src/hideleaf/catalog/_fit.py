"""Tell which incoming items fit nowhere in the master.

A classifier only compares categories, so it files a garden hose somewhere, and may be sure of it.
This asks instead how familiar an item's words are, beside those of the master's own items.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from hideleaf.catalog._classifiers import with_stems, words
from hideleaf.catalog._extract import CONJUNCTIONS, STOP_WORDS
from hideleaf.catalog._linear import add_products
from hideleaf.core.arrays import Array
from hideleaf.spec.notices import report_progress

MIN_FIT = 0.56
"""An item that is less familiar than this, where the master's lower quartile is 1, fits nowhere."""
_DOUBTED_GROUP, _GROUP_PADDING = 0.8, 3
"""An incoming category that is less familiar than this counts against its items."""
_OPENING_WORDS = 12
"""Only these are judged, so that a long description is no stranger than a title."""
_LONE_WORD_WEIGHT = 0.5
"""A word that only one item has is often a name, and says less."""
_FLOOR, _CEILING = 0.05, 2.0
_MIN_USUAL_COSINE, _MIN_USUAL_SHARE = 0.12, 0.85
"""A tiny master's items are strange even to each other, which must not make everything familiar."""
_HAS_NO_DIGIT = re.compile(r"\D+").fullmatch
_FILLERS = STOP_WORDS | CONJUNCTIONS
_PROBES, _SCORES_PER_CHUNK = 1000, 1 << 19


def fits_nowhere(
    examples: Sequence[str], answers: Array, texts: Sequence[str], groups: Array
) -> Array:
    """Judge each text, given the examples and their categories. Group -1 is no group."""
    report_progress("looking for items that fit nowhere")
    known = list(map(_telling_words, examples))
    openings = [_telling_words(text)[:_OPENING_WORDS] for text in texts]
    has_words = np.array(list(map(bool, openings)))
    if not (any(known) and has_words.any()):
        return np.zeros(len(texts), bool)
    probes = np.random.default_rng(0).permutation(np.flatnonzero(list(map(bool, known))))[:_PROBES]
    own_openings = [known[row][:_OPENING_WORDS] for row in probes]
    counter = CountVectorizer(analyzer=with_stems, binary=True, dtype=np.float32)
    present = sparse.csr_array(counter.fit_transform(known + openings + own_openings))
    ours, both = len(known), len(known) + len(texts)
    holders = present[:ours].sum(axis=0)
    weights = 1 + np.log((1 + ours) / (1 + holders))
    weights[present[:both].sum(axis=0) == 1] *= _LONE_WORD_WEIGHT
    vectors = normalize(sparse.csr_array(present * weights))
    master, items, probed = vectors[:ours], vectors[ours:both], vectors[both:]

    centroids = _Centroids(master, answers)
    own_cosines = centroids.nearest_without(probed, master[probes], answers[probes])
    likeness = centroids.nearest(items) / max(np.quantile(own_cosines, 0.25), _MIN_USUAL_COSINE)
    own_share = (probed.power(2) @ (holders > 1)).mean()
    known_share = items.power(2) @ (holders > 0) / max(own_share, _MIN_USUAL_SHARE)
    fit = (np.log(likeness.clip(0, _CEILING) + _FLOOR) + np.log(known_share + _FLOOR)) / 2

    # One title is little evidence, so items that share a word or a category are judged together.
    of_word = (items.T @ fit) / items.sum(axis=0).clip(1e-9)
    of_item = np.where(has_words, items.power(2) @ of_word, np.log(_DOUBTED_GROUP))
    shortfalls = np.bincount(groups + 1, has_words * (fit - np.log(_DOUBTED_GROUP)))
    doubt = np.minimum(shortfalls / (np.bincount(groups + 1, has_words) + _GROUP_PADDING), 0)
    doubt[0] = 0
    return np.asarray(of_item + doubt[groups + 1] < np.log(MIN_FIT))


def _telling_words(text: str) -> list[str]:
    return [word for word in words(text) if _HAS_NO_DIGIT(word) and word not in _FILLERS]


class _Centroids:
    """Each category's mean item. Its methods return each row's cosine to the nearest of them."""

    def __init__(self, items: Any, categories: Array) -> None:
        ones = np.ones(len(categories), np.float32)
        sums = sparse.csr_array((ones, (categories, np.arange(len(ones))))) @ items
        self._lengths = np.sqrt(sums.power(2).sum(axis=1)).clip(1e-9)
        self._by_word = sparse.csr_array(normalize(sums).T)

    def _cosines(self, rows: Any) -> Array:
        scores = np.zeros((rows.shape[0], len(self._lengths)), np.float32)
        return add_products(scores, rows, self._by_word)

    def nearest(self, rows: Any) -> Array:
        step = max(1, _SCORES_PER_CHUNK // len(self._lengths))
        chunks = (rows[start : start + step] for start in range(0, rows.shape[0], step))
        return np.concatenate([self._cosines(chunk).max(axis=1) for chunk in chunks])

    def nearest_without(self, rows: Any, items: Any, categories: Array) -> Array:
        """Leave each row's own item out of its category."""
        cosines, own = self._cosines(rows), (np.arange(len(categories)), categories)
        length = self._lengths[categories]
        rest = np.sqrt((length**2 - 2 * length * self._cosines(items)[own] + 1).clip(1e-3))
        cosines[own] = (cosines[own] * length - (rows * items).sum(axis=1)) / rest
        return np.asarray(cosines.max(axis=1))
