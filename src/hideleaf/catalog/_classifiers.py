"""Classifiers that give each master category a probability, from an item's text alone."""

import contextlib
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from sklearn.base import clone, is_classifier
from sklearn.decomposition import TruncatedSVD
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from hideleaf.catalog._linear import Scorer, bayes_scorers, svm_scorer
from hideleaf.catalog._quantities import IDEOGRAPH
from hideleaf.core.arrays import Array
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.notices import report_progress

MAX_WEIGHTS = 40_000_000
"""Categories times words, for a classifier of the caller's. Past it, the rarest are left out."""
_FOLDS, _ENOUGH_HELD_OUT, _MAX_HELD_OUT = 7, 200, 3000
_STEM, _DENSE_WIDTH = 5, 200
_SMOOTHINGS = (0.01, 0.03, 0.1, 0.3, 1.0)
_MIN_PROBA, _IMPOSSIBLE = 1e-3, -1e4
_WORD = re.compile(rf"[{IDEOGRAPH}]|(?:[^\W{IDEOGRAPH}]|[\u0900-\u0dff]){{2,}}")


def words(text: str) -> list[str]:
    return _WORD.findall(fold(text))


def with_stems(found: list[str]) -> list[str]:
    return found + [word[:_STEM] for word in found if len(word) > _STEM]


def _words_and_stems(text: str) -> list[str]:
    return with_stems(words(text))


