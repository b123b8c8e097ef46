"""scikit-learn estimators that see only keyed tokens of their input, or give central privacy."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy import sparse, special
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from hideleaf.analyst.learning.examples import Examples
from hideleaf.analyst.learning.features import Featurizer
from hideleaf.analyst.learning.recipes import Hyperparameters
from hideleaf.analyst.learning.stream import ExampleStream
from hideleaf.analyst.learning.training import Training
from hideleaf.core.arrays import Array
from hideleaf.owner.estimator_input import as_table, drafted_plan
from hideleaf.owner.keys import KeyLike
from hideleaf.owner.protecting import ProtectedTable
from hideleaf.private_estimators import PrivateClassifier, PrivateRegressor
from hideleaf.spec.keys import Key

__all__ = ["PrivateClassifier", "PrivateRegressor", "TokenClassifier", "TokenTransformer"]


class _Keyed(BaseEstimator):  # type: ignore[misc]
    key: KeyLike

    def __setattr__(self, name: str, value: Any) -> None:
        # scikit-learn prints parameters in many places, so the secret goes behind a safe repr.
        super().__setattr__(
            name, Key(value) if name == "key" and isinstance(value, bytes) else value
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def _draft(self, X: Any, labels: list[str] | None) -> None:
        validate_data(self, X, skip_check_array=True)
        self._plan = drafted_plan(as_table(X, labels), self.key)

    def _examples(self, X: Any) -> Iterator[Examples]:
        featurizer = Featurizer(self._plan.sealed.public, {})
        return ProtectedTable(as_table(X), self._plan).map(
            lambda rows: featurizer.of_usable(rows)[1]
        )


class TokenTransformer(TransformerMixin, _Keyed):  # type: ignore[misc]
    """Turn a table into a sparse matrix of keyed tokens. `fit` drafts a plan, as `plan` does.

    Args:
        key: The owner's key, as a file's path or 32 bytes. By default $HIDELEAF_KEY_FILE.
        bits: The matrix has 2 ** `bits` columns.

    Example:
        >>> from hideleaf.sklearn import TokenTransformer
        >>> records = [{"town": "Leeds"}, {"town": "York"}]
        >>> TokenTransformer("owner.key", bits=10).fit_transform(records).shape
        (2, 1024)
    """

    def __init__(self, key: KeyLike = None, *, bits: int = 20) -> None:
        self.key, self.bits = key, bits

    def fit(self, X: Any, y: Any = None) -> Self:
        Hyperparameters(bits=self.bits).check()
        ranks = None if y is None or np.ndim(y) != 1 else np.unique(y, return_inverse=True)[1]
        self._draft(X, None if ranks is None else list(map(str, ranks)))
        self.n_features_out_ = 1 << self.bits
        return self

    def transform(self, X: Any) -> sparse.csr_matrix:
        check_is_fitted(self, "n_features_out_")
        shift = 33 - self.n_features_out_.bit_length()
        blocks = [
            sparse.csr_matrix(
                (np.ones(part.size), part.features >> shift, part.starts),
                shape=(part.rows, self.n_features_out_),
            )
            for part in self._examples(X)
        ]
        matrix = sparse.vstack(blocks, "csr")
        matrix.sum_duplicates()
        return matrix


class TokenClassifier(ClassifierMixin, _Keyed):  # type: ignore[misc]
    """hideleaf's online learner, on keyed tokens of a table.

    `fit` tunes what is left as None. `partial_fit` learns from each batch once, in order, and
    drafts its plan from the first.

    Args:
        key: The owner's key, as a file's path or 32 bytes. By default $HIDELEAF_KEY_FILE.
        model: `linear`, `pairs` or `ffm`.
        passes: Passes over the rows in `fit`. 1 streams them once, in their order.
        bits: The weight table has 2 ** `bits` slots.
        rate: The learning rate.
        l1: An L1 penalty, for a sparse model.

    Example:
        >>> from hideleaf.sklearn import TokenClassifier
        >>> records, labels = [{"town": "Leeds"}, {"town": "York"}] * 100, ["no", "yes"] * 100
        >>> TokenClassifier("owner.key").fit(records, labels).predict([{"town": "York"}]).tolist()
        ['yes']
    """

    def __init__(
        self,
        key: KeyLike = None,
        *,
        model: str = "linear",
        passes: int | None = None,
        bits: int | None = None,
        rate: float | None = None,
        l1: float = 0.0,
    ) -> None:
        self.key, self.model, self.passes = key, model, passes
        self.bits, self.rate, self.l1 = bits, rate, l1

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._start(X, y, None)
        training = self._training(X, y, sample_weight, resumes=False)
        self._model = (training.in_order() if self.passes == 1 else training.shuffled()).model
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """`classes` lists every class, and is needed if the first batch lacks some."""
        resumes = hasattr(self, "_model")
        if not resumes:
            self._start(X, y, classes)
        self._model = self._training(X, y, sample_weight, resumes).in_order().model
        return self

    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self, "_model")
        margins = np.vstack([self._model.weights.margins(part) for part in self._examples(X)])
        chances: Array = special.softmax(margins, axis=1)
        return chances

    def predict(self, X: Any) -> Array:
        places = self.predict_proba(X).argmax(axis=1)
        predicted: Array = self.classes_[places]
        return predicted

    def _start(self, X: Any, y: Any, classes: Any) -> None:
        check_classification_targets(y)
        self.classes_ = np.unique(y if classes is None else classes)
        self._draft(X, self._labels(y))

    def _labels(self, y: Any) -> list[str]:
        y = column_or_1d(y, warn=True)
        if not np.isin(y, self.classes_).all():
            raise ValueError("y has a class that the first call did not list in `classes`")
        return list(map(str, self.classes_.searchsorted(y)))

    def _training(self, X: Any, y: Any, weights: Any, resumes: bool) -> Training:
        request = Hyperparameters(self.model, None, self.passes, self.bits, self.rate, self.l1)
        request.check()
        rows = ProtectedTable(as_table(X, self._labels(y), weights), self._plan)
        names = list(map(str, range(len(self.classes_))))
        return Training(
            ExampleStream.of(rows, {}, names), request, self._model if resumes else None
        )
