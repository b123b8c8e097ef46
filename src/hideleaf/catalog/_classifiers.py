"""Classifiers that give each master category a probability, from an item's text alone."""

import contextlib
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.base import clone, is_classifier
from sklearn.decomposition import TruncatedSVD
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import Pipeline
from sklearn.svm import LinearSVC
from sklearn.utils import get_tags

from hideleaf.catalog._quantities import IDEOGRAPH
from hideleaf.core.arrays import Array
from hideleaf.spec.canonical import fold
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.notices import report_progress

MAX_WEIGHTS = 40_000_000
"""Categories times words. Past it, the rarest words are left out."""
_FOLDS, _ENOUGH_HELD_OUT, _MAX_HELD_OUT = 7, 200, 3000
_STEM, _DENSE_WIDTH = 5, 200
_SMOOTHINGS = (0.01, 0.03, 0.1, 0.3, 1.0)
_MIN_PROBA, _IMPOSSIBLE = 1e-3, -1e4
_WORD = re.compile(rf"[{IDEOGRAPH}]|(?:[^\W{IDEOGRAPH}]|[\u0900-\u0dff]){{2,}}")


def words(text: str) -> list[str]:
    return _WORD.findall(fold(text))


def _words_and_stems(text: str) -> list[str]:
    found = words(text)
    return found + [word[:_STEM] for word in found if len(word) > _STEM]


class TextModel:
    """A classifier, with the features that it reads. `method` is `svm` unless it is naive Bayes."""

    def __init__(self, method: str, classifier: Any, classes: int) -> None:
        self._classes, self._is_bayes, self._inverse_temperature = classes, method != "svm", 1.0
        self._is_own, self._reducer = classifier is None, None
        self.is_saturated = False
        """Whether it gives nearly every item the same confidence, as a full-grown tree does."""
        most = MAX_WEIGHTS // classes
        if self._is_bayes:
            self._vectorizer = CountVectorizer(analyzer=words, max_features=most)
            self._classifier = MultinomialNB()
            return
        self._vectorizer = TfidfVectorizer(
            analyzer=_words_and_stems, sublinear_tf=True, max_features=most
        )
        if classifier is None:
            classifier = LinearSVC(C=0.5, dual=True, tol=0.05, random_state=0)
        if not (hasattr(classifier, "__sklearn_tags__") and is_classifier(classifier)):
            raise HideleafError("`classifier=` must be a scikit-learn classifier")
        self._classifier = clone(classifier)

    def fit(self, texts: Sequence[str], labels: Array, testable: int) -> "TextModel":
        """Settings are chosen by holding out some of the first `testable` texts."""
        if not any(map(words, texts[:testable])):
            raise HideleafError("the master's text has no words to learn from; check `text=`")
        self._vectorizer.fit(texts)
        if not (self._reads_text() or get_tags(self._classifier).input_tags.sparse):
            counts = self._vectorizer.transform(texts)
            width = max(1, min(_DENSE_WIDTH, min(counts.shape) - 1))
            self._reducer = TruncatedSVD(width, random_state=0).fit(counts)
        features = self.features(texts)
        with _quiet_sklearn():
            if self._is_bayes:
                self._choose_smoothing(features, labels, testable)
            else:
                self._fit_temperature(features, labels, testable)
            report_progress("learning the master's categories")
            self._classifier.fit(features, labels)
        return self

    def _reads_text(self) -> bool:
        inner = getattr(self._classifier, "estimator", self._classifier)
        first = inner[0] if isinstance(inner, Pipeline) else inner
        return first != "passthrough" and bool(get_tags(first).input_tags.string)

    def features(self, texts: Sequence[str]) -> Any:
        if self._reads_text():
            return np.array(texts, object)
        sparse = self._vectorizer.transform(texts)
        return sparse if self._reducer is None else self._reducer.transform(sparse)

    def log_proba(self, features: Any) -> Array:
        scores = self._scores(self._classifier, features) * self._inverse_temperature
        return np.asarray(log_softmax(scores, axis=1))

    def _scores(self, fitted: Any, features: Any) -> Array:
        one_vs_rest = getattr(fitted, "decision_function_shape", "ovr") == "ovr"
        if self._is_bayes:
            own = fitted.predict_joint_log_proba(features)
        elif hasattr(fitted, "predict_proba"):
            # No prior could lift a probability of exactly zero, which trees often give.
            own = np.log(fitted.predict_proba(features) + _MIN_PROBA)
        elif hasattr(fitted, "decision_function") and one_vs_rest:
            own = fitted.decision_function(features)
            own = np.column_stack([-own, own]) if own.ndim == 1 else own
        else:
            own = fitted.predict(features)[:, None] == fitted.classes_
        scores = np.full((len(own), self._classes), -np.inf if self._is_bayes else _IMPOSSIBLE)
        scores[:, fitted.classes_] = own
        return scores

    def _choose_smoothing(self, features: Any, labels: Array, testable: int) -> None:
        """Maximise balanced accuracy, since a supplier's mix of categories is not the master's."""
        report_progress("choosing the smoothing")
        right, sizes = dict.fromkeys(_SMOOTHINGS, 0.0), np.bincount(labels)
        for training, held in _folds(labels, testable, _MAX_HELD_OUT):
            for alpha in _SMOOTHINGS:
                fitted = MultinomialNB(alpha=alpha).fit(features[training], labels[training])
                hits = fitted.predict(features[held]) == labels[held]
                right[alpha] += float((hits / sizes[labels[held]]).sum())
        self._classifier.set_params(alpha=max(right, key=right.__getitem__))

    def _fit_temperature(self, features: Any, labels: Array, testable: int) -> None:
        """Fit the softmax's temperature to items that the classifier has not seen."""
        report_progress("measuring the classifier on part of the master")
        scores, truths = [], []
        for training, held in _folds(labels, testable, _ENOUGH_HELD_OUT):
            try:
                fitted = clone(self._classifier).fit(features[training], labels[training])
                scores.append(self._scores(fitted, features[held]))
            except ValueError:
                # A fold can be too small for some classifiers. A real error recurs in the full fit.
                if self._is_own:
                    raise
                continue
            truths.append(labels[held])
        if not scores:
            return
        held_out, truth = np.concatenate(scores), np.concatenate(truths)
        top = held_out.max(axis=1)
        self.is_saturated = bool(np.mean(top == top.max()) > 0.8)
        possible = held_out > _IMPOSSIBLE
        # Smoothed targets, as in Platt scaling, keep the fit finite when every item is right.
        smoothing = 1 / (len(truth) + 2)
        targets = smoothing * possible / possible.sum(axis=1, keepdims=True)
        targets[np.arange(len(truth)), truth] += 1 - smoothing

        def loss(log_scale: float) -> float:
            return float(-(targets * log_softmax(held_out * np.exp(log_scale), axis=1)).sum())

        self._inverse_temperature = np.exp(
            minimize_scalar(loss, bounds=(-4, 4), options={"xatol": 0.01}).x
        )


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