class TextModel:
    """A classifier, with the features that it reads. `method` is `svm` unless it is naive Bayes."""

    def __init__(self, method: str, classifier: Any, classes: int) -> None:
        self._classes, self._is_bayes, self._inverse_temperature = classes, method != "svm", 1.0
        self._classifier, self._reducer = classifier, None
        self.is_saturated = False
        """Whether it gives nearly every item the same confidence, as a full-grown tree does."""
        if classifier is not None and not (
            hasattr(classifier, "__sklearn_tags__") and is_classifier(classifier)
        ):
            raise HideleafError("`classifier=` must be a scikit-learn classifier")
        most = None if classifier is None else MAX_WEIGHTS // classes
        self._vectorizer = (
            CountVectorizer(analyzer=words)
            if self._is_bayes
            else TfidfVectorizer(analyzer=_words_and_stems, sublinear_tf=True, max_features=most)
        )

    def fit(self, texts: Sequence[str], labels: Array, testable: int) -> "TextModel":
        """Settings are chosen by holding out some of the first `testable` texts."""
        if not any(map(words, texts[:testable])):
            raise HideleafError("the master's text has no words to learn from; check `text=`")
        report_progress("reading the master's words")
        features = self._vectorizer.fit_transform(texts)
        if self._reads_text():
            features = self.features(texts)
        elif self._classifier is not None and not get_tags(self._classifier).input_tags.sparse:
            width = max(1, min(_DENSE_WIDTH, min(features.shape) - 1))
            reducer = self._reducer = TruncatedSVD(width, random_state=0).fit(features)
            features = reducer.transform(features)
        if self._is_bayes:
            smoothing = self._best_smoothing(features, labels, testable)
            (self._scorer,) = bayes_scorers(features, labels, self._classes, (smoothing,))
        else:
            self._fit_temperature(features, labels, testable)
            self._scorer = self._trained(features, labels, "learning the master's categories")
        return self

    def _reads_text(self) -> bool:
        inner = getattr(self._classifier, "estimator", self._classifier)
        first = inner[0] if isinstance(inner, Pipeline) else inner
        return first not in (None, "passthrough") and bool(get_tags(first).input_tags.string)

    def features(self, texts: Sequence[str]) -> Any:
        if self._reads_text():
            return np.array(texts, object)
        sparse = self._vectorizer.transform(texts)
        return sparse if self._reducer is None else self._reducer.transform(sparse)

    def log_odds(self, features: Any) -> Array:
        """Return log probabilities, up to a constant for each item."""
        return self._scorer(features) * self._inverse_temperature

    def _trained(self, features: Any, labels: Array, doing: str) -> Scorer:
        def progress(done: int) -> None:
            report_progress(f"{doing}: {done:,} of {self._classes:,}")

        report_progress(doing)
        if self._classifier is None:
            return svm_scorer(features, labels, self._classes, progress)
        with _quiet_sklearn():
            return partial(self._scores, clone(self._classifier).fit(features, labels))

    def _scores(self, fitted: Any, features: Any) -> Array:
        one_vs_rest = getattr(fitted, "decision_function_shape", "ovr") == "ovr"
        if hasattr(fitted, "predict_proba"):
            # No prior could lift a probability of exactly zero, which trees often give.
            own = np.log(fitted.predict_proba(features) + _MIN_PROBA)
        elif hasattr(fitted, "decision_function") and one_vs_rest:
            own = fitted.decision_function(features)
            own = np.column_stack([-own, own]) if own.ndim == 1 else own
        else:
            own = fitted.predict(features)[:, None] == fitted.classes_
        scores = np.full((len(own), self._classes), _IMPOSSIBLE)
        scores[:, fitted.classes_] = own
        return scores

    def _best_smoothing(self, features: Any, labels: Array, testable: int) -> float:
        """Maximise balanced accuracy, since a supplier's mix of categories is not the master's."""
        report_progress("choosing the smoothing")
        right, sizes = np.zeros(len(_SMOOTHINGS)), np.bincount(labels)
        for training, held in _folds(labels, testable, _MAX_HELD_OUT):
            scorers = bayes_scorers(
                features[training], labels[training], self._classes, _SMOOTHINGS
            )
            for place, scorer in enumerate(scorers):
                hits = scorer(features[held]).argmax(axis=1) == labels[held]
                right[place] += (hits / sizes[labels[held]]).sum()
        return _SMOOTHINGS[right.argmax()]

    def _fit_temperature(self, features: Any, labels: Array, testable: int) -> None:
        """Fit the softmax's temperature to items that the classifier has not seen."""
        scores, truths, doing = [], [], "measuring the classifier on part of the master"
        for training, held in _folds(labels, testable, _ENOUGH_HELD_OUT):
            try:
                scores.append(
                    self._trained(features[training], labels[training], doing)(features[held])
                )
            except ValueError:
                # A fold can be too small for some classifiers. A real error recurs in the full fit.
                if self._classifier is None:
                    raise
                continue
            truths.append(labels[held])
        if not scores:
            return
        held_out, truth = np.concatenate(scores), np.concatenate(truths)
        top, possible = held_out.max(axis=1, keepdims=True), held_out > _IMPOSSIBLE
        self.is_saturated = bool(np.mean(top == top.max()) > 0.8)
        held_out -= top
        # Smoothed targets, as in Platt scaling, keep the fit finite when every item is right.
        smoothing = 1 / (len(truth) + 2)
        aimed = (1 - smoothing) * held_out[np.arange(len(truth)), truth].sum(dtype=float)
        aimed += smoothing * held_out.mean(axis=1, where=possible).sum(dtype=float)

        def loss(log_scale: float) -> float:
            odds = held_out * (scale := math.exp(log_scale))
            return float(np.log(np.exp(odds, odds).sum(axis=1)).sum(dtype=float) - scale * aimed)

        best = minimize_scalar(loss, bounds=(-4, 4), options={"xatol": 0.01})
        self._inverse_temperature = math.exp(best.x)


def _folds(labels: Array, testable: int, enough: int) -> Iterator[tuple[Array, Array]]:
    """Hold out a seventh of the items, and further sevenths while that gives too few."""
    order, held_so_far = np.random.default_rng(0).permutation(testable), 0
    for part in np.array_split(order, _FOLDS):
        training = np.setdiff1d(np.arange(len(labels)), part[:_MAX_HELD_OUT])
        held = part[:_MAX_HELD_OUT][np.isin(labels[part[:_MAX_HELD_OUT]], labels[training])]
        if len(held) and len(np.unique(labels[training])) > 1:
            yield training, held
            held_so_far += len(held)
        if held_so_far >= enough:
            return


@contextlib.contextmanager
def _quiet_sklearn() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield
