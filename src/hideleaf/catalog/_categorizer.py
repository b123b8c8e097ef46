"""Train on the master, classify the incoming items, and weigh in their categories."""

from typing import Any

import numpy as np

from hideleaf.catalog._classifiers import TextModel
from hideleaf.catalog._fit import fits_nowhere
from hideleaf.catalog._priors import (
    ItemScores,
    best_categories,
    enhanced_bayes,
    mean_proba,
    relative_priors,
    tuned_weight,
)
from hideleaf.core.arrays import Array
from hideleaf.spec.notices import log

UNTUNED_W = 10.0
_MAX_CACHED_SCORES = 20_000_000
"""Past this many items times categories, each pass classifies the items afresh."""
_LABEL_COPIES = 2
"""A label shows the supplier's own wording, so it weighs more than an item of the master."""


class Categorizer:
    """Categories are numbers here, and -1 is none."""

    def __init__(
        self,
        master_texts: list[str],
        master_categories: Array,
        names: list[str],
        texts: list[str],
        groups: Array,
        given: Array,
    ) -> None:
        self._names, self._texts, self._groups, self._given = names, texts, groups, given
        self.has_text = np.array([bool(text.strip()) for text in texts])
        self.usable = [
            row for row in np.flatnonzero(master_categories >= 0) if master_texts[row].strip()
        ]
        self._examples = [master_texts[row] for row in self.usable]
        self._answers = master_categories[self.usable].tolist()

    def run(
        self, method: str, classifier: Any, w: float | None, count: int
    ) -> tuple[float, Array, Array]:
        """Return the weight used, each item's `count` best categories, and their probabilities."""
        if w is None:
            w = self._tuned() if method == "enb" else float(method == "svm")
        scores = self._scores(method, classifier, self._given)
        if method == "svm":
            average = mean_proba(scores)
            factors, without_text = relative_priors(scores, average, w), np.log(average)
        else:
            factors = enhanced_bayes(scores, w)
            sizes = np.bincount(self._answers, minlength=len(self._names))
            without_text = np.log(np.maximum(sizes, 1))
        return w, *best_categories(scores, factors, without_text, count)

    def fits_nowhere(self) -> Array:
        """Tell which items are strange to the master, its categories' names and the labels."""
        labelled = np.flatnonzero(self._given >= 0)
        examples = self._examples + self._names + [self._texts[row] for row in labelled]
        answers = np.r_[self._answers, np.arange(len(self._names)), self._given[labelled]]
        return fits_nowhere(examples, answers.astype(np.int64), self._texts, self._groups)

    def _tuned(self) -> float:
        if (self._given < 0).all():
            log.warning("w is %g by default; set `w=`, or pass `labels=` to tune it on", UNTUNED_W)
            return UNTUNED_W
        # A classifier that had seen the labels would get them right whatever w is.
        return tuned_weight(self._scores("enb", None, np.full_like(self._given, -1)), self._given)

    def _scores(self, method: str, classifier: Any, given: Array) -> ItemScores:
        labelled = np.flatnonzero((given >= 0) & self.has_text).repeat(_LABEL_COPIES)
        examples = self._examples + [self._texts[row] for row in labelled]
        answers = self._answers + given[labelled].tolist()
        # For our SVM a category's name is one more example of it. Other classifiers take it
        # only where they have none.
        classes = set(range(len(self._names)))
        is_ours = method == "svm" and classifier is None
        named = sorted(classes if is_ours else classes - set(answers))
        model = TextModel(method, classifier, len(classes)).fit(
            examples + [self._names[number] for number in named],
            np.array(answers + named),
            len(self._examples),
        )
        features = model.features(self._texts)
        scores = ItemScores(
            lambda rows: model.log_odds(features[rows]),
            len(classes),
            self._groups,
            self.has_text,
            given,
            model.is_saturated,
        )
        if len(self._texts) * len(classes) <= _MAX_CACHED_SCORES:
            kept = np.empty((len(self._texts), len(classes)), scores.log_odds(np.arange(1)).dtype)
            for rows in scores.chunks(given < 0, "scoring"):
                kept[rows] = scores.log_odds(rows)
            scores.log_odds = kept.__getitem__
        return scores
