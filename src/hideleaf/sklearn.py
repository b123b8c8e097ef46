"""scikit-learn estimators that see only keyed tokens of their input, or give central privacy."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse, special
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from hideleaf.analyst.learning.features import Featurizer
from hideleaf.analyst.learning.held_rows import HeldRows
from hideleaf.analyst.learning.matrices import sparse_matrix
from hideleaf.analyst.learning.recipes import Hyperparameters
from hideleaf.analyst.learning.stream import ExampleStream
from hideleaf.analyst.learning.training import Training
from hideleaf.analyst.learning.validation import Validation
from hideleaf.core.arrays import Array
from hideleaf.models.auto import compared
from hideleaf.models.boost import boosted
from hideleaf.owner.estimator_input import (
    ShapeError,
    as_table,
    checked,
    drafted_plan,
    require_fitted_columns,
)
from hideleaf.owner.keys import KeyLike
from hideleaf.owner.protecting import ProtectedTable
from hideleaf.private_estimators import PrivateClassifier, PrivateRegressor
from hideleaf.spec.keys import Key
from hideleaf.spec.model_settings import ONLINE_MODELS
from hideleaf.spec.options import require_choice

__all__ = [
    "PrivateClassifier",
    "PrivateRegressor",
    "TokenClassifier",
    "TokenRegressor",
    "TokenTransformer",
]

TREE_MODELS = {"boost": boosted, "auto": compared}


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

    def _draft(self, X: Any, labels: Sequence[Any] | None, task: str = "classify") -> None:
        validate_data(self, X, skip_check_array=True)
        self._plan = drafted_plan(as_table(X, labels), self.key, task)

    def _rows(self, X: Any, labels: Any = None, weights: Any = None) -> ProtectedTable:
        X = checked(X)
        require_fitted_columns(X, self._plan, type(self).__name__)
        return ProtectedTable(as_table(X, labels, weights), self._plan)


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
        y = np.asarray(y)
        ranks = np.unique(y, return_inverse=True)[1] if y.ndim == 1 else None
        self._draft(checked(X), None if ranks is None else list(map(str, ranks)))
        self.n_features_out_ = 1 << self.bits
        return self

    def transform(self, X: Any) -> sparse.csr_matrix:
        check_is_fitted(self, "n_features_out_")
        featurizer = Featurizer(self._plan.sealed.public, {})
        parts = self._rows(X).map(lambda rows: featurizer.of_usable(rows)[1])
        return sparse_matrix(parts, self.n_features_out_.bit_length() - 1)


class _Learner(_Keyed):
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

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def _learn(self, X: Any, labels: Any, weights: Any, classes: int, partial: bool) -> Self:
        require_choice("model", self.model, (*ONLINE_MODELS, *TREE_MODELS))
        if weights is not None:
            weights = check_array(weights, ensure_2d=False, input_name="sample_weight")
            if weights.ndim != 1 or not (partial or weights.any()):
                raise ValueError("sample_weight must be one number for each row, and not all zero")
        names = list(map(str, range(classes)))
        stream = ExampleStream.of(self._rows(X, labels, weights), {}, names)
        self._model: Any
        if self.model in ONLINE_MODELS:
            request = Hyperparameters(self.model, None, self.passes, self.bits, self.rate, self.l1)
            request.check()
            training = Training(stream, request, getattr(self, "_model", None) if partial else None)
            ordered = partial or self.passes == 1
            self._model = (training.in_order() if ordered else training.shuffled()).model
        elif partial or self.passes or self.bits or self.rate or self.l1:
            raise ValueError("partial_fit, passes, bits, rate and l1 go with linear, pairs or ffm")
        else:
            self._model = TREE_MODELS[self.model](HeldRows.read(stream, Validation())).model
        return self

    def _margins(self, X: Any) -> Array:
        check_is_fitted(self)
        return np.vstack(list(self._rows(X).map(self._model.margins)))


class TokenClassifier(ClassifierMixin, _Learner):  # type: ignore[misc]
    """The models of `hideleaf train`, for classes, on keyed tokens of a table.

    `fit` tunes what is left as None. `partial_fit` learns from each batch once, in order, and
    drafts its plan from the first.

    Args:
        key: The owner's key, as a file's path or 32 bytes. By default $HIDELEAF_KEY_FILE.
        model: `linear`, `pairs` or `ffm`; or `boost` or `auto`, which take none of the following.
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = checked(X), _column(y)
        self._start(X, y, None)
        return self._learn(X, self._labels(y), sample_weight, len(self.classes_), partial=False)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """`classes` lists every class, and is needed if the first batch lacks some."""
        X, y = checked(X), _column(y)
        if not hasattr(self, "_model"):
            self._start(X, y, classes)
        return self._learn(X, self._labels(y), sample_weight, len(self.classes_), partial=True)

    def predict_proba(self, X: Any) -> Array:
        # The model sorts its classes as text, so that 10 comes before 2.
        margins = self._margins(X)[:, np.argsort(list(map(int, self._model.classes)))]
        return np.asarray(special.softmax(margins, axis=1))

    def predict(self, X: Any) -> Array:
        places = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[places])

    def _start(self, X: Any, y: Array, classes: Any) -> None:
        check_classification_targets(y)
        self.classes_ = np.unique(y if classes is None else classes)
        if len(self.classes_) < 2:
            raise ShapeError("y has one class only; give rows of each, or list them in `classes`")
        self._draft(X, self._labels(y))

    def _labels(self, y: Array) -> list[str]:
        if not np.isin(y, self.classes_).all():
            raise ValueError("y has a class that the first call did not list in `classes`")
        return list(map(str, self.classes_.searchsorted(y)))


class TokenRegressor(RegressorMixin, _Learner):  # type: ignore[misc]
    """The models of `hideleaf train`, for a number, on keyed tokens of a table.

    `fit` tunes what is left as None. `partial_fit` learns from each batch once, in order, and
    drafts its plan from the first.

    Args:
        key: The owner's key, as a file's path or 32 bytes. By default $HIDELEAF_KEY_FILE.
        model: `linear`, `pairs` or `ffm`; or `boost` or `auto`, which take none of the following.
        passes: Passes over the rows in `fit`. 1 streams them once, in their order.
        bits: The weight table has 2 ** `bits` slots.
        rate: The learning rate.
        l1: An L1 penalty, for a sparse model.

    Example:
        >>> from hideleaf.sklearn import TokenRegressor
        >>> records, rents = [{"town": "Leeds"}, {"town": "York"}] * 100, [700, 900] * 100
        >>> TokenRegressor("owner.key").fit(records, rents).predict([{"town": "York"}]).round(-1)
        array([900.])
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = checked(X), _column(y, float)
        self._draft(X, y, "regress")
        return self._learn(X, y, sample_weight, 0, partial=False)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = checked(X), _column(y, float)
        if not hasattr(self, "_model"):
            self._draft(X, y, "regress")
        return self._learn(X, y, sample_weight, 0, partial=True)

    def predict(self, X: Any) -> Array:
        return self._margins(X)[:, 0]


def _column(y: Any, dtype: type | None = None) -> Any:
    return check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=dtype, input_name="y")
